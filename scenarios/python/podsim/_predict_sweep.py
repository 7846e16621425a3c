"""A sweep of a JAX function. Each point is traced for its own system and mesh, and all then run as any sweep does."""

from __future__ import annotations

import inspect
import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from podsim import _core
from podsim._calls import check_place_of_timelines, table_of_sweep
from podsim._errors import InputError, InternalError, MachineError
from podsim._jobs import with_progress
from podsim._posing import posing_as
from podsim._predict import System, lower, scenario_of_step, target_of
from podsim._scenario import Path, Settings, grid_of, listed, overlaid, settings_of, source_of, to_json, variation

if TYPE_CHECKING:
    import pandas

_MESHES = ["mesh", "dcn_mesh"]
_FIELDS = ["system", *_MESHES, "placement", "stack", "options", "workload"]
_LONGEST_MESSAGE = 1000


class Step:
    """One call of a JAX function, with the parameters that `predict` has for it."""

    def __init__(self, function: Callable[..., Any], *arguments: Any, keywords: Mapping[str, Any] | None = None,
                 tokens: int | None = None) -> None:
        self.function = function
        self.arguments = arguments
        self.keywords = keywords or {}
        self.tokens = tokens


def predict_sweep(
    build: Callable[..., Step],
    *,
    vary: Mapping[str, Iterable[Any]],
    system: System | None = None,
    mesh: str | Mapping[str, int] = "data=-1",
    axis_types: Any = None,
    total_tokens: float | None = None,
    checkpoints: Mapping[str, Any] | None = None,
    set: Settings | None = None,
    folder: Path | None = None,
    timelines: bool = False,
    threads: int = 0,
) -> pandas.DataFrame:
    """Predicts a JAX function at each point of the product of `vary`, and returns a row for each, as `sweep` does.

    `build(mesh)` gets each point's `jax.sharding.AbstractMesh`, and returns the `Step` for it. A key of `vary` is a
    field of a scenario, such as "system.slice" or "mesh", or else a keyword of `build`. `system` and `mesh` hold what
    does not vary; one size of a mesh may be -1. Its `axis_types` are `AxisType.Auto` by default.
    A point that cannot be traced or run has the `status` "invalid", and its `message` says why.
    """
    check_place_of_timelines(folder, timelines)
    values = {key: [_spelt(key, value) for value in listed(key, given)] for key, given in grid_of(vary).items()}
    own = [key for key in values if "." not in key and key not in _FIELDS]
    _check_keywords(build, own)
    variations = [variation(key, map(_label, given) if key in own else given) for key, given in values.items()]
    settings = {key: _spelt(key, value) for key, value in settings_of(set).items()}
    scenario = scenario_of_step(system or {}, total_tokens=total_tokens, checkpoints=checkpoints)
    scenario["mesh"] = _spelt("mesh", mesh)

    steps, errors = [], []
    for chosen in with_progress("trace", list(itertools.product(*values.values()))):
        point = dict(zip(values, chosen))
        keywords = {key: point.pop(key) for key in own}
        try:
            steps.append(_trace(build, keywords, scenario, overlaid(settings, point), axis_types))
        except (MachineError, InternalError):
            raise
        except Exception as error:
            steps.append(_core.TracedStep("", None, *_problem_and_hint(error)))
            errors.append(error)
    if errors and len(errors) == len(steps):
        raise errors[0]  # It is likely a slip in `build`, and its traceback says more than a table would.

    with source_of(scenario, settings) as source:
        return table_of_sweep(
            lambda job, place: _core.sweep_steps(job, source, variations, own, steps, place, timelines, threads),
            folder)


def _trace(build: Callable[..., Step], keywords: Mapping[str, Any], scenario: Mapping[str, Any], settings: Settings,
           axis_types: Any) -> _core.TracedStep:
    import jax
    from jax.sharding import AbstractMesh, AxisType

    tpu, axes = target_of(scenario, settings, ["system", *_MESHES])
    written = ",".join(str(settings.get(field, scenario.get(field))) for field in _MESHES)
    spellings = {name.lower(): name for name in re.findall(r"(\w+)\s*=", written)}  # The simulator ignores case.
    types = axis_types if isinstance(axis_types, tuple) else (axis_types or AxisType.Auto,) * len(axes)
    mesh = AbstractMesh(tuple(axes.values()), tuple(spellings.get(name, name) for name in axes), axis_types=types)
    with posing_as(tpu):
        step = build(mesh, **keywords)
        if not isinstance(step, Step):
            raise InputError(f"error: `build` returned a {type(step).__name__}\n"
                             "  hint: return podsim.Step(function, *arguments, tokens=...)")
        with jax.sharding.use_abstract_mesh(mesh):
            module = lower(step.function, step.arguments, step.keywords)
    if step.tokens is not None and not 0 < step.tokens < float("inf"):
        raise InputError(f"error: a step cannot have {step.tokens} tokens\n  hint: give those of the whole call")
    return _core.TracedStep(module, None if step.tokens is None else float(step.tokens), "", "")


def _spelt(key: str, value: Any) -> Any:
    """A slice's name for a system, and a dict for a mesh, as a scenario has them."""
    if key == "system" and isinstance(value, str):
        return {"slice": value}
    if key in _MESHES and isinstance(value, Mapping):
        return ",".join(f"{name}={size}" for name, size in value.items())
    return value


def _check_keywords(build: Callable[..., Step], keywords: list[str]) -> None:
    try:
        inspect.signature(build).bind(None, **dict.fromkeys(keywords))
    except TypeError as error:
        call = ", ".join(["mesh", *(f"{key}=..." for key in keywords)])
        raise InputError(f"error: `build` cannot be called as build({call}): {error}\n  hint: a key of `vary` is a "
                         "field such as system.slice, or a keyword of `build`") from None


def _label(value: Any) -> Any:
    """How the table shows a value of the user's own, such as a type or a policy."""
    try:
        to_json(value)
    except (InputError, TypeError):
        return getattr(value, "__name__", None) or str(value)
    return "none" if value is None else value  # pandas reads "None" as a missing value.


def _problem_and_hint(error: Exception) -> tuple[str, str]:
    if isinstance(error, InputError):
        problem, _, hint = str(error).partition("\n  hint: ")
        return problem.removeprefix("--set ").replace("error: ", "", 1), hint
    return " ".join(f"{type(error).__name__}: {error}".split())[:_LONGEST_MESSAGE], ""
