"""Takes a module from XLA's compiler for CPUs, right after the SPMD partitioner, which all backends share."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import jax
from jaxlib import xla_client

from podsim._xla.module import Program, refusal
from podsim_capture import _name_host_transfer, _read_partitioned

_PERIOD_S = 0.05


def partition(program: Program, folder: Path) -> tuple[str, list[str]]:
    """Returns HLO text and warnings. The compiler goes on in a thread, until the process ends."""
    program.module.operation.walk(_name_host_transfer)
    unsharding = "shardy-xla" if program.uses_shardy else "sharding-remover"
    last_pass = "spmd-partitioning" if program.partitions > 1 else unsharding
    # Nothing is run, so one device can stand for all of them, however many they are.
    device = jax.devices("cpu")[0]
    options = program.compile_options([device.id] * program.partitions)
    options.env_option_overrides = [
        ("xla_dump_to", str(folder)),
        ("xla_dump_hlo_pass_re", last_pass),
        ("xla_disable_hlo_passes", "strip-memory-placement-annotations"),  # It would drop host offload.
    ]
    devices = xla_client.DeviceList((device,) * program.partitions)
    compiling = ThreadPoolExecutor(1).submit(device.client.compile_and_load, program.module, devices, options)
    while True:
        has_ended = bool(wait([compiling], _PERIOD_S).done)
        for dump in _dumps_of_the_whole(folder, last_pass):
            hlo = _read_partitioned(dump)
            if "\n}\n" in hlo.partition("\nENTRY ")[2]:  # The entry computation is written last.
                return hlo, _known_differences(program, hlo)
        if has_ended:
            error = compiling.exception() or RuntimeError("it wrote no dump")
            raise refusal("partition the module", error, "try the version of JAX that wrote it, or give a TPU's dump")


def _dumps_of_the_whole(folder: Path, last_pass: str) -> Iterator[Path]:
    """A CPU may compile some calls as modules of their own. Only the whole has a dump from before all passes."""
    for first in folder.glob("*.before_optimizations.txt"):
        yield from folder.glob(f"{first.name.partition('.')[0]}.*.after_{last_pass}.*.txt")


def _known_differences(program: Program, hlo: str) -> list[str]:
    if "algorithm = <lhs_precision_type" in program.text and "algorithm=dot_" not in hlo:
        return ["the CPU's partitioner drops the `algorithm` of a dot, so it is costed by its operands' types; "
                "give its `precision` instead"]
    return []
