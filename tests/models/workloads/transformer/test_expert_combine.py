def test_summing_a_tokens_copies_is_no_reduction_along_lanes(podsim):
    """Lane reductions would take 7 x 128 vector ops for each of 4096 x 4096 results, more than the whole layer."""
    work = {"model": "mixtral-8x7b", "phase": "forward", "batch": 32, "sequence": 128}
    system = {"chip": "v5p", "shape": "1", "ideal": True, "override": {"peak_vector": 1e12}}
    workload = {"transformer": work | {"override": {"layers": 1, "vocab": 128}}}
    run = podsim.summary({"system": system, "workload": workload})
    assert 0 < run["utilization"]["vpu"] * run["time_s"] * 1e12 < 7 * 128 * 4096 * 4096
