"""A module from before partitioning, in any of its forms, as StableHLO."""

import contextlib
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy
from jax.interpreters import mlir
from jaxlib import _hlo, _jax, xla_client
from jaxlib.mlir import ir

from podsim._partition import Refusal, Target

_LONGEST_MESSAGE = 1000
_GSPMD_SHARDING = "mhlo.sharding"


def refusal(doing: str, error: BaseException, hint: str) -> Refusal:
    message = str(error).split("=== Source Location Trace")[0].strip()
    return Refusal(f"XLA of JAX {jax.__version__} cannot {doing}: {message[:_LONGEST_MESSAGE]}", hint)


@dataclass
class Program:
    module: ir.Module
    text: str
    partitions: int
    axes: dict[str, int]  # Of its mesh, major first. It is empty if the module does not name them.

    @property
    def uses_shardy(self) -> bool:
        return "sdy." in self.text

    def axes_on(self, target: Target) -> tuple[tuple[str, int, int], ...]:
        """The major axes span the slices. Refuses a system that the program does not fit."""
        devices = target.devices_per_slice * target.slices
        if self.partitions > 1 and (self.partitions % target.devices_per_slice or devices % self.partitions):
            name = dict(target.named_slices).get(self.partitions)
            such_as = f", such as {name}" if name else ""
            raise Refusal(f"the program is for {self.partitions} devices, but the system has {devices}",
                          f"choose a system of {self.partitions} devices{such_as}, or a mesh of {devices}")
        slices_left, sizes = self.partitions // target.devices_per_slice, []
        for name, size in self.axes.items():
            spanned = math.gcd(size, slices_left)
            slices_left //= spanned
            if slices_left > 1 and spanned < size:
                return ()  # A slice holds no whole part of the mesh.
            sizes.append((name.lower(), size // spanned, spanned))
        return tuple(sizes)

    def compile_options(self, device_ids: Sequence[int]) -> Any:
        options = xla_client.CompileOptions()
        build = options.executable_build_options
        build.num_replicas = 1
        build.num_partitions = self.partitions
        build.use_spmd_partitioning = True
        build.use_shardy_partitioner = self.uses_shardy
        build.device_assignment = xla_client.DeviceAssignment.create(numpy.array([device_ids]))
        # As in jax.jit, an argument or result without a sharding takes the one that suits the program.
        build.allow_spmd_sharding_propagation_to_output = self._unsharded("res_attrs", len(self._type.results))
        build.allow_spmd_sharding_propagation_to_parameters = self._unsharded("arg_attrs", len(self._type.inputs))
        return options

    @property
    def _main(self) -> Any:
        return ir.SymbolTable(self.module.operation)["main"]

    @property
    def _type(self) -> Any:
        return ir.TypeAttr(self._main.attributes["function_type"]).value

    def _unsharded(self, key: str, count: int) -> list[bool]:
        if key not in self._main.attributes:
            return [True] * count
        return ["sharding" not in str(own) or "?" in str(own) for own in self._main.attributes[key]]


@contextlib.contextmanager
def parsed(content: bytes) -> Iterator[Program]:
    with mlir.make_ir_context():
        try:
            module = _as_stablehlo(content)
        except (RuntimeError, ValueError, ir.MLIRError) as error:
            raise refusal("read the module", error, "try the version of JAX that wrote it") from error
        if "main" not in ir.SymbolTable(module.operation):
            raise Refusal("the module has no function @main", "give the text of jax.jit(f).lower(...)")
        if _holds_shardy_as_text(module):
            module.operation.walk(_drop_gspmd_shardings)
        text = module.operation.get_asm(large_elements_limit=16)
        if re.search(r"num_replicas = (?!1 )", text):
            raise Refusal("this module has replicas", "use jit with a mesh, in place of pmap")
        meshes = [_axes_in(found) for found in re.findall(r"sdy\.mesh[^<\n]*<\[([^]]*)\]", text)]
        tilings = re.findall(r"devices=\[([\d,]+)\]", text)
        counts = [*(int(count) for count in re.findall(r"num_partitions = (\d+)", text)),
                  *(math.prod(axes.values()) for axes in meshes),
                  *(math.prod(map(int, sides.split(","))) for sides in tilings)]
        partitions = max(counts, default=1)
        yield Program(module, text, partitions, next((m for m in meshes if math.prod(m.values()) == partitions), {}))


def _holds_shardy_as_text(module: ir.Module) -> bool:
    attributes = module.operation.attributes
    return "mhlo.frontend_attributes" in attributes and "xla.sdy.meshes" in attributes["mhlo.frontend_attributes"]


def _drop_gspmd_shardings(operation: ir.Operation) -> ir.WalkResult:
    """HLO repeats Shardy's shardings in GSPMD's form. If JAX sees those it takes GSPMD, which refuses xla.sdy calls."""
    attributes = operation.attributes
    if _GSPMD_SHARDING in attributes:
        del attributes[_GSPMD_SHARDING]
    for key in ("arg_attrs", "res_attrs"):
        if key in attributes:
            attributes[key] = ir.ArrayAttr.get([
                ir.DictAttr.get({entry.name: entry.attr for entry in own if entry.name != _GSPMD_SHARDING})
                for own in attributes[key]])
    return ir.WalkResult.ADVANCE


def _axes_in(mesh: str) -> dict[str, int]:
    """Axes of one device are left out. Within an attribute's string, a quote is written as \\22."""
    pairs = re.findall(r'"([^"]*)"=(\d+)', mesh.replace("\\22", '"'))
    return {re.sub(r"\W", "_", name): int(size) for name, size in pairs if int(size) > 1}


def _as_stablehlo(content: bytes) -> ir.Module:
    if content.lstrip().startswith((b"module ", b"#loc", b"ML\xefR")):
        return ir.Module.parse(content)
    if content.lstrip().startswith(b"HloModule"):
        proto = _hlo.hlo_module_from_text(content.decode()).as_serialized_hlo_module_proto()
    else:
        proto = _module_proto(content)
    return ir.Module.parse(_jax.mlir.hlo_to_stablehlo(proto))


def _module_proto(proto: bytes) -> bytes:
    """The first field of an HloProto is its module, which begins with a field 1. That of a module is its name."""
    length, at = 0, 1
    for shift in range(0, 64, 7):
        length |= (proto[at] & 0x7F) << shift
        at += 1
        if proto[at - 1] < 0x80:
            break
    return proto[at:at + length] if proto[at] == proto[0] else proto
