server: {scheduler: prefill_first}
