import subprocess
import sys
from pathlib import Path


def test_measured_servers_are_within_their_limit(podsim):
    script = Path(__file__).with_name("serving.py")
    done = subprocess.run([sys.executable, "-B", script, podsim.binary], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
