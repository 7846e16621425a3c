"""Has XLA partition a module. The simulator calls this when a workload is StableHLO, or HLO from before partitioning.

XLA works in a child process, `podsim._xla`, so that its flags, threads and crashes stay away from the caller's JAX.
"""

import contextlib
import dataclasses
import functools
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO

_LINES_OF_A_CRASH = 5
_REPLICATION = "Involuntary full rematerialization"
_inputs_of_children: set[IO[str]] = set()
_kept: dict[bytes, list[str]] = {}


@dataclasses.dataclass(frozen=True)
class Target:
    """The devices that a module is partitioned for."""

    devices_per_slice: int
    slices: int
    # The chip's slices by their devices. They are only for hints, so all chips share what XLA has partitioned.
    named_slices: Sequence[tuple[int, str]] = dataclasses.field(default=(), compare=False)


@dataclasses.dataclass(frozen=True)
class Answer:
    """A partitioned module, or else a `problem` and a `hint`."""

    hlo: str = ""
    axes: tuple[tuple[str, int, int], ...] = ()  # Of its mesh: each name, its size in a slice, and across slices.
    warnings: tuple[str, ...] = ()
    problem: str = ""
    hint: str = ""


class Refusal(Exception):
    def __init__(self, problem: str, hint: str) -> None:
        self.answer = Answer(problem=problem, hint=hint)


def partition(module: bytes, target: Target) -> Answer:
    if importlib.util.find_spec("jax") is None:
        return Answer(problem="this module is not yet partitioned, and that takes JAX, which is not installed",
                      hint="run: pip install jax")
    try:
        answer = _ask_child(module, target)
    except Refusal as refusal:
        return refusal.answer
    if module in _kept:
        _kept[module].append(answer.hlo)
    return answer


@contextlib.contextmanager
def keeping(module: bytes, save: Callable[[str], None]) -> Iterator[None]:
    """What XLA makes of the module within this is saved at its end, even if the run fails."""
    answers = _kept.setdefault(module, [])
    try:
        yield
    finally:
        _kept.pop(module, None)
        if answers:
            save(answers[-1])


@functools.lru_cache(maxsize=4)
def _ask_child(module: bytes, target: Target) -> Answer:
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(sys.path),
        "XLA_FLAGS": "",  # The caller's are for its own devices, and one that the CPU does not know is fatal.
        "JAX_PLATFORMS": "cpu",
        "TPU_SKIP_MDS_QUERY": "1",
        "TF_CPP_MIN_LOG_LEVEL": "1",  # XLA's warnings are read, even if the caller has silenced them.
    }
    with tempfile.TemporaryDirectory(prefix="podsim-") as folder:
        Path(folder, "module").write_bytes(module)
        command = [sys.executable, "-P", "-m", "podsim._xla", json.dumps(dataclasses.asdict(target)), folder]
        status, printed = _run_child(command, environment)
        if status != 0:
            lines = printed.strip().splitlines()
            fatal = [line for line in lines if "Check failed" in line] or lines[-_LINES_OF_A_CRASH:]
            raise Refusal("\n  ".join([f"XLA ended with status {status}", *fatal]),
                          "try the version of JAX that wrote the module")
        answer = Answer(**json.loads(Path(folder, "answer.json").read_text()))
    if answer.problem:
        raise Refusal(answer.problem, answer.hint)
    return dataclasses.replace(answer, warnings=(*answer.warnings, *_warnings_in(printed)))


def _warnings_in(printed: str) -> list[str]:
    lines = [line for line in printed.splitlines() if _REPLICATION in line]
    if not lines:
        return []
    shapes = dict.fromkeys(re.findall(r"HLO operation:? \S+ = (\w+\[[\d,]*\])", "\n".join(lines)))
    which = f", from shards of {' and '.join(shapes)}" if shapes else ""
    return [f'XLA warns of "{_REPLICATION}": to change a sharding, each device gathers the whole array{which}; '
            "a with_sharding_constraint may avoid that"]


def _run_child(command: list[str], environment: dict[str, str]) -> tuple[int, str]:
    """The child ends when its input does, so it cannot outlive this process. Ctrl-C reaches it only in that way."""
    with subprocess.Popen(command, env=environment, start_new_session=True, text=True, errors="replace",
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        assert child.stdin and child.stdout
        _inputs_of_children.add(child.stdin)
        printed = child.stdout.read()
        _inputs_of_children.remove(child.stdin)
        return child.wait(), printed


def stop_children() -> None:
    for pipe in list(_inputs_of_children):
        pipe.close()
