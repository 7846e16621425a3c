"""From a JAX function to a result. The function is lowered to StableHLO, which runs like any other such file."""

import contextlib
import pathlib
import tempfile
from collections.abc import Callable, Mapping
from typing import Any

from podsim import _core
from podsim._calls import run
from podsim._partition import keeping
from podsim._posing import TPUS, Tpu, posing_as
from podsim._results import Result
from podsim._scenario import Path, Settings, settings_of, source_of, to_json

System = str | Mapping[str, Any]


def predict(
    function: Callable[..., Any],
    *arguments: Any,
    system: System,
    keywords: Mapping[str, Any] | None = None,
    tokens: int | None = None,
    total_tokens: float | None = None,
    checkpoints: Mapping[str, Any] | None = None,
    set: Settings | None = None,
    timeline: Path | bool = True,
    folder: Path | None = None,
) -> Result:
    """Simulates one call of a JAX function on a slice such as "v5p-128", or on a scenario's `system`.

    The arguments and `keywords` are arrays or `jax.ShapeDtypeStruct`s, sharded over a real or an abstract mesh. Nothing
    is run or allocated. `tokens` are those of the whole call. With `total_tokens`, the result also has the days and
    dollars of the whole training run, whose `checkpoints` are as in a scenario.
    `set` and `timeline` are as for `run`. A `folder` gets the module before and after XLA, and a scenario.
    """
    scenario = scenario_of_step(system, tokens=tokens, total_tokens=total_tokens, checkpoints=checkpoints)
    tpu, _ = target_of({"system": scenario["system"]}, settings_of(set), ["system"])
    with posing_as(tpu):
        module = lower(function, arguments, keywords or {})
    files = {"step.mlir": module, "scenario.yaml": to_json(scenario, indent=2) + "\n"}
    timeline_file = None if isinstance(timeline, bool) else timeline
    with tempfile.TemporaryDirectory(prefix="podsim-") as scratch:
        place = pathlib.Path(folder or scratch)

        def save_with(partitioned: str) -> None:
            _core.save_step(place, files | {"step.hlo": partitioned}, timeline_file)

        _core.save_step(place, files, timeline_file)
        scenario["workload"]["hlo"]["path"] = str(place / "step.mlir")
        with keeping(module.encode(), save_with) if folder else contextlib.nullcontext():
            result = run(scenario, set=set, timeline=timeline)
        result._origin = result._origin.holding(module, place / "step.mlir")
        return result


def scenario_of_step(system: System, **fields: Any) -> dict[str, Any]:
    hlo = {"path": "step.mlir"} | {name: value for name, value in fields.items() if value is not None}
    return {"system": {"slice": system} if isinstance(system, str) else system, "workload": {"hlo": hlo}}


def target_of(scenario: Mapping[str, Any], settings: Settings, fields: list[str]) -> tuple[Tpu | None, dict[str, int]]:
    """What a function is traced for: the system's TPU, and its mesh. Only the settings within `fields` count."""
    idle = dict(scenario) | {"workload": {"program": {"ops": [{"delay": 0}]}}}
    own = {field: value for field, value in settings.items() if field.partition(".")[0] in fields}
    with source_of(idle, own) as source:
        chip, axes = _core.describe_target(source)
    return TPUS.get(chip), dict(axes)


def lower(function: Any, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> str:
    """It is lowered for a TPU, so that Pallas kernels and ragged_dot stay whole."""
    import jax

    traced = (function if hasattr(function, "trace") else jax.jit(function)).trace(*arguments, **keywords)
    return str(traced.lower(lowering_platforms=("tpu",)).as_text(debug_info=True))
