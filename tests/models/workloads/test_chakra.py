"""A Chakra trace is read as it is meant, or is refused with its place and a hint that suits."""
import sys
from pathlib import Path

import pytest
from pytest import approx

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "scenarios/examples/data"))
from synthetic_profile import encoded, varint  # noqa: E402

METADATA = encoded(1, "0.0.4")
VALUE_FIELDS = {float: 3, int: 9, list: 10, bool: 27, str: 29, bytes: 31}
SUM = {"comm_type": 0, "comm_size": 400_000_000}


def node(number, kind, microseconds=0, **attributes):
    record = encoded(1, number) + encoded(2, f"n{number}") + encoded(3, kind) + encoded(7, microseconds)
    for name, value in attributes.items():
        content = b"".join(encoded(1, one) for one in value) if isinstance(value, list) else value
        field = b"" if value is None else encoded(VALUE_FIELDS[type(value)], content)
        record += encoded(10, encoded(1, name) + field)
    return record


def scenario(podsim, ranks, first=(METADATA,), slices=1, **fields):
    for rank, nodes in enumerate(ranks):
        podsim.write(f"t.{rank}.et", b"".join(varint(len(record)) + record for record in [*first, *nodes]))
    links = {"ici_bandwidth": "100 GB/s", "ici_latency": "0 s"}
    system = {"slice": "v5e-4", "slices": slices, "ideal": True, "override": links}
    return {"system": system, "workload": {"chakra": {"path": "t"} | fields}}


@pytest.mark.parametrize("changes", [
    {"comm_size": "400000000"}, {"comm_size": 4e8}, {"stream": None}, {"is_cpu_op": 0},
])
def test_a_number_may_have_any_type_that_leaves_no_doubt(podsim, changes):
    assert podsim.summary(scenario(podsim, [[node(1, 7, **SUM | changes)]] * 4))["time_s"] == approx(3e-3)


@pytest.mark.parametrize("name, value", [
    ("comm_size", "400 MB"), ("comm_size", [400]), ("comm_size", True), ("comm_type", "ALL_GATHER"), ("comm_type", 2.5),
    ("is_cpu_op", "true"), ("stream", "compute"), ("pg_name", b"1"), ("comm_group", [0, 1]), ("involved_dim", [1, 0]),
])
def test_an_attribute_of_another_type_is_refused(podsim, name, value):
    message = podsim.refusal(scenario(podsim, [[node(1, 7, **SUM | {name: value})]] * 4))
    assert f't.0.et: error: {name} of "n1" is' in message


@pytest.mark.parametrize("record, words", [
    (node(1, 4, 1000.0), "not a Chakra node"),
    (node(1, 0, 1000), "its duration would be lost"),
    (node(1, 0, **SUM), "its comm_size would be lost"),
    (node(1, 7, comm_type=0), "lacks the attribute comm_size\n  hint: add it; docs"),
    (node(1, 7, comm_type=None, comm_size=1), "lacks the attribute comm_type"),
    (node(1, 5, comm_size=1), "no peer"),
])
def test_a_node_whose_work_is_unclear_is_refused(podsim, record, words):
    assert words in podsim.refusal(scenario(podsim, [[record]] * 4))


def test_nodes_without_work_take_no_time(podsim):
    got = podsim.summary(scenario(podsim, [[node(1, 0), node(2, 1, 9000), node(3, 7, **SUM)]] * 4))
    assert got["time_s"] == approx(3e-3) and "metadata_duration" in podsim.warning_codes(got)


def test_the_first_record_is_metadata_of_any_form_and_no_node(podsim):
    ranks = [[node(0, 4, 1000).removeprefix(encoded(1, 0)), node(1, 4, 1000)]] * 4
    for metadata in (b"", METADATA, encoded(2, encoded(1, "schema") + encoded(29, "1.0.1"))):
        assert podsim.summary(scenario(podsim, ranks, [metadata]))["time_s"] == approx(2e-3)
    assert "GlobalMetadata" in podsim.refusal(scenario(podsim, ranks, []))


def test_an_unknown_group_gets_the_known_ones(podsim):
    ranks = [[node(1, 7, pg_name="1", **SUM)]] * 4
    assert "name that in `groups`" in podsim.refusal(scenario(podsim, ranks))
    assert "choose from: 7" in podsim.refusal(scenario(podsim, ranks, groups=podsim.write("g.json", {"7": [0, 1]})))


@pytest.mark.parametrize("ranks, slices", [(3, 1), (4, 2), (7, 1)])
def test_ranks_are_compared_with_devices(podsim, ranks, slices):
    message = podsim.refusal(scenario(podsim, [[node(1, 4, 1)]] * ranks, slices=slices))
    assert f"{4 * slices} devices" in message and f"choose a system of {ranks} devices" in message


@pytest.mark.parametrize("ranks, place", [
    ([[], [node(3, 6, comm_src=0, comm_size=8)], [], []], "node 3 in t.1.et)"),
    ([[node(5, 7, **SUM)]] * 3 + [[]], "(node 5 in t.0.et and 2 like it)"),
])
def test_a_stuck_run_names_the_file_and_the_node(podsim, ranks, place):
    assert place in podsim("run", podsim.write("s.yaml", scenario(podsim, ranks)), status=3).stderr
