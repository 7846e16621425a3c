"""The commands, as functions. pandas and the like are imported where they are used, so that podsim starts quickly."""

from __future__ import annotations

import contextlib
import pathlib
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from podsim import _core
from podsim._errors import InputError
from podsim._jobs import run_job
from podsim._results import Calibration, Comparison, Diff, Result, WhatIf
from podsim._scenario import Origin, Path, Scenario, Settings, grid_of, source_of, variation
from podsim._timeline import Timeline

if TYPE_CHECKING:
    import pandas

    from podsim._plan import Plan


def run(scenario: Scenario, *, set: Settings | None = None, timeline: Path | bool | None = True) -> Result:
    """Simulates a scenario, which is a file or a dict.

    `set` changes fields, as in {"system.slice": "v5p-256"}; None removes one. The timeline is kept in memory, unless
    `timeline` is the path of a file to write, or False.
    """

    def work(job: _core.Job) -> tuple[_core.Output, Timeline | None]:
        if timeline is not True:
            return _core.run(job, source, timeline or None), Timeline(timeline) if timeline else None
        with tempfile.TemporaryDirectory(prefix="podsim-") as folder:
            path = pathlib.Path(folder, "timeline.h5")
            return _core.run(job, source, path), Timeline(path.read_bytes())

    with source_of(scenario, set) as source:
        output, recorded = run_job("run", work)
    return Result(output, recorded, Origin.of(scenario, set, output.inputs[0]))


def what_if(subject: Scenario | Result, *, set: Settings | None = None) -> WhatIf:
    """Simulates a scenario, or that of a result, as it is and with the MXU, HBM, ICI and DCN doubled in turn."""
    with subject._origin.source(set) if isinstance(subject, Result) else source_of(subject, set) as source:
        return WhatIf(run_job("what if", lambda job: _core.what_if(job, source)))


def diff(a: Result | Timeline | Path, b: Result | Timeline | Path) -> Diff:
    """Says what differs between two runs, each a result, a timeline or a timeline's file."""

    def file_of(one: Result | Timeline | Path) -> contextlib.AbstractContextManager[Path]:
        one = one.timeline if isinstance(one, Result) else one
        return one._on_disk() if isinstance(one, Timeline) else contextlib.nullcontext(one)

    def work(_: _core.Job) -> Diff:
        with file_of(a) as first, file_of(b) as second:
            return Diff(_core.diff(first, second))

    return run_job("diff", work)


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
    check_place_of_timelines(folder, timelines)
    variations = [variation(field, values) for field, values in grid_of(vary).items()]
    with source_of(scenario, set) as source:
        return table_of_sweep(
            lambda job, place: _core.sweep(job, source, variations, place, timelines, threads), folder)


def check_place_of_timelines(folder: Path | None, timelines: bool) -> None:
    if timelines and folder is None:
        raise InputError("error: the timelines need a place to stay\n  hint: give `folder`")


def table_of_sweep(sweep_into: Callable[[_core.Job, Path], None], folder: Path | None) -> pandas.DataFrame:
    import pandas

    texts = ["message", "warnings", "warning_codes"]  # pandas takes an empty cell for a missing number.

    def work(job: _core.Job) -> pandas.DataFrame:
        with tempfile.TemporaryDirectory(prefix="podsim-") as scratch:
            sweep_into(job, folder or scratch)
            table = pandas.read_csv(pathlib.Path(folder or scratch, "results.csv"), dtype=dict.fromkeys(texts, str))
            return table.fillna(dict.fromkeys(texts, ""))

    # The file guards a spreadsheet from text that starts like a formula, such as a message about --vary.
    return run_job("sweep", work).replace(r"^'(?=[-=+@\t\r])", "", regex=True).rename_axis("point")


def plan(scenario: Scenario, *, set: Settings | None = None, threads: int = 0) -> Plan:
    """Searches what the scenario leaves open, and returns the best choices that fit, the best first.

    Its goal and limits are the scenario's `plan`, as in `set={"plan.minimize": "cost"}`.
    The table's `attrs` hold the `frontier` of time and cost, the `near_misses`, any `advice`, and why the search
    `stopped` early, if it did. Its `launch()` is the best one's, and `set={"plan.launchable": True}`
    searches only what MaxText or vLLM can launch.
    """
    from podsim._plan import table_of

    with source_of(scenario, set) as source:
        return table_of(run_job("plan", lambda job: _core.plan(job, source, threads)))


def compare(scenario: Scenario, *, set: Settings | None = None) -> Comparison:
    """Sets each op of a scenario's measured profile beside its prediction."""
    with source_of(scenario, set) as source:
        return Comparison(run_job("compare", lambda _: _core.compare(source)))


def calibrate(
    measurements: Scenario | Sequence[Mapping[str, Any]], *, cross_validate: bool = False, threads: int = 0
) -> Calibration:
    """Fits a chip's constants to measured times.

    They are a file or a dict with `measurements`, that list itself, or the scenario of a profile. `cross_validate` also
    predicts each group from the others.
    """
    if isinstance(measurements, Mapping) and "workload" in measurements:
        measurements = [{"scenario": measurements}]
    if isinstance(measurements, Sequence) and not isinstance(measurements, str):
        measurements = {"measurements": measurements}
    with source_of(measurements, None) as source:
        return Calibration(run_job("calibrate", lambda job: _core.calibrate(job, source, cross_validate, threads)))
