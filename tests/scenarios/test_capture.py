import csv
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
JAX_PYTHON = os.environ.get("PODSIM_JAX_PYTHON")


@pytest.mark.skipif(not JAX_PYTHON, reason="set PODSIM_JAX_PYTHON to a Python that has JAX")
def test_captured_programs_run_with_their_flops(podsim):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "scenarios/capture"), "JAX_PLATFORMS": "cpu"}
    subprocess.run(
        [JAX_PYTHON, "-B", Path(__file__).with_name("jax_programs.py")], cwd=podsim.folder, env=environment, check=True
    )

    podsim("sweep", "training/scenario.yaml", "-o", "out")
    with open(podsim.folder / "out/results.csv") as table:
        rows = list(csv.DictReader(table))
    assert [(row["status"], row["devices"]) for row in rows] == [("ok", "1"), ("ok", "4"), ("ok", "16")]
    assert all(float(row["matmul_flops"]) == 3 * 5 * 2 * 256 * 1024 * 1024 for row in rows)

    summary = podsim.json("run", "assorted/scenario.yaml", "--no-timeline")
    taps = 3 * 100 - 4  # Two fall on padding at each end.
    module = (podsim.folder / "assorted/step-8.hlo").read_text()
    batch = int(re.search(r"\[(\d+),100,64\]\S* convolution\(", module)[1])  # XLA may split it, or gather it.
    assert summary["matmul_flops"] == 3 * 2 * batch * taps * 32 * 64
    assert [text for text in summary["warnings"] if "bytes alone" in text or "not understood" in text] == []
    assert "permute" in [row["kind"] for row in summary["collectives"]]
