"""The commands, as functions. pandas and the like are imported where they are used, so that podsim starts quickly."""

from __future__ import annotations

import json
import pathlib
import tempfile
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from podsim import _core
from podsim._errors import InputError
from podsim._jobs import run_job
from podsim._results import Comparison, Result
from podsim._scenario import Path, Scenario, Settings, source_of, variation
from podsim._timeline import Timeline

if TYPE_CHECKING:
    import pandas


def run(scenario: Scenario, *, set: Settings | None = None, timeline: Path | bool | None = True) -> Result:
    """Simulates a scenario, which is a file or a dict.

    `set` changes fields, as in {"system.slice": "v5p-256"}; None removes one. The timeline is kept in memory, unless
    `timeline` is the path of a file to write, or False.
    """

    def work(job: _core.Job) -> Result:
        if timeline is not True:
            output = _core.run(job, source, timeline or None)
            return Result(json.loads(output.json), output.text, Timeline(timeline) if timeline else None)
        with tempfile.TemporaryDirectory(prefix="podsim-") as folder:
            path = pathlib.Path(folder, "timeline.h5")
            output = _core.run(job, source, path)
            return Result(json.loads(output.json), output.text, Timeline(path.read_bytes()))

    with source_of(scenario, set) as source:
        return run_job("run", work)


def sweep(
    scenario: Scenario,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    set: Settings | None = None,
    folder: Path | None = None,
    timelines: bool = False,
    threads: int = 0,
) -> pandas.DataFrame:
    """Runs the product of `vary` and the scenario's own `sweep`, and returns a row for each point.

    With a `folder`, finished points are kept there and are not run again, and `timelines` adds each point's timeline.
    `threads` defaults to all cores.
    """
    import pandas

    if timelines and folder is None:
        raise InputError("error: the timelines need a place to stay\n  hint: give `folder`")
    variations = [variation(field, values) for field, values in (vary or {}).items()]

    def work(job: _core.Job) -> pandas.DataFrame:
        with tempfile.TemporaryDirectory(prefix="podsim-") as scratch:
            _core.sweep(job, source, variations, folder or scratch, timelines, threads)
            return pandas.read_csv(pathlib.Path(folder or scratch, "results.csv"))

    with source_of(scenario, set) as source:
        return run_job("sweep", work).rename_axis("point")


def plan(scenario: Scenario, *, set: Settings | None = None, threads: int = 0) -> pandas.DataFrame:
    """Searches what the scenario leaves open, and returns the best choices that fit, the best first.

    The table's `attrs` hold the `frontier` of time and cost, the `near_misses`, any `advice`, and why the search
    `stopped` early, if it did.
    """
    import pandas

    with source_of(scenario, set) as source:
        report = json.loads(run_job("plan", lambda job: _core.plan(job, source, threads)).json)
    table = pandas.json_normalize(report.pop("candidates"))
    table = table.reindex(columns=list(dict.fromkeys(["choices", "time_s", "cost_usd", "why", *table.columns])))
    table.attrs.update(report)
    return table


def compare(scenario: Scenario, *, set: Settings | None = None) -> Comparison:
    """Sets each op of a scenario's measured profile beside its prediction."""
    with source_of(scenario, set) as source:
        output = run_job("compare", lambda _: _core.compare(source))
    return Comparison(json.loads(output.json), output.text, output.page, output.inputs)
