"""Profiles are read, compared and replayed. All of them are synthetic, so each time is known."""
import gzip
import json
import os
import random
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from pytest import approx

EXAMPLES = Path(__file__).resolve().parents[3] / "scenarios/examples"
sys.path.insert(0, str(EXAMPLES / "data"))
import synthetic_profile as made  # noqa: E402
from synthetic_profile import TILED, Execution, Op, encoded  # noqa: E402

WRITERS = {"p.xplane.pb": made.xplane, "p.trace.json": made.trace, "hlo_stats.json": made.hlo_stats}
STEP = made.training_step(layers=4)
STEP_S = (20 + 4 * (1 + 400 + 200 + 450 + 1400 + 1420 + 1450 + 1050)) * 1e-6
ONE_CHIP, EIGHT_CHIPS = {"slice": "v6e-1"}, {"slice": "v6e-8"}
ROUND = {"peak_bf16": 1e15, "hbm_bandwidth": "1 TB/s", "ici_bandwidth": "100 GB/s", "ici_latency": "0 s"}


def scenario(path, system=EIGHT_CHIPS, **fields):
    return {"system": system, "workload": {"profile": {"path": path} | fields}}


def write(podsim, ops, name="p.xplane.pb", **options):
    return podsim.write(name, WRITERS[name]([[Execution(ops)]], **options))


def compare(podsim, *arguments, **fields):
    return podsim.json("compare", podsim.write("s.yaml", scenario(*arguments, **fields)))


def ops_of(comparison):
    return {op["name"]: op for op in comparison["ops"]}


def add_one(name="add", microseconds=100, rows=8192):
    array = f"bf16[{rows},1024]{TILED}"
    text = f"%{name} = {array} fusion({array} %x), kind=kLoop, calls=%f"
    return Op(text, "loop fusion", microseconds, rows * 1024, 4 * rows * 1024)


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_each_form_gives_one_devices_self_times(podsim, name, zipped):
    content = WRITERS[name]([[Execution(STEP)] * 3] * 4)
    path = podsim.write(name + ".gz", gzip.compress(content)) if zipped else podsim.write(name, content)
    got = compare(podsim, path, {"slice": "v5p-8"} if name == "hlo_stats.json" else EIGHT_CHIPS)
    ops = ops_of(got)
    assert (ops["while.1"]["count"], ops["while.1"]["measured_s"]) == (3, approx(10e-6))
    assert (ops["fusion.2"]["count"], ops["fusion.2"]["measured_s"]) == (12, approx(1420e-6))
    assert ops["fusion.2"]["source"] == "model.py:40" and got["measured_s"] == approx(3 * STEP_S)
    assert podsim.summary(scenario(path))["time_s"] == approx(STEP_S)
    for key in ("categories", "sources", "kinds"):
        assert sum(total["measured_s"] for total in got[key]) == approx(3 * STEP_S)
        assert got[key] == sorted(got[key], key=lambda total: -total["missed_s"])


def test_slow_first_and_last_executions_are_left_out(podsim):
    runs = [Execution([add_one(microseconds=time)], wait=5) for time in (900, 100, 104, 102, 700)]
    path = podsim.write("p.xplane.pb", made.xplane([runs]))
    assert ops_of(compare(podsim, path))["add"]["measured_s"] == approx(102e-6)
    assert podsim.summary(scenario(path, ONE_CHIP))["time_s"] == approx(107e-6)


def test_a_module_and_a_device_can_be_chosen(podsim):
    def device(slowdown):
        return [Execution([add_one("add", slowdown * time)], module) for time, module in [(1, "a(1)"), (9, "b(2)")]]

    path = podsim.write("p.xplane.pb", made.xplane([device(1), device(2)]))
    for fields, microseconds in [({}, 9), ({"module": "a"}, 1), ({"device": 1}, 18)]:
        assert podsim.summary(scenario(path, ONE_CHIP, **fields))["time_s"] == approx(microseconds * 1e-6)
    assert "no module" in podsim.refusal(scenario(path, module="c"), "compare")
    assert "its devices are 0, 1" in podsim.refusal(scenario(path, device=2), "compare")


@pytest.mark.parametrize("name", WRITERS)
def test_sparse_core_ops_are_listed_but_not_added(podsim, name):
    path = podsim.write(name, WRITERS[name]([[Execution([add_one()], on_sparse_core=[add_one("offloaded", 70)])]]))
    got = compare(podsim, path, ONE_CHIP)
    assert got["measured_s"] == approx(100e-6) == podsim.summary(scenario(path, ONE_CHIP))["time_s"]
    assert [(op["name"], op["count"], op["measured_s"]) for op in got["sparse_core_ops"]] \
        == [("offloaded", 1, approx(70e-6))]


@pytest.mark.parametrize("system, chips", [("v6e-8", 8), ("v6e-16", 4), ("v5e-256", 4), ("v6e-4", 4)])
def test_a_tables_counts_are_of_one_vm(podsim, system, chips):
    path = podsim.write("hlo_stats.json", made.hlo_stats([[Execution([add_one()])] * 3] * chips))
    assert ops_of(compare(podsim, path, {"slice": system}))["add"]["count"] == 3


def test_the_profilers_folder_gives_its_newest_sessions_first_host(podsim):
    for session, host, microseconds in [("2025_01_01", "a", 1), ("2025_01_02", "a", 2), ("2025_01_02", "b", 3)]:
        (podsim.folder / "log/plugins/profile" / session).mkdir(parents=True, exist_ok=True)
        runs = [[Execution([add_one(microseconds=microseconds)])]]
        podsim.write(f"log/plugins/profile/{session}/{host}.xplane.pb", made.xplane(runs))
        podsim.write(f"log/plugins/profile/{session}/{host}.trace.json.gz", "unread")
    got = compare(podsim, "log")
    assert got["measured_s"] == approx(2e-6) and "2025_01_02/a.xplane.pb" in " ".join(got["warnings"])
    assert "workload: {profile:" in podsim("run", "log", status=2).stderr


def test_ideal_predictions_are_rooflines_and_a_wait_is_what_is_not_hidden(podsim):
    # On a ring of four, a gather of 400 MB takes 3/4 x 400 MB / 200 GB/s = 1.5 ms.
    shard, whole = "u8[100000000]", "u8[400000000]"
    start = f"%gather = ({shard}, {whole}) all-gather-start({shard} %w), replica_groups={{{{0,1,2,3}}}}"
    done = f"%wait = {whole} all-gather-done(({shard}, {whole}) %gather)"
    ops = [Op(start, "", 1), made.matmul(1, 8192, 4096, 8192, 7), add_one(), Op(done, "", 1)]
    system = {"chip": "v6e", "shape": "4x1", "wrap": True, "ideal": True, "override": ROUND}
    got = {name: op["predicted_s"] for name, op in ops_of(compare(podsim, write(podsim, ops), system)).items()}
    product, addition = 2 * 8192 * 4096 * 8192 / 1e15, 4 * 8192 * 1024 / 1e12
    assert got == approx({"gather": 0, "fusion.1": product, "add": addition, "wait": 1.5e-3 - product - addition})


@pytest.mark.parametrize("chips", [3, 6])
def test_collectives_are_predicted_among_the_devices_that_profile_and_system_share(podsim, chips):
    array = "u8[300000000]"
    texts = [f"%shift = {array} collective-permute({array} %x), source_target_pairs={{{{0,1}},{{1,2}},{{2,3}}}}",
             f"%last = {array} collective-permute({array} %x), source_target_pairs={{{{2,3}}}}",
             f"%sum = {array} all-reduce({array} %x), replica_groups={{}}"]
    system = {"chip": "v6e", "shape": f"{chips}x1", "wrap": False, "ideal": True, "override": ROUND}
    got = ops_of(compare(podsim, write(podsim, [Op(text, "", 1) for text in texts]), system))
    shared = min(chips, 4)
    assert {name: op["predicted_s"] for name, op in got.items()} \
        == approx({"shift": 3e-3, "last": 3e-3 if shared == 4 else 0, "sum": 2 * (shared - 1) / shared * 3e-3})


@pytest.mark.parametrize("seed", range(4))
def test_a_fusion_without_its_body_costs_what_its_matmul_does(podsim, seed):
    draw = random.Random(seed)
    m, k, n = (draw.choice([16, 384, 1024, 5120]) for _ in range(3))
    got = ops_of(compare(podsim, write(podsim, [made.matmul(1, m, max(k, 128), max(n, 128), 50)]), ONE_CHIP))
    ops = [{"compute": {}, "time": "1 ms"}, {"matmul": {"m": m, "k": max(k, 128), "n": max(n, 128)}}]
    with_it, without = (
        podsim.summary({"system": ONE_CHIP, "workload": {"program": {"ops": own}}})["time_s"] for own in (ops, ops[:1]))
    assert got["fusion.1"]["predicted_s"] == approx(with_it - without, rel=1e-4)


def test_a_slice_of_a_large_operand_is_costed_by_the_bytes_accessed(podsim):
    text = f"%slice = bf16[1024,1024]{TILED} fusion(bf16[65536,1024]{TILED} %x), kind=kLoop, calls=%f"
    got = compare(podsim, write(podsim, [Op(text, "loop fusion", 9, 0, 4 << 20)]))
    assert ops_of(got)["slice"]["hbm_bytes"] == 4 << 20


def test_counts_for_each_core_of_a_megacore_are_doubled(podsim):
    halved = [replace(op, flops=op.flops // 2, bytes_accessed=op.bytes_accessed // 2)
              for op in (made.matmul(1, 2048, 1024, 4096, 50), add_one())]
    got = compare(podsim, write(podsim, halved, chip="TPU v5"), {"slice": "v5p-8"})
    assert ops_of(got)["fusion.1"]["matmul_flops"] == 2 * 2048 * 1024 * 4096 and got["warnings"] == []


def test_no_prediction_depends_on_a_measured_time(podsim):
    def slowed(op):
        return replace(op, microseconds=op.microseconds * (2 + len(op.text) % 5), inner=tuple(map(slowed, op.inner)))

    for name in WRITERS:
        real, slow = (ops_of(compare(podsim, write(podsim, ops, name))) for ops in (STEP, [*map(slowed, STEP)]))
        assert [key for key in real if slow[key]["predicted_s"] != real[key]["predicted_s"]] == []


def test_the_reasons_for_missing_the_roofline(podsim):
    got = ops_of(compare(podsim, write(podsim, [*STEP, add_one("puzzle", 5000)])))
    assert got["gate_fusion"]["reason"].startswith("padding") and got["all-gather-done"]["reason"] == "an exposed wait"
    assert got["puzzle"]["reason"] == "nothing that podsim models" and "reason" not in got["fusion.1"]


def test_narrow_tiles_and_a_thin_matmul_are_told_apart(podsim):
    narrow = "bf16[4096,2,1024]{2,1,0:T(2,128)(2,1)S(1)}"
    ops = [Op(f"%copy = {narrow} copy({narrow} %x)", "data formatting", 20), made.matmul(1, 8192, 32, 8192, 40)]
    got = ops_of(compare(podsim, write(podsim, ops), ONE_CHIP | {"override": {"hbm_bandwidth": "100 TB/s"}}))
    assert "too few rows" in got["copy"]["reason"] and "fill little of the MXU" in got["fusion.1"]["reason"]


def test_paged_attention_is_marked_until_its_lengths_are_given(podsim):
    queries, cache = "bf16[4,1024,4,2,128]", "bf16[4096,128,4,2,128]"
    text = (f"%RPA-bq_32-bkvp_32-p_128-.1 = ({queries}, {cache}) custom-call(s32[256] %lengths, {queries} %q, "
            f'bf16[1024,4,2,128] %kv, {cache} %cache), custom_call_target="tpu_custom_call"')
    path = write(podsim, [Op(text, "custom-call", 300)])
    assert compare(podsim, path)["ops"][0]["needs_lengths"]
    short, long = (compare(podsim, path, sequences=[{"queries": 1024, "keys": n}])["ops"][0] for n in (1024, 65536))
    assert "needs_lengths" not in short and long["predicted_s"] > 10 * short["predicted_s"]


def test_a_replay_books_each_time_where_it_was_spent(podsim):
    got = podsim.summary(scenario(write(podsim, STEP)))
    assert got["exposed_comm_s"] == approx(4 * (1 + 450 + 1050) * 1e-6)
    assert got["breakdown"]["matrix_s"] == approx(4 * (1400 + 1420 + 1450) * 1e-6)
    assert got["breakdown"]["memory_s"] == approx(4 * (400 + 200) * 1e-6)


def test_on_other_hardware_each_op_is_scaled_by_its_own_ratio(podsim):
    path = write(podsim, [made.matmul(1, 8192, 8192, 8192, 3000), add_one()])
    system = ONE_CHIP | {"ideal": True}
    assert podsim.summary(scenario(path, system))["time_s"] == approx(3100e-6)
    halved = system | {"override": {"hbm_bandwidth": "819 GB/s"}}
    assert podsim.summary(scenario(path, halved))["time_s"] == approx(3200e-6, rel=1e-4)
    unnamed = write(podsim, [add_one()], "p.trace.json")
    for fields in ({}, {"recorded_on": "v6e"}):
        assert podsim.summary(scenario(unnamed, halved, **fields))["time_s"] == approx(200e-6, rel=1e-3)
    doubled = podsim.summary(scenario(unnamed, system), "--no-timeline", "--what-if")["what_if"]
    assert {row["doubled"]: row["speedup"] for row in doubled} == approx({"MXU": 1, "HBM": 2, "ICI": 1, "DCN": 1})


def test_a_replay_is_exact_until_it_is_scaled(podsim):
    path = write(podsim, [made.matmul(1, 8192, 8192, 8192, 3000), add_one()])
    assert podsim.summary(scenario(path, ONE_CHIP))["time_range_s"] == approx([3100e-6] * 2)
    low, high = podsim.summary(scenario(path, {"slice": "v5e-1"}))["time_range_s"]
    assert high > 1.1 * low


def test_a_replays_range_grows_with_the_distance_from_its_recording(podsim):
    path = write(podsim, [made.matmul(1, 8192, 8192, 8192, 3000), add_one()])

    def width(**figures):
        low, high = podsim.summary(scenario(path, ONE_CHIP | {"override": figures}))["time_range_s"]
        return high / low - 1

    widths = [width(hbm_bandwidth=f"{1638 * factor} GB/s") for factor in (1.001, 1.1, 1.5, 2)]
    assert 0 < widths[0] < 0.001 and widths == sorted(widths) and widths[-1] > 0.3
    assert width(dcn_bandwidth="1 GB/s") == 0


def test_what_a_replay_assumes_or_ignores_gets_a_warning(podsim):
    path = write(podsim, [add_one()], "p.trace.json")
    replayed = " ".join(podsim.summary(scenario(path, ONE_CHIP | {"ideal": True}))["warnings"])
    assert "does not name its chip" in replayed and "no effect on measured times" in replayed
    assert "does not name its chip" in " ".join(compare(podsim, path)["warnings"])
    assert "is of v5e" in " ".join(compare(podsim, path, recorded_on="v5e-8")["warnings"])
    assert "for 1 device," in " ".join(podsim.summary(scenario(path, ONE_CHIP | {"slices": 2}))["warnings"])


def weak_link(factor):
    return {"faults": [{"link": {"from": [0, 0], "to": [1, 0]}, "factor": factor}]}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("measured_ms, halved_ms", [(2, 4), (3, 6), (5, 10), (10, 16)])
def test_a_collective_scales_with_its_links_up_to_twice_its_prediction(podsim, name, measured_ms, halved_ms):
    """On a ring of four, the sum takes 2 x 3/4 x 400 MB / 200 GB/s = 3 ms. What it took beyond 6 ms is fixed."""
    text = "%sum = u8[400000000] all-reduce(u8[400000000] %x), replica_groups={{0,1,2,3}}"
    path = write(podsim, [Op(text, "all-reduce", 1000 * measured_ms)], name)
    ring = {"chip": podsim.write("c.yaml", {"base": "v6e"} | ROUND), "shape": "4x1", "wrap": True, "ideal": True}
    plain, halved = (podsim.summary(scenario(path, ring | more, recorded_on="c.yaml"))
                     for more in ({}, {"override": {"ici_bandwidth": "50 GB/s"}}))
    assert (plain["time_s"], halved["time_s"]) == approx((measured_ms / 1e3, halved_ms / 1e3))
    assert plain["utilization"]["busiest_link"] == approx(min(1, 3 / measured_ms))
    assert "for 4 devices" in podsim.refusal(scenario(path, ONE_CHIP))


def overlapping_collectives(draw):
    """Async gathers on two sets of groups, of any size and with any waits, between kernels and blocking sums."""
    ops, waits = [], []
    for i in range(12):
        groups = draw.choice(["[1,8]<=[8]", "[2,4]<=[8]"])
        shard, whole = (f"u8[{side << draw.randint(10, 24)}]" for side in (1, 8))
        ops.append(Op(f"%s{i} = ({shard}, {whole}) all-gather-start({shard} %w), replica_groups={groups}", "", 1))
        waits.append(Op(f"%d{i} = {whole} all-gather-done(({shard}, {whole}) %s{i})", "", draw.choice([1, 40, 900])))
        ops.append(add_one(f"add{i}", draw.choice([2, 300])))
        if draw.random() < 0.3:
            ops.append(Op(f"%sum{i} = {whole} all-reduce({whole} %x), replica_groups={groups}", "", 200))
        while waits and draw.random() < 0.5:
            ops.append(waits.pop(draw.randrange(len(waits))))
    return ops + waits


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", WRITERS)
def test_a_replay_is_exact_and_its_what_ifs_are_continuous(podsim, name, seed):
    ops = overlapping_collectives(random.Random(seed))
    path = write(podsim, ops, name)
    plain, nearly, weak = (podsim.summary(scenario(path, EIGHT_CHIPS | more))
                           for more in ({}, weak_link(0.999), weak_link(0.1)))
    assert plain["time_range_s"] == approx([sum(op.microseconds for op in ops) * 1e-6] * 2)
    assert nearly["time_s"] == approx(plain["time_s"], rel=0.002) and weak["time_s"] > 1.01 * plain["time_s"]
    assert nearly["time_range_s"] == approx(plain["time_range_s"], rel=0.004)
    assert weak["time_range_s"][1] > 1.01 * weak["time_s"]


@pytest.mark.parametrize("name", WRITERS)
def test_further_slices_add_the_gradients_all_reduce(podsim, name):
    path = write(podsim, STEP, name)
    system = EIGHT_CHIPS | {"slices": 4, "ideal": True, "override": {"dcn_bandwidth": "1 GB/s", "dcn_latency": "0 s"}}
    both, bare = (podsim.summary(scenario(path, system, tokens=10, **more)) for more in ({}, {"gradient_bytes": 0}))
    summing, backward = 2 * 3 / 4 * 4 * 2 * 512 * 16384 / 1e9, 4 * (1420 + 1450 + 1050) * 1e-6
    assert bare["time_s"] == approx(STEP_S) and summing - backward < both["time_s"] - STEP_S < summing
    assert both["tokens_per_s"] == approx(40 / both["time_s"]) and "64 MiB of gradients" in " ".join(both["warnings"])


@pytest.mark.parametrize("overlaps, buckets_exposed", [(True, 1), (False, 8)])
def test_gradients_are_summed_beside_the_backward_pass_if_the_stack_does(podsim, overlaps, buckets_exposed):
    layers = [replace(add_one(f"add{i}", 100_000), scope="transpose(jvp(f))") for i in range(8)]
    path = write(podsim, [*layers, add_one("update", 1000)])
    stack = podsim.write("stack.yaml", {"overlap_dcn": overlaps})
    system = ONE_CHIP | {"slices": 2}
    got = podsim.summary(scenario(path, system, gradient_bytes="800 MB") | {"stack": stack})
    bucket = {"collective": {"kind": "all_reduce", "size": buckets_exposed * 10**8}}
    alone = podsim.summary({"system": system, "stack": stack, "workload": bucket})
    assert got["time_s"] == approx(0.801 + alone["time_s"], rel=1e-3)


def test_a_sweep_over_chips_gives_what_each_run_does_in_any_order(podsim):
    ops = [Op(PRODUCT, "dot", 900), Op(SUM, "all-reduce", 100), *STEP]
    path = write(podsim, ops, module_proto=module_proto())
    slices = ["v5e-8", "v5p-16", "v6e-8"]
    alone = {name: podsim.summary(scenario(path, {"slice": name}))["time_s"] for name in slices}
    for folder, order in [("forward", slices), ("backward", slices[::-1])]:
        podsim("sweep", "s.yaml", "--vary", "system.slice=" + ",".join(order), "-o", folder, "-j", 1)
        rows = podsim.table(f"{folder}/results.csv")
        assert {row["system.slice"]: float(row["time_s"]) for row in rows} == approx(alone)


def test_totals_say_how_many_instructions_and_runs_they_sum(podsim):
    path = podsim.write("p.xplane.pb", made.xplane([[Execution([add_one(f"add.{i}") for i in range(3)])] * 2]))
    assert [(kind["instructions"], kind["count"]) for kind in compare(podsim, path)["kinds"]] == [(3, 6)]
    printed = podsim("compare", "s.yaml").stdout
    assert "The ops that miss most" in printed and "add.0 and 2 like it" in printed


def test_a_miss_says_what_differs(podsim):
    """Each adds one to 16 MiB, which at 1 TB/s takes 33.6 us."""
    cases = {
        "right": (add_one("right", 34), None),
        "slow": (add_one("slow", 100), "cannot tell: it reaches 34% of its roofline, where podsim expects 100%"),
        "fast": (add_one("fast", 10), "bytes: podsim moves 32 MiB, but HBM can move only 9.54 MiB"),
        "more": (replace(add_one("more", 100), bytes_accessed=96 << 20), "bytes: the compiler counts 96 MiB, and"),
    }
    copy = Op(f"%copy = bf16[8192,1024]{{0,1:T(8,128)(2,1)}} copy(bf16[8192,1024]{TILED} %x)", "data formatting", 500)
    cases["copy"] = (copy, "layout: it changes an array's tiling, which may cost more")
    path = write(podsim, [op for op, _ in cases.values()])
    got = compare(podsim, path, ONE_CHIP | {"ideal": True, "override": ROUND})
    for name, (_, text) in cases.items():
        assert ops_of(got)[name]["differs"].startswith(text) if text else "differs" not in ops_of(got)[name]
    assert got["kinds"][0]["differs"] == ops_of(got)["copy"]["differs"]
    assert cases["slow"][1] in podsim("compare", "s.yaml").stdout


def shape_proto(sides):
    layout = encoded(1, 1) + encoded(1, 0) + encoded(6, encoded(1, 8) + encoded(1, 128))
    return encoded(2, 16) + b"".join(encoded(3, side) for side in sides) + encoded(5, layout)


def module_proto(order=(1, 2, 3, 4), entry_id=7):
    """The module MODULE_TEXT. Its instructions are listed out of order, and the schedule sorts them."""
    def instruction(number, name, opcode, sides, *operands, more=b""):
        fields = encoded(1, name) + encoded(2, opcode) + encoded(3, shape_proto(sides)) + encoded(35, 7 << 32 | number)
        return encoded(2, fields + b"".join(encoded(36, operand) for operand in operands) + more)

    label = encoded(7, encoded(2, "layer") + encoded(3, "m.py") + encoded(4, 7))
    contracting = encoded(30, encoded(1, 1) + encoded(2, 0))
    groups = encoded(92, encoded(1, 2) + encoded(2, 4) + encoded(3, 4) + encoded(3, 2) + encoded(4, 1) + encoded(4, 0))
    entry = (encoded(1, "main") + encoded(5, 7) + encoded(6, 4)
             + instruction(4, "sum", "all-reduce", [4096, 2048], 3, more=groups)
             + instruction(3, "product", "dot", [4096, 2048], 1, 2, more=contracting + label)
             + instruction(1, "x", "parameter", [4096, 1000])
             + instruction(2, "w", "parameter", [1000, 2048], more=encoded(9, 1)))
    schedule = encoded(1, encoded(1, 7) + encoded(2, b"".join(encoded(1, number) for number in order)))
    return encoded(1, encoded(1, "m") + encoded(3, entry) + encoded(6, entry_id) + encoded(7, schedule))


X, W, Y = (f"bf16[{sides}]{{1,0:T(8,128)}}" for sides in ("4096,1000", "1000,2048", "4096,2048"))
PRODUCT = f"%product = {Y} dot({X} %x, {W} %w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"
SUM = f"%sum = {Y} all-reduce({Y} %product), replica_groups=[2,4]<=[4,2]T(1,0)"
MODULE_TEXT = f"""HloModule m, is_scheduled=true
ENTRY %main {{
  %x = {X} parameter(0)
  %w = {W} parameter(1)
  {PRODUCT}
  ROOT {SUM}
}}
"""


def test_a_module_costs_the_same_as_text_as_a_proto_and_in_a_profile(podsim):
    def run(path, output):
        return podsim.summary({"system": EIGHT_CHIPS, "workload": {"hlo": {"path": path}}}, "-o", output)

    as_text = run(podsim.write("m.hlo", MODULE_TEXT), "text.h5")
    assert run(podsim.write("m.hlo.pb.gz", gzip.compress(module_proto())), "proto.h5") == as_text
    ops = [Op(PRODUCT, "dot", 900, scope="another label"), Op(SUM, "all-reduce", 100)]
    without, with_proto = (compare(podsim, write(podsim, ops, module_proto=own)) for own in (b"", module_proto()))
    assert with_proto["predicted_s"] == without["predicted_s"] == approx(as_text["time_s"], rel=0.02)
    assert ops_of(with_proto)["product"]["source"] == "m.py:7"

    podsim.summary(scenario("p.xplane.pb"), "-o", "replay.h5")
    changes = {row["name"]: row for row in podsim.json("diff", "proto.h5", "replay.h5")["ops"]}
    assert changes.keys() == {"layer (product)", "sum"} and changes["layer (product)"]["b_s"] == approx(900e-6)
    cut = {"system": EIGHT_CHIPS, "workload": {"hlo": {"path": podsim.write("cut.hlo.pb", module_proto()[:-9])}}}
    assert "cut off" in podsim.refusal(cut)


@pytest.mark.parametrize("damage, told", [
    ({"order": (1, 3, 2, 4)}, 'an operand of "product" is not defined before it'),
    ({"entry_id": 8}, "no entry computation"),
])
def test_a_proto_that_is_no_whole_module_is_refused(podsim, damage, told):
    path = podsim.write("m.hlo.pb", module_proto(**damage))
    assert told in podsim.refusal({"system": EIGHT_CHIPS, "workload": {"hlo": {"path": path}}})


def test_a_module_is_replicated_over_further_slices(podsim):
    """The step returns a weight and its two moments, so its gradient is a third of them."""
    state = "f32[1000,1000]"
    text = f"""HloModule step, num_partitions=8
    ENTRY main_spmd {{
      w = {state} parameter(0)
      m = {state} parameter(1)
      v = {state} parameter(2)
      g = {state} all-reduce(w), replica_groups={{}}
      ROOT t = ({state}, {state}, {state}) tuple(g, m, v)
    }}"""
    system = EIGHT_CHIPS | {"ideal": True, "override": {"dcn_bandwidth": "1 GB/s", "dcn_latency": "0 s"}}
    work = {"workload": {"hlo": {"path": podsim.write("m.hlo", text)}}}
    one, two = (podsim.summary({"system": system | {"slices": slices}} | work) for slices in (1, 2))
    assert two["time_s"] - one["time_s"] == approx(4e6 / 1e9, rel=0.01)
    assert "2 data-parallel" in " ".join(two["warnings"])
    assert "partitioned for 8" in podsim.refusal({"system": {"slice": "v6e-16"}} | work)


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_profile_gets_one_line(podsim, name):
    whole = WRITERS[name]([[Execution(STEP)]])
    closing = whole.index(b"}", len(whole) // 2) + 1
    for length in (len(whole) // 3, closing, len(whole) - 1):
        lines = podsim.refusal(scenario(podsim.write(name, whole[:length])), "compare").splitlines()
        assert len(lines) == 2 and lines[0].startswith(name) and "cut off" in lines[0]


@pytest.mark.parametrize("content, words", [
    (made.Plane("/host:CPU").message(), "only the CPU"),
    (made.Plane("/device:GPU:0").message(), "GPUs"),
    (made.Plane("/device:TPU:0").message(), "no op ran"),
    ({"traceEvents": [{"ph": "X", "pid": 1, "tid": 1, "ts": 0, "dur": 1, "name": "f"}]}, "only the CPU"),
    ({"cols": [{"id": "step"}], "rows": []}, "hlo_stats"),
    ({"other": 1}, "neither a trace"),
    (MODULE_TEXT, "workload.hlo"),
    (module_proto(), "workload.hlo"),
    ("", "empty"),
])
def test_a_foreign_file_is_told_apart(podsim, content, words):
    assert words in podsim.refusal(scenario(podsim.write("file", content)), "compare")


@pytest.mark.parametrize("name", WRITERS)
def test_a_profile_in_the_wrong_place_says_where_it_goes(podsim, name):
    path = write(podsim, STEP, name)
    commands = [["run"], ["compare"], ["report"], ["diff", path], ["calibrate", "-o", "c.yaml"], ["topology"]]
    messages = [podsim(*command, path, status=2).stderr for command in commands]
    for kind in ("hlo", "program", "traffic", "chakra"):
        messages.append(podsim.refusal({"system": ONE_CHIP, "workload": {kind: {"path": path}}}))
    messages.append(podsim("run", podsim.write("renamed", (podsim.folder / path).read_bytes()), status=2).stderr)
    assert [message for message in messages if "workload: {profile:" not in message] == []


def mutated(content, draw):
    """With a few bytes changed, or runs of them cut out or repeated."""
    damaged = bytearray(content)
    for _ in range(draw.randint(1, 3)):
        at, length = draw.randrange(len(damaged)), draw.randint(1, 40)
        if draw.random() < 0.8:
            damaged[at] = draw.choice([*b'0199-,[](){}"\xff\x00', draw.randrange(256)])
        else:
            damaged[at:at + length] = damaged[at:at + length] * draw.choice([0, 2])
    return bytes(damaged)


@pytest.mark.parametrize("name", WRITERS)
def test_damaged_profiles_are_read_or_refused(podsim, name):
    """PODSIM_MUTATIONS asks for a longer run."""
    ops = [Op(PRODUCT, "dot", 900), Op(SUM, "all-reduce", 100), *made.training_step(layers=1)]
    whole = WRITERS[name]([[Execution(ops)]], **({"module_proto": module_proto()} if "xplane" in name else {}))
    for seed in range(int(os.environ.get("PODSIM_MUTATIONS", 15))):
        podsim.write("s.yaml", scenario(podsim.write(name, mutated(whole, random.Random(seed)))))
        assert {podsim.status("compare", "s.yaml"), podsim.status("run", "s.yaml", "--no-timeline")} <= {0, 2}, seed


def test_names_stay_text_in_the_page_and_the_terminal(podsim, hostile):
    path = write(podsim, [replace(add_one(), category=hostile, source=hostile + "\x1b[2J")])
    printed = podsim("compare", podsim.write("s.yaml", scenario(path)), "--html", "page.html").stdout
    page = (podsim.folder / "page.html").read_text()
    data = json.loads(page.split('type="application/json">')[1].split("</script>")[0])
    assert "\x1b" not in printed and data["kinds"][0]["category"] == hostile
    podsim("compare", "s.yaml", "--html", path, status=2)


def test_calibration_recovers_a_rate_from_a_profiles_ops(podsim):
    ops = [add_one(f"add{i}", 1, rows=8192 << i) for i in range(6)]
    slow = ONE_CHIP | {"override": {"hbm_efficiency": 0.7}}
    truth = ops_of(compare(podsim, write(podsim, ops), slow))
    measured = [replace(op, microseconds=1e6 * truth[op.name]["predicted_s"]) for op in ops]
    path = write(podsim, [*measured, add_one("noise", 1e-6, rows=1)])
    listed = podsim.write("m.yaml", {"measurements": [{"scenario": scenario(path, ONE_CHIP)}]})
    got = podsim.json("calibrate", listed, "-o", "chip.yaml")
    assert got["constants"]["hbm_efficiency"] == approx(0.7, rel=0.02)
    assert sorted(row["op"] for row in got["rows"]) == [op.name for op in ops]
    assert podsim.json("calibrate", podsim.write("s.yaml", scenario(path, ONE_CHIP)), "-o", "chip.yaml")["constants"] \
        == got["constants"]
    unmeasured = podsim.write("s.yaml", {"system": ONE_CHIP, "workload": {"program": {"ops": []}}})
    assert "measurements: [" in podsim("calibrate", unmeasured, "-o", "other.yaml", status=2).stderr
    fitted = scenario(path, ONE_CHIP | {"chip": "chip.yaml"})
    assert podsim.summary(fitted)["time_s"] == approx(sum(op["predicted_s"] for op in truth.values()))


def test_the_example_is_what_its_generator_writes(podsim):
    fresh = podsim.folder / "fresh.xplane.pb"
    made.main(fresh)
    assert gzip.decompress((EXAMPLES / "data/synthetic.xplane.pb.gz").read_bytes()) == fresh.read_bytes()


def test_a_recorded_chakra_op_is_booked_to_the_units_that_it_uses(podsim):
    def breakdown(name, more=b""):
        records = [encoded(1, "0.0.4"), encoded(1, 1) + encoded(2, name) + encoded(3, 4) + encoded(7, 1000) + more]
        podsim.write("t.0.et", b"".join(made.varint(len(record)) + record for record in records))
        got = podsim.summary({"system": ONE_CHIP, "workload": {"chakra": {"path": "t"}}})
        assert got["time_s"] == approx(1e-3)
        return got["breakdown"]

    tensors = encoded(8, encoded(1, "[[1, 2, 0, 100000000, 4, 'cuda:0'], 1]"))
    assert breakdown("elementwise_kernel", tensors)["memory_s"] == approx(1e-3)
    assert breakdown("sgemm_128x64", tensors)["matrix_s"] == approx(1e-3)
    assert breakdown("op", encoded(10, encoded(1, "tensor_size") + encoded(9, 10**9)))["memory_s"] == approx(1e-3)
