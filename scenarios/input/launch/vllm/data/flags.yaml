# From the parsers of vLLM 0.36.0 and the variables of tpu-inference 0.32.0. A * at either end stands for anything.

# Flags that take no value.
switches: >-
  enable-* disable-* no-* trust-remote-code async-scheduling enforce-eager language-model-only ignore-eos save-result
  save-detailed append-result profile insecure skip-* allow-credentials headless

# Flags that take several.
lists: served-model-name api-key allowed-* middleware ignore-patterns lora-modules metadata header goodput

short: {tp: tensor-parallel-size, pp: pipeline-parallel-size, dp: data-parallel-size, ep: enable-expert-parallel,
        q: quantization, dcp: decode-context-parallel-size, pcp: prefill-context-parallel-size, sc: speculative-config}

# Flags and variables that cannot bear on the cost. Their values may be secret or unknown.
harmless:
  serve: >-
    host port uds api-key ssl-* root-path allow* middleware served-model-name hf-token download-dir load-format
    model-loader-extra-config safetensors-* ignore-patterns revision *-revision tokenizer tokenizer-mode trust-* seed
    config-format chat-template* default-chat-template-kwargs response-role reasoning-parser* tool-* enable-auto-tool-choice
    enable-log-* disable-log-* max-log-len log-* logging-config uvicorn-log-level disable-uvicorn-access-log
    enable-prompt-tokens-details enable-force-include-usage enable-request-id-headers otlp-traces-endpoint
    distributed-executor-backend master-* nnodes node-rank data-parallel-address data-parallel-rpc-port
    language-model-only limit-mm-per-prompt* disable-chunked-mm-input mm-* skip-mm-profiling profiler-config*
    prefix-caching-hash-algo
  bench: >-
    backend base-url endpoint host port header insecure label model served-model-name tokenizer tokenizer-mode
    trust-remote-code skip-tokenizer-init disable-tqdm num-warmups profile save-* append-result metadata result-* plot-*
    percentile-metrics metric-percentiles request-id-prefix ready-check-timeout-sec ignore-eos random-mm-bucket-config

# Variables that may change the cost, and that podsim does not model.
unmodelled_variables: >-
  USE_MOE_EP_KERNEL USE_UNFUSED_MEGABLOCKS USE_DENSE_MOE USE_BATCHED_RPA_* USE_GMM_FUSED_RS_KERNEL ENABLE_RS_KERNEL
  ENABLE_QUANTIZED_MATMUL_KERNEL REQUANTIZE_* BF16_LINEAR_* ATTN_* RPA_V3_* ONEHOT_MOE_PERMUTE_THRESHOLD
  MOE_ALL_GATHER_ACTIVATION_DTYPE MOE_APPROX_TOPK MOE_HIERARCHICAL_* MOE_FOLD_* MOE_ROUTE_PADDING_TO_EXPERT0
  VLLM_MOE_CHUNK_SIZE DP_SCHED_ROUTING FORCE_MOE_RANDOM_ROUTING PREFILL_SLICES DECODE_SLICES
