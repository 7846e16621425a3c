import math
import random
import re

import pytest

YEAR = 365.25 * 86400


def run(podsim, steps=1e6, step="10 s", **checkpoints):
    """On 64 hosts."""
    work = {"tokens": 1, "total_tokens": steps, "checkpoints": {"size": "1 TB"} | checkpoints}
    program = {"ops": [{"compute": {}, "time": step}], "yield": work}
    return podsim.summary({"system": {"slice": "v5p-512"}, "workload": {"program": program}})


def warnings_of(summary):
    return {one["code"]: one["text"] for one in summary["notices"] if one["level"] == "warning"}


@pytest.mark.parametrize(
    "rates, seconds",
    [({}, 1000 / 25), ({"storage_bandwidth": "1 TB/s"}, 1000 / 64), ({"host_bandwidth": "100 MB/s"}, 1000 / 6.4)],
)
def test_the_slower_of_hosts_and_storage_bounds_saving_and_restoring(podsim, rates, seconds):
    whole = run(podsim, **rates)["whole_run"]
    assert whole["checkpoint_write_s"] == pytest.approx(seconds)
    assert seconds <= whole["checkpoint_every_s"] and 0 < whole["restart_s"] - 300 - seconds < 1
    blocking = run(podsim, **rates, **{"async": False})["whole_run"]
    assert blocking["checkpoint_pause_s"] == pytest.approx(whole["checkpoint_pause_s"] + seconds)


def test_steps_wait_for_the_checkpoint_before(podsim):
    late, timely = (run(podsim, every_steps=steps) for steps in (3, 5))  # One takes 40 s to write.
    wait = late["whole_run"]["checkpoint_pause_s"] - timely["whole_run"]["checkpoint_pause_s"]
    assert wait == pytest.approx(40 - 3 * late["time_s"])
    assert "storage_bandwidth" in warnings_of(late)["checkpoints_wait"] and not warnings_of(timely)


def test_a_short_run_loses_no_more_than_itself(podsim):
    got = run(podsim, steps=100, every="1000 days")
    assert got["total_time_s"] == pytest.approx(1000, rel=0.01) and not warnings_of(got)


@pytest.mark.parametrize(
    "given, named",
    [
        ({"every": "100 days"}, "saves only every 100 days"),
        ({"every_steps": 1}, "to save after every 10 s"),
        ({"storage_bandwidth": "1 MB/s"}, "raise `checkpoints.storage_bandwidth`"),
        ({"host_bandwidth": "10 kB/s"}, "raise `checkpoints.host_bandwidth`"),
        ({"restart_time": "30 days"}, "lower `checkpoints.restart_time`"),
        ({"step": "50 days", "steps": 2}, "one step takes 50 days"),
    ],
)
def test_a_hopeless_run_names_its_cause(podsim, given, named):
    assert named in warnings_of(run(podsim, **given))["hopeless_run"]


@pytest.mark.parametrize("every, code", [("100 days", "hopeless_run"), ("8 days", "checkpoint_interval")])
def test_the_advised_interval_gives_the_promised_goodput(podsim, every, code):
    warning = warnings_of(run(podsim, every=every))[code]
    steps, percent = re.search(r"every (\d+) steps.* of ([\d.]+)%", warning).groups()
    mended = run(podsim, every_steps=int(steps))
    assert 100 * mended["whole_run"]["goodput"] == pytest.approx(float(percent), abs=0.05) and not warnings_of(mended)


def test_an_endless_run_prints_no_price(podsim):
    assert "317 years" in warnings_of(run(podsim, steps=1e9))["endless_run"]
    assert "HOPELESS" in podsim("run", "s.yaml", "--no-timeline").stdout


@pytest.mark.parametrize("seed", range(12))
def test_no_absurd_run_lacks_a_warning_and_none_beats_the_default_interval(podsim, seed):
    draw = random.Random(seed).uniform
    given = {"steps": math.ceil(10 ** draw(5, 8)), "storage_bandwidth": f"{10 ** draw(0, 6)} MB/s"}
    got = run(podsim, every_steps=math.ceil(10 ** draw(0, 6)), **given)
    is_absurd = got["total_time_s"] > min(10 * YEAR, 2 * given["steps"] * got["time_s"])
    assert not is_absurd or {"hopeless_run", "endless_run"} & set(warnings_of(got))
    assert got["total_time_s"] >= 0.99 * run(podsim, **given)["total_time_s"]
