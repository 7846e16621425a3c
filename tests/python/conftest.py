"""These tests are of the installed package, with JAX. `./dev test-python` installs both and runs them."""
import importlib.util
import os
import subprocess
import sys

import pytest

os.environ.update(JAX_PLATFORMS="cpu", TPU_SKIP_MDS_QUERY="1", MPLBACKEND="agg")

if importlib.util.find_spec("podsim") is None:
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command():
    """Runs the `podsim` that pip installed."""

    def run(*words, status=0):
        program = os.path.join(os.path.dirname(sys.executable), "podsim")
        done = subprocess.run([program, *map(str, words)], capture_output=True, text=True, timeout=600)
        assert done.returncode == status, done.stderr
        return done

    return run
