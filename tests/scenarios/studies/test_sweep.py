import math
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import h5py
import pytest

ROOT = Path(__file__).resolve().parents[3]
SCENARIO = {"system": {"slice": "v5e-4"}, "workload": {"diffusion": {"batch_per_device": 1, "steps": 1}}}


def test_rows_equal_single_runs_and_a_bad_point_is_a_row(podsim):
    podsim("sweep", podsim.write("s.yaml", SCENARIO), "--vary", "system.slice=v5e-4,v5e-16,=1+1", "-o", "out")
    small, large, bad = podsim.table()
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
    plain = podsim.table("plain/results.csv")
    assert podsim.table("shards/results.csv") == plain and len(plain) == 9 * 3


def test_a_second_run_does_only_what_changed(podsim):
    def sweep(size):
        podsim.write("f.csv", f"src,dst,bytes,start_s\n0,1,{size},0\n")
        podsim("sweep", "s.yaml", "-o", "out")
        return float(podsim.table()[0]["link_bytes"]), next((podsim.folder / "out/points").iterdir()).stat().st_ino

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
    assert podsim.table("mpi/results.csv") == podsim.table("plain/results.csv")


def test_a_path_in_another_spelling_is_the_same_path(podsim):
    podsim.write("s.yaml", SCENARIO | {"sweep": [{"path": "system.slice", "values": ["v6e-4"]}]})
    podsim("sweep", "s.yaml", "--vary", "System.Slice =v5e-4,v5e-8", "-o", "out")
    assert [(row["system.slice"], row["speedup"]) for row in podsim.table()] == [("v5e-4", "1"), ("v5e-8", "2")]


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


def test_an_ignored_signal_stays_ignored(podsim):
    entry = {"path": "workload.collective.size", "range": {"from": 1, "to": 100_000, "step": 1}}
    podsim.write("s.yaml", SCENARIO | {"workload": {"collective": {"kind": "broadcast"}}, "sweep": [entry]})
    with subprocess.Popen(["nohup", podsim.binary, "sweep", "s.yaml", "-o", "out"], cwd=podsim.folder) as own:
        for number in [signal.SIGHUP, signal.SIGTERM]:
            before = len(list(podsim.folder.glob("out/points/*.pb")))
            while own.poll() is None and len(list(podsim.folder.glob("out/points/*.pb"))) < before + 50:
                time.sleep(0.01)
            own.send_signal(number)
    assert own.returncode == -signal.SIGTERM


def test_a_bad_value_is_placed_and_spoils_only_its_own_points(podsim):
    podsim.write(
        "s.yaml",
        "system: {slice: v5e-4}\nworkload:\n  collective: {kind: all_gather}\nsweep:\n"
        "  - {path: workload.collective.size, values: [1 MB, much, null]}\n",
    )
    podsim("sweep", "s.yaml", "--vary", "mesh=a=4,a=3", "-o", "out")
    flag, value, missing = "'--vary mesh", "s.yaml:5:53", "s.yaml:3:15"
    assert [row["message"].split(": ")[0] for row in podsim.table()] == ["", flag, value, value, missing, missing]


def test_paths_reach_into_lists_and_meshes(podsim):
    def scenario(a, b, size):
        ops = [{"delay": "1 us"}, {"collective": {"kind": "all_gather", "size": size, "axes": "b"}}]
        return {"system": {"slice": "v5e-16"}, "mesh": {"a": a, "b": b}, "workload": {"program": {"ops": ops}}}

    varied = ["mesh.a=-1,4", "mesh.b=2,4", "workload.program.ops[1].collective.size=1000,1000000"]
    podsim("sweep", podsim.write("base.yaml", scenario(1, 16, 1)), *(f"--vary={one}" for one in varied), "-o", "out")
    table = podsim.table()
    assert [row["status"] for row in table] == ["ok"] * 4 + ["invalid"] * 2 + ["ok"] * 2
    for row in table[:4] + table[6:]:
        assert float(row["time_s"]) == podsim.summary(scenario(*list(row.values())[:3]))["time_s"]


def test_a_second_kind_of_workload_is_refused_and_not_swapped_in(podsim):
    podsim("sweep", podsim.write("s.yaml", SCENARIO), "--vary", "workload.traffic.path=null,f.csv", "-o", "out")
    plain, doubled = podsim.table()
    assert plain["status"] == "ok" and "cannot stand together" in doubled["message"]


def test_a_released_folder_resumes_without_its_stale_points(podsim):
    points = Path(shutil.copytree(ROOT / "tests/formats/sweep-v1", podsim.folder / "old")) / "points"
    stale = {path: path.read_bytes() for path in points.iterdir()}
    for folder in ["old", "new"]:
        podsim("sweep", "old/scenario.yaml", "-o", folder)
    assert podsim.table("old/results.csv") == podsim.table("new/results.csv")
    assert len(list(points.iterdir())) == 2 * len(stale) and all(path.read_bytes() == stale[path] for path in stale)


def test_the_fingerprint_follows_models_and_data_and_nothing_else(tmp_path):
    files = {"models/chips/data/v4.textproto": "a", "engine/sim/engine.cc": "b", "scenarios/scenario.proto": "c"}

    def fingerprint(tree):
        root = tmp_path / f"tree {len(list(tmp_path.iterdir()))}"
        for name, content in tree.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(content)
        script = ROOT / "cmake/ModelFingerprint.cmake"
        subprocess.run(["cmake", f"-DROOT={root}", f"-DOUTPUT={root}/out", "-P", script], check=True)
        return (root / "out").read_text()

    assert fingerprint(files) == fingerprint(files | {"docs/model.md": "d", "scenarios/cli/main.cc": "e"})
    changed = [files | {name: "changed"} for name in [*files, "models/kernels/new.h"]]
    assert len({fingerprint(tree) for tree in [files, *changed]}) == 5


def test_a_load_sweep_shows_latencies_and_its_frontier_meets_the_target(podsim):
    work = {"model": "gemma-2b", "requests_per_s": 1, "requests": 300, "input_tokens": 1000, "output_tokens": 4}
    scenario = {"system": {"slice": "v6e-1"}, "workload": {"serving": work | {"target": {"first_token": "100 ms"}}}}
    scenario["sweep"] = [{"path": "workload.serving.requests_per_s", "values": [5, 20, 1000]}]
    assert "first_token.p99_s" in podsim("sweep", podsim.write("s.yaml", scenario), "-o", "out").stdout
    report = podsim.json("report", "out")
    assert [point["point"] for point in report["frontier"]] == [1] and report["points_missing_target"] == 1


def test_stragglers_cost_the_expected_maximum_of_their_draws(podsim):
    podsim("sweep", ROOT / "scenarios/examples/stragglers.yaml", "-o", "out")
    points = podsim.table()
    assert [int(point["chips"]) for point in points] == [64, 512, 4096, 9216]
    for point in points:
        # The mean of a maximum is the integral of the chance that some draw exceeds x.
        expected = sum(1e-3 * (1 - math.erf(x * 1e-3 / math.sqrt(2)) ** int(point["chips"])) for x in range(10_000))
        assert (float(point["time_s"]) - 1) / 0.1 == pytest.approx(expected, abs=0.12)  # Three standard errors.
