"""A sweep never shows an old result as new."""
import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import h5py
import pytest

PROFILE = Path(__file__).resolve().parents[3] / "scenarios/examples/data/synthetic.xplane.pb.gz"
TRAFFIC = {"system": {"slice": "v5e-4"}, "workload": {"traffic": {"path": "f.csv"}}}
TWO_POINTS = ["--vary", "system.slice=v5e-4,v5e-8", "-o", "out"]


def column(podsim, name):
    return [row[name] for row in podsim.table()]


def flows(size):
    return f"src,dst,bytes,start_s\n0,1,{size},0\n"


def test_a_newer_session_of_a_profile_is_seen(podsim):
    podsim.write("s.yaml", {"system": {"slice": "v6e-8"}, "workload": {"profile": {"path": "."}}})
    for session in ["1", "2"]:
        (podsim.folder / "plugins/profile" / session).mkdir(parents=True)
        shutil.copy(PROFILE, podsim.folder / "plugins/profile" / session)
        podsim("sweep", "s.yaml", "-o", "out")
    assert "plugins/profile/2/" in column(podsim, "warnings")[0]


def test_a_file_that_was_looked_for_is_seen_once_it_is_there(podsim):
    run = {"model_name": "llama3.1-8b", "per_device_batch_size": 1}
    podsim.write("s.yaml", {"system": {"slice": "v6e-8"}, "workload": {"maxtext": {"set": run}}})
    podsim("sweep", "s.yaml", "-o", "out")
    before = column(podsim, "parameters")
    (podsim.folder / "models").mkdir()
    podsim.write("models/llama3.1-8b.yml", "base_num_decoder_layers: 2")
    podsim("sweep", "s.yaml", "-o", "out")
    assert float(column(podsim, "parameters")[0]) < float(before[0]) / 10


def test_another_shards_invalid_point_is_not_shown_once_its_file_is_there(podsim):
    podsim("sweep", podsim.write("s.yaml", TRAFFIC), *TWO_POINTS)
    assert column(podsim, "status") == ["invalid"] * 2
    podsim.write("f.csv", flows(1000))
    assert "1 point of shard 1" in podsim("sweep", "s.yaml", *TWO_POINTS, "--shard", "0/2").stderr


def test_a_timeline_follows_its_input(podsim):
    podsim.write("s.yaml", TRAFFIC)
    for size, flags in [(1000, ["--timelines"]), (9000, []), (9000, ["--timelines"])]:
        podsim.write("f.csv", flows(size))
        podsim("sweep", "s.yaml", "-o", "out", *flags)
        sizes = [podsim.json("report", path)["link_bytes"] for path in podsim.folder.glob("out/timelines/*")]
        assert sizes == [size] * len(flags)


def test_an_unfinished_sweep_has_no_table_and_keeps_the_earlier_one(podsim):
    podsim.write("f.csv", flows(1000))
    podsim("sweep", podsim.write("s.yaml", TRAFFIC), *TWO_POINTS)
    earlier = (podsim.folder / "out/results.csv").read_bytes()
    podsim.write("f.csv", flows(2000))
    podsim("sweep", "s.yaml", *TWO_POINTS, "--shard", "1/2")
    assert "no finished sweep" in podsim("report", "out", status=2).stderr
    assert (podsim.folder / "out/results.csv.podsim-old").read_bytes() == earlier
    podsim("sweep", "s.yaml", *TWO_POINTS, "--shard", "0/2")
    assert column(podsim, "link_bytes") == ["2000"] * 2
    assert sorted(path.name for path in podsim.folder.glob("out/[!.]*")) == ["points", "results.csv", "results.h5"]


def test_a_table_keeps_its_mode_and_its_link(podsim):
    link, shared, table = (podsim.folder / name for name in ["out/results.csv", "shared.csv", "out/results.h5"])
    podsim.write("f.csv", flows(1000))
    podsim("sweep", podsim.write("s.yaml", TRAFFIC), *TWO_POINTS)
    link.rename(shared)
    link.symlink_to("../shared.csv")
    for path in [shared, table]:
        path.chmod(0o600)
    podsim.write("f.csv", flows(2000))
    for shard in ["0/2", "1/2"]:
        podsim("sweep", "s.yaml", *TWO_POINTS, "--shard", shard)
    assert link.is_symlink() and column(podsim, "link_bytes") == ["2000"] * 2
    assert [path.stat().st_mode & 0o777 for path in [shared, table]] == [0o600] * 2
    assert not list(podsim.folder.rglob("*.podsim-old"))


@pytest.mark.parametrize("mistake", [["--set", "options.symetry=false"], ["--vary", "mesh=a=3,a=5"]])
def test_a_sweep_without_a_valid_point_keeps_the_earlier_table(podsim, mistake):
    podsim.write("f.csv", flows(1000))
    podsim("sweep", podsim.write("s.yaml", TRAFFIC), *TWO_POINTS)
    assert "every point is invalid" in podsim("sweep", "s.yaml", *TWO_POINTS, *mistake, status=2).stderr
    assert column(podsim, "status") == ["ok"] * 2 and podsim.json("report", "out")["points_ok"] == 2


def test_a_timeline_without_a_row_goes_unless_it_is_the_users(podsim):
    podsim.write("f.csv", flows(1000))
    podsim("sweep", podsim.write("s.yaml", TRAFFIC), *TWO_POINTS, "--timelines")
    edited, plain = column(podsim, "timeline")
    shutil.copy(podsim.folder / "out" / plain, podsim.folder / "out/timelines/best.h5")
    with h5py.File(podsim.folder / "out" / edited, "r+") as file:
        file["mine"] = 1
    podsim("sweep", "s.yaml", "--vary", "system.slice=v5e-16", "-o", "out", "--timelines")
    left = {f"timelines/{path.name}" for path in podsim.folder.glob("out/timelines/*")}
    assert left == {edited, "timelines/best.h5", *column(podsim, "timeline")}
    assert edited in podsim("sweep", "s.yaml", *TWO_POINTS, "--timelines", status=2).stderr


@pytest.mark.parametrize(
    "damage", [lambda b: b[:2], lambda b: b[:-1], lambda b: b"", lambda b: b[:20] + b"\x55" + b[21:]]
)
def test_a_damaged_record_is_run_again(podsim, damage):
    podsim.write("f.csv", flows(1000))
    podsim("sweep", podsim.write("s.yaml", TRAFFIC), *TWO_POINTS)
    records = {path: path.read_bytes() for path in podsim.folder.glob("out/points/*")}
    for path, content in records.items():
        path.write_bytes(damage(content))
    podsim("sweep", "s.yaml", *TWO_POINTS)
    assert {path: path.read_bytes() for path in records} == records


def held_at_a_pipe(podsim):
    """Starts a sweep whose second point waits at a pipe, and returns once it does."""
    podsim.write("f.csv", flows(1000))
    os.mkfifo(podsim.folder / "pipe")
    command = [podsim.binary, "sweep", podsim.write("s.yaml", TRAFFIC), "-j", "1", "-o", "out"]
    command += ["--vary", "workload.traffic.path=f.csv,pipe,./f.csv"]
    return subprocess.Popen(command, cwd=podsim.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("name, content", [("f.csv", flows(2000)), ("s.yaml", TRAFFIC | {"mesh": "a=4"})])
def test_an_input_that_is_edited_meanwhile_gives_no_table(podsim, name, content):
    with held_at_a_pipe(podsim) as sweep:
        with open(podsim.folder / "pipe", "w"):
            podsim.write(name, content)
        assert f"{name}: error: this changed while the sweep ran" in sweep.stderr.read()
    assert sweep.returncode == 2 and not (podsim.folder / "out/results.csv").exists()


def test_a_sweep_writes_no_table_once_another_has_started_in_its_folder(podsim):
    with held_at_a_pipe(podsim) as older:
        with open(podsim.folder / "pipe", "wb") as pipe:
            podsim("sweep", "s.yaml", *TWO_POINTS, "--shard", "0/2")
            pipe.write(b"\x1f\x8b damaged gzip")  # Had the pipe been read, it would count as an input that changed.
        assert "another sweep has been started" in older.stderr.read()
    assert older.returncode == 2 and not (podsim.folder / "out/results.csv").exists()
    podsim("sweep", "s.yaml", *TWO_POINTS, "--shard", "1/2")
    assert column(podsim, "status") == ["ok"] * 2


def test_a_point_that_is_killed_is_named_and_the_rest_go_on(podsim):
    with held_at_a_pipe(podsim) as sweep:
        children = Path(f"/proc/{sweep.pid}/task/{sweep.pid}/children")
        for _ in ["among the others", "alone"]:
            with open(podsim.folder / "pipe", "w"):
                child = children.read_text()
                os.kill(int(child), signal.SIGKILL)
                while children.read_text() == child:
                    time.sleep(0.01)
    assert sweep.returncode == 0 and column(podsim, "status") == ["ok", "failed", "ok"]
    assert "lack of memory" in column(podsim, "message")[1]


@pytest.fixture
def short_of_memory(podsim):
    """Sweeps over shapes, with too little memory for 128x128x128."""
    if b"libasan" in Path(podsim.binary).read_bytes() or b"libtsan" in Path(podsim.binary).read_bytes():
        pytest.skip("the sanitizers cannot start under a limit of memory")
    work = {"collective": {"kind": "all_reduce", "size": "1 GB"}}
    podsim.write("s.yaml", {"system": {"chip": "v5p"}, "workload": work})
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (100 << 20, 100 << 20))}
    command = ["sweep", "s.yaml", "-j", 2, "-o", "out", "--vary"]
    return lambda shapes, *flags: podsim(*command, f"system.shape={shapes}", *flags, **limit).stderr


def test_a_point_whose_allocation_fails_is_named_and_the_rest_go_on(podsim, short_of_memory):
    short_of_memory("4x4x4,128x128x128,4x4x8")
    assert column(podsim, "status") == ["ok", "failed", "ok"] and "out of memory" in column(podsim, "message")[1]


def test_a_failure_goes_into_a_second_table_only_once_its_shard_has_tried_again(podsim, short_of_memory):
    table = podsim.folder / "out/results.csv"
    short_of_memory("4x4x4,128x128x128")
    assert "1 point of shard 1" in short_of_memory("4x4x8,128x128x128", "--shard", "0/2") and not table.exists()
    short_of_memory("4x4x8,128x128x128", "--shard", "1/2")
    assert column(podsim, "status") == ["ok", "failed"]
    written = table.stat().st_ino
    assert "1 failed point of shard 1" in short_of_memory("4x4x8,128x128x128", "--shard", "0/2")
    assert table.stat().st_ino == written


@pytest.mark.parametrize("task", [0, 1, 3])
def test_a_slurm_array_with_gaps_is_refused_by_each_of_its_tasks(podsim, task):
    numbers = dict(ID=task, MIN=0, MAX=3, COUNT=3, STEP=1)
    array = {f"SLURM_ARRAY_TASK_{key}": str(value) for key, value in numbers.items()}
    command = ["sweep", podsim.write("s.yaml", TRAFFIC), "--shard", "auto", "-o", "out"]
    assert "gaps" in podsim(*command, status=2, env=os.environ | array).stderr
