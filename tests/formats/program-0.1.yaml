# What release 0.1 wrote in place of an op's `time`, and of the ops `attention` and `grouped_matmul`.
ops:
  - compute: {time: 2 ms, bytes: 1 MB}
  - repeat:
      times: 3
      ops:
        - matmul: {m: 512, k: 1024, n: 2048, batch: 8, kernel: grouped}
        - matmul: {m: 512, k: 128, n: 512, batch: 8, kernel: attention}
