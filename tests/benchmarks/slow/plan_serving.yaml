workload:
  serving: {model: qwen3-235b-a22b, weights: fp8, kv_cache: fp8, precision: fp8, requests_per_s: 20, requests: 1000, input_tokens: 1000, output_tokens: 300, length_spread: 0.5, target: {first_token: 2 s, per_token: 50 ms}}
plan: {chips: [v6e, tpu7x], minimize: cost, max_chips: 64}
