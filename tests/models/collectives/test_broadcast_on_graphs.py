"""The bound that spares routing a broadcast's all-gather must not hide the fastest algorithm."""
from itertools import combinations

import pytest
from pytest import approx

CHIPS, SIZE, LINK = 8, 8e9, 50e9
RING = [(chip, (chip + 1) % CHIPS) for chip in range(CHIPS)]
COMPLETE = list(combinations(range(CHIPS), 2))


# Round a ring, half of the array goes each way. On a complete graph, each of the root's links carries one shard of the
# scatter and one of the all-gather.
@pytest.mark.parametrize("cables, share, algorithm",
                         [(RING, 1 / 2, "embedded_ring"), (COMPLETE, 2 / CHIPS, "multi_axis")])
def test_a_broadcast_takes_the_time_of_the_roots_busiest_link(podsim, cables, share, algorithm):
    system = {"chip": "v5e", "ideal": True, "override": {"ici_bandwidth": "50 GB/s", "ici_latency": "0 s"},
              "links": [{"from": a, "to": b} for a, b in cables]}
    got = podsim.summary({"system": system, "workload": {"collective": {"kind": "broadcast", "size": "8 GB"}}})
    assert (got["time_s"], got["collectives"][0]["algorithm"]) == (approx(share * SIZE / LINK), algorithm)
