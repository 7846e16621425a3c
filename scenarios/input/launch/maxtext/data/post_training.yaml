# What MaxText's configs in post_train/ set that bears on the cost, for a run whose file is not at hand.
built_in_configs:
  base.yml: {}
  sft.yml: {}
  dpo.yml: {model_name: qwen3-0.6b, use_dpo: true, per_device_batch_size: 2, steps: 10, max_target_length: 512}
  distillation.yml: {student_overrides.model_name: llama3.1-8b, teacher_overrides.model_name: llama3.1-8b,
    per_device_batch_size: 2, steps: 200000, checkpoint_period: 2000}
  rl.yml: {batch_size: 1, num_batches: 4, rl.num_generations: 2, rl.grpo_beta: 0.08, max_prefill_predict_length: 256,
    max_target_length: 1024, kv_cache_buffer: 256, hbm_utilization_vllm: 0.72, weight_dtype: bfloat16,
    attention: dot_product, remat_policy: custom, decoder_layer_input: offload, query_proj: offload, key_proj: offload,
    value_proj: offload, async_checkpointing: false, checkpoint_period: 50}

# Each trainer's module, and the config that it takes unless it is given one.
post_trainers: {train_rl: rl.yml, train_dpo: dpo.yml, train_distill: distillation.yml}

# The keys of these maps are read as `map.key`, as on the command line.
nested_keys: lora rl dpo student_overrides teacher_overrides

# Those that podsim reads only for reinforcement learning.
rl_keys: >-
  batch_size num_batches num_epoch train_fraction train_micro_batch_size rollout_micro_batch_size max_seq_token_per_tpu
  max_prefill_predict_length kv_cache_buffer trainer_devices_fraction sampler_devices_fraction chips_per_vm use_pathways
  num_trainer_slices num_samplers_slices rollout_data_parallelism rollout_tensor_parallelism rollout_expert_parallelism
  hbm_utilization_vllm max_num_seqs max_num_batched_tokens vllm_block_size async_scheduling enable_dp_attention
  enable_prefix_caching rl.num_generations rl.num_iterations rl.grpo_beta rl.use_agentic_rollout rl.max_concurrency
  rl.off_policy_steps rl.reshard_chunk_size
