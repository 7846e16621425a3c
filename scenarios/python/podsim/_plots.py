"""Each function draws a new figure with pyplot, so that a notebook shows it, and returns its main axes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas
    import xarray
    from matplotlib.axes import Axes

_DAY_S = 86400


def _new_axes(**options: Any) -> Any:
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(9, 4.5), layout="constrained", **options)[1]


def _with_legend(axes: Axes) -> Axes:
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return axes


def usage(arrays: xarray.Dataset, summary: Mapping[str, Any]) -> Axes:
    busy, memory = _new_axes(nrows=2, sharex=True, height_ratios=[2, 1])
    edges = [*arrays.time.values, arrays.time.values[-1] + arrays.attrs["bin_s"]]
    for name, label in [("mxu", "MXU"), ("vpu", "vector unit"), ("hbm_bandwidth", "HBM bandwidth")]:
        busy.stairs(arrays[name].weighted(arrays.device_count).mean("device_row"), edges, label=label)
    busy.stairs(arrays.link.values.max(axis=1, initial=0), edges, label="busiest link")
    title = f"{summary['chip']} {summary['shape']}: {summary['time_s']:.3g} s"
    busy.set(ylabel="busy share", ylim=(0, 1.05), title=title)
    memory.stairs(arrays.hbm_bytes.max("device_row") / 2**30, edges, fill=True, color="0.6")
    memory.set(xlabel="time (s)", ylabel="HBM (GiB)", xlim=(edges[0], edges[-1]), ylim=(0, None))
    return _with_legend(busy)


def requests(table: pandas.DataFrame) -> Axes:
    axes = _new_axes()
    for name, label in [("last_token_s", "to the last token"), ("first_token_s", "to the first token")]:
        axes.plot(table["arrival_s"], table[name] - table["arrival_s"], ".", markersize=3, label=label)
    axes.set(xlabel="arrival (s)", ylabel="wait (s)", yscale="log")
    return _with_legend(axes)


def goodput(fabrics: Mapping[str, xarray.Dataset]) -> Axes:
    axes = _new_axes()
    for name, arrays in fabrics.items():
        axes.plot(arrays.time / _DAY_S, arrays.goodput.mean("seed"), label=name)
    axes.set(xlabel="time (days)", ylabel="goodput", ylim=(0, 1.05))
    return _with_legend(axes)


def comparison(ops: pandas.DataFrame) -> Axes:
    axes = _new_axes()
    for category, own in ops.groupby("category"):
        label = str(category).replace("$", r"\$")  # A profile's names are text, and no formulas.
        axes.loglog(own["measured_s"], own["predicted_s"], ".", label=label)
    typical = ops["measured_s"].max()
    axes.axline((typical, typical), (typical / 2, typical / 2), color="0.6", linewidth=0.8)
    axes.set(xlabel="measured (s)", ylabel="predicted (s)")
    return _with_legend(axes)
