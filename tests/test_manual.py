"""The manual and the published schema agree with the product."""
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
JAX_PYTHON = os.environ.get("PODSIM_JAX_PYTHON")


def blocks(page, language):
    return re.findall(f"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def schema(podsim):
    return json.loads(podsim("schema").stdout)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_commands_of_a_page_run_and_print_what_it_shows(podsim, page):
    """Blocks of `sh` and `python` run in order, and one whose first line names a file is that file. A block of `text`
    is output. Those of `bash` build, install or refit, and are not run; those of `py` run in tests/python."""
    if any("import jax" in code for code in blocks(page, "python")) and not JAX_PYTHON:
        pytest.skip("set PODSIM_JAX_PYTHON to a Python that has JAX")
    for folder in ["scenarios", "analysis"]:
        (podsim.folder / folder).symlink_to(ROOT / folder)
    (podsim.folder / "bin").mkdir()
    for name, program in [("podsim", podsim.binary), ("python3", sys.executable), ("python", JAX_PYTHON)]:
        (podsim.folder / podsim.write(f"bin/{name}", f'#!/bin/sh\nexec "{program}" "$@"\n')).chmod(0o755)
    path = f"{podsim.folder}/bin:{os.environ['PATH']}"
    settings = {"PATH": path, "PYTHONDONTWRITEBYTECODE": "1", "JAX_PLATFORMS": "cpu", "TPU_SKIP_MDS_QUERY": "1"}
    printed = []
    for language, code in blocks(page, "(sh|python|yaml|text)"):
        if name := re.match(r"# (\S+\.(py|ya?ml))\n", code):
            podsim.write(name[1], code)
        elif language == "text":
            assert [line for line in code.splitlines() if line not in printed and line != "..."] == []
        elif language != "yaml":
            command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
            done = subprocess.run(command, cwd=podsim.folder, env=os.environ | settings, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            printed = (done.stdout + done.stderr).splitlines()


def test_the_reference_is_what_the_schema_gives(podsim):
    assert (ROOT / "docs/reference.md").read_text() == podsim("schema", "--markdown").stdout


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], page


def test_the_manual_names_every_field_and_command(podsim, schema):
    code = " ".join(" ".join(re.findall(r"```.*?```|`[^`]+`", page.read_text(), re.DOTALL)) for page in PAGES)
    listed = podsim("chips", "--json").stdout + podsim("models", "--json").stdout
    known = set(re.findall(r"\w+", code + listed))
    fields = {
        (owner, name)
        for owner, definition in [("scenario", schema), *schema["definitions"].items()]
        for name in definition.get("anyOf", [definition])[0]["properties"]
    }
    assert sorted((owner, name) for owner, name in fields if name not in known) == []
    commands = re.findall(r"^  (\w+) ", podsim("--help").stdout, re.MULTILINE)
    assert len(commands) > 10 and [name for name in commands if f"podsim {name}" not in code] == []


def test_the_schema_takes_the_examples_and_the_manuals_scenarios(podsim, schema):
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    podsim("init")
    files = [path for path in (ROOT / "scenarios/examples").rglob("*.yaml") if path.parent.name != "data"]
    for path in [*files, podsim.folder / "scenario.yaml"]:
        validator.validate(yaml.safe_load(path.read_text()))
        validator.validate(yaml.safe_load(podsim("check", path).stdout))
    for part in (yaml.safe_load(code) for page in PAGES for code in blocks(page, "yaml")):
        owners = [schema, *(schema["definitions"][f"podsim.{name}"] for name in ["Workload", "System"])]
        owner = next((one for one in owners if next(iter(part)) in one["properties"]), None)
        if "measurements" not in part and "base" not in part:  # Those are files of other kinds.
            jsonschema.Draft7Validator(owner | {"required": [], "definitions": schema["definitions"]}).validate(part)


@pytest.mark.parametrize("system", [{"slise": "v5p-8"}, {"slices": 0}, {"pricing": "free"}, {"faults": [{}]}])
def test_the_schema_refuses_what_podsim_does(podsim, schema, system):
    scenario = {"system": {"slice": "v5p-8"} | system, "workload": {"collective": {"kind": "broadcast", "size": 1}}}
    podsim("check", podsim.write("s.yaml", scenario), status=2)
    assert not jsonschema.Draft7Validator(schema).is_valid(scenario)


def test_init_replaces_nothing(podsim):
    podsim("init", podsim.write("mine.yaml", "mine"), status=2)
    assert (podsim.folder / "mine.yaml").read_text() == "mine"
