"""What a run and a comparison return. They print as the commands do, in a terminal or a notebook."""

from __future__ import annotations

import functools
import html
from typing import TYPE_CHECKING, Any

from podsim import _plots
from podsim._errors import InputError
from podsim._timeline import Inputs, Report, Timeline

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes


class _Summarized:
    summary: dict[str, Any]
    """All that `--json` prints."""

    def __init__(self, summary: dict[str, Any], text: str) -> None:
        self.summary = summary
        self._text = text

    @property
    def warnings(self) -> list[str]:
        """The assumptions that bear on the result. `summary["notices"]` has their codes, and the notes too."""
        return list(self.summary["warnings"])

    def __repr__(self) -> str:
        return "\n".join([self._text, *(f"warning: {warning}" for warning in self.warnings)]).rstrip()

    def _repr_html_(self) -> str:
        items = "".join(f"<li>Warning: {html.escape(warning)}</li>" for warning in self.warnings)
        # The classes keep a notebook from reading two dollar amounts as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore"><pre>{html.escape(self._text)}</pre><ul>{items}</ul></div>'


class Result(_Summarized):
    """One simulated run."""

    def __init__(self, summary: dict[str, Any], text: str, timeline: Timeline | None) -> None:
        super().__init__(summary, text)
        self._timeline = timeline

    @property
    def time_s(self) -> float:
        return float(self.summary["time_s"])

    @property
    def fits(self) -> bool:
        """Whether the fullest device has room for it in HBM."""
        return bool(self.summary.get("fits", True))

    @property
    def timeline(self) -> Timeline:
        if self._timeline is None:
            raise InputError("error: this run recorded no timeline\n  hint: leave out timeline=False")
        return self._timeline

    def plot(self) -> Axes:
        """Draws the timeline."""
        return self.timeline.plot()

    def report(self) -> Report:
        """Says why the run took as long as it did."""
        return self.timeline.report()


class Comparison(_Summarized):
    """A profile's measured times beside their predictions. Each table has its largest miss first."""

    def __init__(self, summary: dict[str, Any], text: str, page: str, inputs: Inputs) -> None:
        super().__init__(summary, text)
        self._report = Report(summary, text, page, inputs)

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
        return self._report

    def _table(self, key: str) -> pandas.DataFrame:
        import pandas

        return pandas.DataFrame(self.summary[key])
