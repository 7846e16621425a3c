import csv
import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


class Podsim:
    """The binary, run in a scratch folder."""

    binary = os.environ.get("PODSIM", ROOT / "build" / "podsim")

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *args, status=0, **options):
        done = subprocess.run(
            [self.binary, *map(str, args)], cwd=self.folder, capture_output=True, text=True, timeout=600, **options
        )
        assert done.returncode in (status if isinstance(status, tuple) else [status]), done.stderr
        return done

    def status(self, *args):
        return subprocess.run([self.binary, *args], cwd=self.folder, capture_output=True, timeout=600).returncode

    def json(self, *args):
        return json.loads(self(*args, "--json").stdout)

    def write(self, name, content):
        if not isinstance(content, (str, bytes)):
            content = json.dumps(content)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def summary(self, content, *args):
        return self.json("run", self.write("s.yaml", content), *(args or ["--no-timeline"]))

    def refusal(self, content, command="run"):
        """The message with which a command refuses this scenario."""
        return self(command, self.write("s.yaml", content), status=2).stderr

    def table(self, path="out/results.csv"):
        with open(self.folder / path, newline="", encoding="utf-8") as rows:
            return list(csv.DictReader(rows))

    @staticmethod
    def warning_codes(summary):
        return [notice["code"] for notice in summary["notices"] if notice["level"] == "warning"]


@pytest.fixture
def podsim(tmp_path):
    return Podsim(tmp_path)


@pytest.fixture(scope="module")
def shared_podsim(tmp_path_factory):
    """For the fixtures whose runs serve several tests of a file."""
    return Podsim(tmp_path_factory.mktemp("shared"))


@pytest.fixture
def hostile():
    """A name that a page, a spreadsheet or a terminal could take for more than text."""
    return '=1+1</script><img src=x onerror="document.title=1">,"\xe9'


@pytest.fixture
def known_run(podsim, hostile):
    """On a ring of four at 100 GB/s, the gather takes 3/4 x size / 200 GB/s: 15 ms for 4 GB. It hides 10 ms of
    compute, and 20 ms more follow it."""

    def run(name="a.h5", size="4 GB", *more):
        override = {"ici_bandwidth": "100 GB/s", "ici_latency": "0 s", "peak_bf16": 1e14}
        ops = [
            {"name": "early", "allocate": "1 GiB"},
            {"free": "early"},
            {"name": "weights", "allocate": "3 GiB"},
            {"name": "gather", "collective": {"kind": "all_gather", "size": size, "axes": "x"}, "async": True},
            {"name": "layer/hidden", "compute": {"flops": 1e12}},
            {"name": hostile, "compute": {"flops": 2e12, "bytes": 1e6}, "after": "gather", "source": "m.py:7"},
        ]
        system = {"slice": "v5p-128", "ideal": True, "override": override}
        return podsim.summary({"system": system, "workload": {"program": {"ops": ops}}}, "-o", name, *more)

    return run
