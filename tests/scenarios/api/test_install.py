import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_another_project_builds_the_manuals_example_against_an_installed_podsim(podsim):
    build, prefix, project = Path(podsim.binary).parent, podsim.folder / "prefix", podsim.folder
    cache = dict(re.findall(r"^(\w+):\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.MULTILINE))
    cmake, manual = cache["CMAKE_COMMAND"], (ROOT / "docs/install.md").read_text()
    run(cmake, "--install", build, "--prefix", prefix)
    example = prefix / "share/podsim/examples/llama-train.yaml"
    podsim.binary = prefix / "bin/podsim"
    summary = podsim.json("run", example, "--set", "system.slice=v5p-512")
    assert (prefix / "share/podsim/schemas/podsim.schema.json").read_text() == podsim("schema").stdout

    for name, language in [("CMakeLists.txt", "cmake"), ("main.cc", "cpp")]:
        podsim.write(name, re.search(f"```{language}\n(.*?)```", manual, re.DOTALL)[1])
    flags = f"-fsanitize={cache['PODSIM_SANITIZE']}" if cache["PODSIM_SANITIZE"] else ""
    options = {"PREFIX_PATH": prefix, "CXX_COMPILER": cache["CMAKE_CXX_COMPILER"], "CXX_FLAGS": flags}
    run(cmake, "-S", project, "-B", project / "b", "-G", cache["CMAKE_GENERATOR"],
        *(f"-DCMAKE_{name}={value}" for name, value in options.items()))
    run(cmake, "--build", project / "b")
    seconds, mfu = map(float, re.findall(r"[\d.]+", run(project / "b/predict", example)))
    assert (seconds, mfu) == pytest.approx((summary["time_s"], summary["mfu"]), rel=1e-5)
    failed = subprocess.run([project / "b/predict", "missing.yaml"], capture_output=True, text=True)
    assert failed.returncode == 2 and "missing.yaml" in failed.stderr
