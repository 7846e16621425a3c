"""What the calls return. They print as the commands do, in a terminal or a notebook."""

from __future__ import annotations

import functools
import html
import json
import warnings
from typing import TYPE_CHECKING, Any

from podsim import _core, _plots
from podsim._errors import InputError
from podsim._jobs import run_job
from podsim._scenario import Origin, Path
from podsim._timeline import Inputs, Report, Timeline

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes


class _Summarized:
    summary: dict[str, Any]
    """All that `--json` prints."""

    def __init__(self, output: _core.Output) -> None:
        self.summary = json.loads(output.json)
        self._text = output.text
        self._warnings = [*self.summary.get("warnings", ()), *output.warnings]

    @property
    def warnings(self) -> list[str]:
        """The assumptions that bear on the result. `summary["notices"]` has their codes, and the notes too."""
        return list(self._warnings)

    def __repr__(self) -> str:
        return "\n".join([self._text, *(f"warning: {warning}" for warning in self.warnings)]).rstrip()

    def _repr_html_(self) -> str:
        items = "".join(f"<li>Warning: {html.escape(warning)}</li>" for warning in self.warnings)
        # The classes keep a notebook from reading two dollar amounts as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore"><pre>{html.escape(self._text)}</pre><ul>{items}</ul></div>'

    def _table(self, key: str, *first_columns: str) -> pandas.DataFrame:
        import pandas

        table = pandas.DataFrame(self.summary.get(key, []))
        return table.reindex(columns=list(dict.fromkeys([*first_columns, *table.columns])))


class Result(_Summarized):
    """One simulated run."""

    def __init__(self, output: _core.Output, timeline: Timeline | None, origin: Origin) -> None:
        super().__init__(output)
        self._origin = origin
        self._timeline = timeline

    @property
    def time_s(self) -> float:
        """The simulated time, such as that of one step."""
        return float(self.summary["time_s"])

    @property
    def fits(self) -> bool:
        """The best guess of whether it fits in HBM. `summary["fit"]` is safer, since it may also be "marginal"."""
        return bool(self.summary.get("fits", True))

    @property
    def timeline(self) -> Timeline:
        """The run's spans, usage and links."""
        if self._timeline is None:
            raise InputError("error: this run recorded no timeline\n  hint: leave out timeline=False")
        return self._timeline

    def plot(self) -> Axes:
        """Draws the timeline."""
        return self.timeline.plot()

    def report(self) -> Report:
        """Says why the run took as long as it did."""
        return self.timeline.report()

    def launch(self, path: Path | None = None) -> str:
        """Returns the script that launches the job that was simulated, and saves it at `path` if that is given."""
        with self._origin.source() as source:
            return launch_of(source, path)


class Comparison(_Summarized):
    """A profile's measured times beside their predictions. Each table has its largest miss first."""

    def __init__(self, output: _core.Output) -> None:
        super().__init__(output)
        self._report = Report(self.summary, output.text, output.file, output.inputs)

    @functools.cached_property
    def ops(self) -> pandas.DataFrame:
        """A row for each instruction of one device, with the self time of one execution."""
        return self._table("ops")

    @functools.cached_property
    def categories(self) -> pandas.DataFrame:
        """A row for each category, with the time of all its executions."""
        return self._table("categories")

    def plot(self) -> Axes:
        """Draws each op's predicted time over its measured time."""
        return _plots.comparison(self.ops)

    def report(self) -> Report:
        """The comparison as text, data and a page."""
        return self._report


class WhatIf(_Summarized):
    """A run, and the same with each of the chip's rates doubled in turn."""

    @functools.cached_property
    def doubled(self) -> pandas.DataFrame:
        """A row for each of "MXU", "HBM", "ICI" and "DCN", with its `time_s` and `speedup`."""
        return self._table("what_if").set_index("doubled")


class Diff(_Summarized):
    """What differs between two runs. Their summaries are `summary["a"]` and `summary["b"]`."""

    @functools.cached_property
    def scenario(self) -> pandas.DataFrame:
        """A row for each field or input file that differs."""
        return self._table("scenario", "name", "a", "b")

    @functools.cached_property
    def time_parts(self) -> pandas.DataFrame:
        """A row for each part of the time, such as "matrix"."""
        return self._table("time_parts", "name", "a_s", "b_s", "change_s")

    @functools.cached_property
    def ops(self) -> pandas.DataFrame:
        """A row for each op on the critical paths."""
        return self._table("ops", "name", "a_s", "b_s", "change_s")


class Calibration(_Summarized):
    """A chip's constants, fitted to measured times."""

    chip_file: str
    """The chip with those constants, as YAML."""

    def __init__(self, output: _core.Output) -> None:
        super().__init__(output)
        self.chip_file = output.file
        self._inputs = output.inputs

    @property
    def constants(self) -> dict[str, float]:
        """Those that the measurements pin down."""
        return {name: self.summary["constants"][name] for name in self.summary.get("fitted", ())}

    @functools.cached_property
    def rows(self) -> pandas.DataFrame:
        """A row for each measurement, with its predictions before and after the fit."""
        return self._table("rows")

    def save(self, path: Path) -> None:
        """Writes the chip file, which a system names as its `chip`."""
        _core.save_file(path, self.chip_file, self._inputs)


def launch_of(source: _core.Source, path: Path | None, more_inputs: Inputs = ((), "")) -> str:
    """The result is plain text, so podsim's warnings are issued as Python warnings."""
    output = run_job("launch", lambda _: _core.launch(source))
    for warning in output.warnings:
        warnings.warn(warning, stacklevel=3)
    if path is not None:
        paths, fingerprints = output.inputs
        _core.save_file(path, output.file, ([*paths, *more_inputs[0]], fingerprints + more_inputs[1]))
    return output.file
