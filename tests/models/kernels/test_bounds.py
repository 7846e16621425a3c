"""An op's time goes by the name of what it needs longest. The oracle is a run with that thing made faster."""
import random

import h5py
import pytest
from pytest import approx

ROWS = {"compute": {"bytes": "64 MB", "written_bytes": "32 MB", "pieces": 10**6, "gathered": True}}
COPY = {"compute": {"bytes": "1 GB"}}


def run(podsim, ops, *args, chip="v6e", **figures):
    system = {"chip": chip, "shape": "1", "override": {"program_launch": "0 s"} | figures}
    return podsim.summary({"system": system, "workload": {"program": {"ops": ops}}}, *args)


@pytest.mark.parametrize("op, bound, cure", [
    (ROWS, "dma", {"small_dma_cycles": 0}),
    ({"compute": {"bytes": "8 MB", "sub_tile_bytes": "1 GB"}}, "dma", {"small_dma_cycles": 0}),
    ({"lookup": {"rows": 10**7, "row_size": 4}}, "dma", {"lookup_rate": 1e15}),
    ({"compute": {"bytes": "8 MB", "relaid_bytes": "1 GB"}}, "on_chip", {"relayout_cycles": 0}),
    ({"compute": {"bytes": "1 MB", "on_chip_bytes": "10 GB"}}, "on_chip", {"on_chip_bandwidth": "1 PB/s"}),
    ({"matmul": {"m": 8, "k": 8192, "n": 8192, "rhs_bytes": 1000}}, "on_chip", {"mxu_load_rows": 0}),
    ({"compute": {"bytes": "1 kB"}}, "overhead", {"op_launch": "0 s"}),
    ({"matmul": {"m": 2048, "k": 2048, "n": 2048, "blocks": {"m": 256, "k": 8, "n": 256}}}, "overhead",
     {"block_cycles": 0}),
    (COPY, "memory", {"hbm_bandwidth": "1 PB/s"}),
    ({"compute": {"bytes": "1 GB", "gathered": True, "pieces": 10}}, "memory", {"hbm_bandwidth": "1 PB/s"}),
])
def test_the_named_bound_is_the_one_worth_curing(podsim, op, bound, cure):
    got = run(podsim, [op], "-o", "t.h5")
    assert got["bound_by"] == bound and got["breakdown"][f"{bound}_s"] == approx(got["time_s"])
    assert run(podsim, [op], **cure)["time_s"] < got["time_s"] / 2
    with h5py.File(podsim.folder / "t.h5") as file:
        codes = file["ops/bound_by"]
        meanings = codes.attrs["flag_meanings"].split()
        assert meanings[:5] == ["matrix", "vector", "memory", "delay", "network"] and meanings[codes[0]] == bound
    assert ("HBM" in podsim.json("report", "t.h5")["bottleneck"]) == (bound == "memory")


def any_kernel(draw):
    def side(most=12):
        return 2 ** draw.randint(3, most)

    work = ["bytes", "vector_ops", "on_chip_bytes", "relaid_bytes", "pieces"]
    return draw.choice([
        {"matmul": {"m": side(), "k": side(), "n": side()}},
        {"grouped_matmul": {"rows": side(), "groups": side(5), "k": side(), "n": side() + draw.choice([0, 8])}},
        {"attention": {"queries": side(), "heads": side(5), "head_dim": 128}},
        {"attention": {"queries": 1, "keys": side(16), "heads": 8, "head_dim": 128, "paged": True}},
        {"recurrence": {"sequences": [{"tokens": side()}], "heads": 8, "key_dim": 128, "value_dim": 128}},
        {"compute": {field: side(27) for field in draw.sample(work, 3)}},
        {"lookup": {"rows": side(20), "row_size": side()}},
    ])


@pytest.mark.parametrize("chip", ["v5p", "v6e", "tpu7x"])
def test_endless_hbm_bounds_no_kernel(podsim, chip):
    draw = random.Random(chip)
    got = run(podsim, [any_kernel(draw) for _ in range(300)], chip=chip, hbm_bandwidth="1e6 PB/s")
    assert got["breakdown"]["memory_s"] == 0 and sum(got["breakdown"].values()) == approx(got["time_s"])


def test_hbm_is_no_bound_while_the_cores_parts_together_take_longer(podsim):
    """HBM needs 1 ms, and the vector unit and VMEM 0.7 and 0.6 ms, one after the other."""
    figures = {"hbm_bandwidth": "1 TB/s", "hbm_efficiency": 1, "peak_vector": 1e12, "vpu_efficiency": 1}
    op = {"compute": {"bytes": "1 GB", "vector_ops": 7e8, "on_chip_bytes": "6 GB"}}
    assert run(podsim, [op], on_chip_bandwidth="10 TB/s", **figures)["bound_by"] == "vector"


def test_a_gather_counts_before_a_copy_beside_it(podsim):
    beside = {"compute": COPY["compute"] | {"background": True}, "async": True}
    got = run(podsim, [beside, ROWS])
    assert got["breakdown"]["dma_s"] == approx(run(podsim, [ROWS])["time_s"], rel=1e-3)


def test_decoding_is_bound_by_hbm_until_its_weights_come_faster_than_the_mxu_loads_them(podsim):
    work = {"model": "llama3-8b", "phase": "decode", "batch": 1, "sequence": 128, "weights": "int8"}
    for override, bound in [({}, "memory"), ({"hbm_bandwidth": "1 PB/s"}, "on_chip")]:
        scenario = {"system": {"slice": "v5e-8", "override": override}, "mesh": "tensor=8"}
        assert podsim.summary(scenario | {"workload": {"transformer": work}})["bound_by"] == bound
