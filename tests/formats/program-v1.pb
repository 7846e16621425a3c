2"
bufferX€€€€ºprogram-v1.yaml:32nzX,
gather*€”ëÜ"x€ºprogram-v1.yaml:7&iü©ñÒMbP?Šgatherºprogram-v1.yaml:8ºprogram-v1.yaml:42bbufferºprogram-v1.yaml:9