import json
import os
import pickle
import pty
import signal
import subprocess
import sys
import termios
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy
import pytest

import podsim

EXAMPLES = Path(__file__).resolve().parents[2] / "scenarios/examples"
SYSTEM = {"slice": "v5p-128", "ideal": True, "override": {"ici_bandwidth": "100 GB/s", "ici_latency": "0 s"}}
RING = {"system": SYSTEM, "workload": {"collective": {"kind": "all_reduce", "size": "400 MB", "axes": "x"}}}


def ring_s(size):
    """Two passes over a two-way ring of four, at 100 GB/s."""
    return 2 * (3 / 4) * size / 200e9


def test_a_dict_a_file_and_the_command_agree(command):
    Path("ring.yaml").write_text(json.dumps(RING))
    result = podsim.run(RING)
    assert result.time_s == pytest.approx(ring_s(400e6)) and result.fits
    assert result.summary == podsim.run(Path("ring.yaml")).summary
    assert result.summary == json.loads(command("run", "ring.yaml", "--json").stdout)
    assert command("--version").stdout.split() == ["podsim", podsim.__version__]
    assert "missing.yaml" in command("run", "missing.yaml", status=2).stderr


def test_settings_take_python_values_and_none_removes_a_field():
    settings = {"workload.collective.size": numpy.int64(8e8), "system.faults": [{"chip": (0, 0, 0), "factor": 1}]}
    assert podsim.run(RING, set=settings).time_s == pytest.approx(ring_s(8e8))
    assert podsim.run(RING, set={"system.override.ici_latency": None}).time_s > ring_s(400e6)


@pytest.mark.parametrize("change, message", [
    ({"system": {"slice": "v5q-8"}}, r"^system\.slice: error: .*v5q"),
    ({"system": SYSTEM | {"faults": [{"chip": [0, 0, 0], "factor": 1}, {"chip": [1, 0, 0], "factor": 7}]}},
     r"^system\.faults\[1\]\.factor: error"),
    ({"mesh": object()}, "cannot hold"),
])
def test_an_error_in_a_dict_names_its_field(change, message):
    with pytest.raises(podsim.InputError, match=message):
        podsim.run(RING | change)


def test_each_kind_of_failure_has_its_class():
    with pytest.raises(podsim.StuckError):
        podsim.run(RING, set={"system.faults": [{"chip": [0, 0, 0], "factor": 0}]})
    with pytest.raises(podsim.MachineError, match="No space"):
        podsim.run(RING, timeline="/dev/full")
    with pytest.raises(podsim.InputError, match="no timeline"):
        podsim.run(RING, timeline=False).plot()
    Path("notes.h5").write_text("not HDF5")
    with pytest.raises(podsim.InputError, match="no HDF5"):
        podsim.open_timeline("notes.h5")
    with pytest.raises(podsim.InputError, match="result.timeline"):
        podsim.open_timeline(podsim.run(RING))


def test_a_timeline_is_tables_with_names_in_a_file_or_in_memory():
    result = podsim.run(EXAMPLES / "llama-hlo.yaml", timeline="t.h5")
    timeline = podsim.open_timeline("t.h5")
    assert timeline.summary == result.summary
    assert timeline.spans["end_s"].max() == pytest.approx(result.time_s)
    assert {"core", "network"} <= set(timeline.spans["unit"]) and timeline.spans["critical"].dtype == bool
    assert list(timeline.spans["name"]) == list(timeline.ops["name"][timeline.spans["op"]])
    cables = timeline.links[timeline.links["kind"].isin(["copper_ici", "optical_ici"])]
    assert cables["bytes"].sum() == pytest.approx(result.summary["link_bytes"])
    usage = timeline.usage
    joules = float((usage.power * usage.device_count).sum()) * usage.bin_s
    assert joules == pytest.approx(result.summary["energy_j"], rel=2e-3)
    kept = pickle.loads(pickle.dumps(podsim.run(EXAMPLES / "llama-hlo.yaml")))
    assert kept.timeline.spans.equals(timeline.spans) and os.listdir() == ["t.h5"]
    assert kept.report().html == timeline.report().html


def test_a_sweep_is_a_table_and_resumes_in_its_folder():
    vary = {"workload.collective.size": numpy.array([10**8, 10**9]), "system.slice": ["v5p-128", "v5q-8"]}
    table = podsim.sweep(RING, vary=vary, folder="out")
    assert list(table["status"]) == ["ok", "invalid"] * 2
    assert table["message"][1].startswith("--vary system.slice: error")
    good = table[table["status"] == "ok"]
    assert {*good["message"], *table["warnings"], *table["warning_codes"]} == {""}
    assert list(good["time_s"]) == pytest.approx(list(ring_s(good["workload.collective.size"])))
    points = {path: path.stat().st_ino for path in Path("out/points").iterdir()}
    assert len(podsim.sweep(RING, vary=vary | {"system.slice": ["v5p-128"]}, folder="out")) == 2
    assert {path: path.stat().st_ino for path in Path("out/points").iterdir()} == points
    with pytest.raises(podsim.InputError, match="no list"):
        podsim.sweep(RING, vary={"system.slice": "v5p-128"})


@pytest.mark.parametrize("call, parameter", [
    (lambda words: podsim.run(RING, set=words), "set"),
    (lambda words: podsim.what_if(podsim.run(RING), set=words), "set"),
    (lambda words: podsim.predict(abs, 1.0, system="v5p-8", set=words), "set"),
    (lambda words: podsim.sweep(RING, vary=words), "vary"),
    (lambda words: podsim.predict_sweep(print, vary=words), "vary"),
])
def test_the_commands_spelling_of_settings_is_refused_with_pythons(call, parameter):
    with pytest.raises(podsim.InputError, match=f'hint: write {parameter}={{"system.slice"'):
        call(["system.slice=v5p-8"])


def test_a_plan_ranks_scenarios_that_run_to_their_times():
    scenario = {"system": {"slice": "v5p-16"},
                "workload": {"transformer": {"model": "llama3-8b", "batch": 16, "sequence": 1024}}}
    table = podsim.plan(scenario, set={"plan.top": 2})
    assert len(table) == 2 and table["time_s"].is_monotonic_increasing and table.attrs["frontier"]
    Path("best.yaml").write_text(table["scenario"][0])
    assert podsim.run("best.yaml").time_s == table["time_s"][0]
    assert podsim.plan(scenario, set={"workload.transformer.model": "llama3-70b", "system.slice": "v5e-1"}).empty


def test_what_if_and_diff_give_what_the_commands_give(command):
    Path("ring.yaml").write_text(json.dumps(RING))
    answer = podsim.what_if(RING)
    assert answer.summary == json.loads(command("run", "ring.yaml", "--what-if", "--no-timeline", "--json").stdout)
    assert dict(answer.doubled["speedup"]) == pytest.approx({"MXU": 1, "HBM": 1, "ICI": 2, "DCN": 1})
    with pytest.raises(podsim.InputError, match="fleet"):
        podsim.what_if(EXAMPLES / "fleet.yaml")

    larger = {"workload.collective.size": "800 MB"}
    a, b = podsim.run(RING, timeline="a.h5"), podsim.run(RING, set=larger, timeline="b.h5")
    assert podsim.what_if(a, set=larger).summary["time_s"] == b.time_s
    changes = podsim.diff(podsim.run(RING), "b.h5")
    assert changes.summary == json.loads(command("diff", "a.h5", "b.h5", "--json").stdout)
    assert repr(changes) == command("diff", "a.h5", "b.h5").stdout.rstrip()
    assert list(changes.scenario["name"]) == list(larger) and podsim.diff(a, a.timeline).scenario["name"].empty
    assert changes.ops["change_s"].sum() == pytest.approx(ring_s(400e6)) == changes.time_parts["change_s"].sum()


def test_calibrate_gives_what_the_command_gives(command):
    def copy(size):
        return {"system": {"slice": "v5e-1"}, "workload": {"program": {"ops": [{"compute": {"bytes": size}}]}}}

    slow = {"system.override.hbm_efficiency": 0.6}
    measured = [{"scenario": copy(size), "time": f"{podsim.run(copy(size), set=slow).time_s} s"}
                for size in (1e9, 2e9, 4e9)]
    Path("m.yaml").write_text(json.dumps({"measurements": measured}))
    fitted = podsim.calibrate(measured, cross_validate=True)
    printed = command("calibrate", "m.yaml", "-o", "chip.yaml", "--cross-validate", "--json").stdout
    assert fitted.summary == json.loads(printed) and fitted.chip_file == Path("chip.yaml").read_text()
    assert fitted.constants["hbm_efficiency"] == pytest.approx(0.6, rel=0.05) and len(fitted.rows["held_out_s"]) == 3
    fitted.save("mine.yaml")
    again = podsim.run(copy(4e9), set={"system.chip": "mine.yaml"})
    assert again.time_s == pytest.approx(fitted.rows["after_s"][2], 0.01)
    with pytest.raises(podsim.InputError, match="replace an input"):
        podsim.calibrate("m.yaml").save("m.yaml")
    with pytest.raises(podsim.InputError, match=r"^measurements\[1\]\.time: error"):
        podsim.calibrate([measured[0], measured[1] | {"time": -1}])


@pytest.mark.filterwarnings("ignore:only MaxText")
def test_a_launch_is_that_of_the_job_that_was_priced(command, monkeypatch):
    scenario = {"system": {"slice": "v5p-16"},
                "workload": {"transformer": {"model": "llama3-8b", "batch": 16, "sequence": 1024}}}
    Path("s.yaml").write_text(json.dumps(scenario))
    wanted = command("convert", "s.yaml", "--to", "launch", "-o", "-", "--set", "mesh=fsdp=4,tensor=2").stdout
    results = [podsim.run(one, set={"mesh": "fsdp=4,tensor=2"}, timeline=False) for one in ("s.yaml", scenario)]
    table = podsim.plan("s.yaml", set={"plan.top": 2})
    for point, rows in [(0, table), (1, table.sort_index(ascending=False))]:
        Path("best.yaml").write_text(table["scenario"][point])
        assert rows.launch() == command("convert", "best.yaml", "--to", "launch", "-o", "-").stdout
    for subject in (results[0], table):
        with pytest.raises(podsim.InputError, match="replace an input"):
            subject.launch("s.yaml")
    with pytest.raises(podsim.InputError, match="no choice"):
        table[table["time_s"] < 0].launch()
    with pytest.raises(podsim.InputError, match="transformer"):
        podsim.run(RING).launch()

    scenario["workload"]["transformer"]["batch"] = 32
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert [result.launch("run") for result in results] == [wanted] * 2 and Path("run").read_text() == wanted
    Path("../s.yaml").write_text(json.dumps(scenario) + "\n")
    with pytest.raises(podsim.InputError, match="changed since the run"):
        results[0].launch()


def test_compare_gives_what_the_command_gives(command):
    comparison = podsim.compare(EXAMPLES / "profile.yaml")
    assert comparison.summary == json.loads(command("compare", EXAMPLES / "profile.yaml", "--json").stdout)
    assert comparison.categories["measured_s"].sum() == pytest.approx(comparison.summary["measured_s"])
    assert sum(len(line.get_xdata()) for line in comparison.plot().lines[:-1]) == len(comparison.ops)
    assert comparison.report().html.lower().startswith("<!doctype html")


@pytest.mark.parametrize("name, label", [("llama-hlo", "busy share"), ("serving", "wait (s)"), ("fleet", "goodput")])
def test_each_kind_of_run_has_a_plot_and_a_report(name, label):
    result = podsim.run(EXAMPLES / f"{name}.yaml")
    axes = result.plot()
    axes.figure.savefig("plot.png")
    assert axes.get_ylabel() == label and axes.has_data()
    result.report().save("page.html")
    assert Path("page.html").read_text() == result.report().html


def test_a_notebook_shows_the_users_text_as_text(hostile):
    program = {"ops": [{"name": hostile, "compute": {"flops": 1e9}}], "assumptions": [hostile]}
    result = podsim.run({"system": SYSTEM, "workload": {"program": program}})
    assert hostile in repr(result) and "&lt;img" in result._repr_html_()
    assert "<img" not in result._repr_html_() and result.report()._repr_html_().count("<") == 2


def test_many_threads_may_run_at_once():
    sizes = [10**8 * count for count in range(1, 9)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda size: podsim.run(RING, set={"workload.collective.size": size}), sizes)
    assert [result.timeline.spans["end_s"].max() for result in results] == pytest.approx(list(map(ring_s, sizes)))


def test_a_long_run_draws_its_progress_and_stops_on_ctrl_c():
    """Python draws the bar while the run goes on, so this also shows that the run has released the GIL."""
    ops = [{"repeat": {"times": 10**7, "ops": [{"compute": {}, "time": "1 us"}]}}]
    scenario = {"system": SYSTEM, "options": {"jitter": 0.1}, "workload": {"program": {"ops": ops}}}
    code = f"import podsim\ntry: podsim.run({scenario}, timeline='t.h5')\nexcept KeyboardInterrupt: print('stopped')"
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    # A shell's background jobs, which these tests may be, pass on an ignored SIGINT.
    code = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{code}"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=terminal, text=True) as child:
        os.close(terminal)
        drawn = b""
        while b"%|" not in drawn:
            drawn += os.read(screen, 1024)
        child.send_signal(signal.SIGINT)
        assert child.communicate()[0] == "stopped\n" and child.returncode == 0
    assert os.listdir() == []


def test_a_damaged_timeline_does_not_open():
    podsim.run(RING, timeline="t.h5")
    with h5py.File("t.h5") as file:
        offset = file["usage/mxu"].id.get_chunk_info(0).byte_offset + 7
    content = bytearray(Path("t.h5").read_bytes())
    content[offset] ^= 1
    Path("t.h5").write_bytes(content)
    with pytest.raises(podsim.InputError, match="damaged"):
        podsim.open_timeline("t.h5")


def test_python_keeps_to_the_rule_for_outputs():
    result = podsim.run(RING, timeline="t.h5")
    Path("results.csv").write_text("mine")
    with pytest.raises(podsim.InputError, match="replace an input"):
        result.report().save("t.h5")
    with pytest.raises(podsim.InputError, match="not as podsim wrote it"):
        podsim.sweep(RING, folder=".")
    assert Path("results.csv").read_text() == "mine" and podsim.open_timeline("t.h5").summary == result.summary


def test_a_page_is_not_saved_over_the_scenario_of_its_run():
    Path("s.yaml").write_text(json.dumps(RING))
    podsim.run("s.yaml", timeline="t.h5")
    with pytest.raises(podsim.InputError, match="replace an input"):
        podsim.open_timeline("t.h5").report().save("s.yaml")
