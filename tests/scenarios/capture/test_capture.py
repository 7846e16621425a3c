import csv
import os
import re
import runpy
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy
import pytest

ROOT = Path(__file__).resolve().parents[3]
JAX_PYTHON = os.environ.get("PODSIM_JAX_PYTHON")


@pytest.mark.skipif(not JAX_PYTHON, reason="set PODSIM_JAX_PYTHON to a Python that has JAX")
def test_captured_programs_run_with_their_flops(podsim):
    settings = {"PYTHONPATH": str(ROOT / "scenarios/capture"), "JAX_PLATFORMS": "cpu", "TPU_SKIP_MDS_QUERY": "1"}
    environment = os.environ | settings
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

    summary = podsim.json("run", "offloading/scenario.yaml", "--no-timeline")
    assert summary["host_peak_bytes"] >= 4 * 4 * 256 * 512 * 2  # Four layers of each of a host's four devices.


@pytest.fixture
def capture(tmp_path):
    """Captures into `tmp_path`, with a given text in place of what JAX would compile."""
    function = runpy.run_path(ROOT / "scenarios/capture/podsim_capture.py")["capture"]
    function.__globals__["partitioned_hlo"] = lambda step: step.function
    return lambda text, devices=4, arguments=(), **options: function(
        text, arguments, SimpleNamespace(size=devices, shape={"data": devices}), tmp_path, **options)


@pytest.mark.parametrize("options, kind, message", [
    ({"chip": "v5p-128"}, ValueError, 'write chip="v5p"'),
    ({"chip": "tpu7x-4x4x4"}, ValueError, 'write chip="tpu7x"'),
    ({"arguments": {"x": 1}}, TypeError, "must be a tuple"),
])
def test_a_slip_is_refused_before_anything_is_written(tmp_path, capture, options, kind, message):
    with pytest.raises(kind, match=message):
        capture("text", **options)
    assert not (tmp_path / "scenario.yaml").exists()


def test_a_step_without_a_mesh_is_refused(tmp_path):
    write = runpy.run_path(ROOT / "scenarios/capture/podsim_capture.py")["_write"]
    with pytest.raises(TypeError, match="podsim_capture.Step"):
        write([SimpleNamespace(function=abs, arguments=(1,), tokens=None)], tmp_path, "v5p")


def test_tokens_may_be_a_number_of_numpys(capture):
    assert '"tokens": 8192}' in capture("text", tokens=numpy.prod([8, 1024])).read_text()


def test_further_slices_run_copies_of_a_captured_step(podsim, capture):
    scenario = capture("HloModule m, num_partitions=4\nENTRY e {\n  x = f32[8] parameter(0)\n"
                       "  ROOT y = f32[32] all-gather(x), replica_groups={{0,1,2,3}}, dimensions={0}\n}\n")
    summary = podsim.json("run", scenario, "--set", "system.slices=2", "--no-timeline")
    assert summary["devices"] == 8 and "2 data-parallel replicas" in summary["warnings"][0]


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize("name", ["scenario.yaml", "step-4.hlo"])
def test_a_capture_spares_a_file_of_the_users(tmp_path, capture, name, is_edited):
    if is_edited:
        capture("first")
    (tmp_path / name).write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(FileExistsError, match=name):
        capture("second")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_capture_replaces_its_own_files_unless_they_are_read_only(tmp_path, capture):
    module = tmp_path / "step-4.hlo"
    capture("first")
    module.chmod(0o600)
    capture("other", devices=8)
    capture("second")
    assert (module.read_text(), module.stat().st_mode & 0o777) == ("second", 0o600)
    module.chmod(0o400)
    with pytest.raises(PermissionError, match="read-only"):
        capture("third")
