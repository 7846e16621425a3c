"""Hands Python values to the simulator, which reads them as JSON."""

import contextlib
import dataclasses
import json
import os
import pathlib
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from podsim import _core
from podsim._errors import InputError

Path = str | os.PathLike[str]
Scenario = Path | Mapping[str, Any]
Settings = Mapping[str, Any]

_NAME_OF_A_DICT = "<scenario>"


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # Arrays and scalars of NumPy, JAX and pandas.
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    raise InputError(f"error: a scenario cannot hold {value!r}\n  hint: give numbers, text, paths, lists and dicts")


def to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, default=_plain, ensure_ascii=False, indent=indent)


def listed(field: str, values: Iterable[Any]) -> list[Any]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"{field}: error: {values!r} is no list of values\n  hint: write [{values!r}]")
    return list(values)


def _by_field(parameter: str, given: Mapping[str, Any] | None, example: str) -> Mapping[str, Any]:
    """The command takes these as a list of texts, which is easily carried over."""
    if given is not None and not hasattr(given, "items"):
        raise InputError(f"{parameter}: error: {given!r} is no dict\n  hint: write {parameter}={example}")
    return given or {}


def settings_of(given: Settings | None) -> Settings:
    return _by_field("set", given, '{"system.slice": "v5p-256"}')


def grid_of(given: Mapping[str, Iterable[Any]] | None) -> Mapping[str, Iterable[Any]]:
    return _by_field("vary", given, '{"system.slice": ["v5p-256", "v5p-512"]}')


def variation(field: str, values: Iterable[Any]) -> str:
    """An argument of --vary."""
    return f"{field}={to_json(listed(field, values))}"


@contextlib.contextmanager
def source_of(scenario: Scenario, settings: Settings | None, folder: str = "") -> Iterator[_core.Source]:
    """A dict has no lines, so an error raised within names the dict's field instead. `folder` is the current one."""
    assignments = [f"{field}={'' if value is None else to_json(value)}"
                   for field, value in settings_of(settings).items()]
    if not isinstance(scenario, Mapping):
        yield _core.Source(os.path.join(folder, scenario), None, assignments)
        return
    text, name = to_json(scenario, indent=1), os.path.join(folder, _NAME_OF_A_DICT)
    try:
        yield _core.Source(name, text, assignments)
    except InputError as error:
        place = rf"^{re.escape(name)}:(\d+):\d+"
        raise InputError(re.sub(place, lambda found: _field_at(text, int(found[1])), str(error))) from None


@dataclasses.dataclass(frozen=True)
class Origin:
    """What a result was run from, so that it can be asked for again: as it was then, or not at all."""

    scenario: Scenario
    settings: Settings
    folder: str
    stamps: Mapping[pathlib.Path, tuple[int, int] | None]
    module: str | None = None  # Of a traced function, whose file is gone.

    @classmethod
    def of(cls, scenario: Scenario, settings: Settings | None, inputs: Sequence[pathlib.Path]) -> "Origin":
        scenario, settings = json.loads(to_json([scenario, settings or {}]))  # The caller may change its own.
        return cls(scenario, settings or {}, os.getcwd(), {path: _stamp(path) for path in inputs})

    def holding(self, module: str, path: pathlib.Path) -> "Origin":
        stamps = {own: stamp for own, stamp in self.stamps.items() if own.resolve() != path.resolve()}
        return dataclasses.replace(self, stamps=stamps, module=module)

    @contextlib.contextmanager
    def source(self, more: Settings | None = None) -> Iterator[_core.Source]:
        for path, stamp in self.stamps.items():
            if _stamp(path) != stamp:
                raise InputError(f"{path}: error: this has changed since the run\n  hint: run the scenario again")
        settings = dict(self.settings)
        with contextlib.ExitStack() as stack:
            if self.module is not None:
                path = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="podsim-")), "step.mlir")
                path.write_bytes(self.module.encode())
                settings = {"workload.hlo.path": path} | settings
            yield stack.enter_context(source_of(self.scenario, overlaid(settings, settings_of(more)), self.folder))


def overlaid(settings: Settings, later: Settings) -> Settings:
    """Settings take effect in their order, so the later ones go last."""
    return {field: value for field, value in settings.items() if field not in later} | dict(later)


def _stamp(path: pathlib.Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.is_file() else None


def _field_at(text: str, line_number: int) -> str:
    """The path of the value on that line, in JSON that is indented by one space for each level."""
    path: list[str | int] = []
    for line in text.split("\n")[1:line_number]:
        content = line.lstrip()
        if content.startswith(("}", "]")):
            continue
        depth = len(line) - len(content) - 1
        before = path[depth] if depth < len(path) else -1
        key = re.match(r'"((?:[^"\\]|\\.)*)": ', content)
        path[depth:] = [key[1] if key else int(before) + 1]
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".") or "scenario"
