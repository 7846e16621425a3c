import struct
from collections import defaultdict
from pathlib import Path

import h5py
import numpy as np
import pytest

EXAMPLES = Path(__file__).resolve().parents[3] / "scenarios/examples"


def varint(data, at):
    value = shift = 0
    while True:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
        if data[at - 1] < 0x80:
            return value, at


def fields(data):
    """Protobuf's wire format, read without podsim's schema: pairs of a field's number and its value."""
    at = 0
    while at < len(data):
        key, at = varint(data, at)
        if key & 7 == 1:
            value, at = struct.unpack_from("<d", data, at)[0], at + 8
        else:
            value, at = varint(data, at)
        if key & 7 == 2:
            value, at = data[at:at + value], at + value
        yield key >> 3, value


def read_trace(path):
    """Slices as (track, depth, name, start, end), the values of each counter, and the names of the processes."""
    names, stacks, now, slices, counters, processes = {}, defaultdict(list), defaultdict(int), [], defaultdict(list), []
    for _, packet in fields(path.read_bytes()):
        packet = dict(fields(packet))
        if 60 in packet:
            track = dict(fields(packet[60]))
            names[track[1]] = track.get(2, b"").decode()
            processes += [dict(fields(track[3]))[6].decode()] if 3 in track else []
        if 11 in packet:
            event = dict(fields(packet[11]))
            track, stack = event[11], stacks[event[11]]
            assert packet[8] >= now[track]
            now[track] = packet[8]
            if event[9] == 1:
                stack.append((event[23].decode(), packet[8]))
            elif event[9] == 2:
                slices.append((names[track], len(stack) - 1, *stack.pop(), packet[8]))
            else:
                counters[names[track]].append(event[44])
    assert not any(stacks.values())
    return slices, counters, processes


def test_the_trace_of_a_known_run(podsim, known_run, hostile):
    known_run()
    note = podsim("export", "a.h5", "--format", "perfetto", "-o", "a.pftrace").stderr
    slices, counters, processes = read_trace(podsim.folder / "a.pftrace")
    ms = 10**6
    assert set(slices) >= {
        ("core", 0, "layer", 0, 10 * ms),
        ("core", 1, "layer/hidden", 0, 10 * ms),
        ("core", 1, hostile, 15 * ms, 35 * ms),
        ("network", 0, "gather", 0, 15 * ms),
    }
    assert max(counters["HBM held"]) == 3 * 2**30 and max(counters["link +x from (0, 0, 0)"]) == pytest.approx(1)
    assert processes == ["device 0 at (0, 0, 0)"] and "leaves out 63 of 64 devices" in note


def test_a_trace_holds_every_span_of_the_devices_asked_for(podsim):
    podsim("run", EXAMPLES / "llama-hlo.yaml", "-o", "a.h5")
    podsim("export", "a.h5", "--format", "perfetto", "--devices", "5,9", "-o", "a.pftrace")
    slices, _, processes = read_trace(podsim.folder / "a.pftrace")
    file = h5py.File(podsim.folder / "a.h5")
    ops, lasting = set(file["ops/name"].asstr()), (file["spans/end_ps"][:] > file["spans/start_ps"][:]).sum()
    assert len(processes) == 2 and sum(name in ops for _, _, name, _, _ in slices) == 2 * lasting
    assert "0 to 63" in podsim("export", "a.h5", "--format", "perfetto", "--devices", 64, "-o", "b", status=2).stderr


def test_a_serving_run_exports_its_requests_steps_and_queues(podsim):
    work = {"model": "gemma-2b", "concurrency": 6, "requests": 12, "input_tokens": 700, "output_tokens": 9}
    scenario = {"system": {"slice": "v6e-4"}, "mesh": "data=2,stage=2", "stack": "vllm", "workload": {"serving": work}}
    summary = podsim.summary(scenario, "-o", "a.h5")
    podsim("export", "a.h5", "--format", "perfetto", "-o", "a.pftrace")
    slices, counters, processes = read_trace(podsim.folder / "a.pftrace")
    file = h5py.File(podsim.folder / "a.h5")
    assert processes == ["requests", "replica 0", "replica 1"]
    assert [track for track, depth, *_ in slices if depth == 0].count("requests") == 12
    assert [track for track, *_ in slices].count("steps") == len(file["steps/start_s"])
    assert max(counters["KV cache"]) == summary["hbm_peak_split"]["cache"]
    busy = file["usage/mxu"][:].mean(axis=1).sum() * file["usage"].attrs["bin_s"]
    assert busy == pytest.approx(summary["utilization"]["mxu"] * summary["time_s"], rel=1e-4)

    podsim("export", "a.h5", "--format", "csv", "-o", "tables")
    steps = podsim.table("tables/steps.csv")
    assert [sum(int(step[f"{kind}_tokens"]) for step in steps) for kind in ("prefill", "decode")] == [12 * 700, 12 * 8]
    podsim("export", EXAMPLES / "../../tests/formats/serving-v1.h5", "--format", "perfetto", "-o", "old.pftrace")
    assert read_trace(podsim.folder / "old.pftrace")[2] == ["requests"]


def test_tables_hold_what_the_file_does(podsim, known_run, hostile):
    known_run()
    podsim("export", "a.h5", "--format", "csv", "-o", "tables")
    spans = [(row["op_name"], row["unit"], int(row["end_ps"])) for row in podsim.table("tables/spans.csv")]
    assert ("'" + hostile, "core", 35 * 10**9) in spans and ("gather", "network", 15 * 10**9) in spans
    loads = h5py.File(podsim.folder / "a.h5")["usage/link"][:]
    assert (np.array([row["link"] for row in podsim.table("tables/link_row_usage.csv")], "f4") == loads.ravel()).all()
