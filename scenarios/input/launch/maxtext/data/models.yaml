# The files of MaxText 0.2.7's configs/models/, for the names that are no presets, and for the presets whose file also sets
# keys that are no sizes. `like` names the preset whose sizes hold for the keys that are not given.
models:
  llama3-405b: {like: llama3.1-405b}
  olmo3-7b-pt: {like: olmo3-7b}
  qwen3-1.7b-base: {like: qwen3-1.7b}
  qwen3-4b-base: {like: qwen3-4b}
  qwen3-4b-thinking-2507: {like: qwen3-4b}
  qwen3-8b-base: {like: qwen3-8b}
  qwen3-14b-base: {like: qwen3-14b}
  qwen3-30b-a3b-base: {like: qwen3-30b-a3b}
  qwen3-vl-2b: {use_multimodal: true}
  qwen3-vl-4b: {use_multimodal: true}
  qwen3-vl-30b-a3b: {use_multimodal: true, scan_layers: false}
  qwen3-omni-30b-a3b: {like: qwen3-vl-30b-a3b, vocab_size: 152064, use_multimodal: true, scan_layers: false}
  weaver-mini: {like: qwen3-8b, use_multimodal: true}
  weaver-max: {like: qwen3-32b, use_multimodal: true}
  qwen3.5-35b-a3b-fp8: {like: qwen3.5-35b-a3b, weight_dtype: float8_e4m3fn}
  qwen3.5-397b-a17b-fp8: {like: qwen3.5-397b-a17b, weight_dtype: float8_e4m3fn}
  qwen3.8-2.4t-a95b: {like: qwen3.5-397b-a17b, base_emb_dim: 8192, base_num_decoder_layers: 92, base_num_query_heads: 64,
    base_num_kv_heads: 4, base_mlp_dim: 2048, base_moe_mlp_dim: 2048, gdn_num_value_heads: 128}
  granite-3.0-1b-a400m: {decoder_block: mixtral, base_emb_dim: 1024, base_num_decoder_layers: 24, base_num_kv_heads: 8,
    head_dim: 64, base_mlp_dim: 512, base_moe_mlp_dim: 512, num_experts: 32, num_experts_per_tok: 8, vocab_size: 49155,
    logits_via_embedding: true, use_m3_model: true, megablox: false, param_scan_axis: 0}

  gpt3-175b: {use_iota_embed: true, fused_qkv: true, opt_type: adam_pax}
  gpt3-22b: {use_iota_embed: true, fused_qkv: true, opt_type: adam_pax, max_target_length: 1024}
  gpt3-6b: {use_iota_embed: true, fused_qkv: true, opt_type: adam_pax, max_target_length: 1024}
  gpt3-52k: {like: gpt3-6b, base_emb_dim: 16, base_num_decoder_layers: 1, base_num_query_heads: 2, base_num_kv_heads: 2,
    head_dim: 8, base_mlp_dim: 64, vocab_size: 1024, use_iota_embed: true, fused_qkv: true, opt_type: adam_pax,
    attention: dot_product}

  glm5.1-744b: {weight_dtype: bfloat16, attention: dot_product}
  glm5.2-744b: {like: glm5.1-744b, weight_dtype: bfloat16, attention: dot_product, decoder_block: glm5, use_index_share: true,
    index_share_pattern: FFFSSSFSSSFSSSFSSSFSSSFSSSFSSSFSSSFSSSFSSSFSSSFSSSFSSSFSSSFSSSFSSSFSSSFSSSFSSS}

  deepseek3-test: {like: deepseek3-671b, base_emb_dim: 512, base_moe_mlp_dim: 512}
  deepseek3-tiny: {like: deepseek3-671b, base_emb_dim: 64, base_num_query_heads: 4, base_num_kv_heads: 4, base_mlp_dim: 64,
    base_moe_mlp_dim: 64, num_experts: 16, q_lora_rank: 32, kv_lora_rank: 16}
  deepseek-custom: {like: deepseek3.2-671b, base_emb_dim: 1024, base_num_decoder_layers: 6, first_num_dense_layers: 1,
    base_num_query_heads: 16, base_num_kv_heads: 16, base_mlp_dim: 2048, base_moe_mlp_dim: 512, num_experts: 16,
    num_experts_per_tok: 2, q_lora_rank: 384, kv_lora_rank: 128, qk_nope_head_dim: 32, qk_rope_head_dim: 16,
    indexer_n_heads: 16, indexer_head_dim: 64, indexer_topk: 256, mhc_expansion_rate: 4, engram_layers: [1, 4]}
  deepseek3-671b-2dfsdp:
    like: deepseek3-671b
    mesh_axes: [diloco, data, stage, fsdp, fsdp_transpose, expert, context]
    override_logical_axis_rules: true
    logical_axis_rules: [
      [activation_batch, &all [data, fsdp, fsdp_transpose, expert, context]], [activation_batch_moe, *all],
      [embed, fsdp], [embed_attn, fsdp], [embed_moe, fsdp], [embed_router, fsdp], [q_lora, fsdp], [kv_lora, fsdp],
      [embed_vocab, [fsdp, fsdp_transpose]], [q_heads, &second [fsdp_transpose, expert]], [kv_heads, *second],
      [mlp, *second], [mlp_moe, *second]]
  deepseek3-671b-batchsplit:
    like: deepseek3-671b
    use_batch_split_schedule: true
    shard_mode: explicit
    mesh_axes: [data, fsdp, expert, context]
    override_logical_axis_rules: true
    logical_axis_rules: [
      [activation_batch, &batch [data, fsdp, expert, context]], [activation_batch_moe, *batch], [embed, fsdp],
      [embed_attn, fsdp], [embed_moe, fsdp], [embed_router, fsdp], [embed_vocab, fsdp], [q_lora, fsdp], [kv_lora, fsdp],
      [exp, expert], [activation_exp, expert]]

  envy-switch-base: {decoder_block: envy, base_emb_dim: 1536, base_num_decoder_layers: 12, base_num_query_heads: 12,
    base_num_kv_heads: 12, base_mlp_dim: 6144, base_moe_mlp_dim: 6144, num_experts: 128, vocab_size: 32768,
    logits_via_embedding: true, interleave_moe_layer_step: 2}
  envy-switch-large: {decoder_block: envy, base_num_decoder_layers: 24, base_mlp_dim: 8192, base_moe_mlp_dim: 8192,
    num_experts: 128, vocab_size: 32768, logits_via_embedding: true, interleave_moe_layer_step: 2}
  envy-switch-xxl: {decoder_block: envy, base_emb_dim: 8192, base_num_decoder_layers: 24, base_num_query_heads: 64,
    base_num_kv_heads: 8, base_mlp_dim: 20480, base_moe_mlp_dim: 20480, num_experts: 64, vocab_size: 32768,
    logits_via_embedding: true, interleave_moe_layer_step: 2}
  envy-test: {decoder_block: envy, base_emb_dim: 8, base_num_decoder_layers: 4, base_num_query_heads: 4,
    base_num_kv_heads: 2, base_mlp_dim: 16, base_moe_mlp_dim: 16, num_experts: 8, vocab_size: 32,
    logits_via_embedding: true, interleave_moe_layer_step: 2, sparse_matmul: false}

# Those that only 0.2.7 has.
later_models: qwen3.5-9b glm5*

# The models that podsim has no blocks for, by what it lacks.
unknown_models:
  compressed attention and hyper-connections: deepseek4*
  kernels on a mesh of physical axes: deepseek3-671b-lineage
  linear attention and hyper-connections: glm5.3-flash qwen3.8-flash-next*
  hyper-connections: hy4-preview
  residuals that attend to earlier layers: kimi-k3
  audio towers: ming-3.0-audio-tiny*
  attention with a narrow output: qwen3-custom-30b-a3b
  diffusion tower: weaver weaver-mini-diffuser
