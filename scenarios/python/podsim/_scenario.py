"""Hands Python values to the simulator, which reads them as JSON."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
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


def variation(field: str, values: Iterable[Any]) -> str:
    """An argument of --vary."""
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"{field}: error: {values!r} is no list of values\n  hint: write [{values!r}]")
    return f"{field}={to_json(list(values))}"


@contextlib.contextmanager
def source_of(scenario: Scenario, settings: Settings | None) -> Iterator[_core.Source]:
    """A dict has no lines, so an error raised within names the dict's field instead."""
    assignments = [f"{field}={'' if value is None else to_json(value)}" for field, value in (settings or {}).items()]
    if not isinstance(scenario, Mapping):
        yield _core.Source(os.fspath(scenario), None, assignments)
        return
    text = to_json(scenario, indent=1)
    try:
        yield _core.Source(_NAME_OF_A_DICT, text, assignments)
    except InputError as error:
        place = rf"^{_NAME_OF_A_DICT}:(\d+):\d+"
        raise InputError(re.sub(place, lambda found: _field_at(text, int(found[1])), str(error))) from None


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
