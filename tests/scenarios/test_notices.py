import re
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "scenarios/examples"
WORK = {"transformer": {"model": "mixtral-8x7b", "batch": 128, "sequence": 8192}}
STEP = {"system": {"slice": "v5p-128"}, "mesh": "fsdp=-1", "workload": WORK}
REPLAY = {"system": {"slice": "v6e-8"}, "workload": {"profile": {"path": str(EXAMPLES / "data/synthetic.xplane.pb.gz")}}}


def test_a_plain_run_has_only_notes_and_prints_them_when_asked(podsim):
    run = ["run", EXAMPLES / "llama-train.yaml", "--no-timeline"]
    notices = podsim.json(*run)["notices"]
    assert podsim(*run).stderr == "" and "estimated_power" in [notice["code"] for notice in notices]
    assert podsim(*run, "--verbose").stderr.splitlines() == [f"note: {notice['text']}" for notice in notices]


def test_warnings_are_the_texts_of_the_notices_of_that_level(podsim):
    summary = podsim.summary(STEP | {"system": {"slice": "v5e-4"}})
    warned = {notice["code"]: notice["text"] for notice in summary["notices"] if notice["level"] == "warning"}
    assert "does_not_fit" in warned and list(warned.values()) == summary["warnings"]


def test_no_name_steers_the_terminal(podsim):
    name = "a\x1b[2J\x07\x9b\x7f\rb"
    podsim.write("s.yaml", STEP | {"workload": {"program": {"ops": [{"delay": "1 s", "name": name}], "assumptions": [name]}}})
    named = ["--set", f'system.override.name="{name}"']
    commands = [["run", "s.yaml", "--verbose", *named], ["report", "s.h5"], ["run", f"{name}.yaml"]]
    printed = "".join(done.stdout + done.stderr for done in (podsim(*command, status=(0, 2)) for command in commands))
    assert "warning: a [2J" in printed and not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", printed)


@pytest.mark.parametrize("scenario", [STEP, REPLAY], ids=["step", "replay"])
def test_figures_that_do_not_bear_on_time_change_neither_it_nor_its_range(podsim, scenario):
    figures = {"name": "mine", "title": "Mine", "price": 9, "host_power": "1 W", "embodied_kg": 1, "pod_chips": 99999}
    plain = podsim.summary(scenario)["time_range_s"]
    assert podsim.summary(scenario | {"system": scenario["system"] | {"override": figures}})["time_range_s"] == plain
    chip = podsim.write("chip.yaml", {"base": scenario["system"]["slice"].split("-")[0], "price": 9})
    assert podsim.summary(scenario | {"system": scenario["system"] | {"chip": chip}})["time_range_s"] == plain


def test_only_a_named_chip_has_its_sources_listed(podsim):
    table = podsim("chips").stdout
    assert len(table.splitlines()) == 3 + len(podsim.json("chips")["chips"]) and "http" not in table
    assert "http" in podsim("chips", "v5p").stdout
