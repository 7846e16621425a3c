"""Fits each chip's constants with `podsim calibrate`, writes them to its data file, and prints the held-out errors.

Usage: fit.py PODSIM. Run fit_kernels.py and build first: the constants that lone kernels pin down are kept here.
"""
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cases import Case, Json, all_cases
from chip_files import all_chips, write_constants
from fit_kernels import MEASURED, NAMES
from scores import errors_of, print_groups, print_totals

# Where every chip's fit starts, and what a constant stays at if nothing measures it.
START = {
    "mxu_efficiency": 0.92,
    "vpu_efficiency": 0.6,
    "hbm_efficiency": 0.85,
    "ici_efficiency": 0.9,
    "dcn_efficiency": 0.5,
    "pcie_efficiency": 0.8,
    "program_launch": 1e-6,
    "op_launch": 0.5e-6,
    "collective_launch": 3e-6,
    "collective_step": 0.3e-6,
    "gather_efficiency": 0.3,
}
TIMES = ("program_launch", "op_launch", "collective_launch", "collective_step")
NOTE = "tests/validation/fit.py"


def start_of(chip: str) -> dict[str, float]:
    return {name: value for name, value in START.items() if chip not in MEASURED or name not in NAMES}


def calibrate(podsim: str, chip: str, cases: list[Case]) -> Json:
    if not cases:
        return {"constants": START, "fitted": [], "rows": []}
    start = {name: f"{value} s" if name in TIMES else value for name, value in start_of(chip).items()}
    keep = [name for name in NAMES if name not in start]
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
        listing.write_text(json.dumps({"start": start, "keep": keep, "measurements": measurements}))
        command = [podsim, "calibrate", str(listing), "-o", f"{folder}/chip.yaml", "--cross-validate", "--json"]
        report: Json = json.loads(subprocess.check_output(command))
    return report


def write(chip: str, report: Json) -> None:
    fitted = {name: report["constants"][name] for name in report["fitted"]}
    write_constants(chip, fitted, "FITTED", f"{NOTE}, on {len(report['rows'])} measurements")
    assumed = {name: value for name, value in start_of(chip).items() if name not in fitted}
    write_constants(chip, assumed, "ESTIMATED", f"assumed in {NOTE}; no measurement")


def main() -> None:
    cases = [case for case in all_cases() if case.is_fitted and case.kind not in ("attention", "grouped matmuls")]
    by_chip = {chip: [case for case in cases if case.chip == chip] for chip in all_chips()}
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(lambda chip: calibrate(sys.argv[1], chip, by_chip[chip]), by_chip))
    held_out = []
    for (chip, own), report in zip(by_chip.items(), reports):
        write(chip, report)
        held_out += [(case, row["held_out_s"]) for case, row in zip(own, report["rows"])]
    print("Each group, predicted with constants that were fitted without it:")
    print_groups(errors_of(held_out))
    print_totals(errors_of(held_out))


if __name__ == "__main__":
    main()
