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
            [self.binary, *map(str, args)], cwd=self.folder, capture_output=True, text=True, **options
        )
        assert done.returncode == status, done.stderr
        return done

    def json(self, *args):
        return json.loads(self(*args, "--json").stdout)

    def write(self, name, content):
        if not isinstance(content, (str, bytes)):
            content = json.dumps(content)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def summary(self, content, *args):
        return self.json("run", self.write("s.yaml", content), *(args or ["--no-timeline"]))


@pytest.fixture
def podsim(tmp_path):
    return Podsim(tmp_path)
