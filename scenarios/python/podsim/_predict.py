"""From a JAX function to a result. The function is lowered to StableHLO, which runs like any other such file."""

import contextlib
import pathlib
import tempfile
from collections.abc import Callable, Mapping
from typing import Any

from podsim import _core
from podsim._calls import run
from podsim._partition import keeping
from podsim._posing import TPUS, posing_as
from podsim._results import Result
from podsim._scenario import Path, Settings, source_of, to_json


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
    system = {"slice": system} if isinstance(system, str) else system
    with posing_as(TPUS.get(_chip_of(system, set or {}))):
        module = _lower(function, arguments, keywords or {})
    hlo: dict[str, Any] = {"path": "step.mlir"} | ({} if tokens is None else {"tokens": tokens})
    scenario = {"system": system, "workload": {"hlo": hlo}}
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


def _chip_of(system: Mapping[str, Any], settings: Settings) -> str:
    """The built-in chip that the system has, or that its chip file starts from."""
    idle = {"system": system, "workload": {"program": {"ops": [{"delay": 0}]}}}
    own = {field: value for field, value in settings.items() if field.partition(".")[0] == "system"}
    with source_of(idle, own) as source:
        return _core.chip_generation(source)


def _lower(function: Any, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> str:
    """It is lowered for a TPU, so that Pallas kernels and ragged_dot stay whole."""
    import jax

    traced = (function if hasattr(function, "trace") else jax.jit(function)).trace(*arguments, **keywords)
    return str(traced.lower(lowering_platforms=("tpu",)).as_text(debug_info=True))
