"""Writes synthetic XProf profiles, for the manual, the tests and the benchmark. No TPU measured any time in them.

Usage: synthetic_profile.py FILE [LAYERS]. The name chooses the form: .xplane.pb, .trace.json or else hlo_stats.
"""
import gzip
import json
import struct
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

TILED = "{1,0:T(8,128)(2,1)}"
PROGRAM_ID = 2**63 + 5


@dataclass(frozen=True)
class Op:
    """An instruction and its self time. A loop encloses the ops of all its trips."""

    text: str
    category: str
    microseconds: float
    flops: int = 0
    bytes_accessed: int = 0
    scope: str = ""
    source: str = ""
    inner: tuple["Op", ...] = ()

    @property
    def name(self) -> str:
        return self.text.split(" ")[0].lstrip("%")

    @property
    def total(self) -> float:
        return self.microseconds + sum(op.total for op in self.inner)


@dataclass(frozen=True)
class Execution:
    ops: Sequence[Op]
    module: str = f"jit_train_step({PROGRAM_ID})"
    wait: float = 0  # Before its first op.
    on_sparse_core: Sequence[Op] = field(default_factory=tuple)


Writer = Callable[[Sequence[Sequence[Execution]]], bytes]  # From each device's executions to a file.
Event = tuple[Op, float, float]  # With its start and duration in microseconds.


def in_sequence(ops: Sequence[Op], start: float) -> Iterator[Event]:
    for op in ops:
        yield op, start, op.total
        yield from in_sequence(op.inner, start + op.microseconds)
        start += op.total


def lines_of(executions: Sequence[Execution]) -> dict[str, list[Event]]:
    lines: dict[str, list[Event]] = defaultdict(list)
    now = 1000.0
    for run in executions:
        duration = run.wait + sum(op.total for op in run.ops)
        lines["XLA Modules"].append((Op(run.module, "", 0), now, duration))
        lines["XLA Ops"] += in_sequence(run.ops, now + run.wait)
        lines["Sparse Core Ops"] += in_sequence(run.on_sparse_core, now + run.wait)
        now += duration + 100
    return lines


def plane_name(device: int, line: str) -> str:
    return f"/device:TPU:{device}" + (" SparseCore 0" if line.startswith("Sparse") else "")


def stats_of(op: Op) -> dict[str, int | str]:
    counts: dict[str, int | str] = {"model_flops": op.flops, "bytes_accessed": op.bytes_accessed}
    return counts | {"hlo_category": op.category, "tf_op": op.scope, "source": op.source}


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def encoded(number: int, value: int | float | str | bytes) -> bytes:
    """One field of a Protobuf message."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    content = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(content)) + content


class Plane:
    def __init__(self, name: str) -> None:
        self.parts = [encoded(2, name)]
        self.stat_ids: dict[str, int] = {}
        self.event_ids: dict[str, int] = {}

    def stat(self, name: str, value: int | str | bytes) -> bytes:
        if name not in self.stat_ids:
            self.stat_ids[name] = len(self.stat_ids) + 1
            self.parts.append(encoded(5, encoded(1, self.stat_ids[name]) + encoded(2, encoded(2, name))))
        return encoded(1, self.stat_ids[name]) + encoded({int: 3, str: 5, bytes: 6}[type(value)], value)

    def add_metadata(self, number: int, names: tuple[str, str], stats: Mapping[str, int | str | bytes]) -> None:
        listed = b"".join(encoded(5, self.stat(*stat)) for stat in stats.items())
        metadata = encoded(2, names[0]) + encoded(4, names[1]) + listed
        self.parts.append(encoded(4, encoded(1, number) + encoded(2, metadata)))

    def add_line(self, name: str, events: Sequence[Event]) -> None:
        line = [encoded(2, name), encoded(3, 1_700_000_000 * 10**9)]
        for op, start, duration in events:
            if op.text not in self.event_ids:
                self.event_ids[op.text] = len(self.event_ids) + 1
                self.add_metadata(self.event_ids[op.text], (op.text, op.name), stats_of(op))
            times = encoded(2, round(start * 1e6)) + encoded(3, round(duration * 1e6))
            line.append(encoded(4, encoded(1, self.event_ids[op.text]) + times))
        self.parts.append(encoded(3, b"".join(line)))

    def message(self) -> bytes:
        return encoded(1, b"".join(self.parts))


def xplane(devices: Sequence[Sequence[Execution]], chip: str = "TPU v6 Lite", module_proto: bytes = b"") -> bytes:
    planes = {"/host:CPU": Plane("/host:CPU")}
    for device, executions in enumerate(devices):
        for line, events in lines_of(executions).items():
            name = plane_name(device, line)
            if events and name not in planes:
                planes[name] = Plane(name)
                planes[name].parts.append(encoded(6, planes[name].stat("device_type_string", chip)))
            if events:
                planes[name].add_line(line, events)
    if module_proto:
        planes["/host:metadata"] = Plane("/host:metadata")
        planes["/host:metadata"].add_metadata(PROGRAM_ID, ("", ""), {"Hlo Proto": module_proto})
    return b"".join(plane.message() for plane in planes.values())


def trace(devices: Sequence[Sequence[Execution]]) -> bytes:
    events: list[dict[str, object]] = []
    for device, executions in enumerate(devices):
        for tid, (line, own) in enumerate(lines_of(executions).items()):
            place = {"pid": 2 * device + line.startswith("Sparse"), "tid": tid}
            events.append({"ph": "M", "name": "process_name", "args": {"name": plane_name(device, line)}} | place)
            events.append({"ph": "M", "name": "thread_name", "args": {"name": line}} | place)
            for op, start, duration in own:
                arguments = {key: str(value) for key, value in stats_of(op).items()} | {"long_name": op.text}
                events.append({"ph": "X", **place, "ts": start, "dur": duration, "name": op.name, "args": arguments})
    return json.dumps({"displayTimeUnit": "ns", "traceEvents": [*events, {}]}).encode()


def hlo_stats(devices: Sequence[Sequence[Execution]]) -> bytes:
    runs: dict[tuple[str, str], list[Op]] = defaultdict(list)
    for executions in devices:
        for core, line, cores in [("TensorCore", "XLA Ops", 1), ("SparseCore", "Sparse Core Ops", 2)]:
            for op, _, _ in lines_of(executions)[line]:
                runs[core, op.text] += [op] * cores
    rows = []
    for (core, _), alike in runs.items():
        op, mean = alike[0], sum(op.microseconds for op in alike) / len(alike)
        rows.append({
            "program_id": str(PROGRAM_ID), "category": op.category, "hlo_op_name": op.name,
            "hlo_op_expression": op.text, "tf_op_name": op.scope, "occurrences": float(len(alike)),
            "avg_self_time": mean, "model_flop_rate": op.flops / mean / 1e3,
            "measured_memory_bw": op.bytes_accessed / mean * 1e6 / 2**30, "source_info": op.source, "core_type": core,
        })
    cells = [{"c": [{"v": value} for value in row.values()]} for row in rows]
    return json.dumps({"cols": [{"id": name} for name in rows[0]], "rows": cells}).encode()


def matmul(number: int, m: int, k: int, n: int, microseconds: float) -> Op:
    operands = f"bf16[{m},{k}]{TILED} %x, bf16[{k},{n}]{TILED} %w"
    text = f"%fusion.{number} = bf16[{m},{n}]{TILED} fusion({operands}), kind=kOutput, calls=%fused.{number}"
    return Op(text, "convolution fusion", microseconds, 2 * m * k * n, 2 * (m * k + k * n + m * n))


def training_step(layers: int = 16) -> list[Op]:
    """FSDP over eight chips: each layer gathers a weight, multiplies by it, and scatters its gradient."""
    tokens, width, hidden = 8192, 4096, 16384
    whole, shard = f"bf16[{width},{hidden}]{TILED}", f"bf16[{width // 8},{hidden}]{TILED}"
    wide, narrow = f"bf16[{tokens},{hidden}]{TILED}", f"bf16[{tokens * 64},8]{TILED}"
    groups = "replica_groups=[1,8]<=[8]"
    forward = [
        Op(f"%all-gather-start = ({shard}, {whole}) all-gather-start({shard} %w), {groups}", "all-gather-start", 1),
        Op(f"%gelu_fusion = {wide} fusion({wide} %h), kind=kLoop, calls=%gelu", "loop fusion", 400,
           8 * tokens * hidden, 4 * tokens * hidden),
        Op(f"%gate_fusion = {narrow} fusion({narrow} %g), kind=kLoop, calls=%gate", "loop fusion", 200,
           tokens * 512, 4 * tokens * 512),
        Op(f"%all-gather-done = {whole} all-gather-done(({shard}, {whole}) %all-gather-start)", "all-gather-done", 450),
        matmul(1, tokens, width, hidden, 1400),
    ]
    backward = [
        matmul(2, tokens, hidden, width, 1420),
        matmul(3, width, tokens, hidden, 1450),
        Op(f"%reduce-scatter = {shard} reduce-scatter({whole} %fusion.3), {groups}", "reduce-scatter", 1050),
    ]

    def loop(name: str, scope: str, body: list[Op], first_line: int) -> Op:
        placed = [replace(op, scope=scope, source=f"model.py:{first_line + i}") for i, op in enumerate(body)]
        text = f"%{name} = (s32[]) while((s32[]) %state), condition=%more, body=%layer"
        return Op(text, "while", 10, inner=tuple(placed * layers))

    return [loop("while.1", "jit(train_step)/jvp(layer)", forward, 20),
            loop("while.2", "jit(train_step)/transpose(jvp(layer))", backward, 40)]


def writer_for(path: Path) -> Writer:
    if ".xplane" in path.suffixes:
        return xplane
    return trace if ".trace" in path.suffixes else hlo_stats


def main(path: Path, layers: int = 16) -> None:
    content = writer_for(path)([[Execution(training_step(layers), wait=wait) for wait in (90_000, 20, 20)]])
    path.write_bytes(gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
