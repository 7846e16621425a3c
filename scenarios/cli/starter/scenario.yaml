# One training step of Llama 3 70B on 256 TPU v5p chips. `podsim check` shows every default.
system:
  slice: v5p-512  # Or `chip` and `shape`; see `podsim chips`.
  # faults: [{link: {from: [0, 0, 0], to: [1, 0, 0]}, factor: 0}]
mesh: fsdp=-1  # Axes: data, stage, fsdp, context, expert, tensor. -1 takes the rest.
stack: maxtext  # The software. To serve a model: vllm, sglang-jax or jetstream.
workload:
  transformer:
    model: llama3-70b  # See `podsim models`, or give the path of a config.json.
    phase: train
    batch: 512
    sequence: 8192
sweep:  # Only `podsim sweep` reads this.
  - {path: system.slice, values: [v5p-256, v5p-512, v5p-1024]}
