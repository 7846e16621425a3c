import math
import random
import statistics

import pytest
import yaml

SLOW_LINKS = {"ici_bandwidth": "10 GB/s"}  # So that no gather is bound by HBM.
TRUTH = {"ici_efficiency": 0.6, "hbm_efficiency": 0.95, "collective_launch": "9 us"}
START = {"ici_efficiency": 0.9, "hbm_efficiency": 0.7, "collective_launch": "3 us"}


def scenario(op):
    return {"system": {"chip": "v3", "shape": "2x2", "override": SLOW_LINKS}, "workload": {"program": {"ops": [op]}}}


def gather(size):
    return scenario({"collective": {"kind": "all_gather", "size": size}})


GROUPS = {
    "large gathers": [gather(size) for size in ["1 GB", "2 GB", "3 GB"]],
    "medium gathers": [gather(size) for size in ["10 MB", "30 MB", "100 MB"]],
    "small gathers": [gather(size) for size in ["1 kB", "100 kB", "1 MB"]],
    "tiny gathers": [gather(size) for size in ["64 B", "256 B"]],
    "copies": [scenario({"compute": {"bytes": size}}) for size in ["1 GB", "4 GB"]],
}


@pytest.fixture(scope="module")
def rows(shared_podsim):
    """Times that the true constants give, with 3% of noise."""
    noise, rows = random.Random(1), []
    for group, scenarios in GROUPS.items():
        for one in scenarios:
            true_s = shared_podsim.summary(one | {"system": one["system"] | {"override": SLOW_LINKS | TRUTH}})["time_s"]
            seconds = true_s * math.exp(noise.gauss(0, 0.03))
            rows.append({"group": group, "scenario": one, "true_s": true_s, "seconds": seconds})
    return rows


def calibrate(podsim, rows, *args):
    listed = [{"group": row["group"], "scenario": row["scenario"], "time": f"{row['seconds']} s"} for row in rows]
    podsim.write("m.yaml", {"start": START, "measurements": listed})
    return podsim.json("calibrate", "m.yaml", "-o", "mine.yaml", *args)


@pytest.fixture(scope="module")
def report(shared_podsim, rows):
    return calibrate(shared_podsim, rows, "--cross-validate", "-j", 7)


def held_out(report, group):
    return [row["held_out_s"] for row in report["rows"] if row["group"] == group]


def test_noisy_times_give_the_true_constants_within_their_uncertainty(podsim, rows):
    report = calibrate(podsim, rows)
    uncertainty = dict(zip(report["fitted"], report["uncertainties"]))
    for name in ["ici_efficiency", "hbm_efficiency"]:
        assert abs(math.log(report["constants"][name] / TRUTH[name])) < 2 * uncertainty[name] < 0.1
    assert "dcn_efficiency" not in report["fitted"]
    assert [row["after_s"] for row in report["rows"]] == pytest.approx([row["true_s"] for row in rows], rel=0.05)


def test_a_fold_is_a_calibration_on_the_other_groups(podsim, rows, report):
    for group, scenarios in GROUPS.items():
        calibrate(podsim, [row for row in rows if row["group"] != group])
        times = [podsim.summary(one, "--no-timeline", "--set", "system.chip=mine.yaml")["time_s"] for one in scenarios]
        assert held_out(report, group) == pytest.approx(times, rel=1e-3), group


def test_a_groups_own_times_cannot_leak_into_its_held_out_prediction(podsim, rows, report):
    for group in GROUPS:
        wrong = [row | {"seconds": 3 * row["seconds"]} if row["group"] == group else row for row in rows]
        assert held_out(calibrate(podsim, wrong, "--cross-validate"), group) == held_out(report, group)
    # Only the copies measure HBM, so without them it keeps its start.
    assert held_out(report, "copies") == pytest.approx([row["before_s"] for row in report["rows"][-2:]], rel=1e-3)


def test_the_overall_error_counts_each_group_once(shared_podsim, report):
    printed = shared_podsim("calibrate", "m.yaml", "-o", "mine.yaml", "--cross-validate").stdout
    means = []
    for key in ["before", "after", "held_out"]:
        errors = [[abs(row[f"{key}_s"] / row["measured_s"] - 1) for row in report["rows"] if row["group"] == group]
                  for group in GROUPS]
        assert report[f"error_{key}"] == pytest.approx(statistics.mean(map(statistics.mean, errors)))
        means.append(f"{report[f'error_{key}']:.1%}")
    assert ["mean", "error", *means] in [line.split() for line in printed.splitlines()]


@pytest.mark.parametrize("own", [{}, {"clock": "1 GHz", "price": 2}])
def test_the_chip_file_gains_only_what_was_fitted(podsim, own):
    chip = podsim.write("own.yaml", {"base": "v3"} | own) if own else "v3"
    copy = GROUPS["copies"][0] | {"system": {"chip": chip, "shape": "1"}}
    podsim.write("m.yaml", {"measurements": [{"scenario": copy, "time": "2 ms"}]})
    report = podsim.json("calibrate", "m.yaml", "-o", "mine.yaml")
    written = yaml.safe_load((podsim.folder / "mine.yaml").read_text())
    assert report["fitted"] and set(written) == {"base", "sources", *own, *report["fitted"]}
    again = podsim.summary(copy, "--no-timeline", "--set", "system.chip=mine.yaml")
    assert again["time_s"] == pytest.approx(report["rows"][0]["after_s"])


def test_threads_change_nothing(podsim, rows, report):
    assert calibrate(podsim, rows, "--cross-validate", "-j", 1) == report


@pytest.mark.parametrize(
    "system, message",
    [({"chip": "v4", "shape": 2}, "one chip at a time"), ({"chip": "v3", "shape": 2, "ideal": True}, "ideal")],
)
def test_a_measurement_that_cannot_be_fitted_is_placed(podsim, system, message):
    listed = [{"scenario": one, "time": "1 ms"} for one in [gather(1), gather(1) | {"system": system}]]
    error = podsim("calibrate", podsim.write("m.yaml", {"measurements": listed}), "-o", "c.yaml", status=2).stderr
    assert error.startswith("m.yaml:1:") and message in error
