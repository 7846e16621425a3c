mesh: fsdp=-1,expert=64
system:
  faults:
  - factor: 0
    link:
      from: [2, 9, 13]
      to: [3, 9, 13]
  - factor: 0
    link:
      from: [4, 1, 7]
      to: [4, 2, 7]
  - factor: 0
    link:
      from: [7, 10, 6]
      to: [8, 10, 6]
  - factor: 0
    link:
      from: [1, 7, 0]
      to: [1, 8, 0]
  - factor: 0
    link:
      from: [6, 9, 12]
      to: [7, 9, 12]
  - factor: 0
    link:
      from: [11, 7, 4]
      to: [11, 7, 5]
  - factor: 0
    link:
      from: [12, 3, 9]
      to: [13, 3, 9]
  - factor: 0
    link:
      from: [14, 5, 0]
      to: [15, 5, 0]
  - factor: 0
    link:
      from: [0, 10, 8]
      to: [1, 10, 8]
  - factor: 0
    link:
      from: [14, 6, 10]
      to: [15, 6, 10]
  slice: v5p-8192
workload:
  transformer: {batch_per_device: 1, model: deepseek3-671b, sequence: 4096}
