system:
  slice: tpu7x-18432
  slices: 108
  faults:
  - chip: [0, 0, 0]
    factor: 0.8
mesh: fsdp=-1,tensor=4
dcn_mesh: data=108
workload:
  transformer: {model: llama3.1-405b, batch_per_device: 1, sequence: 4096}
