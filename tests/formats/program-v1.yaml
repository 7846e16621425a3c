format_version: 1
ops:
  - {name: buffer, allocate: 1 GiB}
  - repeat:
      times: 3
      ops:
        - {name: gather, collective: {kind: all_gather, size: 1 GB, axes: [x]}, async: true}
        - {delay: 1 ms, after: [gather]}
  - {free: buffer}
