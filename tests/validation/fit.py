"""Fits each chip's constants with `podsim calibrate`, writes them to its data file, and prints the held-out errors.

Usage: fit.py PODSIM
"""
import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cases import HERE, Case, Json, all_cases
from scores import errors_of, print_groups, print_totals

CHIPS = HERE.parents[1] / "models" / "chips" / "data"

# Where every chip's fit starts, and what a constant stays at if nothing measures it.
START = {
    "mxu_efficiency": 0.92,
    "vpu_efficiency": 0.6,
    "hbm_efficiency": 0.85,
    "ici_efficiency": 0.9,
    "dcn_efficiency": 0.5,
    "pcie_efficiency": 0.8,
    "attention_efficiency": 0.55,
    "grouped_matmul_efficiency": 0.6,
    "program_launch": 1e-6,
    "op_launch": 0.5e-6,
    "collective_launch": 3e-6,
    "collective_step": 0.3e-6,
    "slice_spread": 0.05,
    "pipeline_fill": 4_000_000,
    "fused_matmul_efficiency": 0.9,
    "gather_efficiency": 0.3,
}
TIMES = ("program_launch", "op_launch", "collective_launch", "collective_step")
NOTE = "tests/validation/fit.py"


def calibrate(podsim: str, cases: list[Case]) -> Json:
    if not cases:
        return {"constants": START, "fitted": [], "rows": []}
    start = {name: f"{value} s" if name in TIMES else value for name, value in START.items()}
    measurements = [
        {
            "scenario": case.scenario,
            "time": f"{case.measured} s",
            "overhead": f"{case.overhead_s} s",
            "group": case.group,
        }
        | ({"minus": case.minus} if case.minus else {})
        for case in cases
    ]
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder) / "measurements.yaml"
        listing.write_text(json.dumps({"start": start, "measurements": measurements}))
        command = [podsim, "calibrate", str(listing), "-o", f"{folder}/chip.yaml", "--cross-validate", "--json"]
        report: Json = json.loads(subprocess.check_output(command))
    return report


def source_block(names: list[str], status: str, origin: str) -> str:
    listed = json.dumps(names)
    return f'sources {{\n  figures: {listed}\n  status: {status}\n  from: "{origin}"\n}}\n' if names else ""


def write_constants(path: Path, report: Json) -> None:
    fitted = report["fitted"]
    values = {name: report["constants"][name] if name in fitted else start for name, start in START.items()}
    block = "".join(f"  {name}: {value}\n" for name, value in values.items())
    text = re.sub(r"calibration \{\n.*?\}\n", f"calibration {{\n{block}}}\n", path.read_text(), flags=re.DOTALL)
    text = re.sub(r"sources \{\n[^}]*" + re.escape(NOTE) + r"[^}]*\}\n", "", text)
    text += source_block(fitted, "FITTED", f"{NOTE}, on {len(report['rows'])} measurements")
    text += source_block(
        [name for name in START if name not in fitted], "ESTIMATED", f"assumed in {NOTE}; no measurement"
    )
    path.write_text(text)


def main() -> None:
    cases = [case for case in all_cases() if case.is_fitted]
    by_file = {path: [case for case in cases if case.chip == path.stem] for path in sorted(CHIPS.iterdir())}
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(lambda own: calibrate(sys.argv[1], own), by_file.values()))
    held_out = []
    for (path, own), report in zip(by_file.items(), reports):
        write_constants(path, report)
        held_out += [(case, row["held_out_s"]) for case, row in zip(own, report["rows"])]
    print("Each group, predicted with constants that were fitted without it:")
    print_groups(errors_of(held_out))
    print_totals(errors_of(held_out))


if __name__ == "__main__":
    main()
