"""Runs clang-tidy on the units of a build, and skips each that was clean before with the same inputs."""

import argparse
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).absolute().parents[1]
CONFIG = ROOT / ".clang-tidy"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "podsim" / "clang-tidy"
# GCC has warnings that Clang lacks, and its own library uses what Clang calls deprecated.
UNHEARD = ["unknown-warning-option", "deprecated-declarations"]
TIDY = ["clang-tidy-22", "--quiet", f"--config-file={CONFIG}", *(f"--extra-arg=-Wno-{name}" for name in UNHEARD)]


@dataclass(frozen=True)
class Unit:
    source: Path
    compiler: str
    flags: list[str]


def units_of(build: Path) -> list[Unit]:
    """All that the build compiles, apart from generated code and precompiled headers."""
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.suffix != ".cc" or source.resolve().is_relative_to(build.resolve() / "generated"):
            continue
        compiler, *flags = shlex.split(entry["command"])
        # Clang cannot read GCC's precompiled header. Without it, a missing include is found too.
        for option in ("-include", "-o", "-c"):
            if option in flags:
                at = flags.index(option)
                del flags[at:at + 2]
        units.append(Unit(source, compiler, flags))
    return units


@functools.cache
def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def key_of(unit: Unit, version: str) -> str:
    """Stands for all that a verdict depends on, and is the same in any copy of the checkout."""
    rule = subprocess.check_output([unit.compiler, *unit.flags, "-M", unit.source], text=True)
    files = [CONFIG, *map(Path, shlex.split(rule.replace("\\\n", " "))[1:])]
    words = [version, *TIDY, *unit.flags, *(f"{file} {digest_of(file)}" for file in files)]
    return hashlib.sha256("\n".join(words).replace(str(ROOT), "").encode()).hexdigest()


def is_clean(unit: Unit, version: str) -> bool:
    verdict = CACHE / key_of(unit, version)
    if verdict.exists():
        return True
    done = subprocess.run([*TIDY, unit.source, "--", *unit.flags], capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout + done.stderr, end="", flush=True)
        return False
    print(f"clang-tidy: {os.path.relpath(unit.source, ROOT)} is clean", flush=True)
    verdict.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of a finished build")
    parser.add_argument("word", nargs="?", default="", help="check only the units with this in their file's name")
    arguments = parser.parse_args()
    units = [unit for unit in units_of(arguments.build) if arguments.word in unit.source.name]
    if not units:
        parser.error("there is no such unit")
    about = subprocess.check_output([TIDY[0], "--version"], text=True)
    version = next(line for line in about.splitlines() if "version" in line)  # Another line names the processor.
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(functools.partial(is_clean, version=version), units))
    print(f"clang-tidy: {sum(verdicts)} of {len(units)} units are clean")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
