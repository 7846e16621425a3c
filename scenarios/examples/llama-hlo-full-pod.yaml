# One Adam step of Llama 3 70B as JAX compiled it for 4,096 devices: 1,024 sequences of 4,096 tokens.
system:
  slice: v5p-8192
mesh: fsdp=512,tensor=8
workload:
  hlo:
    path: data/llama3-70b-step-{devices}.hlo.gz
    tokens: 4194304
