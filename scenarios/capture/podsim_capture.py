"""Turns a jitted JAX function into an HLO file and a podsim scenario, on a CPU, with no arrays allocated.

    import podsim_capture

    podsim_capture.use_fake_devices(64)  # Before JAX first runs anything.
    ...
    podsim_capture.capture(step, arguments, mesh, "out", chip="v5p")
"""

import json
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

# Slice names count cores on these chips, and each has one device to a chip of two cores.
_MEGACORE = ("v4", "v5p")
_MANY_DEVICES_HINT = "JAX compiles for at most 2,048 fake devices. Use podsim.predict, which needs none."


class Step(NamedTuple):
    """A jitted function, its arguments as `jax.ShapeDtypeStruct`s with shardings, and their mesh."""

    function: Any
    arguments: Sequence[Any]
    mesh: Any
    tokens: int | None = None  # Of one step, over all devices.


def use_fake_devices(count: int) -> None:
    """Gives JAX this many CPU devices. Call it before JAX first runs anything."""
    flags = [flag for flag in os.environ.get("XLA_FLAGS", "").split() if "host_platform_device_count" not in flag]
    os.environ["XLA_FLAGS"] = " ".join([*flags, f"--xla_force_host_platform_device_count={count}"])
    os.environ["JAX_PLATFORMS"] = "cpu"
    import jax

    jax.config.update("jax_platforms", "cpu")
    if jax.device_count() < count:
        raise RuntimeError(f"JAX has already started with {jax.device_count()} devices; call use_fake_devices earlier")


def partitioned_hlo(step: Step) -> str:
    """The module right after the SPMD partitioner, lowered for a TPU so that Pallas and ragged_dot stay whole."""
    import jax

    lowered = step.function.trace(*step.arguments).lower(lowering_platforms=("tpu",))
    was_caching = jax.config.jax_enable_compilation_cache
    jax.config.update("jax_enable_compilation_cache", False)  # A hit would write no dump.
    with tempfile.TemporaryDirectory() as folder:
        failure = None
        try:
            lowered.compile({"xla_dump_to": folder, "xla_dump_hlo_pass_re": "spmd-partitioning"})
        except RuntimeError as error:  # The CPU gives up on TPU kernels, but only after the dump.
            failure = error
        finally:
            jax.config.update("jax_enable_compilation_cache", was_caching)
        pattern = "*after_spmd-partitioning*.txt" if step.mesh.size > 1 else "*before_optimizations.txt"
        for dump in sorted(Path(folder).glob(pattern)):
            return dump.read_text()
    hint = f" {_MANY_DEVICES_HINT}" if step.mesh.size > 2048 else ""
    raise RuntimeError(f"XLA wrote no partitioned module for {step.mesh.size} devices.{hint}") from failure


def capture(
    function: Any, arguments: Sequence[Any], mesh: Any, folder: str | Path, chip: str = "v5p", tokens: int | None = None
) -> Path:
    """Writes the HLO and a scenario for `podsim run` into `folder`, and returns the scenario's path."""
    return _write([Step(function, arguments, mesh, tokens)], Path(folder), chip)


def capture_sizes(
    build: Callable[[list[Any]], Step], sizes: Sequence[int], folder: str | Path, chip: str = "v5p"
) -> Path:
    """The same for `podsim sweep`. `build` makes the step for a list of devices, once for each of `sizes`."""
    use_fake_devices(max(sizes))
    import jax

    return _write([build(jax.devices()[:size]) for size in sizes], Path(folder), chip)


def _fields(step: Step, chip: str) -> dict[str, Any]:
    devices = step.mesh.size
    return {
        "system.slice": f"{chip}-{2 * devices if chip.lower() in _MEGACORE else devices}",
        "mesh": ",".join(f"{axis}={size}" for axis, size in step.mesh.shape.items()),
    } | ({"workload.hlo.tokens": step.tokens} if step.tokens else {})


def _write(steps: list[Step], folder: Path, chip: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for step in steps:
        (folder / f"step-{step.mesh.size}.hlo").write_text(partitioned_hlo(step))
    points = [_fields(step, chip) for step in steps]
    hlo = {"path": "step-{devices}.hlo"} | ({"tokens": steps[0].tokens} if steps[0].tokens else {})
    scenario = {"system": {"slice": points[0]["system.slice"]}, "mesh": points[0]["mesh"], "workload": {"hlo": hlo}}
    if len(steps) > 1:
        scenario["sweep"] = [{"together": [{"path": key, "values": [one[key] for one in points]} for key in points[0]]}]
    path = folder / "scenario.yaml"
    path.write_text("".join(f"{key}: {json.dumps(value)}\n" for key, value in scenario.items()))
    return path
