"""No command loses a file of the user's, or leaks a value that it does not use."""
import gzip
import json
import os
import resource
import shutil
import stat
import subprocess
from pathlib import Path

import h5py
import pytest

EXAMPLES = Path(__file__).resolve().parents[3] / "scenarios/examples"
FORMATS = Path(__file__).resolve().parents[2] / "formats"
GATHER = {"system": {"slice": "v5e-4"}, "workload": {"collective": {"kind": "all_gather", "size": "1 MB"}}}
TRAIN = {"system": {"slice": "v5p-8"}, "workload": {"transformer": {"model": "gemma-2b", "batch": 4, "sequence": 512}}}
SECRET = "hf_NOT_A_REAL_ONE"


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def refused(podsim, *command, status=2, **options):
    """The command fails, and changes no file."""
    before = files(podsim.folder)
    message = podsim(*command, status=status, **options).stderr
    assert files(podsim.folder) == before
    return message


@pytest.mark.parametrize(
    "name, command",
    [
        ("s.h5", "run s.yaml"),
        ("results.csv", "sweep s.yaml -o ."),
        ("results.h5", "sweep s.yaml -o ."),
        ("summary.csv", "export a.h5 --format csv -o ."),
        ("spans.csv", "export a.h5 --format csv -o ."),
        ("podsim.schema.json", "init"),
    ],
)
def test_a_name_that_podsim_chose_replaces_only_its_own_file(podsim, name, command):
    podsim.summary(GATHER, "-o", "a.h5")
    podsim.write(name, "mine")
    assert name in refused(podsim, *command.split())
    (podsim.folder / name).unlink()
    podsim(*command.split())
    podsim(*command.split(), *(["next.yaml"] if command == "init" else []))


@pytest.mark.parametrize("name, command", [("results.csv", "sweep s.yaml"), ("spans.csv", "export a.h5 --format csv")])
def test_a_table_that_was_edited_is_the_users(podsim, name, command):
    podsim.summary(GATHER, "-o", "a.h5")
    podsim(*command.split(), "-o", "out")
    with open(podsim.folder / "out" / name, "a") as table:
        table.write("my own note\n")
    assert name in refused(podsim, *command.split(), "-o", "out")


def add_dataset(file):
    file["mine"] = [1, 2, 3]


def add_attribute(file):
    file.attrs["note"] = "mine"


def change_number(file):
    file["time_s" if "time_s" in file else "ops/flops"][0] = 7


@pytest.mark.parametrize("edit", [add_dataset, add_attribute, change_number])
@pytest.mark.parametrize("name, command", [("s.h5", "run s.yaml"), ("results.h5", "sweep s.yaml -o .")])
def test_an_hdf5_file_that_was_edited_is_the_users(podsim, name, command, edit):
    podsim.write("s.yaml", GATHER)
    podsim(*command.split())
    with h5py.File(podsim.folder / name, "r+") as file:
        edit(file)
    assert name in refused(podsim, *command.split())


@pytest.mark.parametrize("name", ["timeline-v1.h5", "serving-v1.h5", "fleet-v1.h5"])
def test_a_released_file_is_replaced_unless_it_was_added_to(podsim, name):
    podsim.write("s.yaml", GATHER)
    with h5py.File(shutil.copyfile(FORMATS / name, podsim.folder / "s.h5"), "r+") as file:
        add_dataset(file)
    refused(podsim, "run", "s.yaml")
    shutil.copyfile(FORMATS / name, podsim.folder / "s.h5")
    podsim("run", "s.yaml")


@pytest.mark.parametrize("name", ["s.yaml", "f.csv.gz"])
@pytest.mark.parametrize("command", ["report a.h5 --html", "export a.h5 --format perfetto -o", "report out --html"])
def test_what_is_made_of_a_result_spares_the_inputs_of_its_run(podsim, command, name):
    flows = podsim.write("f.csv.gz", gzip.compress(b"src,dst,bytes,start_s\n0,1,9,0"))
    podsim.summary(GATHER | {"workload": {"traffic": {"path": flows}}}, "-o", "a.h5")
    podsim("sweep", "s.yaml", "-o", "out")
    assert "would replace an input" in refused(podsim, *command.split(), name)
    podsim(*command.split(), podsim.write("other", "named, and no input"))


@pytest.mark.parametrize("output", ["/dev/stdout >> log", "/dev/stderr 2>> log", "/dev/fd/3 3>> log", "log >> log"])
def test_a_file_that_the_shell_opened_is_written_where_it_stands(podsim, output):
    podsim.write("log", "keep\n")
    subprocess.run(["sh", "-c", f'"$0" schema -o {output}', podsim.binary], cwd=podsim.folder, check=True)
    assert (podsim.folder / "log").read_text() == "keep\n" + podsim("schema").stdout


def test_an_export_spares_a_table_that_the_run_has_read(podsim):
    flows = podsim.write("flows.csv", "src,dst,bytes,start_s\n0,1,9,0")
    podsim.summary(GATHER | {"workload": {"traffic": {"path": flows}}}, "-o", "a.h5")
    assert "flows.csv" in refused(podsim, "export", "a.h5", "--format", "csv", "-o", ".")
    podsim.summary(GATHER, "-o", "b.h5")
    podsim("export", "b.h5", "--format", "csv", "-o", ".")
    assert (podsim.folder / "flows.csv").read_text().endswith("0,1,9,0")


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize(
    "command", ["run s.yaml -o", "convert s.yaml -o", "compare s.yaml --html", "calibrate s.yaml -o"]
)
@pytest.mark.parametrize("name", ["s.yaml", "p.xplane.pb.gz", "chip.yaml"])
def test_no_output_replaces_an_input(podsim, name, command, link):
    shutil.copy(EXAMPLES / "data/synthetic.xplane.pb.gz", podsim.folder / "p.xplane.pb.gz")
    system = {"slice": "v6e-8", "chip": podsim.write("chip.yaml", "base: v6e")}
    podsim.write("s.yaml", {"system": system, "workload": {"profile": {"path": "p.xplane.pb.gz"}}})
    if link:
        link(podsim.folder / name, podsim.folder / "other")
    assert "would replace an input" in refused(podsim, *command.split(), "other" if link else name)


def test_a_plan_spares_its_inputs_and_its_other_output(podsim):
    podsim.write("s.yaml", TRAIN | {"stack": podsim.write("stack.yaml", "overlap_dcn: true")})
    assert "two outputs" in refused(podsim, "plan", "s.yaml", "-o", "x.yaml", "--maxtext", "./x.yaml")
    assert "an input" in refused(podsim, "plan", "s.yaml", "-o", "x.yaml", "--maxtext", "stack.yaml")


@pytest.mark.parametrize("command", ["run s.yaml -o", "convert s.yaml -o", "schema -o", "report a.h5 --html"])
def test_a_read_only_file_stays(podsim, command):
    podsim.summary(GATHER, "-o", "a.h5")
    (podsim.folder / podsim.write("kept", "mine")).chmod(stat.S_IRUSR)
    assert "read-only" in refused(podsim, *command.split(), "kept")


def test_a_failed_export_leaves_the_earlier_tables(podsim):
    podsim.summary(GATHER, "-o", "small.h5")
    podsim.summary(TRAIN, "-o", "large.h5")
    podsim("export", "small.h5", "--format", "csv", "-o", "out")
    quota = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))}
    refused(podsim, "export", "large.h5", "--format", "csv", "-o", "out", status=1, **quota)


def maxtext(**keys):
    run = {"model_name": "llama3.1-8b", "per_device_batch_size": 1} | keys
    return {"system": {"slice": "v6e-8"}, "workload": {"maxtext": {"set": run}}}


def holding_the_secret(podsim):
    return [name for name, content in files(podsim.folder).items() if SECRET.lower().encode() in content.lower()]


TOKEN = "workload.maxtext.set.hf_access_token"


@pytest.mark.parametrize(
    "scenario, flags",
    [
        (maxtext(hf_access_token=SECRET), []),
        (maxtext(some_new_key=[SECRET]), []),
        (maxtext(model_name=f"llama3.1-8b hf_access_token={SECRET}"), []),
        (maxtext(model_name={"hf_access_token": SECRET}), []),
        (maxtext(per_device_batch_size=f"1 {SECRET}"), []),
        (maxtext(**{f"hf_access_token={SECRET} ici_fsdp_parallelism": 8}), []),
        (maxtext(), ["--set", f"workload.maxtext.set.remat_policy=full,hf_access_token={SECRET}"]),
        (maxtext(), ["--set", f"{TOKEN}={SECRET}"]),
        (maxtext(), ["--set", f"workload.maxtext.hf_access_token={SECRET}"]),
        (maxtext(), ["--set", f"workload.maxtext.set={{hf_access_token: {SECRET}, max_target_length: many}}"]),
        (maxtext(), [f"hf_access_token={SECRET}"]),
        (maxtext() | {"token": SECRET}, []),
        (maxtext() | {"sweep": [{"path": TOKEN, "values": [SECRET, "other"]}]}, []),
        (maxtext() | {"sweep": {"together": [{"path": "workload", "values": [maxtext(key=SECRET)["workload"]]}]}}, []),
        (GATHER | {"workload": {"maxtext": {"set": f"hf_access_token={SECRET}"}}}, []),
        (maxtext() | {"workload": {"jobs": [{"workload": maxtext(hf_access_token=SECRET)["workload"]}]}}, []),
    ],
)
def test_an_unused_value_reaches_no_output(podsim, scenario, flags):
    podsim.write("s.yaml", scenario)
    commands = [["run", "s.yaml", "--json", "--verbose"], ["check", "s.yaml"]]
    commands += [["sweep", "s.yaml", "--timelines", "-o", "out"]]
    commands = [command + flags for command in commands] + [["report", "out", "--html", "page.html"]]
    printed = "".join(done.stdout + done.stderr for done in (podsim(*command, status=(0, 2)) for command in commands))
    assert SECRET.lower() not in printed.lower()
    assert holding_the_secret(podsim) in ([], ["s.yaml"])


def test_a_sweep_still_shows_the_keys_that_it_uses(podsim):
    varied = ["--vary", "workload.maxtext.set.ici_tensor_parallelism=1,2", "--vary", f"{TOKEN}={SECRET}"]
    podsim("sweep", podsim.write("s.yaml", maxtext()), *varied, "-o", "out")
    assert b"model_name" in (podsim.folder / "out/results.h5").read_bytes()
    assert (podsim.folder / "out/results.csv").read_text().splitlines()[2].startswith("2,(unused),")


def test_the_values_of_an_unused_key_are_told_apart(podsim):
    podsim("sweep", podsim.write("s.yaml", maxtext()), "--vary", f"{TOKEN}=a,b", "-o", "out")
    rows = (podsim.folder / "out/results.csv").read_text().splitlines()[1:]
    assert [row.split(",")[0] for row in rows] == ["(unused) #1", "(unused) #2"]


def test_joined_keys_are_refused_by_name(podsim):
    podsim.write("s.yaml", maxtext(model_name=f"llama3.1-8b hf_access_token={SECRET}"))
    assert "`model_name` runs on" in podsim("check", "s.yaml", status=2).stderr


def test_a_secret_in_a_released_table_goes_no_further(podsim):
    with h5py.File(shutil.copyfile(FORMATS / "sweep-v1/results.h5", podsim.folder / "old.h5"), "r+") as file:
        file.attrs["scenario"] = json.dumps(maxtext(hf_access_token=SECRET))
        file["message"][0] = f"--set {TOKEN}={SECRET}: error"
    podsim("report", "old.h5", "--html", "page.html")
    podsim("export", "old.h5", "--format", "csv", "-o", "tables")
    assert holding_the_secret(podsim) == ["old.h5"] and "llama3.1-8b" in (podsim.folder / "page.html").read_text()


def test_a_secret_in_a_released_timeline_goes_no_further(podsim):
    with h5py.File(shutil.copyfile(FORMATS / "timeline-v1.h5", podsim.folder / "old.h5"), "r+") as file:
        file["scenario"][()] = json.dumps(GATHER | {"sweep": [{"path": TOKEN, "values": [SECRET]}]})
    podsim("report", "old.h5", "--html", "page.html")
    assert SECRET not in podsim("diff", "old.h5", FORMATS / "timeline-v1.h5").stdout
    assert holding_the_secret(podsim) == ["old.h5"]
