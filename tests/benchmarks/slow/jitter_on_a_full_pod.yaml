system: {slice: tpu7x-18432}
mesh: fsdp=-1,tensor=4
options: {jitter: 0.01}
workload:
  transformer: {model: llama3.1-405b, batch_per_device: 1, sequence: 4096}
