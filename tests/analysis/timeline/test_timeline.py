import json
import subprocess
import sys
from pathlib import Path

import h5py
import matplotlib.image
import numpy as np
import pytest
import xarray

ROOT = Path(__file__).resolve().parents[3]
EXAMPLES = ROOT / "scenarios/examples"


def critical_path_ps(file):
    start, end, cause = (file[f"spans/{name}"][:] for name in ("start_ps", "end_ps", "cause"))
    span, total = end.argmax(), 0
    while span >= 0:
        total, span = total + end[span] - start[span], cause[span]
    return total


def check_adds_up(path):
    file = h5py.File(path)
    summary, usage, links = json.loads(file["summary"][()]), file["usage"], file["links"]
    width, rows = usage.attrs["bin_s"], links["row"][:]
    moved = usage["link"][:].astype("f8").sum(axis=0)[rows] * width * links["bandwidth"][:]
    assert moved == pytest.approx(links["bytes"][:], rel=1e-4) and usage["link"][:].max() <= 1.0001
    assert links["bytes"][:][links["kind"][:] <= 1].sum() == pytest.approx(summary["link_bytes"])
    by_op = np.bincount(file["traffic/link_row"][:], file["traffic/bytes"][:], len(usage["link_row"]))
    assert by_op[rows] == pytest.approx(links["bytes"][:])
    assert usage["power"][:].astype("f8").sum(axis=0) @ usage["device_count"][:] * width == pytest.approx(
        summary["energy_j"], rel=1e-4
    )
    assert usage["hbm_bytes"][:].max() == summary["hbm_peak_bytes"]
    at_peak = np.bincount(file["buffers/row"][:], file["buffers/bytes"][:] * file["buffers/at_peak"][:], 1)
    assert at_peak.max() == summary["hbm_peak_bytes"]
    assert critical_path_ps(file) * 1e-12 == pytest.approx(summary["time_s"], rel=1e-12)
    lengths = file["spans/end_ps"][:] - file["spans/start_ps"][:]
    assert lengths @ file["spans/critical"][:] == critical_path_ps(file)
    if "holders" in file and file["buffers"].attrs["left_out"] == 0:
        buffers, holders = file["buffers"], file["holders"]
        areas = buffers["bytes"][:] * (buffers["end_ps"][:] - buffers["start_ps"][:]).astype("f8") * 1e-12
        held = holders["bytes"][:].astype("f8").sum(axis=0) * holders.attrs["bin_s"]
        assert np.bincount(holders["row"][:], held) == pytest.approx(np.bincount(buffers["row"][:], areas), rel=1e-5)
    for group in {"usage", "links", "devices", "spans", "ops", "buffers", "traffic", "holders"} & set(file):
        with xarray.open_dataset(path, group=group, engine="netcdf4") as data:
            assert not any("phony" in name for name in data.load().dims)


@pytest.mark.parametrize("name", ["llama-hlo", "faults", "pipeline-experts", "gpu-cluster", "twisted-torus"])
@pytest.mark.parametrize("options", ["{}", "{bins: 7, max_spans: 10}"])
def test_a_timeline_adds_up(podsim, name, options):
    podsim("run", EXAMPLES / f"{name}.yaml", "--set", f"options={options}", "-o", "a.h5")
    check_adds_up(podsim.folder / "a.h5")


def test_a_stored_timeline_still_adds_up():
    check_adds_up(ROOT / "tests/formats/timeline-v1.h5")


@pytest.mark.parametrize("wait", [{"time": "1 ms"}, {"wait_share": 0.5}])
@pytest.mark.parametrize("action", [{"to_host": "1 MB"}, {"collective": {"kind": "all_gather", "size": "1 MB"}}])
def test_a_wait_for_a_transfer_is_stored_as_bound_by_the_network(podsim, action, wait):
    podsim.summary({"system": {"slice": "v5p-8"}, "workload": {"program": {"ops": [action | wait]}}}, "-o", "t.h5")
    podsim("report", "t.h5")
    with h5py.File(podsim.folder / "t.h5") as file:
        bound = file["ops/bound_by"]
        assert bound.attrs["flag_meanings"].split()[bound[0]] == "network"


def test_the_same_input_gives_the_same_bytes(podsim):
    for name in ["a.h5", "b.h5"]:
        podsim("run", EXAMPLES / "llama-hlo.yaml", "-o", name)
    assert (podsim.folder / "a.h5").read_bytes() == (podsim.folder / "b.h5").read_bytes()


def test_folded_rows_give_the_full_picture(podsim):
    def link_usage(fold):
        podsim("run", EXAMPLES / "program.yaml", "--set", f"options.fold={fold}", "-o", f"{fold}.h5")
        file = h5py.File(podsim.folder / f"{fold}.h5")
        return file["usage/link"][:][:, file["links/row"][:]]

    assert abs(link_usage(True) - link_usage(False)).max() < 1e-4


def test_fleet_and_serving_files_agree_with_their_summaries(podsim):
    fleet = podsim.json("run", EXAMPLES / "fleet-availability.yaml", "-o", "f.h5")["fleet"]
    with xarray.open_dataset(podsim.folder / "f.h5", group="fixed", engine="netcdf4") as data:
        assert float(data.availability.mean()) == pytest.approx(fleet["fixed"]["availability"]["mean"], abs=1e-4)
    serving = podsim.json("run", EXAMPLES / "serving.yaml", "-o", "s.h5")["serving"]
    requests = h5py.File(podsim.folder / "s.h5")["requests"]
    assert (requests["first_token_ps"][:] - requests["arrival_ps"][:]).mean() == pytest.approx(
        serving["first_token"]["mean_s"] * 1e12
    )


def test_a_window_and_some_devices_show_part_of_the_same_run(podsim):
    def record(name, options):
        options = json.dumps({"jitter": 0.01, "bin_width": "1 ms"} | options)
        summary = podsim.json("run", EXAMPLES / "faults.yaml", "--set", f"options={options}", "-o", name)
        return summary, h5py.File(podsim.folder / name)

    summary, whole = record("a.h5", {})
    same, part = record("b.h5", {"window": {"from": "100 ms", "to": "150 ms"}, "devices": [3, 77]})
    assert same == summary and list(part["devices/device_id"]) == [3, 77] and part["usage"].attrs["bin_s"] == 1e-3
    assert part["usage/time"][:] == pytest.approx(whole["usage/time"][100:150])
    for name in ["usage/mxu", "usage/power"]:
        expected = whole[name][100:150][:, whole["devices/row"][[3, 77]]]
        assert part[name][:][:, part["devices/row"][:]] == pytest.approx(expected, rel=1e-5, abs=1e-6)
    assert (part["links/bytes"][:] == whole["links/bytes"][:][part["links/link_id"][:]]).all()
    on_path = [file["spans/critical"][:] == 1 for file in (whole, part)]
    own = np.isin(whole["spans/row"][:], whole["devices/row"][[3, 77]])
    assert (part["spans/start_ps"][:][on_path[1]] == whole["spans/start_ps"][:][on_path[0] & own]).all()
    assert (part["ops/critical_s"][:] == whole["ops/critical_s"][:]).all()
    assert all(part[name][:].min() >= 0 for name in ["devices/row", "links/row", "spans/row", "traffic/link_row"])


@pytest.mark.parametrize("script", ["plot_timeline", "plot_links", "plot_sweep"])
def test_a_plotting_example_draws(podsim, script):
    podsim("sweep" if script == "plot_sweep" else "run", EXAMPLES / "strong-scaling.yaml", "-o", "results")
    command = [sys.executable, ROOT / f"analysis/plots/{script}.py", "results", "a.png"]
    subprocess.run(command, cwd=podsim.folder, check=True)
    assert matplotlib.image.imread(podsim.folder / "a.png")[..., :3].std() > 0.05
