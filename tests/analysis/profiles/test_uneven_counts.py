"""A table of hlo_stats gives each op's count, which need not be a multiple of its module's."""
import sys
from pathlib import Path

import pytest
from pytest import approx

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "scenarios/examples/data"))
import synthetic_profile as made  # noqa: E402


@pytest.mark.parametrize("counts", [(0, 1), (1, 2), (2, 3), (3, 3)])
def test_a_replay_takes_the_mean_time_of_the_steps(podsim, counts):
    once = [made.matmul(number, 1024, 1024, 1024, 100) for number in (1, 2)]
    uneven = made.matmul(3, 4096, 4096, 4096, 1000)
    podsim.write("hlo_stats.json", made.hlo_stats([[made.Execution(once + [uneven] * count) for count in counts]]))
    got = podsim.summary({"system": {"slice": "v6e-1"}, "workload": {"profile": {"path": "hlo_stats.json"}}})
    assert got["time_s"] == approx((2 * 100 + sum(counts) / 2 * 1000) * 1e-6)
