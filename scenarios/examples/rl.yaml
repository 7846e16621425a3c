# GRPO for Qwen3 32B. Half of the chips sample one step ahead, while the other half train.
system: {slice: v5p-512}
workload:
  rl:
    model: qwen3-32b
    prompts: 256
    generations: 8
    input_tokens: 512
    output_tokens: 2048
    length_distribution: lognormal
    length_spread: 1
    max_output_tokens: 7680
    sampler_share: 0.5
    staleness: 1
    steps: 500
    trainer: {mesh: fsdp=-1, microbatches: 8}
    sampler: {mesh: "data=-1,tensor=4"}
