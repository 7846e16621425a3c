"""What users stored with an earlier release still opens, and means what its present form does."""
import json
import shutil
from pathlib import Path

import h5py
import pytest
import yaml

FORMATS = Path(__file__).resolve().parents[2] / "formats"
RETIRED = ["attention_efficiency", "grouped_matmul_efficiency", "fused_matmul_efficiency", "slice_spread"]
ATTENTION = {"program": {"ops": [{"attention": {"queries": 4096, "heads": 8, "head_dim": 128}}]}}
GROUPED = {"rows": 8 * 512, "groups": 8, "k": 1024, "n": 2048, "megacore": True, "laid_out": True}
BATCHED = {"m": 512, "k": 128, "n": 512, "batch": 8}
TODAY = [
    {"compute": {"bytes": "1 MB"}, "time": "2 ms"},
    {"repeat": {"times": 3, "ops": [{"grouped_matmul": GROUPED}, {"matmul": BATCHED}]}},
]


def upgrades(summary):
    return [notice["text"] for notice in summary["notices"] if notice["code"] == "upgraded"]


@pytest.mark.parametrize("form", ["yaml", "pb", "inline", "job"])
def test_an_old_program_runs_as_its_present_form(podsim, form):
    program = yaml.safe_load((FORMATS / "program-0.1.yaml").read_text())
    workload = {"inline": {"program": program}, "job": {"jobs": [{"workload": {"program": program}}]}}.get(
        form, {"program": {"path": str(FORMATS / f"program-0.1.{form}")}}
    )
    old = podsim.summary({"system": {"slice": "v5e-1"}, "workload": workload})
    today = podsim.summary({"system": {"slice": "v5e-1"}, "workload": {"program": {"ops": TODAY}}})
    assert old["time_s"] == pytest.approx(today["time_s"], rel=1e-3) and old["matmul_flops"] == today["matmul_flops"]
    assert len(upgrades(old)) == 1 and "attention" in upgrades(old)[0] and upgrades(today) == []


def test_an_old_chip_file_does_not_bypass_the_attention_model(podsim):
    figures = yaml.safe_load((FORMATS / "chip-0.1.yaml").read_text())
    podsim.write("clean.yaml", {name: value for name, value in figures.items() if name not in RETIRED})
    old, clean = (
        podsim.summary({"system": {"chip": str(chip), "shape": "1x1"}, "workload": ATTENTION})
        for chip in [FORMATS / "chip-0.1.yaml", "clean.yaml"]
    )
    assert old["time_s"] == clean["time_s"] and upgrades(clean) == []
    assert sorted(text.split("`")[1] for text in upgrades(old)) == sorted(RETIRED)


def test_an_old_scenario_loses_its_retired_constants_with_a_warning(podsim):
    system = {"slice": "v5e-1", "override": {"Attention-Efficiency": 0.3}}
    podsim.write("s.yaml", {"system": system, "workload": ATTENTION})
    done = podsim("check", "s.yaml")
    assert "attention_efficiency" in done.stderr and "efficiency" not in done.stdout.lower()


def test_an_old_sweep_varies_what_is_left(podsim):
    entries = [
        {"path": "workload.program.ops[0].compute.time", "values": ["1 s", "2 s"]},
        {"path": "system.override.slice_spread", "values": [0, 0.1]},
        {"together": [{"path": "system.override.attention_efficiency", "values": [0.2, 0.3]}]},
    ]
    work = {"program": {"ops": [{"compute": {"time": "5 s"}}]}}
    podsim.write("s.yaml", {"system": {"slice": "v5e-1", "ideal": True}, "workload": work, "sweep": entries})
    assert "slice_spread" in podsim("sweep", "s.yaml", "-o", "out").stderr
    assert [row["time_s"] for row in podsim.table()] == ["1", "2"]


def test_old_measurements_still_calibrate(podsim):
    scenario = {"system": {"slice": "v5e-1"}, "workload": ATTENTION}
    measurements = [{"scenario": scenario, "time": f"{1.1 * podsim.summary(scenario)['time_s']} s"}]
    retired = {"keep": "slice_spread", "start": {"attention_efficiency": 0.5}}
    podsim.write("m.yaml", {"measurements": measurements} | retired)
    told = podsim("calibrate", "m.yaml", "-o", "chip.yaml").stderr
    assert "slice_spread" in told and "attention_efficiency" in told
    assert "attention_efficiency" not in (podsim.folder / "chip.yaml").read_text()


def test_an_old_timelines_warnings_get_todays_levels(podsim):
    with h5py.File(shutil.copyfile(FORMATS / "timeline-v1.h5", podsim.folder / "old.h5"), "r+") as file:
        summary = json.loads(file["summary"][()])
        file["summary"][()] = json.dumps(summary | {"warnings": [*summary["warnings"], "it bears on time"]})
    assert podsim("report", "old.h5").stderr == "warning: it bears on time\n"
    assert "note: energy rests on estimates" in podsim("report", "old.h5", "--verbose").stderr
    podsim("report", FORMATS / "sweep-v1", "--html", "page.html")
    assert "energy rests" not in (podsim.folder / "page.html").read_text()
