import functools
import os
import re
import resource
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
EXAMPLES = sorted(path for path in (ROOT / "scenarios/examples").rglob("*.yaml") if path.parent.name != "data")
CLEAN = """system:
  slice: v5e-16
  override:
    ici_bandwidth: 50 GB/s
workload:
  collective:
    kind: all_reduce
    size: 1 GiB
"""


@pytest.fixture(scope="module")
def summary_of(shared_podsim):
    """Each file is run once."""
    return functools.cache(lambda path: shared_podsim.json("run", path, "--no-timeline"))


@pytest.fixture(scope="module")
def clean(shared_podsim):
    return shared_podsim.summary(CLEAN)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_runs_and_so_does_what_check_prints(podsim, summary_of, example):
    summary = summary_of(example)
    assert summary["time_s"] > 0 and summary["fits"]
    assert podsim.summary(podsim("check", example).stdout)["time_s"] == summary["time_s"]


@pytest.mark.parametrize("name", ["llama-hlo", "pipeline-experts", "traffic", "sdxl"])
@pytest.mark.parametrize("file", ["p.yaml", "p.pb"])
def test_a_converted_program_runs_to_the_same_result(podsim, summary_of, name, file):
    example = ROOT / f"scenarios/examples/{name}.yaml"
    podsim("convert", example, "-o", file)
    again = podsim.json(
        "run", example, "--no-timeline", "--set", f"workload={{program: {{path: {podsim.folder / file}}}}}"
    )
    placed = {"notices": [], "hbm_peak_buffers": []}  # These name lines of the file.
    assert again | placed == summary_of(example) | placed


@pytest.mark.parametrize("file", ["program-v1.yaml", "program-v1.pb"])
def test_stored_programs_still_run(podsim, file):
    system = {"chip": "v5p", "shape": 2, "ideal": True, "override": {"ici_latency": "0 s"}}
    summary = podsim.summary({"system": system, "workload": {"program": {"path": str(ROOT / "tests/formats" / file)}}})
    assert (summary["time_s"], summary["hbm_peak_bytes"]) == (pytest.approx(3 * (0.001 + 0.005)), 2**30)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        ("# caf\xe9\n" + CLEAN).encode("latin-1"),
        CLEAN.replace("all_reduce", "AllReduce"),
        CLEAN.replace("slice: v5e-16", "Chip: V5litepod\n  shape: [4, 4]"),
        CLEAN.replace("50 GB/s", "400 Gbps"),
        CLEAN.replace("1 GiB", "'1073741824'"),
    ],
)
def test_spelling_changes_nothing(podsim, clean, content):
    assert podsim.summary(content) == clean


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("slice:", "slise:", 's.yaml:2:3: .*\n.*"slice"'),
        ("v5e-16", "v5e-17", "s.yaml:2:10: .*\n.*v5e-16 and v5e-32"),
        ("50 GB/s", "50", "s.yaml:4:20: .*no unit"),
        ("1 GiB", "1 GiB\n    size: 2", "s.yaml:9:5: .*twice"),
        ("1 GiB", "1 GiB\n    axes: [w]", "s.yaml:9:11: .*no axis"),
        ("workload", "mesh: a=5\nworkload", "s.yaml:5:7: .*16"),
        ("v5e-16", "[" * 1000, "limit"),
        ("slice: v5e-16", "chip: v5e\n  shape: 4000x4000", "s.yaml:3:10: .*limit"),
    ],
)
def test_a_mistake_is_placed_and_explained(podsim, old, new, message):
    assert re.search(message, podsim.refusal(CLEAN.replace(old, new)))


def test_a_document_past_the_limit_is_pointed_to_the_binary_form(podsim):
    error = podsim.refusal(CLEAN + "#" * 2**25)
    assert "limit of 32 MiB" in error and "binary form" in error


def test_a_chain_of_kernels_too_long_for_a_timeline_is_refused_before_it_runs(podsim):
    layers = [{"dense": {"inputs": 128, "outputs": 128}, "times": 10**8}]
    podsim.write("s.yaml", {"system": {"slice": "v5e-1"}, "workload": {"network": {"batch": 8, "layers": layers}}})
    assert "--no-timeline" in podsim("run", "s.yaml", status=2).stderr


def test_set_reaches_an_item_without_its_list_and_removes_nothing_harmlessly(podsim):
    def seconds(factor, *settings):
        fault = f"  faults: {{link: {{from: [0, 0], to: [1, 0]}}, factor: {factor}}}\nworkload"
        return podsim.summary(CLEAN.replace("workload", fault), "--no-timeline", *settings)["time_s"]

    assert seconds(0.5, "--set", "system.faults[0].factor=0.1", "--set", "workload.hlo.path=") == seconds(0.1)


def test_a_table_from_a_spreadsheet_reads_the_same(podsim):
    def seconds(table):
        podsim.write("f.csv", table)
        return podsim.summary({"system": {"slice": "v5e-4"}, "workload": {"traffic": {"path": "f.csv"}}})["time_s"]

    assert seconds('Flows\n\nDst;Src;Start_s;Bytes;note\r\n3;0;0,5;1E+06;"a;b"\r\n;;;;\r\n') == seconds(
        "src,dst,bytes,start_s\n0,3,1000000,0.5"
    )


def test_a_failed_run_keeps_the_old_file(podsim):
    podsim("run", podsim.write("s.yaml", CLEAN))
    before = (podsim.folder / "s.h5").read_bytes()
    podsim("run", "s.yaml", "--set", "workload={program: {ops: [{recv: {from: 1, size: 1}, devices: 0}]}}", status=3)
    podsim("run", "s.yaml", status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
    assert (podsim.folder / "s.h5").read_bytes() == before
    assert sorted(path.name for path in podsim.folder.iterdir()) == ["s.h5", "s.yaml"]


def test_a_terminal_gets_a_progress_bar(podsim):
    podsim.write("s.yaml", CLEAN + "sweep: {path: workload.collective.size, range: {from: 1, to: 100000, step: 1}}")
    reader, terminal = os.openpty()
    with subprocess.Popen([podsim.binary, "sweep", "s.yaml", "-o", "out"], cwd=podsim.folder, stderr=terminal) as own:
        os.close(terminal)
        drawn = os.read(reader, 1000).decode()
        own.terminate()
    os.close(reader)
    assert re.match(r"\r\[#*\.*\] +\d+%  .* left", drawn)


GEMMA3_4B = {"model_type": "gemma3_text", "hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34}


def training(**fields):
    work = {"model": "llama3-8b", "batch": 8, "sequence": 128} | fields
    return {"system": {"slice": "v5p-16"}, "mesh": "fsdp=-1", "workload": {"transformer": work}}


def test_a_config_leans_on_its_familys_defaults(podsim):
    layer = 2560 * 256 * (8 + 4 + 4 + 8) + 3 * 2560 * 10240
    summary = podsim.summary(training(model=podsim.write("c.json", GEMMA3_4B)))
    assert summary["parameters"] == 34 * layer + 262208 * 2560


@pytest.mark.parametrize("command", ["run", "convert", "plan"])
def test_no_output_replaces_a_file_that_the_scenario_names(podsim, command):
    scenario = podsim.write("s.yaml", training(model=podsim.write("c.yaml", GEMMA3_4B)))
    assert "replace an input" in podsim(command, scenario, "-o", "c.yaml", status=2).stderr
    assert "gemma3_text" in (podsim.folder / "c.yaml").read_text()


@pytest.mark.parametrize("kind", ["transformer", "serving"])
def test_what_check_prints_runs_from_any_folder(podsim, kind):
    scenario = training(model=podsim.write("c.json", GEMMA3_4B))
    if kind == "serving":
        work = {"model": "c.json", "concurrency": 1, "requests": 2, "input_tokens": 8, "output_tokens": 8}
        scenario |= {"mesh": "data=-1", "workload": {"serving": work}}
    (podsim.folder / "other").mkdir()
    podsim.write("other/s.yaml", podsim("check", podsim.write("s.yaml", scenario)).stdout)
    assert podsim.json("run", "other/s.yaml")["time_s"] == podsim.json("run", "s.yaml")["time_s"]


@pytest.fixture(scope="module")
def plain(shared_podsim):
    return shared_podsim.summary(training())


@pytest.mark.parametrize(
    "setting",
    [
        "workload.transformer.schedule=gpipe",
        "workload.transformer.collective_matmul=false",
        "workload.transformer.override.experts_per_token=2",
        "workload.transformer.kv_cache=int8",
        "system.faults=[{chip: [0, 0, 0], factor: 0.5, at: 1 h}]",
        "options.seed=9",
    ],
)
def test_a_field_without_effect_is_reported(podsim, plain, setting):
    changed = podsim.summary(training(), "--no-timeline", "--set", setting)
    (warning,) = set(changed["warnings"]) - set(plain["warnings"])
    assert "no effect" in warning and changed["time_s"] == pytest.approx(plain["time_s"], rel=1e-9)


def test_optimizer_state_is_never_narrower_than_16_bits(podsim):
    states = [podsim.summary(training(weights=kind))["hbm_peak_split"]["optimizer"] for kind in ["int4", "bf16", "f32"]]
    assert states[0] == states[1] == states[2] / 2


def test_the_look_ups(podsim):
    topology = podsim.json("topology", "v4-256", "--twisted")
    assert (topology["diameter"], topology["links"], topology["optical_links"]) == (6, 6 * 128, 2 * 96)
    assert podsim("topology", "v5e-4", "--graphviz").stdout.count(" -- ") == 4
    chips = podsim.json("chips")["chips"]
    assert len(chips) == 17 and all(figure["source"] for chip in chips for figure in chip["figures"])
    assert "sdxl-base" in podsim("models").stdout


def test_calibration_finds_the_constants_that_made_the_times(podsim):
    scenarios = [
        {"system": {"chip": "v3", "shape": 1}, "workload": {"program": {"ops": [{"compute": work}]}}}
        for work in [{"flops": 1e12}, {"flops": 3e12}, {"bytes": 1e9}, {"bytes": 4e9}]
    ]
    truth = ["--no-timeline", "--set", "system.override={mxu_efficiency: 0.7, hbm_efficiency: 0.95}"]
    times = [podsim.summary(scenario, *truth)["time_s"] for scenario in scenarios]
    podsim.write("m.yaml", {"measurements": [{"scenario": s, "time": f"{t} s"} for s, t in zip(scenarios, times)]})
    report = podsim.json("calibrate", "m.yaml", "-o", "mine.yaml", "--cross-validate")
    assert report["fitted"] == ["mxu_efficiency", "hbm_efficiency"]
    assert [row["held_out_s"] for row in report["rows"]] == pytest.approx(times, rel=0.01)
    assert podsim.summary(scenarios[0], "--no-timeline", "--set", "system.chip=mine.yaml")["time_s"] == pytest.approx(
        times[0], rel=0.01
    )
