# The keys of MaxText 0.2.7 that podsim does not read. Each gets a warning, unless it is harmless or has its default.

# These bear on the cost, whatever the patterns below say. So do all keys that stand nowhere, which are off by default.
unmodelled: {
  matmul_precision: default, quantize_router_proj: true, weight_quantization_calibration_method: absmax,
  act_quantization_calibration_method: absmax, bwd_quantization_calibration_method: absmax,
  qwix_bwd_weight_grad_tile_count: 1, te_comm_gemm_overlap: disabled, cast_logits_to_fp32: true,
  float32_weight_sum: true, megablox: true, expert_replica_max_send: 4, use_custom_sort_vjp: true,
  te_moe_block: false, moe_routing_index_math: sort, moe_tc_ragged_gather_block_size: 1024,
  moe_tc_ragged_reduce_block_size: 896, moe_tc_ragged_mask_padding: true, moe_fused_gmm3d_gate_tile_m: 768,
  moe_fused_gmm3d_gate_tile_k: 1024, moe_fused_gmm3d_dgrad_tile_rows: 256, moe_fused_gmm3d_dgrad_bucket_rows: 128,
  moe_fused_gmm3d_dgrad_tile_n: 512, moe_fused_gmm3d_dx_tile_m: 512, moe_fused_gmm3d_dx_tile_k: 3072,
  moe_fused_gmm3d_dx_tile_n: 2048, moe_fused_gmm3d_dw_tile_k: 1024, moe_fused_gmm3d_gmm_combine: true,
  moe_fused_gmm3d_split_gate_bwd: true, moe_fused_gmm3d_split_dw_gate: true, moe_fused_gmm3d_dgrad_tile_k: 1024,
  moe_tc_combine_block_tokens: 256, moe_tc_combine_expert_chunks: 1, moe_tc_combine_col_chunks: 1,
  moe_tc_permute_block_tokens: 512, moe_tc_permute_expert_chunks: 1, moe_tc_permute_col_chunks: 1,
  moe_ep_all_gather_sparse_core_id: 1, moe_weight_quantization_granularity: per_channel, batch_split_factor: 1,
  lineage_diag_band_skip: true, lineage_dq_reduction_steps: 1, pipeline_bsw_no_carry: true,
  scan_pipeline_iterations: true, set_remat_policy_on_pipeline_iterations: true, indexer_cutoff_threshold: remat,
  ulysses_qkv: remat, te_moe_dispatch_remat_location: remat, moe_x_sorted: remat, moe_routed_output: remat,
  moe_routing_maps: remat, moe_packed_routing_maps: remat, moe_tc_routing_checkpoint: remat, kv_proj: remat,
  attention_out: remat, engram: remat, gdn: remat, gdn_states: remat, gdn_cp_state: remat,
  param_scan_axis: 1, prefetch_fsdp_two_stage_dcn: true, indexer_approx_top_k_recall: 0.95,
  indexer_mask_exact_topk: true, ds41_kv_source_layers: [], hardware: tpu, dense_grad_reduce: reduce_scatter,
  context_sharding: context, ulysses_context_sharding: context_usp_ulysses, max_inflight_computations: 2,
  training_objective: causal_lm, gradient_clipping_threshold: 1.0, muon_type: optax_muon, muon_include_routers: true,
  eval_interval: -1, compute_axis_order: "0,1,2,3", shardy: true, remove_size_one_mesh_axis_from_type: true,
  sa_q_layout: HEAD_DIM_MINOR, sa_k_layout: HEAD_DIM_MINOR, sa_v_layout: HEAD_DIM_MINOR, ring_scan_unroll: 1,
  sa_fuse_reciprocal: true, sa_use_base2_exp: true, sa_qk_diag_grid: 2, sa_num_stacked_q_heads: 1,
  context_parallel_attention_load_balance_order: dual_chunk_swap, context_parallel_reorder_strategy: auto,
  gdn_cp_mode: auto, ulysses_pin_row_major_layout: auto, mhc_expansion_rate: 1, te_mhc: false, engram_layers: [],
  elastic_enabled: false, free_kv_cache_during_weight_sync: true}

# These do not bear on a training run's cost. A * stands for anything.
harmless:
  names_and_places: >-
    base_config model_name run_name base_output_directory load_parameters_path load_full_state_path hf_* tokenizer_*
    lora_input_adapters_path lora.lora_alpha lora.lora_restore_path save_quantized_params_path
    jax_cache_dir jax_distributed_initialization_timeout jax_debug_log_modules skip_jax_distributed_system
    enable_single_controller compiled_trainstep_file internal_compile* write_estimator_result
  storage: >-
    checkpoint_storage_* checkpoint_todelete_* checkpoint_conversion_fn save_checkpoint_on_* standalone_checkpointer_*
    async_checkpointing_timeout_secs max_num_checkpoints_to_keep source_checkpoint_layout safetensors_dynamic_streaming
    colocated_python_* enable_autocheckpoint enable_orbax_v1 enable_single_replica_ckpt_restoring force_unroll
    convert_checkpoint_if_possible load_checkpoint_only_once
  data: >-
    dataset_* grain_* mmap_* olmo_* blend_* train_* tokenize_* packing* add_bos add_eos use_chat_template chat_template*
    use_truncation use_stream_chunking max_corpus_chars max_segments_per_seq num_epoch reset_attention_mask eod_mask_loss
    reuse_example_batch num_data_replicas_per_process data_replica_index expansion_factor_real_data data_sharding
    input_data_sharding_logical_axes generate_padding_batch_* enable_data_shuffling data_shuffle_seed default_prompt
    use_sft sft_train_on_completion_only use_tunix_gradient_accumulation formatting_func_* data_template_path
  logs: >-
    log_* debug_sharding dump_* profile* xprof_* tpu_num_* metrics_file gcs_metrics save_config_to_gcs enable_wandb wandb_*
    enable_mllog mllog_file managed_mldiagnostics* upload_all_profiler_results skip_first_n_steps_for_profiler
    hide_profiler_step_metric enable_continuous_profiling enable_tpu_profiling_options enable_pipeline_stage_profiling
    enable_jax_profiler jax_profiler_port enable_goodput_recording goodput_* monitor_* enable_pathways_goodput enable_gcp_*
    step_deviation_interval_seconds rolling_windows_seconds enable_rolling_window_goodput report_* heartbeat_*
    enable_tensorboard use_vertex_tensorboard vertex_tensorboard_* enable_checkpoint_cloud_logger moe_log_max_load_ratio
  checks: >-
    abort_on_* max_checkify check_vma sharding_tolerance allow_split_physical_axes warm_* warmup_*
    block_state_before_run_start
  values: >-  # They change what is computed, but hardly its cost.
    learning_rate* lr_schedule_type wsd_* adam_* adamw_mask muon_beta muon_weight_decay muon_consistent_rms
    init_weights_seed dense_init_scale prng_impl enable_dropout normalization_layer_epsilon normalize_embedding_logits
    rope_* local_rope_* global_rope_* max_position_embeddings original_max_position_embeddings beta_fast beta_slow mscale
    partial_rotary_factor use_mrope mrope_section indexer_rope_interleave use_untrainable_positional_embedding
    trainable_position_size attn_logits_soft_cap final_logits_soft_cap attention_bias mlp_bias attention_sink
    temperature_tuning v_norm_with_scale qk_norm_with_scale use_qk_norm_in_gdn mlp_activations_limit routed_*
    n_routing_groups topk_routing_group norm_topk_prob float32_gate_logits use_random_routing load_balance_loss_weight
    moe_use_megatron_seq_aux_loss z_loss_multiplier mtp_loss_scaling_factor mtp_eval_target_module
    mtp_norm_main_hidden_state use_qwix_quantization quantization_local_shard_count replicate_quant_scale
    unquantized_modules weight_block_size enable_padding_causal_mask
  outside_training: >-
    prompt prefill_* max_prefill_predict_length load_from_prefill_dir stack_prefill_result_cache use_chunked_prefill
    enable_prefix_caching prefix_caching_* decode_* autoregressive_decode_assert inference_* generate_slice
    ar_cache_axis_order reshape_q quantize_kvcache kv_quant_* mla_naive_kvcache use_ragged_attention ragged_block_size
    model_call_mode enable_model_warmup enable_llm_inference_pool multi_sampling return_log_prob prometheus_port vllm_*
    rollout_* use_weight_converter use_weight_planner weight_sync_* use_raiden_ffi kv_tp_size moe_mlp_tp_size distill_*
  post_training: >-
    rl.grpo_epsilon rl.epsilon_high rl.loss_* rl.system_prompt reward_* penalty_* math_verify_*
    reasoning_* solution_* generation_configs num_test_batches test_batch_start_index num_eval_passes stop_strings debug
    debug_converter gcs_debug_path swap_space_vllm_gb gc_collect_* enable_tunix_perf_metrics dpo.orpo_lambda dpo.dpo_*
    dpo.max_prompt_length
  behind_a_switch: >-  # Each counts only once another key is turned on, which then gets the warning.
    eval_* *_for_eval target_eval_loss dcn_bandwidth_burst dcn_bandwidth_latency dcn_bandwidth_interface diloco_*
    num_diloco_fragments use_sequential_layers num_communication_overlapping_steps communication_overlapping_alpha elastic_*
    multi_tier_checkpointing_* mtc_data_parallelism local_checkpoint_* per_device_batch_size_start
    per_device_batch_size_increment global_rampup_samples skip_step_interval skip_step_scaling_factor qk_clip_threshold
    quant_cfg_path weight_sparsity_update_step weight_sparsity_start_step te_* moba_* engram_* ds41_* mhc_pallas_kernel_*
    sinkhorn_iterations compressed_rope_max_timescale block_diffusion_* causal_block_size *_for_vit *_for_audio freeze_*
    image_* video_* audio_* vision_* synthetic_* dtype_mm use_audio_in_video max_num_images_per_example
    position_id_per_seconds
