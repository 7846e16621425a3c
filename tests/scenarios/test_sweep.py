import csv
import os
import shutil
import signal
import subprocess
import time

import h5py
import pytest

SCENARIO = {"system": {"slice": "v5e-4"}, "workload": {"diffusion": {"batch_per_device": 1, "steps": 1}}}


def rows(podsim, folder):
    with open(podsim.folder / folder / "results.csv", newline="") as table:
        return list(csv.DictReader(table))


def test_rows_equal_single_runs_and_a_bad_point_is_a_row(podsim):
    podsim("sweep", podsim.write("s.yaml", SCENARIO), "--vary", "system.slice=v5e-4,v5e-16,=1+1", "-o", "out")
    small, large, bad = rows(podsim, "out")
    assert float(small["time_s"]) == podsim.summary(SCENARIO)["time_s"]
    assert (float(large["speedup"]), float(large["scaling_efficiency"])) == pytest.approx((4, 1))
    assert (bad["status"], bad["system.slice"]) == ("invalid", "'=1+1") and "not the name of a slice" in bad["message"]
    assert h5py.File(podsim.folder / "out/results.h5")["time_s"][0] == float(small["time_s"])


def test_shards_and_threads_change_nothing(podsim):
    entries = [
        {"slices": {"chip": "v5p", "max_chips": 256, "all_shapes": True}},
        {"path": "workload.diffusion.steps", "range": {"from": 1, "to": 4, "factor": 2}},
    ]
    podsim("sweep", podsim.write("s.yaml", SCENARIO | {"sweep": entries}), "-j", 1, "-o", "plain")
    podsim("sweep", "s.yaml", "--shard", "1/2", "-j", 4, "-o", "shards")
    assert not (podsim.folder / "shards/results.csv").exists()
    array = {"SLURM_ARRAY_TASK_ID": "1", "SLURM_ARRAY_TASK_MIN": "1", "SLURM_ARRAY_TASK_COUNT": "2"}
    podsim("sweep", "s.yaml", "--shard", "auto", "-o", "shards", env=os.environ | array)
    assert rows(podsim, "shards") == rows(podsim, "plain") and len(rows(podsim, "plain")) == 9 * 3


def test_a_second_run_does_only_what_changed(podsim):
    def sweep(size):
        podsim.write("f.csv", f"src,dst,bytes,start_s\n0,1,{size},0\n")
        podsim("sweep", "s.yaml", "-o", "out")
        return float(rows(podsim, "out")[0]["link_bytes"]), next((podsim.folder / "out/points").iterdir()).stat().st_ino

    podsim.write("s.yaml", SCENARIO | {"workload": {"traffic": {"path": "f.csv"}}})
    assert sweep(1000) == sweep(1000)
    assert sweep(2000)[0] == 2000


def test_mpirun_shares_the_points(podsim):
    if not shutil.which("mpirun") or b"(Open MPI) 4." not in subprocess.check_output(["mpirun", "--version"]):
        pytest.skip("it needs Open MPI 4; version 5 refuses to keep to the loopback interface")
    sweep = ["sweep", podsim.write("s.yaml", SCENARIO), "--vary", "workload.diffusion.steps=1,2,3,4,5,6,7"]
    podsim(*sweep, "-o", "plain")
    loopback = ["--host", "localhost:3", "--mca", "oob_tcp_if_include", "lo", "--mca", "btl", "self"]
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    command = ["mpirun", *loopback, *as_root, "-n", "3", podsim.binary, *sweep, "--shard", "auto", "-o", "mpi"]
    subprocess.run(command, cwd=podsim.folder, check=True, timeout=120, stdin=subprocess.DEVNULL)
    assert rows(podsim, "mpi") == rows(podsim, "plain")


def test_a_path_in_another_spelling_is_the_same_path(podsim):
    podsim.write("s.yaml", SCENARIO | {"sweep": [{"path": "system.slice", "values": ["v6e-4"]}]})
    podsim("sweep", "s.yaml", "--vary", "System.Slice =v5e-4,v5e-8", "-o", "out")
    assert [(row["system.slice"], row["speedup"]) for row in rows(podsim, "out")] == [("v5e-4", "1"), ("v5e-8", "2")]


def test_an_interrupted_sweep_leaves_only_whole_points(podsim):
    entry = {"path": "workload.collective.size", "range": {"from": 1, "to": 100_000, "step": 1}}
    podsim.write("s.yaml", SCENARIO | {"workload": {"collective": {"kind": "broadcast"}}, "sweep": [entry]})
    for trial in range(10):
        points = podsim.folder / f"{trial}/points"
        command = [podsim.binary, "sweep", "s.yaml", "-j", "4", "-o", f"{trial}"]
        with subprocess.Popen(command, cwd=podsim.folder) as own:
            while own.poll() is None and not list(points.glob("*.pb")):
                time.sleep(0.01)
            own.terminate()
        assert own.returncode == -signal.SIGTERM and {path.suffix for path in points.iterdir()} == {".pb"}
