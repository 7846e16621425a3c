"""While a function is traced and lowered, code that asks for its device sees the system's TPU."""

import contextlib
import dataclasses
import functools
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

_patch_lock = threading.RLock()


@dataclasses.dataclass(frozen=True)
class Tpu:
    """The attributes of one of JAX's devices."""

    device_kind: str
    num_cores: int = 1
    platform: str = "tpu"


# By podsim's names of the chips. The kinds are those of JAX's tpu_info.py.
TPUS = {
    "v2": Tpu("TPU v2"),
    "v3": Tpu("TPU v3"),
    "v4": Tpu("TPU v4", num_cores=2),
    "v4i": Tpu("TPU v4 lite"),
    "v5e": Tpu("TPU v5 lite"),
    "v5p": Tpu("TPU v5", num_cores=2),
    "v6e": Tpu("TPU v6 lite"),
    "tpu7x": Tpu("TPU7x"),
    "tpu8i": Tpu("TPU8i"),
    "tpu8t": Tpu("TPU8t"),
}


@contextlib.contextmanager
def posing_as(tpu: Tpu | None) -> Iterator[None]:
    """Other threads are not affected. Without a `tpu`, it only lets JAX lower for one."""
    from unittest import mock

    import jax
    from jax._src import xla_bridge
    from jax.interpreters.mlir import ModuleContext

    device = jax.devices()[0]
    with _patch_lock, contextlib.ExitStack() as patches:

        def patch(owner: Any, name: str, wrap: Any) -> None:
            patches.enter_context(mock.patch.object(owner, name, wrap(vars(owner).get(name)), create=True))

        patches.enter_context(_pose()(tpu))
        for field in dataclasses.fields(Tpu):
            for owner in (type(device), jax.sharding.AbstractDevice):
                patch(owner, field.name, functools.partial(_PosedAttribute, field.name))
        patch(type(device.client), "platform", functools.partial(_PosedAttribute, "platform"))
        patch(xla_bridge, "get_backend", _with_default_for_tpu)
        patch(ModuleContext, "get_backend", _with_absent_backend)
        yield


@functools.cache
def _pose() -> Any:
    """It is part of the keys of JAX's caches, so no trace for one platform is used for another."""
    import jax

    return jax.make_user_context()


def _heard_by(frame: FrameType) -> Tpu | None:
    """JAX's core must still see the devices that it has. Pallas asks on behalf of its kernels."""
    while frame.f_back and frame.f_globals.get("__name__") == "jax._src.xla_bridge":  # As in jax.default_backend().
        frame = frame.f_back
    asker = frame.f_globals.get("__name__", "")
    if asker.startswith(("jax._src.", "jaxlib")) and not asker.startswith(("jax._src.pallas", "jax._src.tpu_info")):
        return None
    tpu: Tpu | None = _pose().value
    return tpu


class _PosedAttribute:
    def __init__(self, name: str, real: Any) -> None:
        self._name, self._real = name, real

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is not None and (tpu := _heard_by(sys._getframe(1))):
            return getattr(tpu, self._name)
        if self._real is None:
            raise AttributeError(self._name)
        return self._real.__get__(instance, owner)

    def __set__(self, instance: Any, value: Any) -> None:
        self._real.__set__(instance, value)


def _with_default_for_tpu(real: Any) -> Any:
    """For calls such as jax.devices("tpu")."""

    @functools.wraps(real)
    def get_backend(platform: Any = None) -> Any:
        return real(None if platform == "tpu" and _heard_by(sys._getframe(1)) else platform)

    return get_backend


class _AbsentBackend:
    def make_python_callback_from_host_send_and_recv(self, *_: Any) -> None:
        """The module is never run, so nothing needs to answer its sends."""


def _with_absent_backend(real: Any) -> Any:
    """JAX lowers a callback such as jax.debug.print only if it has a TPU's backend to register the callback with."""

    def get_backend(context: Any, optional: bool = False) -> Any:
        try:
            return real(context, optional)
        except (RuntimeError, ValueError):
            if optional or tuple(context.platforms) != ("tpu",):
                raise
            return _AbsentBackend()

    return get_backend
