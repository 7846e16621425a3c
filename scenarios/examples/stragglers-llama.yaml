# What a training step loses to jitter of 5% as the pod grows from 64 to 9,216 chips.
system: {slice: tpu7x-128}
mesh: data=-1,fsdp=64
options: {jitter: 0.05}
workload:
  transformer: {model: llama3-8b, override: {layers: 4}, batch_per_device: 2, sequence: 8192}
sweep:
  - {path: options.jitter, values: [0, 0.05]}
  - {path: system.slice, values: [tpu7x-128, tpu7x-1024, tpu7x-18432]}
