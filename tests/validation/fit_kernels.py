"""Fits the kernels' constants on lone kernels, over all chips at once, and writes them to the chips' data files.

Usage: fit_kernels.py PODSIM [--cross-validate]. With --cross-validate it changes no constant, but fits again from the
start without each group, and writes its predictions of the groups that were left out to held_out.csv.
"""
import collections
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np

import held_out
from cases import Case, Json, kernel_cases
from chip_files import all_chips, figure, write_constants
from robust_fit import Parameter, Vector, robust_fit
from scores import errors_of, print_groups, print_totals

Constants = dict[tuple[str, str], float]  # By name and chip.

TPUS = ("v2", "v3", "v4", "v4i", "v5e", "v5p", "v6e", "tpu7x")  # Those with a vector unit and VMEM.
MEASURED = ("v5e", "v5p", "v6e", "tpu7x")
EVERY_TPU = "every TPU"
FILL = "fill_seconds"  # Shared as a time, and written as the bytes that each chip's HBM moves in it.

# Round guesses. The fit starts from them, and is drawn weakly toward them.
START: Constants = {
    (FILL, EVERY_TPU): 2e-6,
    ("fused_vector_exposure", EVERY_TPU): 0.5,
    ("block_cycles", EVERY_TPU): 500,
    ("static_grid_cycles", EVERY_TPU): 500,
    ("relayout_cycles", EVERY_TPU): 8,
    ("softmax_slots", EVERY_TPU): 12,
    ("mask_slots", EVERY_TPU): 3,
    ("result_slots", EVERY_TPU): 2,
    ("partial_sum_slots", "tpu7x"): 5,
    **{("mxu_efficiency", chip): 0.92 for chip in MEASURED},
    **{("hbm_efficiency", chip): 0.85 for chip in MEASURED},
}
EFFICIENCIES = ("mxu_efficiency", "hbm_efficiency")
SHARES = ("fused_vector_exposure", *EFFICIENCIES)
NAMES = sorted({"pipeline_fill" if name == FILL else name for name, _ in START})

LEAST_GROUP = 5  # A group of fewer rows counts for less.


def constants_of(chip: str, constants: Constants) -> dict[str, float]:
    own = {name: float(f"{value:.3g}") for (name, of), value in constants.items() if of in (chip, EVERY_TPU)}
    rate = figure(chip, "hbm_bandwidth") / max(1, figure(chip, "devices_per_chip"))
    own["pipeline_fill"] = int(float(f"{own.pop(FILL) * rate:.3g}"))
    return own


class Predictor:
    """Runs all cases of one system as one program, and reads each op's time from its timeline."""

    def __init__(self, podsim: str) -> None:
        self.podsim = podsim
        self.known: dict[str, Vector] = {}

    def op_seconds(self, system: Json, ops: list[Json]) -> Vector:
        text = json.dumps({"system": system, "workload": {"program": {"ops": ops}}, "options": {"bins": 1}})
        if text not in self.known:
            with tempfile.TemporaryDirectory() as folder:
                scenario, timeline = Path(folder) / "s.yaml", Path(folder) / "t.h5"
                scenario.write_text(text)
                subprocess.run([self.podsim, "run", scenario, "-o", timeline], check=True, capture_output=True)
                with h5py.File(timeline) as file:
                    self.known[text] = (file["spans/end_ps"][:] - file["spans/start_ps"][:]) / 1e12
        return self.known[text]

    def seconds(self, cases: list[Case], constants: Constants) -> Vector:
        by_system = collections.defaultdict(list)
        for index, case in enumerate(cases):
            by_system[case.chip, case.scenario["system"].get("clock_state", "highest")].append(index)
        times = np.zeros(len(cases))
        for (chip, clock_state), indices in by_system.items():
            override = constants_of(chip, constants) | {"program_launch": "0 s"}
            system = {"chip": chip, "shape": "1", "clock_state": clock_state, "override": override}
            programs = [(cases[i].minus or cases[i].scenario)["workload"]["program"]["ops"] for i in indices]
            each = iter(self.op_seconds(system, [op for ops in programs for op in ops]))
            launch = figure(chip, "program_launch")
            for i, ops in zip(indices, programs):
                times[i] = sum(next(each) for _ in ops) + cases[i].overhead_s + (0 if cases[i].minus else launch)
        return times


def fit(predictor: Predictor, cases: list[Case], left_out: str = "") -> Constants:
    """Minimises the sum of the groups' mean absolute errors, in logarithms."""
    sizes = collections.Counter(case.group for case in cases)
    weights = np.array([(case.group != left_out) / max(sizes[case.group], LEAST_GROUP) for case in cases])
    measured = np.array([case.measured for case in cases])
    parameters = [
        Parameter(name not in EFFICIENCIES, np.log(start), ceiling=0 if name in SHARES else None)
        for (name, _), start in START.items()
    ]

    def errors(x: Vector) -> Vector:
        logarithms: Vector = np.log(predictor.seconds(cases, dict(zip(START, np.exp(x)))) / measured)
        return logarithms

    return dict(zip(START, np.exp(robust_fit(predictor.podsim, parameters, weights, errors))))


def write(constants: Constants, cases: list[Case]) -> None:
    origin = "tests/validation/fit_kernels.py"
    for chip in set(TPUS) & set(all_chips()):
        values = constants_of(chip, constants)
        own = {name: values.pop(name) for name, of in constants if of == chip}
        write_constants(chip, own, "FITTED", f"{origin}, on {sum(case.chip == chip for case in cases)} kernels")
        if chip in MEASURED:
            write_constants(chip, values, "FITTED", f"{origin}: one value for all TPUs, on {len(cases)} kernels")
        else:
            write_constants(chip, values, "ESTIMATED", f"taken from later TPUs by {origin}")


def main() -> None:
    predictor = Predictor(sys.argv[1])
    cases = [case for case in kernel_cases() if case.is_fitted and case.chip in MEASURED]
    if "--cross-validate" in sys.argv:
        predictions = []
        for group in dict.fromkeys(case.group for case in cases):
            times = predictor.seconds(cases, fit(predictor, cases, left_out=group))
            predictions += [(case, time) for case, time in zip(cases, times) if case.group == group]
        held_out.store([held_out.row_of(case, time) for case, time in predictions])
    else:
        constants = fit(predictor, cases)
        write(constants, cases)
        print("\n".join(f"{name} of {chip}: {value:.3g}" for (name, chip), value in constants.items()))
        predictions = list(zip(cases, predictor.seconds(cases, constants)))
    print_groups(errors_of(predictions))
    print_totals(errors_of(predictions))


if __name__ == "__main__":
    main()
