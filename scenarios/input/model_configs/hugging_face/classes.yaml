# Written by tests/scenarios/input/model_configs/read_transformers.py from transformers 5.27.1.
# `classes` has the keys that bear on the cost, `aliases` their other names, and `wrappers` the text model that a config
# has if its text_config names none.

classes:
  llama: {head_dim: null, hidden_size: 4096, intermediate_size: 11008, num_attention_heads: 32, num_hidden_layers: 32,
    num_key_value_heads: null, tie_word_embeddings: false, vocab_size: 32000}
  glm: {head_dim: 128, hidden_size: 4096, intermediate_size: 13696, num_attention_heads: 32, num_hidden_layers: 40,
    num_key_value_heads: 2, tie_word_embeddings: false, vocab_size: 151552}
  granite: {head_dim: null, hidden_size: 4096, intermediate_size: 11008, num_attention_heads: 32, num_hidden_layers: 32,
    num_key_value_heads: null, tie_word_embeddings: false, vocab_size: 32000}
  helium: {head_dim: 128, hidden_size: 2560, intermediate_size: 7040, num_attention_heads: 20, num_hidden_layers: 24,
    num_key_value_heads: 20, tie_word_embeddings: false, vocab_size: 48000}
  ministral3: {head_dim: 128, hidden_size: 4096, intermediate_size: 14336, num_attention_heads: 32, num_hidden_layers: 34,
    num_key_value_heads: 8, sliding_window: null, tie_word_embeddings: false, vocab_size: 131072}
  olmo: {head_dim: null, hidden_size: 4096, intermediate_size: 11008, num_attention_heads: 32, num_hidden_layers: 32,
    num_key_value_heads: null, tie_word_embeddings: false, vocab_size: 50304}
  qwen2_vl: {head_dim: null, hidden_size: 8192, intermediate_size: 29568, max_window_layers: 80, num_attention_heads: 64,
    num_hidden_layers: 80, num_key_value_heads: 8, sliding_window: 4096, use_sliding_window: false, vocab_size: 152064}
  qwen2_5_vl: {head_dim: null, hidden_size: 8192, intermediate_size: 29568, max_window_layers: 80, num_attention_heads: 64,
    num_hidden_layers: 80, num_key_value_heads: 8, sliding_window: 4096, use_sliding_window: false, vocab_size: 152064}
  qwen2_5_omni: {head_dim: null, hidden_size: 3584, intermediate_size: 18944, max_window_layers: 28, num_attention_heads: 28,
    num_hidden_layers: 28, num_key_value_heads: 4, sliding_window: 32768, tie_word_embeddings: true, use_sliding_window: false,
    vocab_size: 152064}
  seed_oss: {head_dim: 128, hidden_size: 4096, intermediate_size: 27648, num_attention_heads: 80, num_hidden_layers: 64,
    num_key_value_heads: 8, tie_word_embeddings: false, vocab_size: 155136}
  stablelm: {head_dim: null, hidden_size: 2560, intermediate_size: 6912, num_attention_heads: 32, num_hidden_layers: 32,
    num_key_value_heads: 32, qk_layernorm: false, tie_word_embeddings: false, use_parallel_residual: false,
    vocab_size: 50304}
  exaone: {head_dim: null, hidden_size: 4096, intermediate_size: 14336, num_attention_heads: 32, num_hidden_layers: 32,
    num_key_value_heads: 8, tie_word_embeddings: false, vocab_size: 102400}
  internlm3: {head_dim: 128, hidden_size: 4096, intermediate_size: 10240, num_attention_heads: 32, num_hidden_layers: 48,
    num_key_value_heads: 2, tie_word_embeddings: false, vocab_size: 128512}
  iquestcoder: {head_dim: 128, hidden_size: 5120, intermediate_size: 27648, num_attention_heads: 40, num_hidden_layers: 80,
    num_key_value_heads: 8, tie_word_embeddings: false, vocab_size: 76800}
  bitnet: {head_dim: null, hidden_size: 2560, intermediate_size: 6912, num_attention_heads: 20, num_hidden_layers: 30,
    num_key_value_heads: 5, tie_word_embeddings: false, vocab_size: 128256}
  mistral: {head_dim: null, hidden_size: 4096, intermediate_size: 14336, num_attention_heads: 32, num_hidden_layers: 32,
    num_key_value_heads: 8, sliding_window: 4096, tie_word_embeddings: false, vocab_size: 32000}
  mistral3: {head_dim: null, hidden_size: 4096, intermediate_size: 14336, num_attention_heads: 32, num_hidden_layers: 32,
    num_key_value_heads: 8, sliding_window: 4096, tie_word_embeddings: false, vocab_size: 32000}
  ministral: {head_dim: null, hidden_size: 4096, intermediate_size: 14336, num_attention_heads: 32, num_hidden_layers: 32,
    num_key_value_heads: 8, sliding_window: 4096, tie_word_embeddings: false, vocab_size: 32000}
  phi3: {head_dim: null, hidden_size: 3072, intermediate_size: 8192, num_attention_heads: 32, num_hidden_layers: 32,
    num_key_value_heads: null, sliding_window: null, tie_word_embeddings: false, vocab_size: 32064}
  phi4_multimodal: {head_dim: null, hidden_size: 3072, intermediate_size: 8192, num_attention_heads: 32, num_hidden_layers: 32,
    num_key_value_heads: 8, sliding_window: null, tie_word_embeddings: false, vocab_size: 200064}
  mixtral: {head_dim: null, hidden_size: 4096, intermediate_size: 14336, num_attention_heads: 32, num_experts_per_tok: 2,
    num_hidden_layers: 32, num_key_value_heads: 8, num_local_experts: 8, sliding_window: null, tie_word_embeddings: false,
    vocab_size: 32000}
  phimoe: {head_dim: null, hidden_size: 4096, intermediate_size: 6400, num_attention_heads: 32, num_experts_per_tok: 2,
    num_hidden_layers: 32, num_key_value_heads: 8, num_local_experts: 16, sliding_window: null, tie_word_embeddings: false,
    vocab_size: 32064}
  granitemoe: {head_dim: null, hidden_size: 4096, intermediate_size: 11008, num_attention_heads: 32, num_experts_per_tok: 2,
    num_hidden_layers: 32, num_key_value_heads: null, num_local_experts: 8, tie_word_embeddings: false,
    vocab_size: 32000}
  granitemoeshared: {head_dim: null, hidden_size: 4096, intermediate_size: 11008, num_attention_heads: 32, num_experts_per_tok: 2,
    num_hidden_layers: 32, num_key_value_heads: null, num_local_experts: 8, shared_intermediate_size: 0,
    tie_word_embeddings: false, vocab_size: 32000}
  granitemoehybrid: {head_dim: null, hidden_size: 4096, intermediate_size: 11008, mamba_chunk_size: 256, mamba_d_conv: 4,
    mamba_d_head: auto, mamba_d_state: 256, mamba_expand: 2, mamba_n_groups: 1, mamba_n_heads: 128, num_attention_heads: 32,
    num_experts_per_tok: 2, num_hidden_layers: 32, num_key_value_heads: null, num_local_experts: 8, shared_intermediate_size: 1024,
    tie_word_embeddings: false, vocab_size: 32000}
  granite_swa: {head_dim: null, hidden_size: 2560, intermediate_size: 8192, num_attention_heads: 20, num_hidden_layers: 24,
    num_key_value_heads: 4, sliding_window: 128, tie_word_embeddings: true, vocab_size: 100352}
  granitemoe_swa: {head_dim: null, hidden_size: 4096, intermediate_size: 11008, num_attention_heads: 32, num_experts_per_tok: 2,
    num_hidden_layers: 32, num_key_value_heads: null, num_local_experts: 8, shared_intermediate_size: 0,
    sliding_window: 128, tie_word_embeddings: false, vocab_size: 32000}
  cwm: {head_dim: 128, hidden_size: 6144, intermediate_size: 21504, num_attention_heads: 48, num_hidden_layers: 64,
    num_key_value_heads: 8, sliding_window: 8192, tie_word_embeddings: false, vocab_size: 128256}
  deepseek_v2: {first_k_dense_replace: 0, head_dim: null, hidden_size: 4096, intermediate_size: 11008, kv_lora_rank: 512,
    moe_intermediate_size: 1407, n_routed_experts: 64, n_shared_experts: 2, num_attention_heads: 32, num_experts_per_tok: null,
    num_hidden_layers: 32, num_key_value_heads: null, q_lora_rank: 1536, qk_nope_head_dim: 128, qk_rope_head_dim: 64,
    tie_word_embeddings: false, v_head_dim: 128, vocab_size: 102400}
  deepseek_v3: {first_k_dense_replace: 3, head_dim: null, hidden_size: 7168, intermediate_size: 18432, kv_lora_rank: 512,
    moe_intermediate_size: 2048, n_routed_experts: 256, n_shared_experts: 1, num_attention_heads: 128, num_experts_per_tok: 8,
    num_hidden_layers: 61, num_key_value_heads: 128, q_lora_rank: 1536, qk_nope_head_dim: 128, qk_rope_head_dim: 64,
    tie_word_embeddings: false, v_head_dim: 128, vocab_size: 129280}
  deepseek_v32: {first_k_dense_replace: 3, head_dim: 64, hidden_size: 7168, index_head_dim: 128, index_n_heads: 64, index_topk: 2048,
    intermediate_size: 18432, kv_lora_rank: 512, mlp_layer_types: null, moe_intermediate_size: 2048, n_routed_experts: 256,
    n_shared_experts: 1, num_attention_heads: 128, num_experts: null, num_experts_per_tok: 8, num_hidden_layers: 61,
    num_key_value_heads: 128, q_lora_rank: 1536, qk_nope_head_dim: 128, qk_rope_head_dim: 64, tie_word_embeddings: false,
    v_head_dim: 128, vocab_size: 129280}
  kimi_k25: {first_k_dense_replace: 3, head_dim: null, hidden_size: 7168, intermediate_size: 18432, kv_lora_rank: 512,
    moe_intermediate_size: 2048, n_routed_experts: 256, n_shared_experts: 1, num_attention_heads: 128, num_experts_per_tok: 8,
    num_hidden_layers: 61, num_key_value_heads: 128, q_lora_rank: 1536, qk_nope_head_dim: 128, qk_rope_head_dim: 64,
    tie_word_embeddings: false, v_head_dim: 128, vocab_size: 129280}
  mistral4: {first_k_dense_replace: 0, head_dim: null, hidden_size: 4096, intermediate_size: 12288, kv_lora_rank: 256,
    moe_intermediate_size: 2048, n_routed_experts: 128, n_shared_experts: 1, num_attention_heads: 32, num_experts_per_tok: 4,
    num_hidden_layers: 36, num_key_value_heads: 32, q_lora_rank: 1024, qk_nope_head_dim: 64, qk_rope_head_dim: 64,
    tie_word_embeddings: false, v_head_dim: 128, vocab_size: 131072}
  minicpm3: {dim_model_base: 256, head_dim: null, hidden_size: 2560, intermediate_size: 6400, kv_lora_rank: 256, num_attention_heads: 40,
    num_hidden_layers: 62, num_key_value_heads: 40, q_lora_rank: 768, qk_nope_head_dim: 64, qk_rope_head_dim: 32,
    tie_word_embeddings: true, v_head_dim: null, vocab_size: 73448}
  youtu: {head_dim: null, hidden_size: 2048, intermediate_size: 6144, kv_lora_rank: 512, num_attention_heads: 16,
    num_hidden_layers: 32, num_key_value_heads: 16, q_lora_rank: 1536, qk_nope_head_dim: 128, qk_rope_head_dim: 64,
    tie_word_embeddings: true, v_head_dim: 128, vocab_size: 128256}
  sarvam_mla: {first_k_dense_replace: 1, head_dim: null, hidden_size: 4096, intermediate_size: 16384, kv_lora_rank: 512,
    moe_intermediate_size: 2048, n_routed_experts: 128, n_shared_experts: 1, num_attention_heads: 64, num_experts_per_tok: 8,
    num_hidden_layers: 32, num_key_value_heads: null, q_head_dim: null, q_lora_rank: null, qk_nope_head_dim: 128,
    qk_rope_head_dim: 64, tie_word_embeddings: false, v_head_dim: 128, vocab_size: 262144}
  axk1: {first_k_dense_replace: 1, head_dim: null, hidden_size: 7168, intermediate_size: 18432, kv_lora_rank: 512,
    mlp_layer_types: null, moe_intermediate_size: 2048, moe_layer_freq: 1, n_routed_experts: 192, n_shared_experts: 1,
    num_attention_heads: 64, num_experts_per_tok: 8, num_hidden_layers: 61, num_key_value_heads: 64, q_lora_rank: 1536,
    qk_nope_head_dim: 128, qk_rope_head_dim: 64, tie_word_embeddings: false, v_head_dim: 128, vocab_size: 163840}
  glm4_moe_lite: {head_dim: null, hidden_size: 2048, intermediate_size: 10240, kv_lora_rank: 512, mlp_layer_types: null,
    moe_intermediate_size: 1536, n_routed_experts: 64, n_shared_experts: 1, num_attention_heads: 20, num_experts_per_tok: 4,
    num_hidden_layers: 47, num_key_value_heads: 20, q_lora_rank: 768, qk_nope_head_dim: 192, qk_rope_head_dim: 64,
    tie_word_embeddings: false, v_head_dim: 256, vocab_size: 154880}
  glm4_moe: {first_k_dense_replace: 1, head_dim: null, hidden_size: 4096, intermediate_size: 10944, moe_intermediate_size: 1408,
    n_routed_experts: 128, n_shared_experts: 1, num_attention_heads: 96, num_experts_per_tok: 8, num_hidden_layers: 46,
    num_key_value_heads: 8, tie_word_embeddings: false, use_qk_norm: false, vocab_size: 151552}
  glm4v_moe: {first_k_dense_replace: 1, head_dim: null, hidden_size: 4096, intermediate_size: 10944, moe_intermediate_size: 1408,
    n_routed_experts: 128, n_shared_experts: 1, num_attention_heads: 96, num_experts_per_tok: 8, num_hidden_layers: 46,
    num_key_value_heads: 8, tie_word_embeddings: false, vocab_size: 151424}
  glm_moe_dsa: {first_k_dense_replace: 3, head_dim: 64, hidden_size: 6144, index_head_dim: 128, index_n_heads: 32, index_topk: 2048,
    index_topk_pattern: null, indexer_types: null, intermediate_size: 12288, kv_lora_rank: 512, mlp_layer_types: null,
    moe_intermediate_size: 2048, n_routed_experts: 256, n_shared_experts: 1, num_attention_heads: 64, num_experts: null,
    num_experts_per_tok: 8, num_hidden_layers: 78, num_key_value_heads: 64, q_lora_rank: 2048, qk_nope_head_dim: 192,
    qk_rope_head_dim: 64, tie_word_embeddings: false, v_head_dim: 256, vocab_size: 154880}
  solar_open: {head_dim: 128, hidden_size: 4096, moe_intermediate_size: 1280, n_routed_experts: 128, n_shared_experts: 1,
    num_attention_heads: 64, num_experts_per_tok: 8, num_hidden_layers: 48, num_key_value_heads: 8, tie_word_embeddings: false,
    vocab_size: 196608}
  sarvam_moe: {first_k_dense_replace: 1, head_dim: 64, hidden_size: 4096, intermediate_size: 8192, moe_intermediate_size: 1024,
    n_routed_experts: 128, n_shared_experts: 1, num_attention_heads: 64, num_experts_per_tok: 6, num_hidden_layers: 19,
    num_key_value_heads: 4, tie_word_embeddings: false, use_qk_norm: true, vocab_size: 262144}
  param2moe: {first_k_dense_replace: 1, head_dim: 64, hidden_size: 2048, intermediate_size: 9216, moe_intermediate_size: 2048,
    n_routed_experts: 64, n_shared_experts: 2, num_attention_heads: 32, num_experts_per_tok: 6, num_hidden_layers: 21,
    num_key_value_heads: 8, tie_word_embeddings: true, use_qk_norm: true, vocab_size: 128000}
  minicpm5_moe: {first_k_dense_replace: 1, head_dim: 128, hidden_size: 2048, intermediate_size: 8192, mlp_layer_types: null,
    moe_intermediate_size: 512, n_routed_experts: 160, n_shared_experts: 1, num_attention_heads: 32, num_experts_per_tok: 16,
    num_hidden_layers: 28, num_key_value_heads: 2, tie_word_embeddings: false, vocab_size: 130560}
  qwen2: {head_dim: null, hidden_size: 4096, intermediate_size: 22016, max_window_layers: 28, num_attention_heads: 32,
    num_hidden_layers: 32, num_key_value_heads: 32, sliding_window: 4096, tie_word_embeddings: false, use_sliding_window: false,
    vocab_size: 151936}
  qwen2_moe: {decoder_sparse_step: 1, head_dim: null, hidden_size: 2048, intermediate_size: 5632, max_window_layers: 28,
    mlp_only_layers: null, moe_intermediate_size: 1408, num_attention_heads: 16, num_experts: 60, num_experts_per_tok: 4,
    num_hidden_layers: 24, num_key_value_heads: 16, shared_expert_intermediate_size: 5632, sliding_window: 4096,
    tie_word_embeddings: false, use_sliding_window: false, vocab_size: 151936}
  qwen3: {head_dim: 128, hidden_size: 4096, intermediate_size: 22016, max_window_layers: 28, num_attention_heads: 32,
    num_hidden_layers: 32, num_key_value_heads: 32, sliding_window: 4096, tie_word_embeddings: false, use_sliding_window: false,
    vocab_size: 151936}
  qwen3_vl: {head_dim: 128, hidden_size: 4096, intermediate_size: 22016, num_attention_heads: 32, num_hidden_layers: 32,
    num_key_value_heads: 32, vocab_size: 151936}
  qwen3_moe: {decoder_sparse_step: 1, head_dim: null, hidden_size: 2048, intermediate_size: 6144, mlp_only_layers: null,
    moe_intermediate_size: 768, num_attention_heads: 32, num_experts: 128, num_experts_per_tok: 8, num_hidden_layers: 24,
    num_key_value_heads: 4, sliding_window: 4096, tie_word_embeddings: false, use_sliding_window: false,
    vocab_size: 151936}
  qwen3_vl_moe: {decoder_sparse_step: 1, head_dim: null, hidden_size: 2048, intermediate_size: 5632, mlp_only_layers: null,
    moe_intermediate_size: 1408, num_attention_heads: 16, num_experts: 60, num_experts_per_tok: 4, num_hidden_layers: 24,
    num_key_value_heads: 16, tie_word_embeddings: true, vocab_size: 151936}
  qwen3_omni_moe: {decoder_sparse_step: 1, head_dim: null, hidden_size: 2048, intermediate_size: 18944, mlp_only_layers: null,
    moe_intermediate_size: 768, num_attention_heads: 28, num_experts: 128, num_experts_per_tok: 8, num_hidden_layers: 28,
    num_key_value_heads: 4, sliding_window: null, vocab_size: 3584}
  molmo2: {head_dim: 128, hidden_size: 4096, intermediate_size: 12288, num_attention_heads: 32, num_hidden_layers: 36,
    num_key_value_heads: 8, tie_word_embeddings: false, vocab_size: 151936}
  qwen3_next: {decoder_sparse_step: 1, full_attention_interval: 4, head_dim: 256, hidden_size: 2048, intermediate_size: 5632,
    linear_conv_kernel_dim: 4, linear_key_head_dim: 128, linear_num_key_heads: 16, linear_num_value_heads: 32,
    linear_value_head_dim: 128, mlp_only_layers: null, moe_intermediate_size: 512, num_attention_heads: 16,
    num_experts: 512, num_experts_per_tok: 10, num_hidden_layers: 48, num_key_value_heads: 2, shared_expert_intermediate_size: 512,
    tie_word_embeddings: false, vocab_size: 151936}
  qwen3_5: {full_attention_interval: 4, head_dim: 256, hidden_size: 4096, intermediate_size: 12288, linear_conv_kernel_dim: 4,
    linear_key_head_dim: 128, linear_num_key_heads: 16, linear_num_value_heads: 32, linear_value_head_dim: 128,
    num_attention_heads: 16, num_hidden_layers: 32, num_key_value_heads: 4, tie_word_embeddings: false,
    vocab_size: 248320}
  qwen3_5_moe: {full_attention_interval: 4, head_dim: 256, hidden_size: 2048, linear_conv_kernel_dim: 4, linear_key_head_dim: 128,
    linear_num_key_heads: 16, linear_num_value_heads: 32, linear_value_head_dim: 128, moe_intermediate_size: 512,
    num_attention_heads: 16, num_experts: 256, num_experts_per_tok: 8, num_hidden_layers: 40, num_key_value_heads: 2,
    shared_expert_intermediate_size: 512, tie_word_embeddings: false, vocab_size: 248320}
  olmo_hybrid: {head_dim: null, hidden_size: 3840, intermediate_size: 11008, linear_a_log_max: 16.0, linear_a_log_min: 0.0,
    linear_allow_neg_eigval: true, linear_conv_kernel_dim: 4, linear_dt_init_floor: 0.0001, linear_dt_max: 0.1,
    linear_dt_min: 0.001, linear_key_head_dim: null, linear_num_key_heads: null, linear_num_value_heads: null,
    linear_value_head_dim: null, num_attention_heads: 30, num_hidden_layers: 32, num_key_value_heads: null,
    tie_word_embeddings: false, vocab_size: 100352}
  kimi_linear: {first_k_dense_replace: 1, hidden_size: 2304, intermediate_size: 9216, kv_lora_rank: 512, linear_attn_config: null,
    linear_conv_kernel_dim: 4, linear_head_dim: 128, linear_num_heads: 32, mlp_layer_types: null, moe_intermediate_size: 1024,
    n_shared_experts: 1, num_attention_heads: 32, num_experts_per_tok: 8, num_hidden_layers: 27, num_key_value_heads: 32,
    num_local_experts: 256, q_lora_rank: null, qk_nope_head_dim: 128, qk_rope_head_dim: 64, tie_word_embeddings: false,
    v_head_dim: 128, vocab_size: 163840}
  minimax_m2: {head_dim: 128, hidden_size: 3072, intermediate_size: 1536, num_attention_heads: 48, num_experts_per_tok: 8,
    num_hidden_layers: 62, num_key_value_heads: 8, num_local_experts: 256, tie_word_embeddings: false, vocab_size: 200064}
  mellum: {head_dim: 128, hidden_size: 2304, intermediate_size: 7168, mlp_layer_types: null, moe_intermediate_size: 896,
    num_attention_heads: 32, num_experts: 64, num_experts_per_tok: 8, num_hidden_layers: 28, num_key_value_heads: 4,
    sliding_window: 1024, tie_word_embeddings: false, vocab_size: 98304}
  olmoe: {head_dim: null, hidden_size: 2048, intermediate_size: 2048, num_attention_heads: 16, num_experts: 64,
    num_experts_per_tok: 8, num_hidden_layers: 16, num_key_value_heads: null, sliding_window: null, tie_word_embeddings: false,
    vocab_size: 50304}
  hunyuan_v1_dense: {head_dim: null, hidden_size: 4096, intermediate_size: 11008, num_attention_heads: 32, num_hidden_layers: 32,
    num_key_value_heads: null, tie_word_embeddings: false, vocab_size: 290943}
  dots1: {first_k_dense_replace: 0, head_dim: null, hidden_size: 4608, intermediate_size: 10944, max_window_layers: 62,
    moe_intermediate_size: 1408, n_routed_experts: null, n_shared_experts: null, num_attention_heads: 32,
    num_experts_per_tok: null, num_hidden_layers: 62, num_key_value_heads: 32, sliding_window: 4096, tie_word_embeddings: false,
    vocab_size: 152064}
  hy_v3: {head_dim: 128, hidden_size: 4096, intermediate_size: 13312, mlp_layer_types: null, moe_intermediate_size: 1536,
    num_attention_heads: 64, num_experts: 192, num_experts_per_tok: 8, num_hidden_layers: 80, num_key_value_heads: 8,
    num_shared_experts: 1, tie_word_embeddings: false, vocab_size: 120832}
  hunyuan_v1_moe: {head_dim: null, hidden_size: 4096, intermediate_size: 11008, moe_topk: 1, num_attention_heads: 32, num_experts: 1,
    num_hidden_layers: 32, num_key_value_heads: null, tie_word_embeddings: false, vocab_size: 290943}
  glm4: {head_dim: 128, hidden_size: 4096, intermediate_size: 13696, num_attention_heads: 32, num_hidden_layers: 40,
    num_key_value_heads: 2, tie_word_embeddings: false, vocab_size: 151552}
  glm4v: {head_dim: null, hidden_size: 4096, intermediate_size: 13696, num_attention_heads: 32, num_hidden_layers: 40,
    num_key_value_heads: 2, vocab_size: 151552}
  hyperclovax: {head_dim: null, hidden_size: 4096, intermediate_size: 11008, num_attention_heads: 32, num_hidden_layers: 32,
    num_key_value_heads: null, tie_word_embeddings: false, use_post_norm: true, vocab_size: 32000}
  olmo2: {head_dim: null, hidden_size: 4096, intermediate_size: 11008, num_attention_heads: 32, num_hidden_layers: 32,
    num_key_value_heads: null, tie_word_embeddings: false, vocab_size: 50304}
  flex_olmo: {head_dim: null, hidden_size: 4096, intermediate_size: 11008, num_attention_heads: 32, num_experts: 7,
    num_experts_per_tok: 5, num_hidden_layers: 32, num_key_value_heads: null, tie_word_embeddings: false,
    vocab_size: 100352}
  exaone4: {head_dim: null, hidden_size: 4096, intermediate_size: 16384, num_attention_heads: 32, num_hidden_layers: 32,
    num_key_value_heads: 32, sliding_window: 4096, sliding_window_pattern: 4, tie_word_embeddings: false,
    vocab_size: 102400}
  olmo3: {head_dim: null, hidden_size: 4096, intermediate_size: 11008, num_attention_heads: 32, num_hidden_layers: 32,
    num_key_value_heads: null, sliding_window: 4096, tie_word_embeddings: false, vocab_size: 50304}
  exaone_moe: {first_k_dense_replace: 1, head_dim: null, hidden_size: 4096, intermediate_size: 16384, mlp_layer_types: null,
    moe_intermediate_size: 1024, num_attention_heads: 32, num_experts: 64, num_experts_per_tok: 8, num_hidden_layers: 32,
    num_key_value_heads: 32, num_shared_experts: 1, sliding_window: 4096, sliding_window_pattern: 4, tie_word_embeddings: false,
    vocab_size: 102400}
  afmoe: {global_attn_every_n_layers: 4, head_dim: 128, hidden_size: 2048, intermediate_size: 6144, moe_intermediate_size: 1408,
    num_attention_heads: 16, num_dense_layers: 1, num_experts: 64, num_experts_per_tok: 6, num_hidden_layers: 32,
    num_key_value_heads: null, num_shared_experts: 2, sliding_window: 1024, tie_word_embeddings: false,
    vocab_size: 200192}
  mimo_v2_flash: {head_dim: 192, hidden_size: 4096, intermediate_size: 16384, mlp_layer_types: null, moe_intermediate_size: 2048,
    n_routed_experts: 256, num_attention_heads: 64, num_experts_per_tok: 8, num_hidden_layers: 48, num_key_value_heads: 4,
    sliding_window: 129, sliding_window_size: null, tie_word_embeddings: false, v_head_dim: 128, vocab_size: 152576}
  gpt_oss: {head_dim: 64, hidden_size: 2880, intermediate_size: 2880, num_attention_heads: 64, num_experts_per_tok: 4,
    num_hidden_layers: 36, num_key_value_heads: 8, num_local_experts: 128, sliding_window: 128, tie_word_embeddings: false,
    vocab_size: 201088}
  llama4: {attention_chunk_size: 8192, head_dim: 128, hidden_size: 5120, interleave_moe_layer_step: 1, intermediate_size: 8192,
    intermediate_size_mlp: 16384, moe_layers: null, no_rope_layer_interval: 4, no_rope_layers: null, num_attention_heads: 40,
    num_experts_per_tok: 1, num_hidden_layers: 48, num_key_value_heads: 8, num_local_experts: 16, tie_word_embeddings: false,
    use_qk_norm: true, vocab_size: 202048}
  ernie4_5: {head_dim: 128, hidden_size: 1024, intermediate_size: 3072, num_attention_heads: 16, num_hidden_layers: 18,
    num_key_value_heads: 2, tie_word_embeddings: true, vocab_size: 103424}
  ernie4_5_moe: {head_dim: null, hidden_size: 2560, intermediate_size: 12288, moe_intermediate_size: 1536, moe_k: 6, moe_layer_end_index: -1,
    moe_layer_interval: 1, moe_layer_start_index: 1, moe_num_experts: 64, moe_num_shared_experts: 2, num_attention_heads: 20,
    num_hidden_layers: 28, num_key_value_heads: 4, tie_word_embeddings: true, vocab_size: 103424}
  smollm3: {head_dim: null, hidden_size: 2048, intermediate_size: 11008, no_rope_layer_interval: 4, no_rope_layers: null,
    num_attention_heads: 16, num_hidden_layers: 36, num_key_value_heads: 4, sliding_window: null, tie_word_embeddings: true,
    use_sliding_window: false, vocab_size: 128256}
  gemma: {head_dim: 256, hidden_size: 3072, intermediate_size: 24576, num_attention_heads: 16, num_hidden_layers: 28,
    num_key_value_heads: 16, tie_word_embeddings: true, use_bidirectional_attention: null, vocab_size: 256000}
  cohere: {head_dim: null, hidden_size: 8192, intermediate_size: 22528, num_attention_heads: 64, num_hidden_layers: 40,
    num_key_value_heads: null, tie_word_embeddings: true, use_qk_norm: false, vocab_size: 256000}
  cohere2: {head_dim: null, hidden_size: 8192, intermediate_size: 22528, num_attention_heads: 64, num_hidden_layers: 40,
    num_key_value_heads: null, sliding_window: 4096, sliding_window_pattern: 4, tie_word_embeddings: true,
    vocab_size: 256000}
  cohere2_moe: {expert_selection_fn: softmax, first_k_dense_replace: 0, head_dim: 128, hidden_size: 8192, intermediate_size: 22528,
    mlp_layer_types: null, num_attention_heads: 64, num_experts: 8, num_experts_per_tok: 2, num_hidden_layers: 40,
    num_key_value_heads: null, num_shared_experts: 0, prefix_dense_intermediate_size: null, prefix_dense_sliding_window_pattern: 1,
    shared_expert_combination_strategy: average, sliding_window: 4096, sliding_window_pattern: 4, tie_word_embeddings: true,
    vocab_size: 256000}
  gemma2: {head_dim: 256, hidden_size: 2304, intermediate_size: 9216, num_attention_heads: 8, num_hidden_layers: 26,
    num_key_value_heads: 4, sliding_window: 4096, tie_word_embeddings: true, use_bidirectional_attention: null,
    vocab_size: 256000}
  vaultgemma: {head_dim: 256, hidden_size: 2304, intermediate_size: 9216, num_attention_heads: 8, num_hidden_layers: 26,
    num_key_value_heads: 4, sliding_window: 4096, tie_word_embeddings: true, vocab_size: 256000}
  gemma3: {head_dim: 256, hidden_size: 2304, intermediate_size: 9216, num_attention_heads: 8, num_hidden_layers: 26,
    num_key_value_heads: 4, sliding_window: 4096, sliding_window_pattern: 6, tie_word_embeddings: true,
    use_bidirectional_attention: false, vocab_size: 262208}
  gemma4: {attention_k_eq_v: false, enable_moe_block: false, global_head_dim: 512, head_dim: 256, hidden_size: 2304,
    hidden_size_per_layer_input: 256, intermediate_size: 9216, moe_intermediate_size: null, num_attention_heads: 8,
    num_experts: null, num_global_key_value_heads: null, num_hidden_layers: 30, num_key_value_heads: 4,
    num_kv_shared_layers: 0, sliding_window: 512, tie_word_embeddings: true, top_k_experts: null, use_bidirectional_attention: null,
    use_double_wide_mlp: false, vocab_size: 262144, vocab_size_per_layer_input: 262144}
  gemma4_unified: {attention_k_eq_v: false, global_head_dim: 512, head_dim: 256, hidden_size: 2304, intermediate_size: 9216,
    num_attention_heads: 8, num_global_key_value_heads: null, num_hidden_layers: 30, num_key_value_heads: 4,
    num_kv_shared_layers: 0, sliding_window: 1024, tie_word_embeddings: true, use_bidirectional_attention: vision,
    use_double_wide_mlp: false, vocab_size: 262144}
  bamba: {attn_layer_indices: null, head_dim: null, hidden_size: 4096, intermediate_size: 14336, mamba_chunk_size: 256,
    mamba_d_conv: 4, mamba_d_head: auto, mamba_d_state: 256, mamba_expand: 2, mamba_n_groups: 1, mamba_n_heads: 128,
    num_attention_heads: 32, num_hidden_layers: 32, num_key_value_heads: 8, tie_word_embeddings: false,
    vocab_size: 128000}
  nemotron: {head_dim: null, hidden_size: 6144, intermediate_size: 24576, num_attention_heads: 48, num_hidden_layers: 32,
    num_key_value_heads: null, tie_word_embeddings: false, vocab_size: 256000}
  arcee: {head_dim: null, hidden_size: 2560, intermediate_size: 18432, num_attention_heads: 32, num_hidden_layers: 32,
    num_key_value_heads: null, tie_word_embeddings: false, vocab_size: 32000}
  jais2: {head_dim: null, hidden_size: 3328, intermediate_size: 26624, num_attention_heads: 26, num_hidden_layers: 32,
    num_key_value_heads: null, tie_word_embeddings: false, vocab_size: 150272}
  nemotron_h: {chunk_size: 128, conv_kernel: 4, expand: 2, head_dim: 128, hidden_size: 4096, hybrid_override_pattern: null,
    intermediate_size: 21504, layers_block_type: null, mamba_chunk_size: null, mamba_d_conv: null, mamba_dt_init_floor: null,
    mamba_dt_limit: null, mamba_dt_max: null, mamba_dt_min: null, mamba_expand: null, mamba_head_dim: 64,
    mamba_n_groups: null, mamba_num_heads: 128, moe_intermediate_size: 7688, moe_latent_size: null, moe_shared_expert_intermediate_size: 7688,
    n_groups: 8, n_routed_experts: 8, n_shared_experts: 1, num_attention_heads: 32, num_experts_per_tok: 2,
    num_key_value_heads: 8, sliding_window: null, ssm_state_size: 128, tie_word_embeddings: false, vocab_size: 131072}
  apertus: {head_dim: null, hidden_size: 4096, intermediate_size: 14336, num_attention_heads: 32, num_hidden_layers: 32,
    num_key_value_heads: null, tie_word_embeddings: false, vocab_size: 131072}
  nanochat: {head_dim: null, hidden_size: 768, intermediate_size: 8192, num_attention_heads: 6, num_hidden_layers: 12,
    num_key_value_heads: null, tie_word_embeddings: false, vocab_size: 50304}
  mamba2: {chunk_size: 256, conv_kernel: 4, expand: 2, head_dim: 64, hidden_size: 4096, n_groups: 8, num_heads: 128,
    num_hidden_layers: 64, state_size: 128, tie_word_embeddings: false, vocab_size: 32768}
  gpt2: {add_cross_attention: false, n_embd: 768, n_head: 12, n_inner: null, n_layer: 12, tie_word_embeddings: true,
    vocab_size: 50257}
  gpt_bigcode: {add_cross_attention: false, attention_softmax_in_fp32: true, multi_query: true, n_embd: 768, n_head: 12,
    n_inner: null, n_layer: 12, tie_word_embeddings: true, vocab_size: 50257}
  starcoder2: {head_dim: null, hidden_size: 3072, intermediate_size: 12288, num_attention_heads: 24, num_hidden_layers: 30,
    num_key_value_heads: 2, sliding_window: null, tie_word_embeddings: true, vocab_size: 49152}
  opt: {ffn_dim: 3072, hidden_size: 768, num_attention_heads: 12, num_hidden_layers: 12, tie_word_embeddings: true,
    vocab_size: 50272}
  bloom: {hidden_size: 64, n_embed: null, n_head: 8, n_layer: 2, tie_word_embeddings: true, vocab_size: 250880}
  biogpt: {hidden_size: 1024, intermediate_size: 4096, num_attention_heads: 16, num_hidden_layers: 24, tie_word_embeddings: true,
    vocab_size: 42384}
  xglm: {add_cross_attention: false, attention_heads: 16, d_model: 1024, ffn_dim: 4096, num_layers: 24, tie_word_embeddings: true,
    vocab_size: 256008}
  mpt: {d_model: 2048, embedding_fraction: 1.0, expansion_ratio: 4, learned_pos_emb: true, n_heads: 16, n_layers: 24,
    norm_type: low_precision_layernorm, tie_word_embeddings: true, vocab_size: 50368}
  persimmon: {head_dim: null, hidden_size: 4096, intermediate_size: 16384, num_attention_heads: 64, num_hidden_layers: 36,
    qk_layernorm: true, tie_word_embeddings: false, vocab_size: 262144}
  gpt_neox: {head_dim: null, hidden_size: 6144, intermediate_size: 24576, num_attention_heads: 64, num_hidden_layers: 44,
    tie_word_embeddings: false, use_parallel_residual: true, vocab_size: 50432}
  falcon: {ffn_hidden_size: null, head_dim: null, hidden_size: 4544, multi_query: true, n_embed: null, new_decoder_architecture: false,
    num_attention_heads: 71, num_hidden_layers: 32, num_kv_heads: null, parallel_attn: true, tie_word_embeddings: true,
    vocab_size: 65024}
  gptj: {n_embd: 4096, n_head: 16, n_inner: null, n_layer: 28, tie_word_embeddings: false, vocab_size: 50400}
  codegen: {n_embd: 4096, n_head: 16, n_inner: null, n_layer: 28, tie_word_embeddings: false, vocab_size: 50400}
  phi: {head_dim: null, hidden_size: 2048, intermediate_size: 8192, num_attention_heads: 32, num_hidden_layers: 24,
    num_key_value_heads: null, qk_layernorm: false, tie_word_embeddings: false, vocab_size: 51200}
  bert: {add_cross_attention: false, embedding_size: null, hidden_size: 768, intermediate_size: 3072, num_attention_heads: 12,
    num_hidden_layers: 12, tie_word_embeddings: true, vocab_size: 30522}
  roberta: {add_cross_attention: false, embedding_size: null, hidden_size: 768, intermediate_size: 3072, num_attention_heads: 12,
    num_hidden_layers: 12, tie_word_embeddings: true, vocab_size: 50265}
  xlm-roberta: {add_cross_attention: false, embedding_size: null, hidden_size: 768, intermediate_size: 3072, num_attention_heads: 12,
    num_hidden_layers: 12, tie_word_embeddings: true, vocab_size: 30522}
  distilbert: {dim: 768, hidden_dim: 3072, n_heads: 12, n_layers: 6, tie_word_embeddings: true, vocab_size: 30522}
  camembert: {add_cross_attention: false, embedding_size: null, hidden_size: 768, intermediate_size: 3072, num_attention_heads: 12,
    num_hidden_layers: 12, tie_word_embeddings: true, vocab_size: 30522}
  mpnet: {embedding_size: null, hidden_size: 768, intermediate_size: 3072, num_attention_heads: 12, num_hidden_layers: 12,
    tie_word_embeddings: true, vocab_size: 30527}
  modernbert: {classifier_pooling: cls, global_attn_every_n_layers: 3, head_dim: null, hidden_size: 768, intermediate_size: 1152,
    local_attention: 128, num_attention_heads: 12, num_hidden_layers: 22, tie_word_embeddings: true, vocab_size: 50368}
  eurobert: {classifier_pooling: late, head_dim: null, hidden_size: 768, intermediate_size: 3072, num_attention_heads: 12,
    num_hidden_layers: 12, num_key_value_heads: null, tie_word_embeddings: false, vocab_size: 128256}
  nomic_bert: {head_dim: null, hidden_size: 768, intermediate_size: 3072, num_attention_heads: 12, num_hidden_layers: 12,
    vocab_size: 30528}
  clip: {hidden_size: 512, intermediate_size: 2048, num_attention_heads: 8, num_hidden_layers: 12, vocab_size: 49408}
  clip_text_model: {hidden_size: 512, intermediate_size: 2048, num_attention_heads: 8, num_hidden_layers: 12, vocab_size: 49408}
  t5: {d_ff: 2048, d_kv: 64, d_model: 512, feed_forward_proj: relu, is_encoder_decoder: true, num_decoder_layers: null,
    num_heads: 8, num_layers: 6, tie_word_embeddings: null, vocab_size: 32128}
  mt5: {d_ff: 1024, d_kv: 64, d_model: 512, feed_forward_proj: gated-gelu, is_encoder_decoder: true, num_decoder_layers: null,
    num_heads: 6, num_layers: 8, tie_word_embeddings: true, vocab_size: 250112}
  umt5: {d_ff: 1024, d_kv: 64, d_model: 512, feed_forward_proj: gated-gelu, is_encoder_decoder: true, num_decoder_layers: null,
    num_heads: 6, num_layers: 8, tie_word_embeddings: null, vocab_size: 250112}
aliases:
  exaone: {num_layers: num_hidden_layers}
  mixtral: {num_experts: num_local_experts}
  deepseek_v2: {num_experts: n_routed_experts}
  deepseek_v3: {num_local_experts: n_routed_experts}
  deepseek_v32: {num_local_experts: n_routed_experts}
  kimi_k25: {num_local_experts: n_routed_experts}
  mistral4: {num_local_experts: n_routed_experts}
  sarvam_mla: {num_experts: n_routed_experts, num_local_experts: n_routed_experts, num_shared_experts: n_shared_experts}
  axk1: {num_local_experts: n_routed_experts}
  glm4_moe_lite: {head_dim: qk_rope_head_dim, num_local_experts: n_routed_experts}
  glm4_moe: {num_local_experts: n_routed_experts}
  glm4v_moe: {num_local_experts: n_routed_experts}
  glm_moe_dsa: {num_local_experts: n_routed_experts}
  solar_open: {num_local_experts: n_routed_experts}
  sarvam_moe: {num_experts: n_routed_experts, num_local_experts: n_routed_experts, num_shared_experts: n_shared_experts}
  param2moe: {num_experts: n_routed_experts, num_local_experts: n_routed_experts, num_shared_experts: n_shared_experts}
  minicpm5_moe: {num_local_experts: n_routed_experts}
  qwen3_moe: {num_local_experts: num_experts}
  qwen3_vl_moe: {num_local_experts: num_experts}
  kimi_linear: {num_experts: num_local_experts, num_experts_per_token: num_experts_per_tok, num_shared_experts: n_shared_experts}
  minimax_m2: {num_experts: num_local_experts}
  mellum: {num_local_experts: num_experts}
  olmoe: {num_local_experts: num_experts}
  dots1: {num_local_experts: n_routed_experts}
  hy_v3: {num_local_experts: num_experts}
  hunyuan_v1_moe: {num_experts_per_tok: moe_topk, num_local_experts: num_experts}
  flex_olmo: {num_local_experts: num_experts}
  mimo_v2_flash: {num_local_experts: n_routed_experts}
  gpt_oss: {num_experts: num_local_experts}
  ernie4_5_moe: {num_experts: moe_num_experts, num_experts_per_tok: moe_k}
  nemotron_h: {layer_types: layers_block_type, num_local_experts: n_routed_experts}
  gpt2: {hidden_size: n_embd, num_attention_heads: n_head, num_hidden_layers: n_layer}
  gpt_bigcode: {hidden_size: n_embd, num_attention_heads: n_head, num_hidden_layers: n_layer}
  bloom: {num_attention_heads: n_head, num_hidden_layers: n_layer}
  xglm: {hidden_size: d_model, num_attention_heads: attention_heads, num_hidden_layers: num_layers}
  mpt: {hidden_size: d_model, num_attention_heads: n_heads, num_hidden_layers: n_layers}
  gptj: {hidden_size: n_embd, num_attention_heads: n_head, num_hidden_layers: n_layer}
  codegen: {hidden_size: n_embd, num_attention_heads: n_head, num_hidden_layers: n_layer}
  distilbert: {hidden_size: dim, num_attention_heads: n_heads, num_hidden_layers: n_layers}
  t5: {head_dim: d_kv, hidden_size: d_model, num_attention_heads: num_heads, num_hidden_layers: num_layers}
  mt5: {head_dim: d_kv, hidden_size: d_model, num_attention_heads: num_heads, num_hidden_layers: num_layers}
  umt5: {head_dim: d_kv, hidden_size: d_model, num_attention_heads: num_heads, num_hidden_layers: num_layers}
wrappers: {aya_vision: cohere2, blip-2: opt, cohere2_vision: cohere2, cosmos3_omni: qwen3_vl_text, deepseek_vl: llama,
  deepseek_vl_hybrid: llama, exaone4_5: exaone4, fast_vlm: qwen2, fuyu: persimmon, glm46v: glm4v_text,
  glmga: glm4v_text, got_ocr2: qwen2, hyperclovax_vision_v2: hyperclovax, idefics2: mistral, idefics3: llama,
  instructblip: opt, instructblipvideo: opt, internvl: qwen2, janus: llama, lighton_ocr: qwen3, llava: llama,
  llava_next: llama, llava_next_video: llama, llava_onevision: qwen2, llava_onevision1_5: qwen3, minicpm_ocr: qwen3_5_text,
  minicpmv4_6: qwen3_5_text, minicpmv4_7: qwen3_5_text, nemotron_h_omni: nemotron_h, ovis2: qwen2, ovis2_5: qwen3,
  paligemma: gemma, perception_lm: llama, pp_chart2table: qwen2, qianfan_ocr: qwen3, qwen2_5_omni_thinker: qwen2_5_omni_text,
  qwen3_omni_moe_thinker: qwen3_omni_moe_text, shieldgemma2: gemma3_text, smolvlm: llama, video_llama_3: qwen2,
  video_llava: llama, vipllava: llama}
