what: For one device, JAX 0.10.2 and 0.12.2 leave the kernel in a call that bears its name. It is the same kernel as when
  it is inlined.
like:
  scenario: reference.yaml
  keys: [time_s]
  within: 0.02
never_warns: cost_estimate
