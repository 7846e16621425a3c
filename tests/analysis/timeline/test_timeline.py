import json
import random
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


def random_step(rng):
    """Buffers, kernels, delays and named communication that later ops wait for."""
    ops = [{"name": "held", "allocate": "1 GB"}]
    for i in range(rng.randrange(3, 9)):
        size, earlier = rng.randrange(10**6, 10**8), [f"c{rng.randrange(i)}"] if i and rng.random() < 0.6 else []
        kind, axes = rng.choice(["all_reduce", "all_gather", "all_to_all"]), rng.choice([["a"], ["b"], ["a", "b"]])
        ops += [
            {"name": f"m{i}", "allocate": size},
            {"name": f"c{i}", "collective": {"kind": kind, "size": size, "axes": axes}, "async": rng.random() < 0.7}
            | rng.choice([{}, {"after": earlier}]),
            {"compute": {"flops": size * 10 ** rng.randrange(2, 5), "bytes": size * rng.randrange(20)}}
            | rng.choice([{}, {"after": earlier}, {"fence": True}, {"time": "1 ms"}]),
            rng.choice([{"delay": f"{size} ps", "where": {"b": 1}}, {"to_host": size // 10, "async": True}]),
            {"free": f"m{i}"} | rng.choice([{}, {"after": [f"c{i}"]}]),
        ]
    return {"program": {"ops": [{"repeat": {"times": 3, "ops": [*ops, {"free": "held"}]}}]}}


def spans_by_row_and_op(file):
    spans = {name: file[f"spans/{name}"][:] for name in ("row", "op", "start_ps", "end_ps", "cause")}
    has_cause = spans["cause"] >= 0
    assert (np.diff(spans["start_ps"]) >= 0).all() and (spans["start_ps"][~has_cause] == 0).all()
    assert (spans["end_ps"][spans["cause"]] == spans["start_ps"])[has_cause].all()
    order = np.lexsort((spans["start_ps"], spans["op"], spans["row"]))
    return np.array([spans[name][order] for name in ("row", "op", "start_ps", "end_ps")], dtype="f8")


@pytest.mark.parametrize("seed", range(12))
def test_devices_that_run_ahead_record_what_the_general_executor_does(podsim, seed):
    rng = random.Random(seed)
    link = {"link": {"from": [0, 1], "to": [1, 1]}, "factor": 0, "at": "2 ms", "until": "9 ms"}
    system = {"slice": rng.choice(["v5e-16", "v4-32", "tpu7x-32"]), "ideal": seed % 6 == 5}
    slow, stalled = {"chip": [1, 0], "factor": 0.5}, {"chip": [1, 0], "factor": 1e-3, "at": "4 ms", "until": "6 ms"}
    system["faults"] = [[], [link], [slow | {"at": "1 ms"}, stalled]][seed % 3]
    window = {"window": {"from": "3 ms", "to": "8.1 ms"}}
    options = {"jitter": rng.choice([0.01, 0.5])} | [{}, {"bins": 1}, {"bin_width": "70 us"}, window][seed % 4]
    scenario = {"system": system, "mesh": "a=-1,b=4", "options": options, "workload": random_step(rng)}
    summary = podsim.summary(scenario, "-o", "quick.h5")
    assert summary == podsim.summary(scenario, "--no-timeline")
    plain_summary = podsim.summary(scenario, "--set", "options.fold=false", "-o", "plain.h5")
    assert summary["engine"]["events"] < plain_summary["engine"]["events"]
    quick, plain = (h5py.File(podsim.folder / f"{name}.h5") for name in ("quick", "plain"))
    assert quick["usage"].attrs["bin_s"] == plain["usage"].attrs["bin_s"]
    for name in ["mxu", "vpu", "hbm_bandwidth", "power", "hbm_bytes"]:
        np.testing.assert_allclose(quick[f"usage/{name}"], plain[f"usage/{name}"], rtol=1e-4, atol=1e-3, err_msg=name)
    np.testing.assert_allclose(*(f["usage/link"][:][:, f["links/row"][:]] for f in (quick, plain)), atol=1e-3)
    for name in ["ops/mean_s", "ops/slowest_s", "ops/critical_s", "holders/bytes"]:
        np.testing.assert_allclose(quick[name], plain[name], rtol=1e-4, atol=1e-9 * plain[name][:].max(), err_msg=name)
    if "window" not in options:
        np.testing.assert_allclose(spans_by_row_and_op(quick), spans_by_row_and_op(plain), rtol=1e-6)
        check_adds_up(podsim.folder / "quick.h5")


@pytest.mark.parametrize("kernel", [{"flops": 1e11}, {"bytes": 1e6}])  # With the second, the run starts over.
def test_a_long_run_with_jitter_adds_up(podsim, kernel):
    body = [{"name": "a", "allocate": 10}, {"compute": kernel}, {"free": "a"}]
    body.append({"collective": {"kind": "all_reduce", "size": 1e7}, "async": True})
    workload = {"program": {"ops": [{"repeat": {"times": 1500, "ops": body}}]}}
    options = {"jitter": 0.01, "bins": 2, "max_spans": 100}
    podsim.summary({"system": {"slice": "v5e-16"}, "options": options, "workload": workload}, "-o", "a.h5")
    check_adds_up(podsim.folder / "a.h5")
    spans = h5py.File(podsim.folder / "a.h5")["spans"]
    assert len(spans["op"]) + spans.attrs["left_out"] == 16 * 1500 * 2


def test_max_spans_keeps_the_first_spans_of_every_device(podsim):
    ops = [{"repeat": {"times": 200, "ops": [{"compute": {}, "time": "1 ms"}]}}]
    options = {"jitter": 1e-3, "max_spans": 16 * 10}
    scenario = {"system": {"slice": "v5e-16"}, "options": options, "workload": {"program": {"ops": ops}}}
    podsim.summary(scenario, "-o", "a.h5")
    assert h5py.File(podsim.folder / "a.h5")["usage/spans_until_s"][:] == pytest.approx([0.01] * 16, rel=0.01)


def test_max_spans_leaves_the_critical_path_whole_where_kernels_wait_for_the_host(podsim):
    ops = [{"repeat": {"times": 40_000, "ops": [{"compute": {"flops": 1e6}}]}}]
    scenario = {"system": {"slice": "v5e-1"}, "stack": "pytorch", "workload": {"program": {"ops": ops}}}
    podsim.summary(scenario | {"options": {"max_spans": 10}}, "-o", "a.h5")
    spans = h5py.File(podsim.folder / "a.h5")["spans"]
    assert spans["critical"][:].sum() == len(spans["op"]) == 40_000 and spans.attrs["left_out"] == 0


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
