# Llama 3 70B from its name alone: a step, and a whole run of 15 trillion tokens.
system:
  slice: v5p-1024
  pricing: three_years
mesh: fsdp=-1,tensor=4
workload:
  transformer:
    model: llama3-70b
    phase: train
    batch: 512
    sequence: 8192
    remat: minimal
    total_tokens: 15e12
