system: {slice: v5e-1}
workload:
  hlo: {path: inlined.hlo}
