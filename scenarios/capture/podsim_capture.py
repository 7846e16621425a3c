"""Turns a jitted JAX function into an HLO file and a podsim scenario, on a CPU, with no arrays allocated.

    import podsim_capture

    podsim_capture.use_fake_devices(64)  # Before JAX first runs anything.
    ...
    podsim_capture.capture(step, arguments, mesh, "out", chip="v5p")
"""

import json
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

# Slice names count cores on these chips, and each has one device to a chip of two cores.
_MEGACORE = ("v4", "v5p")
_LISTING = ".podsim-capture"  # Each line has the name of a file that was written, a tab and its fingerprint.
_MANY_DEVICES_HINT = "JAX compiles for at most 2,048 fake devices. Use podsim.predict, which needs none."


class Step(NamedTuple):
    """A function, its arguments as `jax.ShapeDtypeStruct`s with shardings, and their mesh."""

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

    if isinstance(step.mesh, jax.sharding.AbstractMesh):
        raise ValueError("a capture needs a Mesh of fake devices; podsim.predict takes an AbstractMesh")
    jitted = step.function if hasattr(step.function, "trace") else jax.jit(step.function)
    lowered = jitted.trace(*step.arguments).lower(lowering_platforms=("tpu",))
    _check_devices(lowered.compiler_ir(), step.mesh.size)
    lowered.compiler_ir().operation.walk(_name_host_transfer)
    was_caching = jax.config.jax_enable_compilation_cache
    jax.config.update("jax_enable_compilation_cache", False)  # A hit would write no dump.
    with tempfile.TemporaryDirectory() as folder:
        failure = None
        try:
            lowered.compile({
                "xla_dump_to": folder,
                "xla_dump_hlo_pass_re": "spmd-partitioning",
                "xla_disable_hlo_passes": "strip-memory-placement-annotations",  # It would drop host offload.
            })
        except RuntimeError as error:  # The CPU gives up on TPU kernels, but only after the dump.
            failure = error
        finally:
            jax.config.update("jax_enable_compilation_cache", was_caching)
        pattern = "*after_spmd-partitioning*.txt" if step.mesh.size > 1 else "*before_optimizations.txt"
        for dump in sorted(Path(folder).glob(pattern)):
            return _read_partitioned(dump)
    hint = f" {_MANY_DEVICES_HINT}" if step.mesh.size > 2048 else ""
    raise RuntimeError(f"XLA wrote no partitioned module for {step.mesh.size} devices.{hint}") from failure


def _check_devices(module: Any, devices: int) -> None:
    partitions = module.operation.attributes["mhlo.num_partitions"].value
    if partitions != devices:
        raise ValueError(f"the mesh's size is {devices}, but the step's shardings span {partitions}; "
                         "give the arguments a NamedSharding on that mesh")


def _name_host_transfer(operation: Any) -> Any:
    """A CPU drops or refuses JAX's placements in host memory. It keeps the calls that they become on a TPU."""
    from jaxlib.mlir import ir

    attributes = operation.attributes
    if "call_target_name" in attributes and attributes["call_target_name"].value == "annotate_device_placement":
        placement = attributes["mhlo.frontend_attributes"]["_xla_buffer_placement"].value
        with operation.context:
            target = "MoveToHost" if "host" in placement else "MoveToDevice"
            attributes["call_target_name"] = ir.StringAttr.get(target)
            attributes["has_side_effect"] = ir.BoolAttr.get(False)
    return ir.WalkResult.ADVANCE


def _read_partitioned(dump: Path) -> str:
    """Newer partitioners drop the arguments' shardings, which size a checkpoint. The dump before this one has them."""
    head, entry, body = dump.read_text(errors="replace").partition("\nENTRY ")
    shardings: dict[str, str] = {}
    for earlier in dump.parent.glob(f"{dump.name.partition('.')[0]}.*.before_spmd-partitioning.txt"):
        shardings.update(re.findall(r"( parameter\(\d+\))(, sharding=.*?)(?=, metadata=|, frontend_attributes=|$)",
                                    earlier.read_text(errors="replace").partition("\nENTRY ")[2], re.MULTILINE))
    noted = re.sub(r" parameter\(\d+\)(?!, sharding=)", lambda found: found[0] + shardings.get(found[0], ""), body)
    return head + entry + noted


def capture(
    function: Any, arguments: Sequence[Any], mesh: Any, folder: str | Path, chip: str = "v5p", tokens: int | None = None
) -> Path:
    """Writes the HLO and a scenario for `podsim run` into `folder`, and returns the scenario's path.

    `arguments` is a tuple. `chip` is a name such as "v6e", and the mesh gives the slice's size.
    It replaces only files that it wrote itself and that are unchanged. For any other it raises FileExistsError.
    """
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


def _checked(step: Step) -> Step:
    if not hasattr(step, "mesh"):
        raise TypeError("`build` must return podsim_capture.Step(function, arguments, mesh, tokens)")
    if not isinstance(step.arguments, Sequence):
        raise TypeError("`arguments` must be a tuple of the function's arguments; write (x,) for one")
    return Step(step.function, step.arguments, step.mesh, step.tokens and int(step.tokens))  # JSON refuses NumPy's.


def _write(steps: list[Step], folder: Path, chip: str) -> Path:
    if named := re.fullmatch(r"(.+)-\d+(x\d+)*", chip):
        raise ValueError(f'"{chip}" is a slice; write chip="{named[1]}", and the mesh gives the size')
    steps = [_checked(step) for step in steps]
    modules = {f"step-{step.mesh.size}.hlo": step for step in steps}
    _check_outputs(folder, [*modules, "scenario.yaml"])  # Before the long work.
    files = {name: partitioned_hlo(step) for name, step in modules.items()}
    points = [_fields(step, chip) for step in steps]
    # {devices} counts those of all slices, so a lone module keeps its name, and further slices run copies of it.
    path = "step-{devices}.hlo" if len(modules) > 1 else next(iter(modules))
    hlo = {"path": path} | ({"tokens": steps[0].tokens} if steps[0].tokens else {})
    scenario = {"system": {"slice": points[0]["system.slice"]}, "mesh": points[0]["mesh"], "workload": {"hlo": hlo}}
    if len(steps) > 1:
        scenario["sweep"] = [{"together": [{"path": key, "values": [one[key] for one in points]} for key in points[0]]}]
    files["scenario.yaml"] = "".join(f"{key}: {json.dumps(value)}\n" for key, value in scenario.items())
    _replace_together(folder, {name: text.encode() for name, text in files.items()})
    return folder / "scenario.yaml"


# This module stands alone, so it has its own copy of podsim's rule for outputs.
def _fingerprint(content: bytes) -> str:
    return f"{len(content)} bytes, crc32 {zlib.crc32(content):08x}"


def _check_outputs(folder: Path, names: Sequence[str]) -> dict[str, str]:
    """Raises unless each name is free or holds what was written there. Returns the folder's listing."""
    lines = (folder / _LISTING).read_text(errors="replace").splitlines() if (folder / _LISTING).exists() else []
    listed = dict(line.split("\t", 1) for line in lines if "\t" in line)
    for path in (folder / name for name in names if (folder / name).exists()):
        if not path.is_file() or _fingerprint(path.read_bytes()) != listed.get(path.name):
            raise FileExistsError(f"{path} is not as podsim wrote it; choose another folder, or move that file away")
        if not path.stat().st_mode & 0o222 or not os.access(path, os.W_OK):
            raise PermissionError(f"{path} is read-only; write elsewhere, or make it writable")
    return listed


def _replace_together(folder: Path, files: dict[str, bytes]) -> None:
    """No file is replaced until all are written whole. One that is replaced keeps its mode, and a link stays a link."""
    listed = _check_outputs(folder, list(files)) | {name: _fingerprint(content) for name, content in files.items()}
    listing = "".join(f"{name}\t{fingerprint}\n" for name, fingerprint in listed.items()).encode()
    folder.mkdir(parents=True, exist_ok=True)
    targets: dict[Path, Path] = {}
    try:
        for name, content in (files | {_LISTING: listing}).items():
            target = (folder / name).resolve()
            temporary = target.with_name(f".podsim-{os.getpid()}-{len(targets)}.tmp")
            targets[temporary] = target
            temporary.touch()
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.write_bytes(content)
        for temporary, target in targets.items():
            temporary.replace(target)
    finally:
        for temporary in targets:
            temporary.unlink(missing_ok=True)
