"""Fits the constants of the serving stacks, each on the simplest servers that show it, and cross-validates them.

Usage: fit_serving.py PODSIM. It writes the stacks' data files and held_out.csv, and prints the held-out errors.
"""
import sys
from dataclasses import replace

import held_out
from cases import Case
from chip_files import write_stack_constant
from fit import Stage
from runner import SERVER, Runner, Values
from scores import errors_of, print_groups, print_totals
from serving_cases import THROUGHPUT, serving_cases
from shared_fit import Constant, Fit, Solution, Table, value_of, values_for

ORIGIN = "tests/validation/fit_serving.py"
VLLM, SGLANG = ("vllm",), ("sglang-jax",)
MIXTURES = ("qwen3-480b-a35b", "qwen3.5-397b-a17b", "glm5.1-744b")


def has_experts(case: Case) -> bool:
    return case.scenario["workload"]["serving"]["model"] in MIXTURES


def prefills_apart(case: Case) -> bool:
    return "prefill_replicas" in case.scenario["workload"]["serving"]


# The starts are round guesses.
STAGES = [
    Stage(
        "servers of dense models",
        lambda case: not has_experts(case),
        [
            Constant(SERVER + "request_time", 5e-3, VLLM + SGLANG, may_differ=True),
            Constant(SERVER + "tokenise_time", 2e-6, VLLM + SGLANG),
            Constant(SERVER + "page_cycles", 10, VLLM),
            Constant(SERVER + "unpack_cycles", 2, VLLM + SGLANG, may_differ=True),
            Constant(SERVER + "host_time", 4e-3, SGLANG),
            Constant(SERVER + "sampling_time", 0.5e-3, SGLANG),
        ],
    ),
    Stage(
        "servers of experts",
        lambda case: has_experts(case) and not prefills_apart(case),
        [
            Constant(SERVER + "routing_time", 30e-6, VLLM + SGLANG),
            Constant(SERVER + "expert_gather_time", 100e-6, VLLM),
            # In a profile of Qwen3.5, 256 tokens take as long as a read of all experts, so few can go unpicked.
            Constant(SERVER + "popularity_spread", 0.5, VLLM + SGLANG, speeds_up_to=1),
            Constant(SERVER + "widen_slots", 1, VLLM),
        ],
    ),
    Stage(
        "servers that prefill apart",
        prefills_apart,
        [Constant(SERVER + "transfer_bandwidth", 1e9, VLLM, speeds_up_to=1e10)],
    ),
]
CONSTANTS = [constant for stage in STAGES for constant in stage.constants]


def as_time(case: Case) -> Case:
    """A cost adds to the time for a token, and not to the rate."""
    return replace(case, is_inverted=True, measured=1 / case.measured) if case.kind == THROUGHPUT else case


def write(stage: Stage, solution: Solution) -> None:
    for constant in stage.constants:
        is_fitted = any(key[0] == constant for key in solution)
        source = ("FITTED", f"{ORIGIN}, on {stage.title}") if is_fitted else ("ESTIMATED", f"assumed in {ORIGIN}")
        for stack in constant.owners:
            write_stack_constant(stack, constant.name, value_of(constant, stack, solution), *source)
            print(f"{constant.name} of {stack}: {value_of(constant, stack, solution)}, {source[0].lower()}")


def main() -> None:
    runner, cases = Runner(sys.argv[1]), [case for case in serving_cases() if case.is_fitted]
    solution: Solution = {}
    runs: list[tuple[Case, Values]] = []

    def earlier(case: Case) -> Values:
        return values_for(case, CONSTANTS, solution)

    for stage in STAGES:
        own = [case for case in cases if stage.takes(case)]
        table = Table(runner, [as_time(case) for case in own], stage.constants, earlier)
        folds = {group: Fit(table, left_out=group).solve() for group in {case.group for case in own}}
        runs += [(case, earlier(case) | values_for(case, stage.constants, folds[case.group])) for case in own]
        solution |= Fit(table).solve()
        write(stage, solution)
    predictions = [(one.case, one.value) for one in runner.predict_all(runs)]
    held_out.store([held_out.row_of(*one) for one in predictions])

    print("\nEach group, predicted with constants that were fitted without it:")
    print_groups(errors_of(predictions))
    print_totals(errors_of(predictions))


if __name__ == "__main__":
    main()
