# Which chip or link costs a pipeline most, when it runs at half its rate.
system: {slice: v5p-256}
mesh: stage=2,fsdp=16,tensor=4
workload:
  transformer: {model: llama3-70b, batch: 256, sequence: 4096, microbatches: 8}
sweep:
  - path: system.faults
    values:
      - []
      - [{chip: [0, 0, 0], factor: 0.5}]
      - [{chip: [3, 3, 7], factor: 0.5}]
      - [{link: {from: [0, 0, 0], to: [1, 0, 0]}, factor: 0.5}]
      - [{link: {from: [0, 0, 0], to: [0, 1, 0]}, factor: 0.5}]
      - [{link: {from: [0, 0, 0], to: [0, 0, 1]}, factor: 0.5}]
