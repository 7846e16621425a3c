# What stragglers cost as a pod grows from 64 to 9,216 chips. Each of 100 kernels of 10 ms is late by 10% times the size of
# a normal draw, and a small all-reduce then waits for the slowest chip. Without jitter the run takes 1 s.
system: {chip: v5p, shape: 4x4x4, ideal: true}
options: {jitter: 0.1}
workload:
  program:
    ops:
      - repeat:
          times: 100
          ops:
            - {compute: {}, time: 10 ms}
            - {collective: {kind: all_reduce, size: 4}}
sweep:
  - {path: system.shape, values: [4x4x4, 8x8x8, 16x16x16, 16x24x24]}
