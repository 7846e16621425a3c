import importlib
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).resolve().parent


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(HERE)
    return importlib.import_module


def test_no_validated_error_has_grown(podsim):
    done = subprocess.run([sys.executable, "-B", HERE / "validate.py", podsim.binary], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_ranges_follow_from_the_held_out_errors(load):
    ranges = load("ranges")
    assert ranges.PATH.read_text() == ranges.textproto(load("held_out").load())


def test_a_spread_holds_four_groups_in_five(load):
    ranges = load("ranges")
    misses = [ranges.Miss(f"group {i}", "b", i / 100) for i in range(1, 10)] + [ranges.Miss("large", "a", 0.5)] * 50
    assert ranges.spread(misses) == 0.09  # The ninth of ten, since 0.8 x 11 is 8.8.
    assert ranges.spread(misses, "a") == 0.5  # Its own group weighs 1.4 of 5.


def test_the_lent_fitter_finds_a_median_within_its_bounds(podsim, load):
    fitter = load("robust_fit")
    readings = np.array([0.2, 0.2, 0.2, 0.2, 3, 1])
    parameters = [fitter.Parameter(True), fitter.Parameter(True, ceiling=0.5)]
    x = fitter.robust_fit(str(podsim.binary), parameters, np.ones(6), lambda x: x[[0, 0, 0, 0, 0, 1]] - readings)
    assert x == pytest.approx([0.2, 0.5], abs=0.01)


def test_the_fit_shares_what_it_can_and_never_sees_the_group_left_out(podsim, load):
    fit, runner = load("shared_fit"), load("runner").Runner(str(podsim.binary))
    rng, cases = random.Random(1), []
    for chip, efficiency in [("v4", 0.8), ("v5p", 0.8), ("v5e", 0.5)]:
        for size in ("100 MB", "300 MB", "1 GB"):
            work = {"collective": {"kind": "all_gather", "size": size}}
            scenario = {"system": {"chip": chip, "shape": "2x2"}, "workload": work}
            case = load("cases").Case("collectives", f"{chip} {size}", chip, scenario, 1)
            seconds = runner.predict(case, {"ici_efficiency": efficiency}).value
            cases.append(replace(case, measured=seconds * rng.gauss(1, 0.01)))
    link = fit.Constant("ici_efficiency", 0.9, ("v4", "v5p", "v5e"), may_differ=True)
    unseen = fit.Constant("pcie_efficiency", 0.8, link.owners)

    def solve(cases, left_out=""):
        return fit.Fit(fit.Table(runner, cases, [link, unseen], lambda case: {}), left_out).solve()

    solution = solve(cases)
    assert set(solution) == {(link, None), (link, "v5e")}
    assert [fit.value_of(link, chip, solution) for chip in link.owners] == pytest.approx([0.8, 0.8, 0.5], rel=0.02)
    spoilt = [replace(cases[0], measured=10 * cases[0].measured), *cases[1:]]
    assert solve(spoilt, cases[0].group) == solve(cases, cases[0].group)
