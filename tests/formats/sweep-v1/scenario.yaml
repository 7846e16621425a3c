system: {slice: v5e-4}
workload:
  collective: {kind: all_gather, size: 1 MiB}
sweep:
  - {path: system.slice, values: [v5e-4, v5e-16]}
