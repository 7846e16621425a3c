"""A file with a wrong bit is refused, or gives the right output."""
import random
import re
import shutil
import subprocess
import zlib
from pathlib import Path

import h5py
import pytest
import xarray

EXAMPLES = Path(__file__).resolve().parents[3] / "scenarios/examples"
OPS = [{"name": f"op-{i}", "delay": "1 ms"} for i in range(600)]  # Too many for a column to fit in its header.
PROGRAM = {"system": {"slice": "v5p-8"}, "workload": {"program": {"ops": OPS}}}
COMMANDS = {
    "timeline": ["run", "program.yaml", "-o", "results.h5"],
    "serving": ["run", EXAMPLES / "serving.yaml", "--set", "workload.serving.requests=20", "-o", "results.h5"],
    "fleet": ["run", EXAMPLES / "fleet.yaml", "--set", "workload.fleet.horizon=1 day", "-o", "results.h5"],
    "sweep": ["sweep", EXAMPLES / "all-reduce.yaml", "--vary", "workload.collective.size=1 MiB,2 MiB", "-o", "."],
}


@pytest.fixture(autouse=True)
def no_leak_check(monkeypatch):
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")  # HDF5 1.10 leaks what fails its checksum.


@pytest.fixture(scope="module")
def written(shared_podsim):
    """The bytes of each form's file."""
    shared_podsim.write("program.yaml", PROGRAM)
    path, files = shared_podsim.folder / "results.h5", {}
    for form, command in COMMANDS.items():
        shared_podsim(*command)
        files[form] = path.read_bytes()
        path.unlink()
    return files


def tables(podsim, content):
    """None if the file is refused."""
    shutil.rmtree(podsim.folder / "tables", ignore_errors=True)
    command = [podsim.binary, "export", podsim.write("a.h5", content), "--format", "csv", "-o", "tables"]
    done = subprocess.run(command, cwd=podsim.folder, capture_output=True, timeout=600)
    if done.returncode == 2 and b"damaged" in done.stderr and done.stderr.count(b"\n") == 1:
        return None
    assert done.returncode == 0, done.stderr
    return {path.name: path.read_bytes() for path in (podsim.folder / "tables").iterdir()}


def flipped(whole, at, bit=0):
    return whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1:]


@pytest.mark.parametrize("form", COMMANDS)
def test_a_wrong_bit_is_refused_or_harmless(podsim, written, form):
    whole, draw = written[form], random.Random(1)
    right = tables(podsim, whole)
    used = [at for at in range(8, len(whole)) if whole[at]]
    results = [tables(podsim, flipped(whole, at, draw.randrange(8))) for at in draw.sample(used, 30)]
    assert right and None in results and all(result in (None, right) for result in results)


@pytest.mark.parametrize(
    "form, text",
    [
        ("timeline", b"podsim-timeline"),
        ("timeline", b"op-599"),
        ("timeline", b"copper_ici"),
        ("serving", b"start of the bin"),
        ("fleet", b'"time_s"'),
        ("sweep", b"all_reduce"),
    ],
)
def test_damaged_text_is_refused(podsim, written, form, text):
    whole = written[form]
    assert tables(podsim, flipped(whole, whole.index(text) + 1)) is None


@pytest.mark.parametrize("signature", [b"OHDR", b"GCOL"])
def test_damaged_structure_is_refused(podsim, written, signature):
    whole = written["timeline"]
    assert tables(podsim, flipped(whole, whole.index(signature) + 24)) is None


def test_a_damaged_header_is_not_read_in_part(podsim, written):
    whole = written["fleet"]
    places = [match.start() for match in re.finditer(b"DIMENSION_LIST", whole)]
    assert [tables(podsim, flipped(whole, at)) for at in places] == [None] * 10


@pytest.mark.parametrize("form", COMMANDS)
def test_every_array_has_a_checksum_and_netcdf_reads_it(podsim, written, form):
    path, groups = podsim.folder / podsim.write("a.h5", written[form]), {"/"}

    def check(name, array):
        if isinstance(array, h5py.Group):
            return groups.add(name)
        is_in_header = array.id.get_create_plist().get_layout() == h5py.h5d.COMPACT
        assert "TEXT_CRC32" in array.attrs if array.dtype.kind == "O" else is_in_header or array.fletcher32, name

    with h5py.File(path) as file:
        file.visititems(check)
        assert file.attrs["format"] == f"podsim-{form}" and file.attrs["format_version"] == 1
    assert not re.search(b"TREE|SNOD", path.read_bytes())  # HDF5's older indices, which have none.
    for group in groups:
        with xarray.open_dataset(path, group=group, engine="netcdf4") as data:
            assert not any("phony" in name for name in data.load().dims)


def test_the_checksum_of_text_is_as_documented(podsim, written):
    with h5py.File(podsim.folder / podsim.write("a.h5", written["timeline"])) as file:
        names = file["ops/name"]
        keys = ["format", "podsim_version", "scenario", "units", "long_name", "flag_meanings"]
        texts = [*names.asstr(), "ops/op_id", *(names.attrs.get(key, "") for key in keys)]
        assert names.attrs["TEXT_CRC32"] == zlib.crc32("".join(text + "\0" for text in texts).encode())


def test_a_user_may_add_to_a_file(podsim, written):
    path = podsim.folder / podsim.write("a.h5", written["timeline"])
    right = podsim.json("report", path)
    with h5py.File(path, "r+") as file:
        file.attrs["note"] = file["ops/name"].attrs["note"] = file["note"] = "mine"
    assert podsim.json("report", path) == right
