"""Fits the constants that fit_kernels.py leaves, from the small to the large, and cross-validates each stage.

Usage: fit.py PODSIM. It writes the chips' and stacks' data files and held_out.csv, and prints the held-out errors.
"""
import sys
from collections.abc import Callable
from dataclasses import dataclass

import held_out
from cases import Case, all_cases, kernel_cases
from chip_files import all_chips, write_constants, write_stack_constant
from fit_kernels import MEASURED, TPUS
from runner import STACK_CONSTANTS, Prediction, Runner, Values
from scores import errors_of, print_groups, print_totals
from shared_fit import Constant, Fit, Solution, Table, value_of, values_for

ORIGIN = "tests/validation/fit.py"
LIKE_TPU7X = ("tpu8t", "tpu8i")  # Their files copy its constants.
GPUS = ("t4", "a100", "h100")


@dataclass(frozen=True)
class Stage:
    """Its constants are fitted on its cases alone, with those of earlier stages held fixed."""

    title: str
    takes: Callable[[Case], bool]
    constants: list[Constant]


def is_fitted_with_steps(case: Case) -> bool:
    """Lone transfers over DCN or toward the host are few, and their sources disagree by a factor of two or more."""
    if case.kind == "host copies":
        return "to_host" in case.scenario["workload"]["program"]["ops"][0]
    return case.kind == "collectives" and case.is_multislice


# The starts are round guesses. A constant that no measurement pins down keeps its start.
STAGES = [
    Stage(
        "lone kernels and profiled ops",
        lambda case: case.kind in ("matmuls", "memory", "profiled ops") and case.chip in MEASURED,
        [
            Constant("program_launch", 1e-6, TPUS),
            Constant("op_launch", 0.5e-6, tuple(chip for chip in TPUS if chip != "v5e")),
            Constant("op_launch", 0.5e-6, ("v5e",)),  # Its rows time trips of a loop, and not a profile's ops.
            Constant("vpu_efficiency", 0.6, TPUS, may_differ=True),
        ],
    ),
    Stage(
        "collectives and host copies",
        lambda case: case.kind in ("collectives", "host copies") and not is_fitted_with_steps(case),
        [
            Constant("ici_efficiency", 0.9, TPUS, may_differ=True),
            Constant("collective_launch", 3e-6, TPUS),
            Constant("collective_step", 0.3e-6, tuple(chip for chip in TPUS if chip != "tpu7x"), may_differ=True),
            Constant("collective_step", 1e-6, ("tpu7x",)),  # Its SparseCores run the collectives.
            Constant("permute_launch", 1e-6, ("v4",)),
            Constant("pcie_efficiency", 0.8, TPUS),
        ],
    ),
    Stage(
        "whole steps",
        lambda case: case.kind in ("training", "inference", "GPU inference") or is_fitted_with_steps(case),
        [
            Constant("gather_efficiency", 0.3, TPUS),
            Constant("dcn_efficiency", 0.5, TPUS),
            Constant("to_host_share", 0.7, tuple(chip for chip in TPUS if chip != "v6e")),
            Constant("to_host_share", 0.7, ("v6e",)),  # A profile times its copies.
            Constant("mxu_efficiency", 0.92, ("v4",)),
            Constant("mxu_efficiency", 0.6, ("t4",)),  # A card of 70 W throttles.
            Constant("dispatch_time", 20e-6, ("tensorflow",)),
            Constant("dispatch_time", 20e-6, ("pytorch",)),
        ],
    ),
]

# For the chips that no fit covers.
ASSUMED: Values = {
    "mxu_efficiency": 0.92,
    "vpu_efficiency": 0.6,
    "hbm_efficiency": 0.85,
    "gather_efficiency": 0.3,
    "ici_efficiency": 0.9,
    "dcn_efficiency": 0.5,
    "pcie_efficiency": 0.8,
    "program_launch": 1e-6,
    "op_launch": 0.5e-6,
    "collective_launch": 3e-6,
    "collective_step": 0.3e-6,
}
GPU_LAUNCH = 5e-6


def is_only_tested(case: Case) -> bool:
    """Collectives within a step share the chip with other work, and the other rows are too few to fit on."""
    return case.kind in ("profiled collectives", "diffusion transformers") or (
        case.kind == "matmuls" and case.chip not in MEASURED
    )


def assumed_for(chip: str) -> Values:
    taken = {one.name for stage in STAGES for one in stage.constants if chip in one.owners}
    taken |= {"mxu_efficiency", "hbm_efficiency"} if chip in MEASURED else set()
    values = ASSUMED | ({"op_launch": GPU_LAUNCH} if chip in GPUS else {})
    return {name: value for name, value in values.items() if name not in taken}


def provenance(stage: Stage, table: Table, solution: Solution, constant: Constant, owner: str) -> tuple[str, str]:
    if (constant, owner) in solution or ((constant, None) in solution and len(constant.owners) == 1):
        return "FITTED", f"{ORIGIN}, on its {stage.title}"
    if (constant, None) not in solution:
        return "ESTIMATED", f"assumed in {ORIGIN}; no measurement pins it down"
    if any(moves and constant.owner_in(case) == owner for case, moves in zip(table.cases, table.moves[constant, None])):
        return "FITTED", f"{ORIGIN}: one shared value, on {stage.title}"
    return "ESTIMATED", f"taken from other TPUs by {ORIGIN}"


def write(stage: Stage, table: Table, solution: Solution) -> None:
    for chip in all_chips():
        by_source: dict[tuple[str, str], Values] = {}
        for constant in (one for one in stage.constants if chip in one.owners and one.name not in STACK_CONSTANTS):
            source = provenance(stage, table, solution, constant, chip)
            by_source.setdefault(source, {})[constant.name] = value_of(constant, chip, solution)
        for source, values in by_source.items():
            write_constants(chip, values, *source)
    for constant in (one for one in stage.constants if one.name in STACK_CONSTANTS):
        owner = constant.owners[0]
        stack, value = "maxtext" if owner in TPUS else owner, value_of(constant, owner, solution)
        write_stack_constant(stack, constant.name, value, *provenance(stage, table, solution, constant, owner))


def main() -> None:
    runner, cases = Runner(sys.argv[1]), all_cases()
    constants = [constant for stage in STAGES for constant in stage.constants]
    solution: Solution = {}
    predictions: list[Prediction] = []

    def earlier(case: Case) -> Values:
        return assumed_for(case.chip) | values_for(case, constants, solution)

    held_out_elsewhere = [case for case in kernel_cases() if case.chip in MEASURED]  # By fit_kernels.py.
    for stage in STAGES:
        table = Table(runner, [case for case in cases if stage.takes(case)], stage.constants, earlier)
        folds = {group: Fit(table, left_out=group).solve() for group in {case.group for case in table.cases}}
        predictions += runner.predict_all(
            (case, earlier(case) | values_for(case, stage.constants, folds[case.group]))
            for case in table.cases
            if case not in held_out_elsewhere
        )
        solution |= Fit(table).solve()
        write(stage, table, solution)
    predictions += runner.predict_all((case, earlier(case)) for case in cases if is_only_tested(case))
    for chip in (chip for chip in all_chips() if chip not in LIKE_TPU7X):
        write_constants(chip, assumed_for(chip), "ESTIMATED", f"assumed in {ORIGIN}; no measurement")
    held_out.store([held_out.row_of(one.case, one.value, one.summary["breakdown"]) for one in predictions])

    for constant, owner in solution:
        print(f"{constant.name} of {owner or ', '.join(constant.owners)}: {value_of(constant, owner, solution)}")
    print("\nEach group, predicted with constants that were fitted without it:")
    errors = errors_of([(one.case, one.value) for one in predictions])
    print_groups(errors)
    print_totals(errors)


if __name__ == "__main__":
    main()
