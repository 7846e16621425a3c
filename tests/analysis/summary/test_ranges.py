"""Ranges follow from the held-out errors in analysis/summary/data, and from what a run is made of."""
import math
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
DATA = (ROOT / "analysis/summary/data/held_out_errors.textproto").read_text()
RATIO_SPREAD = float(re.search(r"ratio_spread: (\S+)", DATA)[1])
MATMUL = {"matmul": {"m": 8192, "k": 8192, "n": 8192}}
GATHER = {"collective": {"kind": "all_gather", "size": "1 GB"}}
V6E = {"slice": "v6e-8"}
LLAMA = {"model": "llama3-8b", "batch": 8, "sequence": 2048, "override": {"layers": 2}}


def listed(part, chip=None):
    owner = f' chip: "{chip}"' if chip else ""
    return float(re.search(rf"part: {part}{owner} spread: (\S+)", DATA)[1])


def program(system, *ops):
    return {"system": system, "workload": {"program": {"ops": list(ops)}}}


def spread(summary):
    low, high = summary["time_range_s"]
    assert low * high == pytest.approx(summary["time_s"] ** 2)
    return math.log(high / summary["time_s"])


def test_the_parts_spreads_are_weighted_by_their_times(podsim):
    run = podsim.summary(program(V6E, MATMUL, GATHER, {"delay": "5 ms"}))
    ici = run["breakdown"]["ici_s"]
    error_s = ici * listed("ICI", "v6e") + (run["time_s"] - ici - 5e-3) * listed("KERNELS", "v6e")
    assert spread(run) == pytest.approx(error_s / run["time_s"], rel=1e-3)


def test_what_the_user_timed_is_exact(podsim):
    timed = [{"delay": "1 s"}, MATMUL | {"time": "2 s"}, GATHER | {"time": "3 s"}, {"to_host": "1 GB", "time": "1 s"}]
    run = podsim.summary(program(V6E, {"repeat": {"times": 3, "ops": timed}}))
    assert run["time_range_s"] == pytest.approx([21, 21], rel=1e-6)


def test_a_time_given_for_one_device_leaves_the_others_uncertain(podsim):
    seconds = podsim.summary(program(V6E, MATMUL))["time_s"]
    ops = [MATMUL | {"devices": [0, 1], "time": f"{seconds} s"}, MATMUL | {"devices": [2, 3, 4, 5, 6, 7]}]
    assert spread(podsim.summary(program(V6E, *ops))) == pytest.approx(6 / 8 * listed("KERNELS", "v6e"), rel=0.01)


def test_an_ideal_system_is_exact(podsim):
    run = podsim.summary(program(V6E | {"ideal": True}, MATMUL, GATHER))
    assert run["time_range_s"] == [run["time_s"]] * 2
    assert "Range" not in podsim("run", "s.yaml", "--no-timeline").stdout


def test_hardware_that_was_not_measured_has_the_widest_range(podsim):
    podsim.write("mine.yaml", {"base": "v6e", "peak_bf16": "2 PFLOP/s"})
    for system in [{"chip": "h100"}, {"chip": "mine.yaml"}, {"chip": "v6e", "override": {"hbm_bandwidth": "4 TB/s"}}]:
        assert spread(podsim.summary(program(system | {"shape": "1"}, MATMUL))) == pytest.approx(listed("KERNELS"))
    priced = podsim.summary(program(V6E | {"override": {"price": 1}}, MATMUL))
    assert spread(priced) == pytest.approx(listed("KERNELS", "v6e")) and spread(priced) < listed("KERNELS")


@pytest.mark.parametrize("doublings", [0.001, -0.25, 0.5, 1])
def test_a_spread_grows_with_the_distance_from_the_measured_chip(podsim, doublings):
    def expected(part):
        return listed(part, "v6e") + abs(doublings) * (listed(part) - listed(part, "v6e"))

    chip = (ROOT / "models/chips/data/v6e.textproto").read_text()
    rates = {key: float(re.search(rf"{key}: (\S+)", chip)[1]) for key in ("hbm_bandwidth", "ici_bandwidth")}
    hbm, ici = (V6E | {"override": {key: f"{rate * 2**doublings} B/s"}} for key, rate in rates.items())
    assert spread(podsim.summary(program(hbm, MATMUL))) == pytest.approx(expected("KERNELS"))
    assert spread(podsim.summary(program(ici, GATHER))) == pytest.approx(expected("ICI"))
    assert spread(podsim.summary(program(ici, MATMUL))) == pytest.approx(listed("KERNELS", "v6e"))


def calibrated(podsim, scenarios, factors):
    """Each run took this many times its prediction."""
    times = [f"{podsim.summary(one)['time_s'] * factor} s" for one, factor in zip(scenarios, factors)]
    podsim.write("m.yaml", {"measurements": [{"scenario": one, "time": time} for one, time in zip(scenarios, times)]})
    podsim("calibrate", "m.yaml", "-o", "mine.yaml")
    return {"chip": "mine.yaml", "shape": "2x4"}


@pytest.mark.parametrize("runs", [1, 4])
def test_calibration_narrows_the_parts_that_it_has_seen(podsim, runs):
    mine = calibrated(podsim, [program(V6E, *[MATMUL] * (1 + i)) for i in range(runs)], [1.1] * runs)
    narrowed = (4 * listed("KERNELS", "v6e") + runs * RATIO_SPREAD) / (4 + runs)
    assert spread(podsim.summary(program(mine, MATMUL))) == pytest.approx(narrowed)
    assert spread(podsim.summary(program(mine, GATHER))) == pytest.approx(listed("ICI", "v6e"))
    other = mine | {"override": {"hbm_bandwidth": "4 TB/s"}}
    assert spread(podsim.summary(program(other, MATMUL))) == pytest.approx(listed("KERNELS"))


def test_calibration_narrows_hardware_of_ones_own(podsim):
    own = {"chip": podsim.write("own.yaml", {"base": "v6e", "peak_bf16": "2 PFLOP/s"}), "shape": "1"}
    mine = calibrated(podsim, [program(own, MATMUL)], [1.1])
    assert spread(podsim.summary(program(mine, MATMUL))) == pytest.approx((4 * listed("KERNELS") + RATIO_SPREAD) / 5)


def test_times_that_no_constants_explain_widen_the_range(podsim):
    mine = calibrated(podsim, [program(V6E, MATMUL)] * 4, [1, 2, 1, 2])
    assert spread(podsim.summary(program(mine, MATMUL))) > listed("KERNELS", "v6e")


def test_an_unknown_kernel_raises_only_the_top(podsim):
    array = "f32[8192,8192]"
    podsim.write("m.hlo", f"HloModule m\nENTRY e {{\np = {array} parameter(0)\n"
                          f'ROOT r = {array} custom-call(p), custom_call_target="mine"\n}}\n')
    given = {"costs": {"mine": {"bytes": 2 * 4 * 8192**2}}}
    unknown, known = (podsim.summary({"system": {"slice": "v6e-1"}, "workload": {"hlo": {"path": "m.hlo"} | more}})
                      for more in ({}, given))
    low, high = known["time_range_s"]
    beyond = known["time_s"] * math.expm1(float(re.search(r"unknown_spread: (\S+)", DATA)[1]))
    assert unknown["time_range_s"] == pytest.approx([low, high + beyond], rel=0.02)


def test_a_model_has_its_own_spread_and_so_do_its_costs(podsim):
    run = podsim.summary({"system": {"slice": "v6e-1"}, "workload": {"transformer": LLAMA | {"total_tokens": 1e9}}})
    factor = math.exp(listed("MODELS", "v6e"))
    for key in ["time_s", "cost_usd", "cost_usd_per_million_tokens", "total_time_s", "total_cost_usd"]:
        name = re.sub("(time|cost)", r"\1_range", key)
        assert run[name] == pytest.approx([run[key] / factor, run[key] * factor])
    assert podsim("run", "s.yaml", "--no-timeline").stdout.count("(80% interval)") == 2


def test_a_server_is_known_no_better_than_a_model_on_its_chip(podsim):
    serving = {"model": "llama3-8b", "concurrency": 2, "requests": 2, "input_tokens": 16, "output_tokens": 2}
    run = podsim.summary({"system": {"chip": "a100", "shape": 1}, "workload": {"serving": serving}})
    assert spread(run) == pytest.approx(listed("MODELS"))
    gap, factor = run["serving"]["per_token"]["median_s"], math.exp(listed("MODELS"))
    assert run["serving"]["ranges"]["per_token_s"] == pytest.approx([gap / factor, gap * factor])


def test_a_sweep_holds_both_ends(podsim):
    scenario = program(V6E, MATMUL)
    podsim.write("sweep.yaml", scenario | {"sweep": [{"path": "system.slice", "values": ["v6e-8", "v5e-8"]}]})
    podsim("sweep", "sweep.yaml", "-o", "out")
    first = podsim.table()[0]
    assert [float(first["time_low_s"]), float(first["time_high_s"])] == podsim.summary(scenario)["time_range_s"]


@pytest.mark.parametrize("share, is_close", [(0, False), (0.5, True), (1.5, False)])
def test_two_runs_on_one_chip_are_told_apart_by_the_error_of_their_ratio(podsim, share, is_close):
    """The ranges of an unmeasured chip overlap in all three cases. Equal runs need no verdict."""
    system = {"chip": "h100", "shape": "1"}
    first = podsim.summary(program(system, MATMUL), "-o", "a.h5")
    margin = min(RATIO_SPREAD, spread(first) * math.sqrt(2))
    more_s = first["time_s"] * math.expm1(share * margin)
    podsim.summary(program(system, MATMUL, {"delay": f"{more_s} s"}), "-o", "b.h5")
    assert podsim.json("diff", "a.h5", "b.h5")["too_close_to_call"] == is_close
    assert ("Too close to call" in podsim("diff", "a.h5", "b.h5").stdout) == is_close


@pytest.mark.parametrize("ideal", [False, True])
def test_a_plan_marks_the_choices_that_could_win(podsim, ideal):
    scenario = {"system": V6E | {"ideal": ideal}, "workload": {"transformer": LLAMA}, "plan": {"top": 30}}
    best, *rest = podsim.json("plan", podsim.write("p.yaml", scenario))["candidates"]
    close = [not ideal and math.log(other["time_s"] / best["time_s"]) < RATIO_SPREAD for other in rest]
    assert [other["too_close_to_call"] for other in rest] == close and any(close) != ideal and not all(close)
    assert podsim("plan", "p.yaml").stdout.count("too close to call") == sum(close)
