mesh: fsdp=-1,tensor=4
system:
  faults:
  - at: 0.2551 s
    factor: 0
    link:
      from: [2, 9, 13]
      to: [3, 9, 13]
  - at: 0.6516 s
    factor: 0
    link:
      from: [7, 12, 7]
      to: [7, 13, 7]
  - at: 0.0283 s
    factor: 0
    link:
      from: [12, 3, 1]
      to: [12, 4, 1]
  - at: 0.7623 s
    factor: 0
    link:
      from: [13, 6, 6]
      to: [13, 6, 7]
  - at: 0.7215 s
    factor: 0
    link:
      from: [0, 11, 7]
      to: [0, 12, 7]
  - at: 0.0306 s
    factor: 0
    link:
      from: [3, 9, 1]
      to: [3, 10, 1]
  - at: 0.9391 s
    factor: 0
    link:
      from: [0, 10, 8]
      to: [1, 10, 8]
  - at: 0.7259 s
    factor: 0
    link:
      from: [6, 10, 3]
      to: [6, 11, 3]
  - at: 0.9392 s
    factor: 0
    link:
      from: [8, 3, 12]
      to: [8, 4, 12]
  - at: 0.6768 s
    factor: 0
    link:
      from: [8, 3, 5]
      to: [9, 3, 5]
  - at: 0.4162 s
    factor: 0
    link:
      from: [12, 7, 4]
      to: [13, 7, 4]
  - at: 0.1000 s
    factor: 0
    link:
      from: [14, 8, 14]
      to: [14, 8, 15]
  - at: 0.1209 s
    factor: 0
    link:
      from: [10, 11, 13]
      to: [10, 12, 13]
  - at: 0.5008 s
    factor: 0
    link:
      from: [5, 14, 11]
      to: [5, 14, 12]
  - at: 0.1898 s
    factor: 0
    link:
      from: [6, 8, 13]
      to: [6, 8, 14]
  - at: 0.8462 s
    factor: 0
    link:
      from: [4, 9, 14]
      to: [4, 10, 14]
  - at: 0.4802 s
    factor: 0
    link:
      from: [8, 6, 9]
      to: [9, 6, 9]
  - at: 0.6647 s
    factor: 0
    link:
      from: [11, 12, 6]
      to: [11, 13, 6]
  - at: 0.7758 s
    factor: 0
    link:
      from: [5, 8, 14]
      to: [5, 8, 15]
  - at: 0.6638 s
    factor: 0
    link:
      from: [11, 5, 1]
      to: [11, 6, 1]
  - at: 0.8400 s
    factor: 0
    link:
      from: [1, 12, 2]
      to: [1, 12, 3]
  - at: 0.4693 s
    factor: 0
    link:
      from: [5, 7, 11]
      to: [6, 7, 11]
  - at: 0.5932 s
    factor: 0
    link:
      from: [4, 11, 13]
      to: [4, 11, 14]
  - at: 0.5022 s
    factor: 0
    link:
      from: [6, 10, 2]
      to: [7, 10, 2]
  - at: 0.9201 s
    factor: 0
    link:
      from: [0, 12, 3]
      to: [0, 12, 4]
  - at: 0.3438 s
    factor: 0
    link:
      from: [8, 3, 6]
      to: [8, 3, 7]
  - at: 0.9098 s
    factor: 0
    link:
      from: [13, 9, 5]
      to: [13, 10, 5]
  - at: 0.0057 s
    factor: 0
    link:
      from: [10, 8, 9]
      to: [10, 8, 10]
  - at: 0.5125 s
    factor: 0
    link:
      from: [12, 13, 13]
      to: [12, 13, 14]
  - at: 0.2055 s
    factor: 0
    link:
      from: [2, 8, 12]
      to: [2, 8, 13]
  - at: 0.5700 s
    factor: 0
    link:
      from: [0, 7, 13]
      to: [0, 8, 13]
  - at: 0.8134 s
    factor: 0
    link:
      from: [3, 8, 6]
      to: [3, 9, 6]
  - at: 0.5401 s
    factor: 0
    link:
      from: [6, 5, 0]
      to: [6, 5, 1]
  - at: 0.5999 s
    factor: 0
    link:
      from: [12, 9, 5]
      to: [12, 10, 5]
  - at: 0.5508 s
    factor: 0
    link:
      from: [12, 3, 10]
      to: [13, 3, 10]
  - at: 0.7971 s
    factor: 0
    link:
      from: [2, 13, 1]
      to: [2, 13, 2]
  - at: 0.8417 s
    factor: 0
    link:
      from: [13, 14, 4]
      to: [14, 14, 4]
  - at: 0.4530 s
    factor: 0
    link:
      from: [10, 1, 1]
      to: [11, 1, 1]
  - at: 0.2686 s
    factor: 0
    link:
      from: [12, 12, 4]
      to: [13, 12, 4]
  - at: 0.2903 s
    factor: 0
    link:
      from: [12, 9, 2]
      to: [12, 10, 2]
  - at: 0.9520 s
    factor: 0
    link:
      from: [2, 2, 4]
      to: [2, 2, 5]
  - at: 0.2945 s
    factor: 0
    link:
      from: [10, 4, 10]
      to: [10, 4, 11]
  - at: 0.1142 s
    factor: 0
    link:
      from: [11, 5, 7]
      to: [11, 6, 7]
  - at: 0.7962 s
    factor: 0
    link:
      from: [4, 6, 5]
      to: [4, 7, 5]
  - at: 0.5101 s
    factor: 0
    link:
      from: [4, 1, 4]
      to: [4, 1, 5]
  - at: 0.2254 s
    factor: 0
    link:
      from: [3, 9, 6]
      to: [4, 9, 6]
  - at: 0.9599 s
    factor: 0
    link:
      from: [6, 2, 0]
      to: [6, 2, 1]
  - at: 0.4267 s
    factor: 0
    link:
      from: [7, 11, 8]
      to: [7, 11, 9]
  - at: 0.5166 s
    factor: 0
    link:
      from: [13, 3, 10]
      to: [13, 3, 11]
  - at: 0.3949 s
    factor: 0
    link:
      from: [3, 8, 10]
      to: [4, 8, 10]
  - at: 0.6309 s
    factor: 0
    link:
      from: [9, 12, 5]
      to: [9, 12, 6]
  - at: 0.9679 s
    factor: 0
    link:
      from: [0, 11, 4]
      to: [1, 11, 4]
  - at: 0.8585 s
    factor: 0
    link:
      from: [14, 0, 4]
      to: [15, 0, 4]
  - at: 0.1582 s
    factor: 0
    link:
      from: [4, 14, 4]
      to: [4, 14, 5]
  - at: 0.5607 s
    factor: 0
    link:
      from: [9, 4, 2]
      to: [10, 4, 2]
  - at: 0.9622 s
    factor: 0
    link:
      from: [13, 0, 9]
      to: [14, 0, 9]
  - at: 0.6230 s
    factor: 0
    link:
      from: [9, 7, 2]
      to: [9, 7, 3]
  - at: 0.0990 s
    factor: 0
    link:
      from: [0, 6, 3]
      to: [0, 7, 3]
  - at: 0.5914 s
    factor: 0
    link:
      from: [9, 10, 14]
      to: [9, 11, 14]
  - at: 0.2961 s
    factor: 0
    link:
      from: [7, 1, 10]
      to: [7, 2, 10]
  - at: 0.8716 s
    factor: 0
    link:
      from: [7, 0, 5]
      to: [7, 0, 6]
  - at: 0.2009 s
    factor: 0
    link:
      from: [14, 4, 0]
      to: [15, 4, 0]
  - at: 0.3391 s
    factor: 0
    link:
      from: [5, 12, 9]
      to: [6, 12, 9]
  - at: 0.8377 s
    factor: 0
    link:
      from: [3, 4, 10]
      to: [4, 4, 10]
  - at: 0.5343 s
    factor: 0
    link:
      from: [14, 8, 5]
      to: [14, 8, 6]
  - at: 0.7255 s
    factor: 0
    link:
      from: [12, 8, 3]
      to: [13, 8, 3]
  - at: 0.9110 s
    factor: 0
    link:
      from: [1, 2, 2]
      to: [2, 2, 2]
  - at: 0.6002 s
    factor: 0
    link:
      from: [3, 4, 12]
      to: [3, 5, 12]
  - at: 0.3403 s
    factor: 0
    link:
      from: [13, 4, 5]
      to: [13, 5, 5]
  - at: 0.7795 s
    factor: 0
    link:
      from: [4, 3, 13]
      to: [4, 3, 14]
  - at: 0.5800 s
    factor: 0
    link:
      from: [11, 14, 7]
      to: [12, 14, 7]
  - at: 0.4066 s
    factor: 0
    link:
      from: [12, 1, 5]
      to: [13, 1, 5]
  - at: 0.8285 s
    factor: 0
    link:
      from: [6, 13, 12]
      to: [7, 13, 12]
  - at: 0.7819 s
    factor: 0
    link:
      from: [5, 1, 9]
      to: [5, 1, 10]
  - at: 0.2237 s
    factor: 0
    link:
      from: [6, 1, 9]
      to: [6, 1, 10]
  - at: 0.5644 s
    factor: 0
    link:
      from: [1, 4, 5]
      to: [1, 5, 5]
  - at: 0.1077 s
    factor: 0
    link:
      from: [14, 1, 7]
      to: [14, 2, 7]
  - at: 0.6137 s
    factor: 0
    link:
      from: [0, 13, 4]
      to: [1, 13, 4]
  - at: 0.8261 s
    factor: 0
    link:
      from: [0, 1, 6]
      to: [1, 1, 6]
  - at: 0.7855 s
    factor: 0
    link:
      from: [12, 0, 3]
      to: [13, 0, 3]
  - at: 0.4509 s
    factor: 0
    link:
      from: [9, 6, 2]
      to: [10, 6, 2]
  - at: 0.8450 s
    factor: 0
    link:
      from: [10, 3, 2]
      to: [10, 3, 3]
  - at: 0.9092 s
    factor: 0
    link:
      from: [6, 14, 6]
      to: [6, 14, 7]
  - at: 0.4770 s
    factor: 0
    link:
      from: [4, 8, 4]
      to: [4, 8, 5]
  - at: 0.0396 s
    factor: 0
    link:
      from: [1, 3, 10]
      to: [1, 4, 10]
  - at: 0.7265 s
    factor: 0
    link:
      from: [0, 12, 14]
      to: [0, 13, 14]
  - at: 0.3986 s
    factor: 0
    link:
      from: [5, 7, 6]
      to: [5, 8, 6]
  - at: 0.9698 s
    factor: 0
    link:
      from: [1, 14, 5]
      to: [1, 14, 6]
  - at: 0.7779 s
    factor: 0
    link:
      from: [1, 4, 3]
      to: [1, 4, 4]
  - at: 0.4689 s
    factor: 0
    link:
      from: [14, 8, 13]
      to: [14, 8, 14]
  - at: 0.2078 s
    factor: 0
    link:
      from: [5, 4, 2]
      to: [5, 4, 3]
  - at: 0.8200 s
    factor: 0
    link:
      from: [3, 3, 5]
      to: [4, 3, 5]
  - at: 0.6520 s
    factor: 0
    link:
      from: [1, 12, 7]
      to: [2, 12, 7]
  - at: 0.9666 s
    factor: 0
    link:
      from: [10, 5, 3]
      to: [10, 6, 3]
  - at: 0.7927 s
    factor: 0
    link:
      from: [0, 5, 2]
      to: [0, 6, 2]
  - at: 0.2458 s
    factor: 0
    link:
      from: [9, 14, 14]
      to: [9, 15, 14]
  - at: 0.8076 s
    factor: 0
    link:
      from: [1, 8, 9]
      to: [1, 8, 10]
  - at: 0.8083 s
    factor: 0
    link:
      from: [1, 3, 3]
      to: [2, 3, 3]
  - at: 0.8676 s
    factor: 0
    link:
      from: [6, 1, 4]
      to: [6, 1, 5]
  - at: 0.0099 s
    factor: 0
    link:
      from: [11, 1, 0]
      to: [11, 1, 1]
  slice: v5p-8192
workload:
  transformer: {batch_per_device: 1, model: llama3-70b, sequence: 4096}
