"""From a JAX function to a result. The function is lowered to StableHLO, which runs like any other such file."""

import contextlib
import pathlib
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from podsim import _core
from podsim._calls import run
from podsim._partition import keeping
from podsim._results import Result
from podsim._scenario import Path, Settings, to_json

_patch_lock = threading.RLock()


def predict(
    function: Callable[..., Any],
    *arguments: Any,
    system: str | Mapping[str, Any],
    keywords: Mapping[str, Any] | None = None,
    tokens: int | None = None,
    set: Settings | None = None,
    timeline: Path | bool = True,
    folder: Path | None = None,
) -> Result:
    """Simulates one call of a JAX function on a slice such as "v5p-128", or on a scenario's `system`.

    The arguments and `keywords` are arrays or `jax.ShapeDtypeStruct`s, sharded over a real or an abstract mesh. Nothing
    is run or allocated. `tokens` are those of the whole call.
    `set` and `timeline` are as for `run`. A `folder` gets the module before and after XLA, and a scenario.
    """
    module = _lower(function, arguments, keywords or {})
    hlo: dict[str, Any] = {"path": "step.mlir"} | ({} if tokens is None else {"tokens": tokens})
    scenario = {"system": {"slice": system} if isinstance(system, str) else system, "workload": {"hlo": hlo}}
    files = {"step.mlir": module, "scenario.yaml": to_json(scenario, indent=2) + "\n"}
    timeline_file = None if isinstance(timeline, bool) else timeline
    with tempfile.TemporaryDirectory(prefix="podsim-") as scratch:
        place = pathlib.Path(folder or scratch)

        def save_with(partitioned: str) -> None:
            _core.save_step(place, files | {"step.hlo": partitioned}, timeline_file)

        _core.save_step(place, files, timeline_file)
        hlo["path"] = str(place / "step.mlir")
        with keeping(module.encode(), save_with) if folder else contextlib.nullcontext():
            return run(scenario, set=set, timeline=timeline)


def _lower(function: Any, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> str:
    """It is lowered for a TPU, so that Pallas kernels and ragged_dot stay whole."""
    import jax

    traced = (function if hasattr(function, "trace") else jax.jit(function)).trace(*arguments, **keywords)
    with _absent_tpu_backend():
        lowered = traced.lower(lowering_platforms=("tpu",))
    return str(lowered.as_text(debug_info=True))


class _AbsentBackend:
    def make_python_callback_from_host_send_and_recv(self, *_: Any) -> None:
        """The module is never run, so nothing needs to answer its sends."""


@contextlib.contextmanager
def _absent_tpu_backend() -> Iterator[None]:
    """JAX lowers a callback such as jax.debug.print only if it has a TPU's backend to register the callback with."""
    from unittest import mock

    from jax.interpreters.mlir import ModuleContext

    def get_backend(context: ModuleContext, optional: bool = False) -> Any:
        try:
            return real(context, optional)
        except (RuntimeError, ValueError):
            if optional or tuple(context.platforms) != ("tpu",):
                raise
            return _AbsentBackend()

    with _patch_lock:
        real = ModuleContext.get_backend
        with mock.patch.object(ModuleContext, "get_backend", get_backend):
            yield
