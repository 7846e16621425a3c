"""The verdict on memory, its range, and what holds the peak."""
import pytest

GIB = 2**30


def holding(*ops, **system):
    return {"system": {"slice": "v5p-8"} | system, "workload": {"program": {"ops": list(ops)}}}


def llama(capacity=None, **more):
    system = {"slice": "v6e-8"} | ({"override": {"hbm_capacity": capacity}} if capacity else {})
    work = {"model": "llama3-8b", "batch": 16, "sequence": 8192} | more
    return {"system": system, "workload": {"transformer": work}}


def test_only_what_the_compiler_places_widens_the_range(podsim):
    ops = [{"allocate": 10 * GIB}, {"allocate": 20 * GIB, "certainty": "temporary"}]
    assert podsim.summary(holding(ops[0]))["hbm_peak_range_bytes"] == [10 * GIB] * 2
    assert podsim.summary(holding(*ops))["hbm_peak_range_bytes"] == pytest.approx([27 * GIB, 33 * GIB])
    assert podsim.summary(holding(*ops, ideal=True))["hbm_peak_range_bytes"] == [30 * GIB] * 2


def test_the_high_end_may_lie_at_another_moment_than_the_peak(podsim):
    first = [{"name": "a", "allocate": 20 * GIB}, {"free": "a"}]
    got = podsim.summary(holding(*first, {"allocate": 16 * GIB, "certainty": "working"}))
    assert (got["hbm_peak_bytes"], got["hbm_peak_range_bytes"]) == (20 * GIB, pytest.approx([20 * GIB, 24 * GIB]))


def test_the_verdict_is_where_the_capacity_lies_in_the_range(podsim):
    roomy = podsim.summary(llama("64 GiB"))
    (low, high), peak = roomy["hbm_peak_range_bytes"], roomy["hbm_peak_bytes"]
    for capacity, fit, fits, code in [(high, "fits", True, None), (peak, "marginal", True, "marginal_fit"),
                                      ((low + peak) // 2, "marginal", False, "does_not_fit"),
                                      (low * 9 // 10, "does_not_fit", False, "does_not_fit")]:
        got = podsim.summary(llama(capacity))
        assert (got["fit"], got["fits"]) == (fit, fits)
        assert podsim.warning_codes(got) == ([code] if code else [])


def test_a_step_that_fits_in_less_hbm_fits_in_more(podsim):
    def run(capacity):
        work = {"model": "deepseek2-16b", "override": {"layers": 8}, "batch": 256, "sequence": 2048}
        system = {"slice": "v5p-128", "override": {"hbm_capacity": capacity}}
        return podsim.summary({"system": system, "stack": "maxtext", "workload": {"transformer": work}})

    peak = run("1 TB")["hbm_peak_bytes"]
    fits = [run(peak * percent // 100)["fits"] for percent in range(80, 101)]
    assert fits == sorted(fits) and not fits[0] and fits[-2]


def test_a_plan_does_not_rule_out_an_unrolled_step_that_fits(podsim):
    unrolled = {"batch": 8, "remat": "none", "scan_layers": False, "microbatches": 1}
    peak = podsim.summary(llama("1 TB", **unrolled))["hbm_peak_bytes"]
    scenario = llama(peak, **unrolled) | {"mesh": "fsdp=8", "plan": {"marginal": True}}
    assert podsim.json("plan", podsim.write("s.yaml", scenario))["candidates"]


def test_a_full_host_does_not_fit_whatever_hbm_holds(podsim):
    assert podsim.summary(holding({"allocate": "1 TB", "on_host": True}))["fit"] == "does_not_fit"


def test_the_largest_buffers_are_named_with_their_shapes(podsim):
    scenario = llama(batch=64)
    sizes = {row["name"]: row["bytes"] for row in podsim.summary(scenario)["hbm_peak_buffers"]}
    assert sizes["layer input, saved: bf16[32,8,8192,4096]"] == 2 * 32 * 8 * 8192 * 4096
    assert sizes["logits: bf16[8,8192,128256]"] == 2 * 8 * 8192 * 128256
    for shown, is_listed in [(scenario, True), (llama("256 GiB", batch=64), False)]:
        text = podsim("run", podsim.write("s.yaml", shown), "--no-timeline").stdout
        assert ("logits: bf16[8,8192,128256]" in text) == is_listed


def test_a_step_that_is_rematerialised_says_so_and_is_slower(podsim):
    roomy = podsim.summary(llama("64 GiB", logit_tiles=16))
    tight = podsim.summary(llama(roomy["hbm_peak_bytes"] - 2**20, logit_tiles=16))
    assert tight["fits"] and tight["time_s"] > roomy["time_s"]
    assert ["rematerialised" in [one["code"] for one in got["notices"]] for got in (roomy, tight)] == [False, True]


def test_a_sweep_and_its_report_show_marginal_points(podsim):
    peak = podsim.summary(llama("64 GiB"))["hbm_peak_bytes"]
    scenario = podsim.write("s.yaml", llama())
    table = podsim("sweep", scenario, "--vary", f"system.override.hbm_capacity={peak}", "-o", "out")
    assert "marginal" in table.stdout
    assert "(marginal)" in podsim("report", "out").stdout
