# What podsim knows of Hugging Face configs, from the configuration and modelling code of transformers 5.27.

# `types` are values of model_type, which may also end in _text, or the start of a class in `architectures`. `model` is
# what the family's code does whatever its config says. classes.yaml has each class's keys and their defaults, and
# `defaults` here stand for what a class derives. `modules` names a part of modules.yaml, if that is not the usual one.
families:
  - types: >-
      llama glm granite helium ministral3 olmo qwen2_vl qwen2_5_vl qwen2_5_omni seed_oss stablelm exaone deci
      nemotron-nas decilm mimo internlm3 iquestcoder bitnet
    model: {gated_mlp: true}
    defaults: {use_sliding_window: false}
  - {types: internlm2, model: {gated_mlp: true}, modules: unknown}
  - {types: mistral mistral3 ministral phi3 phi4_multimodal, model: {gated_mlp: true}}
  - {types: mixtral phimoe, model: {gated_mlp: true}, modules: mixtral}
  - {types: granitemoe granitemoeshared granitemoehybrid, model: {gated_mlp: true}, modules: granite}
  - types: granite_swa granitemoe_swa cwm
    model: {gated_mlp: true}
    defaults: {sliding_window_pattern: 4, starts_global: true}
    modules: granite
  - types: deepseek deepseek_v2 deepseek_v3 deepseek_v32 kimi_k2 kimi_k25 mistral4 minicpm3 youtu sarvam_mla
    model: {gated_mlp: true}
  - {types: axk1 glm4_moe_lite, model: {gated_mlp: true}, defaults: {first_k_dense_replace: 1}}
  - {types: glm4_moe glm4v_moe glm_moe_dsa solar_open sarvam_moe param2moe, model: {gated_mlp: true}}
  - {types: minicpm5_moe, model: {gated_mlp: true, attention_gate: true}, defaults: {first_k_dense_replace: 1}}
  - {types: qwen2 qwen2_moe, model: {gated_mlp: true}}
  - {types: qwen3 qwen3_vl qwen3_moe qwen3_vl_moe qwen3_omni_moe molmo2, model: {gated_mlp: true, qk_norm: true}}
  - types: qwen3_next qwen3_5 qwen3_5_moe
    model: {gated_mlp: true, qk_norm: true, attention_gate: true}
  - types: olmo_hybrid
    model: {gated_mlp: true, qk_norm: true, post_norm: true}
    defaults: {full_attention_interval: 4}
    modules: unknown
  - types: kimi_linear kimi_k3
    model: {gated_mlp: true, delta_net: {channel_decay: true, low_rank_gate: true}}
    modules: mixtral
  - {types: minimax_m2, model: {gated_mlp: true, qk_norm: true}, modules: mixtral}
  - {types: mellum, model: {gated_mlp: true, qk_norm: true}, defaults: {use_sliding_window: false}}
  - {types: olmoe hunyuan_v1_dense dots1, model: {gated_mlp: true, qk_norm: true}}
  - {types: hy_v3, model: {gated_mlp: true, qk_norm: true}, defaults: {first_k_dense_replace: 1}, modules: hunyuan}
  - {types: hunyuan_v1_moe, model: {gated_mlp: true, qk_norm: true}, defaults: {num_shared_expert: 1}, modules: hunyuan}
  - {types: glm4 glm4v hyperclovax, model: {gated_mlp: true, post_norm: true}}
  - {types: olmo2 flex_olmo exaone4, model: {gated_mlp: true, qk_norm: true, post_norm: true}}
  - {types: olmo3, model: {gated_mlp: true, qk_norm: true, post_norm: true}, defaults: {sliding_window_pattern: 4}}
  - {types: exaone_moe, model: {gated_mlp: true, qk_norm: true}}
  - {types: afmoe, model: {gated_mlp: true, qk_norm: true, post_norm: true, attention_gate: true}}
  - types: mimo_v2_flash
    model: {gated_mlp: true}
    defaults: {sliding_window_pattern: 6, max_window_layers: 1, first_k_dense_replace: 1}
    local_kv_factor: 2
  - {types: gpt_oss, model: {gated_mlp: true}, defaults: {sliding_window_pattern: 2}}
  - {types: llama4, model: {gated_mlp: true, chunked: true}, defaults: {n_shared_experts: 1}, modules: llama4}
  - {types: ernie4_5 ernie4_5_moe smollm3 gemma, model: {gated_mlp: true}}
  - {types: cohere cohere2 cohere2_moe, model: {gated_mlp: true, parallel_block: true}}
  - {types: gemma2, model: {gated_mlp: true, post_norm: true}, defaults: {sliding_window_pattern: 2}}
  - {types: vaultgemma, model: {gated_mlp: true}, defaults: {sliding_window_pattern: 2}}
  - {types: gemma3, model: {gated_mlp: true, qk_norm: true, post_norm: true}}
  - types: gemma4 gemma4_unified
    model: {gated_mlp: true, qk_norm: true, post_norm: true}
    defaults: {sliding_window_pattern: 6, ends_global: true}
    modules: gemma
  - {types: bamba, model: {gated_mlp: true}, modules: llama4}
  - {types: nemotron arcee jais2, model: {}}
  - {types: nemotron_h, model: {}, modules: nemotron_h}
  - {types: apertus nanochat, model: {qk_norm: true}}
  - {types: mamba2, model: {}, defaults: {hybrid_override_pattern: M}, modules: nemotron_h}
  - {types: gpt2 gpt_bigcode starcoder2 opt bloom biogpt xglm mpt persimmon gpt_neox falcon, model: {}, mlp_factor: 4, modules: unknown}
  - {types: gptj codegen phi, model: {parallel_block: true}, mlp_factor: 4, modules: unknown}
  - types: bert roberta xlm-roberta distilbert camembert mpnet
    model: {encoder: true, bidirectional: true, tied_embedding: true}
    modules: unknown
  - types: modernbert eurobert nomic_bert
    model: {encoder: true, bidirectional: true, gated_mlp: true, tied_embedding: true}
    defaults: {starts_global: true}
    modules: unknown
  - {types: clip clip_text_model, model: {encoder: true, tied_embedding: true}, modules: unknown}
  - {types: t5 mt5 umt5, model: {tied_embedding: true}, defaults: {is_encoder_decoder: true}, modules: unknown}

# The vision towers that podsim knows, by the whole config's model_type, with the defaults of their classes.
towers:
  gemma3:
    types: gemma3
    defaults: {num_hidden_layers: 12, hidden_size: 768, num_attention_heads: 12, intermediate_size: 3072, patch_size: 16,
               num_channels: 3, image_size: 224}
  gemma4:
    types: gemma4
    defaults: {num_hidden_layers: 16, hidden_size: 768, num_attention_heads: 12, intermediate_size: 3072, patch_size: 16,
               num_channels: 3, pooling_kernel_size: 3}
  llama4:
    types: llama4
    defaults: {num_hidden_layers: 34, hidden_size: 768, num_attention_heads: 16, intermediate_size: 5632, patch_size: 14,
               num_channels: 3, image_size: 448, pixel_shuffle_ratio: 0.5, projector_input_dim: 4096,
               projector_output_dim: 4096}
  qwen3_vl:
    types: qwen3_vl qwen3_vl_moe qwen3_omni_moe
    defaults: &qwen {depth: 27, hidden_size: 1152, num_heads: 16, intermediate_size: 4304, patch_size: 16, in_channels: 3,
                     temporal_patch_size: 2, spatial_merge_size: 2, deepstack_visual_indexes: [8, 16, 24]}
  qwen3_5: {types: qwen3_5 qwen3_5_moe, defaults: *qwen}

# A field of the model, and the keys that give it. The first that a config has counts.
sizes:
  layers: num_hidden_layers n_layer n_layers num_decoder_layers num_layers
  d_model: hidden_size n_embd n_embed d_model dim
  heads: num_attention_heads n_head n_heads num_heads attention_heads
  kv_heads: num_key_value_heads num_kv_heads
  head_dim: attention_head_dim head_dim d_kv
  d_ff: intermediate_size_mlp intermediate_size n_inner d_ff ffn_dim ffn_hidden_size hidden_dim
  vocab: vocab_size
  tied_embedding: tie_word_embeddings
  parallel_block: use_parallel_residual parallel_attn
  qk_norm: use_qk_norm qk_layernorm
  attention_gate: attn_output_gate mla_use_output_gate
  global_head_dim: global_head_dim
  global_kv_heads: num_global_key_value_heads
  global_shares_kv: attention_k_eq_v
  kv_shared_layers: num_kv_shared_layers
  kv_rank: kv_lora_rank
  q_rank: q_lora_rank
  rotary_dim: qk_rope_head_dim
  value_dim: v_head_dim
  indexer.heads: index_n_heads
  indexer.head_dim: index_head_dim
  indexer.top_k: index_topk
  delta_net.heads: linear_num_value_heads linear_num_heads
  delta_net.key_heads: linear_num_key_heads
  delta_net.key_dim: linear_key_head_dim linear_head_dim
  delta_net.value_dim: linear_value_head_dim linear_head_dim
  delta_net.convolution: linear_conv_kernel_dim
  mamba.heads: mamba_num_heads mamba_n_heads
  mamba.key_heads: mamba_n_groups n_groups
  mamba.key_dim: ssm_state_size mamba_d_state state_size
  mamba.value_dim: mamba_head_dim mamba_d_head
  mamba.convolution: mamba_d_conv conv_kernel
  mamba.chunk: mamba_chunk_size chunk_size
  experts: num_local_experts n_routed_experts num_experts moe_num_experts
  experts_per_token: num_experts_per_tok num_experts_per_token top_k_experts moe_k moe_topk
  expert_d_ff: moe_intermediate_size expert_intermediate_size
  shared_d_ff: shared_expert_intermediate_size moe_shared_expert_intermediate_size shared_intermediate_size
  expert_d_model: moe_latent_size routed_expert_hidden_size
  layer_embedding_dim: hidden_size_per_layer_input
  layer_embedding_vocab: vocab_size_per_layer_input
  mtp_layers: num_nextn_predict_layers mtp_num_hidden_layers num_mtp_layers num_mtp_modules

# transformers, servers or trainers read these of any family.
read_by_all: >-
  layer_types per_layer_config tie_word_embeddings num_nextn_predict_layers mtp_num_hidden_layers num_mtp_layers num_mtp_modules

# These keys hardly change the cost. Any other that a class reads and podsim does not must be off or have its default.
harmless: >-
  _* architectures auto_map model_type *_version *dtype* *token_id* *token_index *_config quantization tokenizer* *label*
  problem_type task_specific_params *dropout* *pdrop layerdrop *_eps *epsilon init* rescale_* use_cache cache_implementation
  output_* return_dict *_bias bias use_bias *rope* *rotary* alibi *position* n_ctx model_max_length seq_length max_length
  max_seq_len *_act *activation* hidden_activation swiglu_* *softcap* *scal* *multiplier clip_qkv query_pre_attn_scalar
  *loss* seq_aux norm_topk_prob moe_renormalize n_group topk_group topk_method num_expert_group use_grouped_topk scoring_func
  score_func router_* route_* *jitter* moe_norm_min enable_moe_fp32_combine moe_shared_expert_overlap ep_size pretraining_tp
  *logits_to_keep residual_in_fp32 time_step_* use_mamba_kernels expand mamba_expand qk_head_dim qk_norm_type use_mtp mtp_*
  mla_use_nope latent_moe_use_norm index_topk_freq index_skip_topk_offset index_share_for_mtp_iteration summary_*
  reorder_and_upcast_attn slow_but_exact *layer_norm* *layernorm *layer_norm_before num_ln_in_parallel_attn type_vocab_size
  relative_attention_* attn_temperature_tuning attn_implementation mup_enabled is_decoder is_gated_act dense_act_fn
  gradient_checkpointing projection_dim chunk_size_feed_forward word_embed_proj_dim *vision* *image* *audio* *video* mm_* media_*
  for_llm_compressor tie_weights_ sinusoidal_pos_embds pooler_* directionality n_special predict_special_tokens
  *initializer* additional_vocab_size norm_after deterministic_flash_attn sparse_pred* *beam* *_penalty
  *suppress_tokens *ngram_size num_return_sequences do_sample temperature top_k top_p typical_p
