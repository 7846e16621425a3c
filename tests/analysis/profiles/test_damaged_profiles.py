"""Damaged and odd profiles give a right result or a clear refusal. The files written here also seed the fuzzer."""
import json
import math
import sys
from dataclasses import replace
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "scenarios/examples/data"))
import synthetic_profile as made  # noqa: E402
from synthetic_profile import Execution, Op, encoded  # noqa: E402

ARRAY = "bf16[1024,1024]"
ADD = Op(f"%add = {ARRAY} fusion({ARRAY} %x), kind=kLoop, calls=%f", "loop fusion", 100, 2**20, 2**22)


def scenario(podsim, name, content, kind="profile"):
    workload = {kind: {"path": podsim.write(name, content)}}
    return podsim.write("s.yaml", {"system": {"slice": "v6e-8"}, "workload": workload})


def profile_of(podsim, op, name="p.xplane.pb"):
    return scenario(podsim, name, made.writer_for(Path(name))([[Execution([op])]] * 8))


def table_with(**cells):
    table = json.loads(made.hlo_stats([[Execution([ADD])]]))
    for column, cell in zip(table["cols"], table["rows"][0]["c"]):
        cell["v"] = cells.get(column["id"], cell["v"])
    return table


@pytest.mark.parametrize("cells", [
    {"occurrences": 1e-300, "avg_self_time": 1e300},
    {"model_flop_rate": 1e308, "avg_self_time": 0},
    {"measured_memory_bw": 1e308},
])
def test_a_table_with_impossible_numbers_is_refused(podsim, cells):
    assert "damaged" in podsim("compare", scenario(podsim, "hlo_stats.json", table_with(**cells)), status=2).stderr


@pytest.mark.parametrize("count, value", [("flops", math.inf), ("bytes_accessed", math.nan)])
def test_a_count_that_is_no_number_is_refused(podsim, count, value):
    mark = 2**55  # It takes as many bytes as a double.
    whole = made.xplane([[Execution([replace(ADD, **{count: mark})])]])
    path = scenario(podsim, "p.xplane.pb", whole.replace(encoded(3, mark), encoded(2, value)))
    assert "damaged" in podsim("compare", path, status=2).stderr


def test_the_search_for_a_matmul_among_arrays_of_many_sides_ends(podsim):
    array = "bf16[2,3,5,7,11,13,17,19,23]"
    operands = ", ".join(f"{array} %x{i}" for i in range(11))
    op = Op(f"%f = {array} fusion({operands}), kind=kOutput, calls=%f", "convolution fusion", 10, 2**59)
    (row,) = podsim.json("compare", profile_of(podsim, op))["ops"]
    assert row["matmul_flops"] == pytest.approx(2**59, rel=0.15)


def all_reduce(name, groups):
    return f"%{name} = {ARRAY} all-reduce({ARRAY} %x), replica_groups={groups}"


@pytest.mark.parametrize("command", ["compare", "run"])
def test_a_profile_of_too_many_devices_is_refused(podsim, command):
    path = profile_of(podsim, Op(all_reduce("sum", "{{0,4000000}}"), "all-reduce", 10))
    assert "4,000,001 devices, past the limit" in podsim(command, path, status=2).stderr


@pytest.mark.parametrize("header, groups, words", [
    ("replica_count=2, num_partitions=4", ["{{0},{0},{0},{0},{0}}"], "make no sense"),
    ("is_scheduled=true", ["[1,16]<=[16]", "[1,32]<=[32]"], "partitioned for 16 devices"),
])
def test_a_modules_groups_are_refused_before_they_multiply(podsim, header, groups, words):
    sums = "\n".join(all_reduce(f"sum{i}", own) for i, own in enumerate(groups))
    root = f"ROOT %y = {ARRAY} add(%sum0, %sum{len(groups) - 1})"
    text = f"HloModule m, {header}\nENTRY main {{\n%x = {ARRAY} parameter(0)\n{sums}\n{root}\n}}"
    assert words in podsim("run", scenario(podsim, "m.hlo", text, "hlo"), status=2).stderr


@pytest.mark.parametrize("name", ["p.xplane.pb", "p.trace.json", "hlo_stats.json"])
@pytest.mark.parametrize("shard", ["bf16[128,1024]", "bf16[1]"])
def test_a_fused_gathers_shapes_give_its_group_unless_that_is_impossibly_large(podsim, name, shard):
    text = f"%all-gather-fusion = {ARRAY} fusion({shard} %x), kind=kCustom, calls=%f"
    summary = podsim.json("run", profile_of(podsim, Op(text, "custom fusion", 100), name), "--no-timeline")
    assert [(row["kind"], row["group_size"]) for row in summary["collectives"]] == [("all_gather", 8)]
