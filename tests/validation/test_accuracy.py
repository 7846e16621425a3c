import subprocess
import sys
from pathlib import Path


def test_no_validated_error_has_grown(podsim):
    done = subprocess.run(
        [sys.executable, "-B", Path(__file__).with_name("validate.py"), podsim.binary], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
