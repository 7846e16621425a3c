"""Nothing is dropped, made up or left behind without a word."""
import json
import subprocess

import pytest

DELAY = {"program": {"ops": [{"delay": "1 s"}]}}
SMALL = {"system": {"slice": "v5e-4"}, "workload": {"collective": {"kind": "all_reduce", "size": "1 MB"}}}


@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!", "#NAME?", "####"])
def test_a_spreadsheets_error_is_no_comment(podsim, cell):
    podsim.write("flows.csv", f"src,dst,bytes,start_s\n# a real comment\n{cell},1,100,0\n0,1,100,0\n")
    message = podsim.refusal(SMALL | {"workload": {"traffic": {"path": "flows.csv"}}})
    assert "flows.csv:3:1" in message and "formula" in message


def test_an_empty_table_is_refused(podsim):
    podsim.write("flows.csv", "src,dst,bytes,start_s\n")
    assert "flows.csv" in podsim.refusal(SMALL | {"workload": {"traffic": {"path": "flows.csv"}}})


def test_any_valid_json_is_read(podsim):
    scenario = SMALL | {"workload": {"program": {"ops": [{"delay": "1 s", "label": "\U0001f600 a/b"}]}}}
    text = json.dumps(scenario, indent="\t").replace("/", "\\/").replace('":', '"\n:')
    assert podsim.summary(text)["time_s"] == 1


def test_figures_that_contradict_each_other_are_told(podsim):
    system = {"slice": "v5e-1", "override": {"power_idle": "500 W", "power_peak": "100 W"}}
    assert "power" in podsim.refusal({"system": system, "workload": DELAY})
    work = {"program": {"ops": [{"compute": {"bytes": 100, "written_bytes": 200}}]}}
    assert any("written_bytes" in text for text in podsim.summary(SMALL | {"workload": work})["warnings"])


def test_no_collective_is_shown_to_beat_its_bound(podsim):
    fault = {"link": {"from": [0, 0, 0], "to": [1, 0, 0]}, "factor": 0}
    work = {"collective": {"kind": "all_reduce", "size": "1 GB", "axes": "x"}}
    podsim.summary({"system": {"slice": "v5p-128", "faults": [fault]}, "workload": work}, "-o", "a.h5")
    (row,) = podsim.json("report", "a.h5")["collective_ops"]
    assert row["mean_s"] >= row["bound_s"]


def test_mfu_in_a_narrow_type_has_a_note_and_no_price_is_not_free(podsim):
    work = {"transformer": {"model": "gemma-2b", "phase": "forward", "precision": "int8", "batch": 8, "sequence": 1024}}
    done = podsim(
        "run", podsim.write("s.yaml", {"system": {"chip": "v5e", "shape": 1}, "workload": work}), "--verbose"
    )
    assert "MFU is a share" in done.stderr
    done = podsim("run", "s.yaml", "--set", "system.chip=v4i", "--no-timeline")
    assert "$" not in done.stdout


def test_a_fleets_intervals_hold_only_possible_values(podsim):
    work = {"fleet": {"horizon": "2 days", "seeds": 3, "jobs": [{"shape": "4x4x8"}]}}
    for wiring in podsim.summary({"system": {"slice": "v4-2048"}, "workload": work})["fleet"].values():
        assert wiring["availability"]["high"] <= 1 and wiring["waiting_s"]["low"] >= 0


def test_an_export_leaves_no_table_of_an_earlier_one(podsim):
    serving = {
        "serving": {"model": "gemma-2b", "requests": 4, "requests_per_s": 1, "input_tokens": 8, "output_tokens": 4}
    }
    for scenario in (SMALL | {"workload": serving}, SMALL):
        podsim.summary(scenario, "-o", "a.h5")
        podsim("export", "a.h5", "--format", "csv", "-o", "tables")
        podsim.write("tables/mine.csv", "kept")
    assert not (podsim.folder / "tables/requests.csv").exists() and (podsim.folder / "tables/mine.csv").exists()


def test_a_file_that_is_replaced_keeps_its_mode(podsim):
    (podsim.folder / podsim.write("a.h5", "old")).chmod(0o600)
    podsim.summary(SMALL, "-o", "a.h5")
    assert (podsim.folder / "a.h5").stat().st_mode & 0o777 == 0o600


def test_a_dash_is_no_files_name(podsim):
    assert "all_reduce" in podsim("convert", podsim.write("s.yaml", SMALL), "-o", "-").stdout
    subprocess.run([podsim.binary, "run", "s.yaml", "-o", "-"], cwd=podsim.folder, capture_output=True)
    assert not (podsim.folder / "-").exists()


def test_json_is_utf8_whatever_the_command_line_holds(podsim):
    podsim.write("s.yaml", SMALL | {"workload": DELAY})
    command = [
        podsim.binary,
        "run",
        "s.yaml",
        "--json",
        "--no-timeline",
        "--set",
        b"workload.program.assumptions=caf\xe9",
    ]
    output = subprocess.run(command, cwd=podsim.folder, capture_output=True, check=True).stdout
    assert any(text.startswith("caf") for text in json.loads(output.decode())["warnings"])


def test_servers_are_compared_by_their_latency(podsim):
    work = {"model": "llama3-8b", "requests": 50, "requests_per_s": 1, "input_tokens": 64, "output_tokens": 16}
    for name, mesh in [("a.h5", "tensor=4"), ("b.h5", "data=2,tensor=2")]:
        podsim.summary(SMALL | {"mesh": mesh, "workload": {"serving": work}}, "-o", name)
    assert not podsim.json("diff", "a.h5", "b.h5")["too_close_to_call"]


def test_experts_with_a_few_rows_each_are_bound_by_their_weights(podsim):
    op = {"grouped_matmul": {"rows": 64, "groups": 32, "k": 3072, "n": 1536, "rhs_dtype": "fp8"}}
    assert (
        podsim.summary({"system": {"slice": "tpu7x-8"}, "workload": {"program": {"ops": [op]}}})["bound_by"] == "memory"
    )


def test_a_total_is_no_layer(podsim):
    podsim.write("net.csv", "Layer,M,N,K\nfirst,8,8,8\nTotal,8,8,8\n")
    assert "net.csv:3" in podsim.refusal(SMALL | {"workload": {"network": {"batch": 4, "path": "net.csv"}}})
