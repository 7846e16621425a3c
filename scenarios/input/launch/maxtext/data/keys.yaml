# The keys of MaxText's that podsim reads, from its releases 0.2.5 and 0.2.7, and some earlier ones.

# Those of configs/base.yml, for the keys that podsim reads and that are not off by default.
defaults:
  model_name: default
  decoder_block: llama2
  global_parameter_scale: 1
  base_emb_dim: 2048
  base_num_decoder_layers: 16
  base_num_query_heads: 16
  base_num_kv_heads: 16
  head_dim: 128
  base_mlp_dim: 7168
  mlp_activations: [silu, linear]
  vocab_size: 32000
  attention_type: global
  kv_lora_rank: 512
  qk_nope_head_dim: 128
  qk_rope_head_dim: 64
  v_head_dim: 128
  indexer_n_heads: 64
  indexer_head_dim: 128
  indexer_topk: 2048
  index_share_pattern: FSSS
  gdn_num_value_heads: 32
  gdn_num_key_heads: 16
  gdn_key_head_dim: 128
  gdn_value_head_dim: 128
  gdn_conv_kernel_dim: 4
  gdn_chunk_size: 64
  num_experts: 1
  num_experts_per_tok: 1
  per_device_batch_size: 12.0
  max_target_length: 2048
  ici_fsdp_parallelism: -1
  dcn_data_parallelism: -1
  checkpoint_period: 10000
  context_parallel_load_balance: true
  context_parallel_strategy: all_gather
  dtype: bfloat16
  weight_dtype: float32
  grad_dtype: float32
  opt_type: adamw
  remat_policy: full
  decoder_layer_input: device
  scan_layers: true
  num_vocab_tiling: 1
  attention: autoselected
  sparse_matmul: true
  sa_block_q: 512
  sa_block_kv: 512
  sa_block_kv_compute: 512
  sa_block_q_dkv: 512
  sa_block_kv_dkv: 512
  sa_block_kv_dkv_compute: 512
  sa_block_q_dq: 512
  sa_block_kv_dq: 512
  wi_tile_fwd_batch_seq: 512
  wi_tile_fwd_embed_dim: 1024
  wi_tile_fwd_mlp_dim: 1024
  wi_tile_dlhs_batch_seq: 512
  wi_tile_dlhs_mlp_dim: 1024
  wi_tile_dlhs_embed_dim: 1024
  wi_tile_drhs_batch_seq: 512
  wi_tile_drhs_embed_dim: 1024
  wi_tile_drhs_mlp_dim: 1024
  wo_tile_fwd_batch_seq: 512
  wo_tile_fwd_mlp_dim: 1024
  wo_tile_fwd_embed_dim: 1024
  wo_tile_dlhs_batch_seq: 512
  wo_tile_dlhs_embed_dim: 1024
  wo_tile_dlhs_mlp_dim: 1024
  wo_tile_drhs_batch_seq: 512
  wo_tile_drhs_mlp_dim: 1024
  wo_tile_drhs_embed_dim: 1024

# The other keys that podsim reads, beside those of `sizes` and `tensors`. No output shows the value of any further key.
also_read: >-
  base_config override_model_config *_parallelism custom_mesh_and_rule expert_shard_attention_option
  num_layers_per_pipeline_stage num_pipeline_microbatches num_pipeline_repeats gradient_accumulation_steps quantization
  mu_dtype shard_optimizer_over_data optimizer_memory_host_offload sa_use_fused_bwd_kernel use_iota_embed
  use_tokamax_splash capacity_factor num_moe_token_chunks steps enable_checkpointing
  async_checkpointing chunk_attn_window_size first_num_dense_layers inhomogeneous_layer_cycle_interval
  interleave_moe_layer_step nope_layer_interval shared_experts sliding_window_size use_double_wide_mlp use_index_share
  use_indexer use_post_ffw_norm logical_axis_rules override_logical_axis_rules shard_mode fused_mlp use_ring_of_experts
  use_ragged_sort ragged_buffer_factor moe_dispatch_no_expert_sharding use_tokamax_gdn mesh_axes shard_exp_on_fsdp
  local_sa_block_* lora.enable_lora lora.lora_rank lora.lora_module_path lora.lora_weight_qtype lora.lora_tile_size
  use_dpo dpo.algo use_multimodal freeze_vision_encoder_params max_num_images_per_example attention_for_vit fused_qkv

# The paths that `lora.lora_module_path` is matched with: decoder/, one of the stacks, and a matrix's module. Qwix
# adapts no grouped matmul, and so no routed expert.
lora_paths:
  stacks: layers layers_0 layers/0 dense_layers moe_layers moe_stack scanned_blocks/layers_0
  q: self_attention/query self_attention/wq_b attention/query self_attention_local/query self_attention_global/query GptOssAttention/query self_attention/qkv_proj
  k: self_attention/key self_attention/wkv_b attention/key self_attention_local/key self_attention_global/key GptOssAttention/key self_attention/qkv_proj
  v: self_attention/value self_attention/wkv_b attention/value self_attention_local/value self_attention_global/value GptOssAttention/value self_attention/qkv_proj
  out_proj: self_attention/out attention/out self_attention_local/out self_attention_global/out GptOssAttention/out
  q_latent: self_attention/wq_a
  kv_latent: self_attention/wkv_a
  mlp_gate: mlp/wi_0 mlp_local/wi_0 mlp_global/wi_0
  mlp_up: mlp/wi_1 mlp/wi mlp_local/wi_1 mlp_global/wi_1
  mlp_down: mlp/wo mlp_local/wo mlp_global/wo
  shared_gate: shared_experts/wi_0 shared_expert/wi_0 mlp/moe_block/shared_experts/wi_0
  shared_up: shared_experts/wi_1 shared_expert/wi_1 mlp/moe_block/shared_experts/wi_1
  shared_down: shared_experts/wo shared_expert/wo mlp/moe_block/shared_experts/wo

# What the code of each `decoder_block` does, whatever the other keys say.
decoder_blocks:
  qwen3: {qk_norm: true}
  qwen3_moe: {qk_norm: true}
  llama2: {}
  mistral: {}
  mixtral: {}
  qwen2: {}
  gpt3: {}
  deepseek: {}
  glm5: {}
  envy: {qk_norm: true, post_norm: true}
  gemma: {}
  gemma2: {global_every: 2}
  gemma3: {qk_norm: true, global_every: 6}
  gemma4: {qk_norm: true, global_every: 6}
  gemma4_small: {qk_norm: true, global_every: 6}
  gpt_oss: {global_every: 2}
  llama4: {chunked: true}
  olmo3: {post_norm: true, global_every: 4}
  qwen3_next: {qk_norm: true, attention_gate: true, delta_net: {}}
  qwen3_5: {qk_norm: true, attention_gate: true, delta_net: {}}

# By release: the remat that `remat_policy: none` really gives, and the blocks that scan several layers as one,
# under one checkpoint.
releases:
  0.2.5: {remat_of_none: full, remat_layers: {gemma2: 2, gemma3: 6, gpt_oss: 2, llama4: 4, olmo3: 4, qwen3_5: 4}}
  0.2.7: {remat_of_none: none, remat_layers: {gemma2: 2, gemma3: 6, gpt_oss: 2, llama4: 4, olmo3: 4}}

# The blocks that `shard_mode: explicit` works with.
explicit_blocks: llama2 deepseek mistral mixtral qwen2 qwen3 qwen3_moe qwen3_5 qwen3_next gemma gemma2 gemma3

# Those that a pipeline works with. Its stages repeat one kind of layer.
pipelined_blocks: llama2 mistral mixtral qwen2 qwen3 qwen3_moe gemma gpt3 deepseek

# Those that Muon works with.
muon_blocks: llama2 deepseek qwen3 qwen3_moe qwen3_next gpt_oss gemma3

# The blocks that podsim writes a model for, by the parts that their code has.
writable_blocks:
  - {block: llama2, has: ""}
  - {block: qwen3, has: ""}
  - {block: mixtral, has: experts}
  - {block: qwen3_moe, has: experts}
  - {block: deepseek, has: experts shared_expert dense_layers latent indexer}
  - {block: glm5, has: experts shared_expert dense_layers latent indexer shared_indexers}
  - {block: gemma2, has: ""}
  - {block: gemma3, has: ""}
  - {block: gemma4, has: experts shared_expert global_sizes}
  - {block: gemma4_small, has: global_sizes layer_embedding}
  - {block: gpt_oss, has: experts}
  - {block: llama4, has: experts shared_expert dense_layers}
  - {block: olmo3, has: ""}
  - {block: qwen3_next, has: experts shared_expert, only_for: qwen3-next*}  # Its checkpoints differ from the next one's.
  - {block: qwen3_5, has: experts shared_expert}

# A field of the model, and the key that gives it. Each group but the first counts only where the model has that part.
sizes:
  any:
    d_model: base_emb_dim
    layers: base_num_decoder_layers
    heads: base_num_query_heads
    kv_heads: base_num_kv_heads
    head_dim: head_dim
    d_ff: base_mlp_dim
    vocab: vocab_size
    tied_embedding: logits_via_embedding
    qk_norm: use_qk_norm
    post_norm: use_post_attn_norm
    global_head_dim: global_head_dim
    global_kv_heads: global_num_kv_heads
    global_shares_kv: share_kv_projections
    kv_shared_layers: num_kv_shared_layers
    layer_embedding_dim: hidden_size_per_layer_input
    layer_embedding_vocab: vocab_size_per_layer_input
    mtp_layers: mtp_num_layers
  experts: {experts: num_experts, experts_per_token: num_experts_per_tok, expert_d_ff: base_moe_mlp_dim}
  latent: {kv_rank: kv_lora_rank, q_rank: q_lora_rank, rotary_dim: qk_rope_head_dim, value_dim: v_head_dim}
  indexer: {indexer.heads: indexer_n_heads, indexer.head_dim: indexer_head_dim, indexer.top_k: indexer_topk}
  delta_net:
    delta_net.heads: gdn_num_value_heads
    delta_net.key_heads: gdn_num_key_heads
    delta_net.key_dim: gdn_key_head_dim
    delta_net.value_dim: gdn_value_head_dim
    delta_net.convolution: gdn_conv_kernel_dim
    delta_net.chunk: gdn_chunk_size

mesh_order: >-
  diloco data stage fsdp fsdp_transpose context context_usp_ulysses context_autoregressive tensor tensor_sequence expert
  autoregressive

# Each {ici,dcn}_*_parallelism, and podsim's axis for it, if there is one.
axes:
  diloco: ""
  data: data
  pipeline: stage
  fsdp: fsdp
  fsdp_transpose: fsdp_transpose
  sequence: ""
  context: context
  context_usp_ulysses: ""
  context_autoregressive: ""
  tensor: tensor
  tensor_transpose: ""
  tensor_sequence: tensor_sequence
  expert: expert
  autoregressive: ""

# The fields of `kernels`, and the key of each. For local layers, attention's have `local_` before both.
attention_blocks:
  forward_blocks.queries: sa_block_q
  forward_blocks.keys: sa_block_kv
  forward_blocks.compute_keys: sa_block_kv_compute
  key_gradient_blocks.queries: sa_block_q_dkv
  key_gradient_blocks.keys: sa_block_kv_dkv
  key_gradient_blocks.compute_keys: sa_block_kv_dkv_compute
  query_gradient_blocks.queries: sa_block_q_dq
  query_gradient_blocks.keys: sa_block_kv_dq
expert_tiles:
  expert_in_tiles.forward.m: wi_tile_fwd_batch_seq
  expert_in_tiles.forward.k: wi_tile_fwd_embed_dim
  expert_in_tiles.forward.n: wi_tile_fwd_mlp_dim
  expert_in_tiles.input_gradient.m: wi_tile_dlhs_batch_seq
  expert_in_tiles.input_gradient.k: wi_tile_dlhs_mlp_dim
  expert_in_tiles.input_gradient.n: wi_tile_dlhs_embed_dim
  expert_in_tiles.weight_gradient.m: wi_tile_drhs_batch_seq
  expert_in_tiles.weight_gradient.k: wi_tile_drhs_embed_dim
  expert_in_tiles.weight_gradient.n: wi_tile_drhs_mlp_dim
  expert_out_tiles.forward.m: wo_tile_fwd_batch_seq
  expert_out_tiles.forward.k: wo_tile_fwd_mlp_dim
  expert_out_tiles.forward.n: wo_tile_fwd_embed_dim
  expert_out_tiles.input_gradient.m: wo_tile_dlhs_batch_seq
  expert_out_tiles.input_gradient.k: wo_tile_dlhs_embed_dim
  expert_out_tiles.input_gradient.n: wo_tile_dlhs_mlp_dim
  expert_out_tiles.weight_gradient.m: wo_tile_drhs_batch_seq
  expert_out_tiles.weight_gradient.k: wo_tile_drhs_mlp_dim
  expert_out_tiles.weight_gradient.n: wo_tile_drhs_embed_dim

# MaxText's words, and podsim's. Of several for one thing, the first is written.
types: {bfloat16: bf16, float32: f32, float16: f16, float8_e4m3fn: fp8}
quantisations: {int8: int8, fp8_full: fp8, fp8: fp8, fp8_e4m3: fp8, fp8_e5m2: fp8, int4: int4, fp4: fp4}
base_types: {nf4: int4, int4: int4, int8: int8, fp4: fp4, fp8: fp8, float8_e4m3fn: fp8}
optimizers: {adamw: adamw, adam_pax: adam, sgd: sgd, muon: muon}
context_methods: {all_gather: all_gather, ring: ring, ulysses: ulysses}
expert_axis_rules: {fsdp: batch, context: context}
tensors:
  layer_input: decoder_layer_input
  q: query_proj qkv_proj
  k: key_proj qkv_proj
  v: value_proj qkv_proj
  context: context
  out_proj: out_proj
  mlp_gate: mlpwi_0 mlpwi
  mlp_up: mlpwi_1 mlpwi
  mlp_out: mlpwo
  expert_gate: moe_mlpwi_0
  expert_up: moe_mlpwi_1
  expert_out: moe_mlpwo
  q_latent: query_wa_proj mla_q
  kv_latent: kv_wa_proj mla_kv
remat_policies:
  full: {remat: full}
  none: {remat: none}
  minimal: {remat: minimal}
  minimal_with_context: &with_context {remat: custom, keep: [q, k, v, context, out_proj, mlp_gate, mlp_up, mlp_out]}
  minimal_flash: *with_context
  save_dot_with_context_except_mlp: {remat: custom, keep: [q, k, v, context, out_proj]}
  save_dot_except_mlpwi: {remat: custom, keep: [q, k, v, out_proj, mlp_out]}
  save_dot_except_mlp: {remat: custom, keep: [q, k, v, out_proj]}
  save_qkv_proj: {remat: custom, keep: [q, k, v]}
  save_out_proj: {remat: custom, keep: [out_proj]}
  qkv_proj_offloaded: {remat: custom, offload: [q, k, v]}
  minimal_offloaded: {remat: custom, offload: [q, k, v, out_proj, mlp_gate, mlp_up, mlp_out]}
  custom: {remat: custom}
