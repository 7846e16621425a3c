import os
import random
import shutil
import subprocess
from pathlib import Path

import h5py
import pytest

ROOT = Path(__file__).resolve().parents[3]
EXAMPLES = ROOT / "scenarios/examples"


def times(rows, key="time_s"):
    return pytest.approx({row["name"]: row[key] for row in rows})


def test_the_report_of_a_known_run(podsim, known_run, hostile):
    summary = known_run()
    report = podsim.json("report", "a.h5")
    assert {key: report[key] for key in summary} == summary
    assert {"matrix": 0.030, "exposed ICI": 0.005} == times(report["time_parts"])
    assert {"gather": 0.015, hostile: 0.020} == times(report["critical_path"])
    assert report["critical_path"][0]["source"] == "m.py:7" and "matrix units, at 86%" in report["bottleneck"]
    (gather,) = report["collective_ops"]
    assert (gather["mean_s"], gather["bound_s"], gather["bytes_per_s"]) == pytest.approx((0.015, 0.015, 4e9 / 0.015))
    (link,) = report["hottest_links"]
    assert (link["links"], link["load"], link["bytes"]) == pytest.approx((2 * 64, 15 / 35, 1.5e9))
    assert {"gather": 1} == times(link["loaded_by"], "share")
    assert {"weights": 3 * 2**30} == times(report["peak_buffers"], "bytes")


@pytest.mark.parametrize("name", ["llama-hlo", "faults", "pipeline-experts", "gpu-cluster", "traffic", "own-hardware"])
def test_the_parts_of_a_report_add_up(podsim, name):
    podsim("run", EXAMPLES / f"{name}.yaml", "--set", "options.max_spans=50", "-o", "a.h5")
    report = podsim.json("report", "a.h5")
    for rows in ["time_parts", "critical_path"]:
        assert sum(row["time_s"] for row in report[rows]) == pytest.approx(report["time_s"])
    assert sum(row["bytes"] for row in report["peak_buffers"]) == report["hbm_peak_bytes"]
    assert report["hottest_links"][0]["load"] == pytest.approx(report["utilization"]["busiest_link"])
    assert all(row["mean_s"] >= row["bound_s"] * (1 - 1e-9) for row in report["collective_ops"])
    assert ("pipeline bubble" in podsim("report", "a.h5").stdout) == (name == "pipeline-experts")


def test_a_straggler_is_named(podsim):
    system = {"slice": "v5e-16", "faults": [{"chip": [1, 2], "factor": 0.2}]}
    ops = [{"compute": {"flops": 1e13}}, {"collective": {"kind": "all_reduce", "size": "1 MiB"}}]
    podsim.summary({"system": system, "workload": {"program": {"ops": ops}}}, "-o", "a.h5")
    assert "device 9 sets the pace" in podsim.json("report", "a.h5")["bottleneck"]


def test_idle_devices_are_no_bottleneck(podsim):
    ops = [{"compute": {"flops": 1e13}, "devices": [0]}]
    podsim.summary({"system": {"slice": "v5e-4"}, "workload": {"program": {"ops": ops}}}, "-o", "a.h5")
    report = podsim.json("report", "a.h5")
    assert report["time_parts"][0] == {"name": "idle", "time_s": pytest.approx(0.75 * report["time_s"])}
    assert report["bottleneck"].startswith("The bottleneck is the matrix units, at 25%")


def test_what_if_doubles_one_thing_at_a_time(known_run):
    rows = known_run("a.h5", "4 GB", "--what-if")["what_if"]
    expected = {"MXU": 0.015 + 0.010, "HBM": 0.035, "ICI": 0.010 + 0.020, "DCN": 0.035}
    assert {row["doubled"]: row["time_s"] for row in rows} == pytest.approx(expected)


@pytest.mark.parametrize("part, system, axes", [
    ("ICI", {"chip": "trn2", "shape": "4x4x4"}, "z"),
    ("ICI", {"chip": "v5p", "topology": {"path": "cables.csv"}}, "x"),
    ("DCN", {"slice": "v5e-4", "slices": 2, "dcn_core": "1 GB/s"}, "slice"),
], ids=["z_bandwidth", "cable_table", "dcn_core"])
def test_what_if_doubles_links_that_have_a_rate_of_their_own(podsim, part, system, axes):
    podsim.write("cables.csv", "from,to,bandwidth\n0,1,1 GB/s\n")
    workload = {"collective": {"kind": "all_reduce", "size": "10 GB", "axes": axes}}
    rows = podsim.summary({"system": system | {"ideal": True}, "workload": workload}, "--no-timeline", "--what-if")
    assert {row["doubled"]: row["speedup"] for row in rows["what_if"]}[part] == pytest.approx(2, rel=0.01)


def test_diff_accounts_for_the_change(podsim, known_run):
    known_run()
    known_run("b.h5", "8 GB")
    diff = podsim.json("diff", "a.h5", "b.h5")
    assert diff["scenario"] == [{"name": "workload.program.ops[3].collective.size", "a": "4 GB", "b": "8 GB"}]
    assert {"gather": 0.015} == times(diff["ops"], "change_s")
    assert "The scenarios are the same" in podsim("diff", "a.h5", "a.h5").stdout


def test_diff_sees_a_changed_input_file(podsim):
    for name, size in [("a.h5", 1000), ("b.h5", 2000)]:
        podsim.write("f.csv", f"src,dst,bytes,start_s\n0,1,{size},0\n")
        podsim.summary({"system": {"slice": "v5e-4"}, "workload": {"traffic": {"path": "f.csv"}}}, "-o", name)
    assert [row["name"] for row in podsim.json("diff", "a.h5", "b.h5")["scenario"]] == ["input f.csv"]


def test_the_frontier_of_a_sweep_is_what_nothing_beats(podsim):
    podsim("sweep", EXAMPLES / "strong-scaling.yaml", "-o", "out")
    results = h5py.File(podsim.folder / "out/results.h5")
    points = list(zip(1 / results["tokens_per_s"][:], results["cost_usd_per_million_tokens"][:]))
    unbeaten = {i for i, a in enumerate(points) if not any(b != a and b[0] <= a[0] and b[1] <= a[1] for b in points)}
    assert {row["point"] for row in podsim.json("report", "out")["frontier"]} == unbeaten


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda file: file.attrs.modify("format_version", 2), "newer"),
        (lambda file: file.attrs.__delitem__("format"), "not podsim's"),
        (lambda file: file.__delitem__("ops/name"), "damaged"),
        (lambda file: file["links/row"].__setitem__(0, 10**6), "/links/row"),
    ],
)
def test_a_foreign_or_newer_file_gets_one_line(podsim, known_run, change, message):
    known_run()
    with h5py.File(podsim.folder / "a.h5", "r+") as file:
        change(file)
    (line,) = podsim("report", "a.h5", status=2).stderr.splitlines()
    assert line.startswith("a.h5: error:") and message in line


def test_names_that_are_not_utf8_are_taken_as_latin_1(podsim):
    ops = b'workload={program: {ops: [{name: "caf\xe9", delay: 1 s}]}}'
    podsim("run", EXAMPLES / "all-reduce.yaml", "--set", os.fsdecode(ops), "-o", "a.h5")
    assert podsim.json("report", "a.h5")["critical_path"][0]["name"] == "caf\xe9"


def test_a_chip_without_a_price_is_not_the_cheapest(podsim):
    podsim("sweep", EXAMPLES / "generations.yaml", "-o", "out")
    assert all(row["cost_usd"] > 0 for row in podsim.json("report", "out")["frontier"])
    assert "replace an input" in podsim("report", "out", "--html", "out/results.h5", status=2).stderr


def test_random_damage_never_crashes(podsim, monkeypatch):
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")  # HDF5 1.10 leaks each object header that fails its checksum.
    whole, draw = (ROOT / "tests/formats/timeline-v1.h5").read_bytes(), random.Random(1)
    heap = whole.index(b"GCOL")  # HDF5's strings, which have no checksum.
    for trial in range(40):
        damaged = bytearray(whole)
        damaged[draw.randrange(len(whole)) if trial % 2 else heap + draw.randrange(600)] ^= 1 << draw.randrange(8)
        command = [podsim.binary, "report", podsim.write("a.h5", bytes(damaged)), "--html", "a.html"]
        done = subprocess.run(command, cwd=podsim.folder, capture_output=True, timeout=60)
        assert done.returncode == 0 or (done.returncode == 2 and done.stderr.count(b"\n") == 1), done.stderr


@pytest.mark.parametrize("name", ["timeline-v1.h5", "serving-v1.h5", "fleet-v1.h5"])
def test_a_stored_file_opens_and_its_scenario_runs(podsim, name):
    stored = ROOT / "tests/formats" / name
    report = podsim.json("report", stored, "--html", "a.html")
    podsim("export", stored, "--format", "csv", "-o", "tables")
    assert f"chips,{report['chips']}\n" in (podsim.folder / "tables/summary.csv").read_text()
    assert podsim.summary(h5py.File(stored)["scenario"][()])["chips"] == report["chips"]


def test_a_stored_sweep_opens_and_goes_on(podsim):
    shutil.copytree(ROOT / "tests/formats/sweep-v1", podsim.folder / "out")
    assert podsim.json("report", "out", "--html", "a.html")["points_ok"] == 2
    podsim("sweep", "out/scenario.yaml", "--vary", "workload.collective.size=1 MiB,2 MiB", "-o", "out")
    assert podsim.json("report", "out")["points_ok"] == 4
