"""Topology families, their collectives and their routes. Links carry 50 GB/s, with 1 us a hop."""
import itertools
import random

import h5py
import pytest
from pytest import approx

LINK = 50e9
SIZE = 1 << 30
FAMILIES = {
    "hyperx": {"hyperx": {"shape": "4x4x4"}},
    "dragonfly": {"dragonfly": {"groups": 9, "group_size": 4, "global_links": 2}},
    "fat_tree": {"fat_tree": {"leaves": 4, "chips_per_leaf": 8}},
    "boardfly": {"boardfly": {"chips": 128}},
}


def ideal(**system):
    return {"chip": "v5p", "ideal": True, "override": {"ici_bandwidth": "50 GB/s", "ici_latency": "1 us"}} | system


def collective(kind="all_reduce", size=SIZE, **more):
    return {"collective": {"kind": kind, "size": size} | more}


def seconds(podsim, system, workload, **options):
    return podsim.summary({"system": system, "workload": workload, "options": options})["time_s"]


def facts(podsim, system):
    return podsim.json("topology", podsim.write("t.yaml", {"system": system, "workload": collective()}))


def torus_cables(side):
    def chip(x, y, z):
        return x % side + side * (y % side + side * (z % side))

    places = itertools.product(range(side), repeat=3)
    return [
        (chip(x, y, z), far) for x, y, z in places for far in (chip(x + 1, y, z), chip(x, y + 1, z), chip(x, y, z + 1))
    ]


@pytest.mark.parametrize("system, diameter, cut_cables", [
    (ideal(shape="4x4x4"), 6, 2 * 16),
    (ideal(topology=FAMILIES["hyperx"]), 3, 2 * 2 * 16),
    (ideal(topology={"fat_tree": {"leaves": 4, "chips_per_leaf": 8, "oversubscription": 2}}), 4, 16 / 2),
])
def test_distances_and_cuts_have_their_closed_forms(podsim, system, diameter, cut_cables):
    got = facts(podsim, system)
    assert (got["diameter"], got["bisection_bandwidth"]) == (diameter, approx(cut_cables * LINK))


@pytest.mark.parametrize("family, cables", [("hyperx", 9), ("dragonfly", 5), ("fat_tree", 1), ("boardfly", 6)])
def test_an_all_reduce_is_within_twice_its_bound(podsim, family, cables):
    system = ideal(topology=FAMILIES[family])
    chips = facts(podsim, system)["chips"]
    bound = 2 * (chips - 1) / chips * SIZE / (cables * LINK)
    assert bound <= seconds(podsim, system, collective()) <= 2 * bound
    assert seconds(podsim, system, collective(size=1024)) < 20e-6


def test_a_torus_given_as_a_table_of_cables_is_as_good_as_the_built_in_one(podsim):
    podsim.write("cables.csv", "from,to\n" + "".join(f"{a},{b}\n" for a, b in torus_cables(4)))
    given = seconds(podsim, ideal(topology={"path": "cables.csv"}), collective())
    assert given == approx(seconds(podsim, ideal(shape="4x4x4"), collective()), rel=0.05)


@pytest.mark.parametrize("family", FAMILIES)
def test_folding_changes_nothing_on_a_faulty_fabric(podsim, family):
    fault = {"switch": "spine0"} if family == "fat_tree" else {"cable": {"from": "0", "to": "1"}}
    system = ideal(topology=FAMILIES[family], faults=[fault | {"factor": 0, "at": "1 ms"}])
    work = {"program": {"ops": [collective() | {"async": True}, collective("all_to_all", SIZE // 4)]}}
    folded = seconds(podsim, system, work)
    assert folded == approx(seconds(podsim, system, work, fold=False), rel=1e-6)
    assert folded >= seconds(podsim, ideal(topology=FAMILIES[family]), work)


def test_a_fault_in_one_of_many_slices_is_simulated_as_if_all_were_built(podsim):
    system = {"slice": "v5e-16", "slices": 6, "faults": [{"chip": [1, 1], "slice": 4, "factor": 0.7}]}
    work = {"transformer": {"model": "llama3-8b", "override": {"layers": 2}, "batch": 96, "sequence": 512}}
    scenario = {"system": system, "mesh": "fsdp=16", "dcn_mesh": "data=6", "workload": work}
    folded, whole = (podsim.summary(scenario | {"options": {"fold": fold}}) for fold in (True, False))
    for key in ["time_s", "energy_j", "link_bytes", "dcn_bytes"]:
        assert folded[key] == approx(whole[key], rel=1e-6), key


def test_no_algorithm_beats_the_fastest(podsim):
    draw = random.Random(1)
    names = (
        "ring,line,embedded_ring,multi_axis,low_latency,direct,relay,tree,recursive_halving,multi_level,spanning_trees"
    )
    systems = [
        ideal(shape="4x4x2"),
        ideal(shape="3x5", wrap=False),
        *(ideal(topology=one) for one in FAMILIES.values()),
    ]
    for system in systems:
        kind, size = draw.choice(["all_reduce", "all_gather", "broadcast"]), 1 << draw.randint(10, 28)
        podsim.write("s.yaml", {"system": system, "workload": collective(kind, size)})
        podsim("sweep", "s.yaml", "--vary", "workload.collective.algorithm=fastest," + names, "-o", "out")
        fastest, *others = podsim.table()
        assert {row["status"] for row in others} - {"invalid"} == {"ok"}
        best = min(float(row["time_s"]) for row in others if row["status"] == "ok")
        assert best >= float(fastest["time_s"]) * (1 - 1e-6), (system, kind, size)


def test_an_algorithm_that_cannot_run_is_refused(podsim):
    scenario = {"system": ideal(shape="3x4"), "workload": collective(algorithm="recursive_halving")}
    assert "power of two" in podsim.refusal(scenario)


@pytest.mark.parametrize("kind", ["all_reduce", "all_to_all"])
def test_with_adaptive_routing_a_slow_link_costs_no_more_than_a_dead_one(podsim, kind):
    def with_link_at(factor, routing="adaptive"):
        fault = {"link": {"from": [0, 0, 0], "to": [1, 0, 0]}, "factor": factor}
        return seconds(podsim, ideal(shape="4x4x4", faults=[fault]), collective(kind), routing=routing)

    assert with_link_at(1) <= with_link_at(0.1) <= 1.02 * with_link_at(0) < 0.5 * with_link_at(0.1, "balanced")


def test_an_adaptive_flow_goes_round_a_slow_link(podsim):
    podsim.write("flows.csv", "src,dst,bytes,start_s\n0,1,50000000,0\n")
    system = ideal(shape="4x4x4", faults=[{"link": {"from": [0, 0, 0], "to": [1, 0, 0]}, "factor": 0.1}])
    work = {"traffic": {"path": "flows.csv"}}
    assert seconds(podsim, system, work) == approx(10e-3, rel=1e-3)
    assert seconds(podsim, system, work, routing="adaptive") <= 1.01e-3


def test_a_reshaped_slice_runs_as_one_that_was_built_so(podsim):
    exchange = collective("all_to_all")
    work = {"program": {"ops": [{"reconfigure": {"shape": "8x8x4"}}, exchange]}}
    got = podsim.summary({"system": ideal(shape="4x4x16"), "workload": work})
    assert got["breakdown"]["reconfiguration_s"] == approx(10)
    assert got["time_s"] - 10 == approx(seconds(podsim, ideal(shape="8x8x4"), exchange), rel=1e-6)


def test_a_table_of_flows_equals_its_transfers(podsim):
    draw = random.Random(2)
    rows = [(*draw.sample(range(64), 2), draw.randint(1000, 4_000_000), draw.randint(0, 200)) for _ in range(300)]
    table = dict(zip(["from", "to", "size"], zip(*rows))) | {"start": [f"{row[3]} us" for row in rows]}
    transfers = [
        {"transfer": {"from": a, "to": b, "size": n, "start": f"{t} us"}, "async": True} for a, b, n, t in rows
    ]
    one, many = (podsim.summary({"system": ideal(shape="4x4x4"), "workload": {"program": {"ops": ops}}})
                 for ops in ([{"flows": {"table": table}}], transfers))
    assert one["time_s"] == approx(many["time_s"], rel=1e-9)
    assert one["flows"]["completion"] == approx(many["flows"]["completion"], rel=1e-6)


def test_light_synthetic_traffic_takes_each_flows_own_time(podsim):
    work = {"traffic": {"pattern": "neighbour", "size": "1 MB", "load": 0.01, "duration": "50 ms"}}
    flows = podsim.summary({"system": ideal(shape="4x4x4"), "workload": work}, "-o", "a.h5")["flows"]
    assert flows["count"] == approx(64 * 0.01 * LINK * 0.05 / 1e6, rel=0.1)
    assert flows["completion"]["median_s"] == approx(1e-6 + 1e6 / LINK)
    with h5py.File(podsim.folder / "a.h5") as file:
        assert file["flows/bytes"][:].sum() == file["links/bytes"][:].sum() == flows["count"] * 1e6


def test_a_rate_tolerance_moves_the_result_by_about_as_much_at_most(podsim):
    work = {"traffic": {"pattern": "uniform", "size": "1 MB", "load": 4, "duration": "200 us"}}
    exact, near = (seconds(podsim, ideal(shape="4x4x4"), work, rate_tolerance=share) for share in (0, 0.01))
    assert near != exact and near == approx(exact, rel=0.01)


@pytest.mark.parametrize("table, words", [
    ("from,to\nchip0,chip1\n", "chip 0 has no cable"),
    ("from,to\n0,1\n1,2\n2,O\n", 'switch "O" has one cable'),
    ("from,to\n1,2\n2,3\n", "chip 0 has no cable"),
    ("from,to,bw\n0,1,1 GB/s\n", "no cable has a `bandwidth`"),
])
def test_a_slip_in_a_table_of_cables_is_told(podsim, table, words):
    scenario = {"system": ideal(topology={"path": podsim.write("c.csv", table)}), "workload": collective()}
    assert words in podsim("run", podsim.write("s.yaml", scenario), "--no-timeline", status=(0, 2)).stderr
