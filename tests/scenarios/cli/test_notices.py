import re
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[3] / "scenarios/examples"
WORK = {"transformer": {"model": "mixtral-8x7b", "batch": 128, "sequence": 8192}}
STEP = {"system": {"slice": "v5p-128"}, "mesh": "fsdp=-1", "workload": WORK}
PROFILE = str(EXAMPLES / "data/synthetic.xplane.pb.gz")
REPLAY = {"system": {"slice": "v6e-8"}, "workload": {"profile": {"path": PROFILE}}}


def test_a_plain_run_has_only_notes_and_prints_them_when_asked(podsim):
    run = ["run", EXAMPLES / "llama-train.yaml", "--no-timeline"]
    notices = podsim.json(*run)["notices"]
    assert podsim(*run).stderr == "" and "estimated_power" in [notice["code"] for notice in notices]
    assert podsim(*run, "--verbose").stderr.splitlines() == [f"note: {notice['text']}" for notice in notices]


@pytest.mark.parametrize(
    "name, code",
    [("llama-hlo-full-pod", "split_physical_axes"), ("fleet", "assumed_repair_time"), ("boardfly", "unknown_price")],
)
def test_an_assumption_that_nobody_asked_about_is_one_note(podsim, name, code):
    notices = podsim.json("run", EXAMPLES / f"{name}.yaml", "--no-timeline")["notices"]
    assert [notice["level"] for notice in notices if notice["code"] == code] == ["note"]


@pytest.mark.parametrize(
    "asked, code",
    [
        ({"system": {"chip": "v4i", "shape": "2x2", "pricing": "one_year"}}, "unknown_price"),
        (STEP | {"mesh": "a=4,b=8,c=2", "placement": {"axes": {"a": "x"}}}, "split_physical_axes"),
    ],
)
def test_it_is_a_warning_where_the_scenario_asks(podsim, asked, code):
    notices = podsim.summary(asked | {"workload": {"collective": {"kind": "all_gather", "size": "1 MB"}}})["notices"]
    assert [notice["level"] for notice in notices if notice["code"] == code] == ["warning"]


@pytest.mark.parametrize(
    "kind, fields, given, code",
    [
        ("transformer", {"model": "gemma3-4b", "batch": 4, "sequence": 512}, {"remat_layers": 6}, "remat_layers"),
        ("serving", {"model": "qwen3-0.6b", "concurrency": 1, "requests": 2, "input_tokens": 8, "output_tokens": 2,
                     "prefill_replicas": 1}, {"server": {"transfer_bandwidth": "9 GB/s"}}, "cache_transfer_rate"),
    ],
)
def test_a_default_that_may_decide_the_answer_is_a_warning_until_it_is_given(podsim, kind, fields, given, code):
    def warned(work):
        summary = podsim.summary({"system": {"slice": "v6e-4"}, "mesh": "data=4", "workload": {kind: work}})
        return podsim.warning_codes(summary)

    assert code in warned(fields) and code not in warned(fields | given)


def test_warnings_are_the_texts_of_the_notices_of_that_level(podsim):
    summary = podsim.summary(STEP | {"system": {"slice": "v5e-4"}})
    warned = {notice["code"]: notice["text"] for notice in summary["notices"] if notice["level"] == "warning"}
    assert "does_not_fit" in warned and list(warned.values()) == summary["warnings"]


def test_no_name_steers_the_terminal(podsim):
    name = "a\x1b[2J\x07\x9b\x7f\rb"
    program = {"ops": [{"delay": "1 s", "name": name}], "assumptions": [name]}
    podsim.write("s.yaml", STEP | {"workload": {"program": program}})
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
