"""The HDF5 file of a run, as tables with names."""

from __future__ import annotations

import contextlib
import functools
import html
import io
import json
import os
import pathlib
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from podsim import _core, _plots
from podsim._errors import InputError
from podsim._jobs import run_job
from podsim._scenario import Path

if TYPE_CHECKING:
    import h5py
    import pandas
    import xarray
    from matplotlib.axes import Axes

Inputs = tuple[Sequence[Path], str]  # What a file may not be saved over: some paths, and a text with fingerprints.


@dataclass(frozen=True, repr=False)
class Report:
    """It prints as text, and a notebook shows its page."""

    data: dict[str, Any]
    text: str
    html: str
    _inputs: Inputs = ((), "")

    def save(self, path: Path) -> None:
        """Writes the page, which opens offline."""
        _core.save_file(path, self.html, self._inputs)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 80vh; min-height: 600px; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


class Timeline:
    """Each part is read when it is first asked for, and no file stays open."""

    def __init__(self, file: Path | bytes) -> None:
        self._file: pathlib.Path | bytes = file if isinstance(file, bytes) else pathlib.Path(file).absolute()

    @functools.cached_property
    def summary(self) -> dict[str, Any]:
        """All that `--json` printed for the run."""
        with self._open() as file:
            return dict(json.loads(file["summary"][()]))

    @functools.cached_property
    def ops(self) -> pandas.DataFrame:
        """A row for each op of the program, with its `source` line, `count` and `mean_s`."""
        return self.table("ops")

    @functools.cached_property
    def spans(self) -> pandas.DataFrame:
        """A row for each execution of an op, with the op's `name`, `kind` and `source`."""
        return self.table("spans").join(self.ops[["name", "kind", "source"]], on="op")

    @functools.cached_property
    def links(self) -> pandas.DataFrame:
        """A row for each directed link."""
        return self.table("links")

    @functools.cached_property
    def usage(self) -> xarray.Dataset:
        """The load of units, memory and links over `time`."""
        return self.arrays("usage")

    def arrays(self, group: str) -> xarray.Dataset:
        """Any group of the file, as it is stored."""
        import xarray

        with self._open() as file:
            if group not in file:
                held = ", ".join(name for name in file if hasattr(file[name], "keys"))
                raise InputError(f"error: this {file.attrs['format']} file has no {group}\n  hint: it has {held}")
            variables = {name: _variable(name, array) for name, array in file[group].items()}
            return xarray.Dataset(variables, attrs=dict(file[group].attrs))

    def table(self, group: str) -> pandas.DataFrame:
        """Any group, such as "buffers" or "requests", with names for its codes and with its times in seconds."""
        import pandas

        arrays = self.arrays(group)
        table = arrays.to_dataframe()
        for name, array in arrays.data_vars.items():
            meanings = array.attrs.get("flag_meanings", "").split()
            if meanings == ["no", "yes"]:
                table[name] = table[name].astype(bool)
            elif meanings:
                names = table[name].map(dict(zip(array.attrs["flag_values"], meanings)))
                table[name] = pandas.Categorical(names, meanings)
            elif array.attrs.get("units") == "ps":
                table[str(name).removesuffix("_ps") + "_s"] = table.pop(name) / 1e12
        return table

    def plot(self) -> Axes:
        """Draws usage and memory over time; for serving, each request's waits; for a fleet, its goodput."""
        if "serving" in self.summary:
            return _plots.requests(self.table("requests"))
        if "fleet" in self.summary:
            with self._open() as file:
                fabrics = [name for name in ("optical", "fixed") if name in file]
            return _plots.goodput({name: self.arrays(name) for name in fabrics})
        return _plots.usage(self.usage, self.summary)

    def report(self) -> Report:
        """Says why the run took as long as it did."""

        def work(_: _core.Job) -> _core.Output:
            with self._on_disk() as path:
                return _core.report(path)

        output = run_job("report", work)
        return Report(json.loads(output.json), output.text, output.file, output.inputs)

    def __repr__(self) -> str:
        return f"<podsim.Timeline {'in memory' if isinstance(self._file, bytes) else self._file}>"

    @contextlib.contextmanager
    def _on_disk(self) -> Iterator[pathlib.Path]:
        if not isinstance(self._file, bytes):
            yield self._file
            return
        with tempfile.TemporaryDirectory(prefix="podsim-") as folder:
            path = pathlib.Path(folder, "timeline.h5")
            path.write_bytes(self._file)
            yield path

    @contextlib.contextmanager
    def _open(self) -> Iterator[h5py.File]:
        import h5py

        with h5py.File(io.BytesIO(self._file) if isinstance(self._file, bytes) else self._file, locking=False) as file:
            yield file


def _variable(name: str, array: h5py.Dataset) -> tuple[list[str], Any, dict[str, Any]]:
    axes = [name] if array.is_scale else [axis[0].name.rpartition("/")[2] for axis in array.dims]
    values = array.asstr()[()] if array.dtype.kind == "O" else array[()]
    return axes, values, {key: array.attrs[key] for key in array.attrs if key.islower() and not key.startswith("_")}


def _check_chunks(_: str, array: h5py.HLObject) -> None:
    """HDF5 checks a chunk only when it reads it."""
    for chunk in array.iter_chunks() if getattr(array, "fletcher32", False) else ():
        array[chunk]


def open_timeline(path: Path) -> Timeline:
    """Opens a file that `run` or `podsim run` wrote, and refuses one that is damaged."""
    if not isinstance(path, (str, os.PathLike)):
        raise InputError(f"error: open_timeline takes the path of a file, and got a {type(path).__name__}\n"
                         "  hint: the timeline of a result is `result.timeline`")
    _core.check_run_file(path)
    timeline = Timeline(path)
    try:
        with timeline._open() as file:
            file.visititems(_check_chunks)
    except (OSError, RuntimeError) as error:
        raise InputError(f"{path}: error: the file is damaged; copy it again, or run its scenario again") from error
    return timeline
