"""The vector kernel against its equation, and the facts that it gets from an array's tiles."""
import random

import pytest
from pytest import approx

# 1 GHz, 2e12 vector slots, 1 TB/s of HBM and 10 TB/s of VMEM sustained, and 1 us to launch.
ROUND = {
    "clock": "1 GHz", "peak_vector": "4 TFLOP/s", "vpu_efficiency": 0.5, "hbm_bandwidth": "1 TB/s", "hbm_efficiency": 1,
    "on_chip_bandwidth": "10 TB/s", "program_launch": "0 s", "op_launch": "1 us", "pipeline_fill": 0,
    "relayout_cycles": 10, "small_dma_cycles": 40, "gather_efficiency": 1,
}
VECTOR, CYCLE, LAUNCH = 2e12, 1e-9, 1e-6


def seconds(podsim, workload, chip="v5e", **figures):
    system = {"chip": chip, "shape": "1", "override": ROUND | figures}
    return podsim.summary({"system": system, "workload": workload})["time_s"]


def of_compute(**compute):
    return {"program": {"ops": [{"compute": compute}]}}


def of_instruction(result, opcode, *operands, more=""):
    parameters = "".join(f"p{i} = {shape} parameter({i})\n" for i, shape in enumerate(operands))
    names = ", ".join(f"p{i}" for i in range(len(operands)))
    return f"HloModule m, is_scheduled=true\nENTRY e {{\n{parameters}ROOT r = {result} {opcode}({names}){more}\n}}\n"


@pytest.mark.parametrize("compute, expected", [
    ({"bytes": 10**6, "vector_ops": 1e5}, LAUNCH + 1e-6),
    ({"bytes": 1, "vector_ops": 1e8, "transcendentals": 1e7}, LAUNCH + 1.4e8 / VECTOR),
    ({"bytes": 1, "lane_reductions": 1e5}, LAUNCH + 1e5 * 7 * 128 / VECTOR),
    ({"on_chip_bytes": 10**8, "vector_ops": 1e7}, 1e8 / 1e13 + 1e7 / VECTOR),
    ({"bytes": 1, "relaid_bytes": 4096 * 1000}, LAUNCH + 1000 * 10 * CYCLE),
    ({"bytes": 1, "sub_tile_bytes": 4096 * 1000}, LAUNCH + 1000 * 40 * CYCLE),
    ({"bytes": 2, "written_bytes": 1, "pieces": 1000}, LAUNCH + 1000 * 40 * CYCLE),
    ({"bytes": 10**6, "written_bytes": 10**6, "pieces": 1000}, LAUNCH / 2 + 1e-6),  # Gathered from VMEM.
    ({"bytes": 10**6, "written_bytes": 0}, LAUNCH / 2 + 1e-6),
])
def test_an_op_takes_what_its_equation_says(podsim, compute, expected):
    assert seconds(podsim, of_compute(**compute)) == approx(expected)


@pytest.mark.parametrize("source, result, waits", [("", "", 2), ("S(1)", "", 1), ("", "S(1)", 1), ("S(1)", "S(1)", 0)])
def test_an_op_waits_for_a_dma_in_each_direction_in_which_it_crosses_hbm(podsim, source, result, waits):
    text = of_instruction(f"f32[8,128]{{1,0:T(8,128){result}}}", "negate", f"f32[8,128]{{1,0:T(8,128){source}}}")
    assert seconds(podsim, {"hlo": {"path": podsim.write("m.hlo", text)}}) == approx(waits * LAUNCH / 2, abs=2e-8)


def test_two_cores_share_a_transpose(podsim):
    assert seconds(podsim, of_compute(bytes=1, relaid_bytes=4096 * 1000), "v5p") == approx(LAUNCH + 1000 * 5 * CYCLE)


def test_the_first_and_last_blocks_hide_nothing(podsim):
    """HBM needs 100 us, and a hundredth of the bytes is in those blocks."""
    for vector_s, expected in [(0, 100e-6), (50e-6, 100.5e-6), (200e-6, 201e-6)]:
        work = of_compute(bytes=10**8, vector_ops=vector_s * VECTOR)
        assert seconds(podsim, work, pipeline_fill=10**6) == approx(LAUNCH + expected)


TILES = 1024  # Of 8 x 128 numbers, in each array below. Moving a register takes four slots for each of its places.
MOVES = 4 * 1024 * TILES / VECTOR


@pytest.mark.parametrize("source, opcode, result, expected", [
    ("f32[1024,1024]{1,0:T(8,128)}", "copy", "f32[1024,1024]{1,0:T(8,128)}", MOVES),
    ("f32[1024,1024]{1,0:T(8,128)}", "copy", "f32[1024,1024]{0,1:T(8,128)}", max(MOVES, TILES * 5 * CYCLE)),
    ("f32[1024,1024]{1,0:T(8,128)}", "reshape", "f32[2,512,1024]{2,1,0:T(8,128)}", MOVES),
    ("f32[1024,1024]{1,0:T(8,128)}", "reshape", "f32[1024,1,1024]{2,1,0:T(1,128)}", 8 * 2 * MOVES),
    ("f32[8192,64]{1,0:T(8,128)}", "negate", "f32[8192,64]{1,0:T(8,128)}", MOVES / 4),
])
def test_a_layout_decides_the_cores_work(podsim, source, opcode, result, expected):
    module = {"hlo": {"path": podsim.write("m.hlo", of_instruction(result, opcode, source))}}
    assert seconds(podsim, module, hbm_bandwidth="1000 PB/s") == approx(LAUNCH + expected, rel=1e-4)


def test_an_update_of_one_row_of_each_tile_moves_the_tiles_one_by_one(podsim):
    whole = "f32[16,512,1024]{2,0,1:T(8,128)}"
    text = of_instruction(whole, "dynamic-update-slice", whole, "f32[1,512,1024]{2,0,1:T(1,128)}", *["s32[]"] * 3)
    assert seconds(podsim, {"hlo": {"path": podsim.write("m.hlo", text)}}) == approx(LAUNCH + 512 * 8 * 40 * CYCLE)


@pytest.mark.parametrize("seed", range(5))
def test_more_work_is_never_faster(podsim, seed):
    draw = random.Random(seed)
    fields = ["bytes", "vector_ops", "on_chip_bytes", "relaid_bytes", "lane_reductions", "sub_tile_bytes", "pieces"]
    compute = {field: draw.choice([0, 10 ** draw.randint(2, 8)]) for field in fields}

    def on_real_chip(**own):
        return podsim.summary({"system": {"slice": "v6e-1"}, "workload": of_compute(**own)})["time_s"]

    before = on_real_chip(**compute)
    assert all(on_real_chip(**compute | {field: 2 * compute[field]}) >= before for field in fields if compute[field])
