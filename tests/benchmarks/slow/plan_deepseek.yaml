system: {slice: v5p-2048}
workload:
  transformer: {model: deepseek3-671b, batch: 8192, sequence: 4096}
