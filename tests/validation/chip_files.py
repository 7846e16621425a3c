"""Reads and writes the constants in the data files of chips and stacks."""
import json
import re
from pathlib import Path

from cases import HERE

CHIPS = HERE.parents[1] / "models" / "chips" / "data"
STACKS = HERE.parents[1] / "models" / "stacks" / "data"
CALIBRATION = re.compile(r"calibration \{\n(.*?)\}\n", re.DOTALL)
SOURCE = re.compile(r"sources \{\n  figures: (\[.*?\])\n(.*?)\}\n", re.DOTALL)


def path_of(chip: str) -> Path:
    return CHIPS / f"{chip}.textproto"


def all_chips() -> list[str]:
    return sorted(path.stem for path in CHIPS.iterdir())


def figure(chip: str, name: str) -> float:
    """Zero if the file does not give it."""
    found = re.search(rf"^ *{name}: (\S+)", path_of(chip).read_text(), re.MULTILINE)
    return float(found[1]) if found else 0


def write_constants(chip: str, values: dict[str, float], status: str, origin: str) -> None:
    """Sets these constants, and makes `origin` their only source."""
    if not values:
        return

    def with_values(block: re.Match[str]) -> str:
        lines = dict(line.strip().split(": ") for line in block[1].splitlines())
        lines |= {name: str(value) for name, value in values.items()}
        return "calibration {\n" + "".join(f"  {name}: {value}\n" for name, value in lines.items()) + "}\n"

    def without_values(source: re.Match[str]) -> str:
        figures = json.loads(source[1])
        others = [name for name in figures if name not in values]
        if others == figures:
            return source[0]
        return f"sources {{\n  figures: {json.dumps(others)}\n{source[2]}}}\n" if others else ""

    text = SOURCE.sub(without_values, CALIBRATION.sub(with_values, path_of(chip).read_text()))
    text += f'sources {{\n  figures: {json.dumps(list(values))}\n  status: {status}\n  from: "{origin}"\n}}\n'
    path_of(chip).write_text(text)


def write_stack_constant(stack: str, name: str, value: float, status: str, origin: str) -> None:
    """The file must already give the constant, with a source of its own. Its exceptions stay as they are."""
    path, of_server, name = STACKS / f"{stack}.textproto", "." in name, name.split(".")[-1]
    text = re.sub(rf"(?m)^( {{{4 if of_server else 2}}}{name}:) .*", rf"\1 {value}", path.read_text())
    source = rf'(\n {{4}}figures: \["{name}"\]\n +status:) \w+(\n +from:) .*'
    path.write_text(re.sub(source, rf'\1 {status}\2 "{origin}"', text))
