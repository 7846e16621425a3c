"""Has libtpu compile a module for a slice that need not exist."""

import os

from jax.experimental import mesh_utils, topologies
from jaxlib import xla_client

from podsim._partition import Refusal, Target
from podsim._xla.module import Program, refusal

# Whether the two cores of a chip are one device.
_CHIP_CONFIGS = {"v4": "megacore", "v5e": "default", "v5p": "megacore", "v6e": "default", "tpu7x": "default"}
_CHIPS_OF_A_HOST = (2, 2, 1)


def compile_for(program: Program, target: Target) -> tuple[str, list[str]]:
    """Returns HLO text that is fused and scheduled, and warnings."""
    if target.chip not in _CHIP_CONFIGS:
        raise Refusal(f"libtpu does not compile for {target.chip}",
                      f"choose one of {', '.join(_CHIP_CONFIGS)}, or leave out `compiler`")
    if program.partitions > target.devices_per_slice:
        raise Refusal("with `compiler: tpu`, a program must be for one slice",
                      "leave out `compiler`; or shard for one slice, and further slices run data-parallel copies")
    # With these given, libtpu has nothing to find out about this machine, reports nothing, and leaves no files.
    os.environ.update(TPU_ACCELERATOR_TYPE="v5e-4", TPU_WORKER_HOSTNAMES="localhost", TPU_LOG_DIR="disabled",
                      ENABLE_RUNTIME_UPTIME_TELEMETRY="0", ALLOW_MULTIPLE_LIBTPU_LOAD="1")
    sides = [*map(int, target.shape.split("x")), 1, 1]
    host = tuple(min(side, most) for side, most in zip(sides, _CHIPS_OF_A_HOST))
    try:
        devices = topologies.get_topology_desc(
            f"{target.chip}:{target.shape}", "tpu", chip_config_name=_CHIP_CONFIGS[target.chip],
            chips_per_host_bounds=host, wrap=tuple(target.wrap),
        ).devices[:program.partitions]
        if program.axes:
            shape = tuple(program.axes.values())
            devices = list(mesh_utils.create_device_mesh(shape, devices, allow_split_physical_axes=True).flat)
        options = program.compile_options([device.id for device in devices])
        executable = devices[0].client.compile(program.module, xla_client.DeviceList(tuple(devices)), options)
    except RuntimeError as error:
        hint = "leave out `compiler`; the stand-in also runs a program that does not fit"
        raise refusal(f"compile the module for {target.chip} {target.shape}", error, hint) from error
    memory = executable.get_compiled_memory_stats()
    held = (memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
            + memory.temp_size_in_bytes)
    warning = f"peak HBM is podsim's count of the compiled module's arrays; libtpu allots them {held / 2**30:.3g} GiB"
    return executable.hlo_modules()[0].to_string(), [warning]
