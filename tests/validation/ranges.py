"""Turns held_out.csv into the spreads that podsim's ranges rest on, and prints the held-out errors.

Usage: ranges.py. A spread is half the width of the 80% interval of ln(predicted / measured).
"""
import collections
import math
import statistics
from dataclasses import dataclass

import held_out
from cases import HERE, Json, kernel_cases, rows
from chip_files import figure
from held_out import HeldOut
from scores import Errors, print_totals
from serving_cases import FIRST_TOKEN, THROUGHPUT, TOKEN_GAP

PATH = HERE.parents[1] / "analysis" / "summary" / "data" / "held_out_errors.textproto"

COVERAGE = 0.8
POOL_GROUPS = 4  # Beside a chip's own groups, those of all chips together count as this many.
UNMEASURED = 2  # Times the spread over all chips. It is an assumption.
NEAR = 1.25  # Only pairs within this ratio tell how well close calls are made.
LEAST_EXPOSED = 0.2  # A step tells of DCN or PCIe only if it waits for them for this share of its time.

KERNEL_KINDS = ("matmuls", "memory", "attention", "grouped matmuls", "fused matmuls", "profiled ops")
MODEL_KINDS = ("training", "inference", "GPU inference")


@dataclass(frozen=True)
class Miss:
    group: str
    chip: str
    size: float


def spread(misses: list[Miss], chip: str | None = None) -> float:
    """Each group counts once, however many rows it has. A new group ranks anywhere among n known ones, so their
    quantile must be higher by (n + 1) / n to hold it, as in conformal prediction."""
    sizes = collections.Counter(miss.group for miss in misses)
    weighted = sorted((one.size, (POOL_GROUPS / len(sizes) + (one.chip == chip)) / sizes[one.group]) for one in misses)
    left = min(1, COVERAGE * (len(sizes) + 1) / len(sizes)) * sum(weight for _, weight in weighted)
    for size, weight in weighted:
        left -= weight
        if left <= 1e-9:
            return size
    raise ValueError("there are no measurements")


def unmeasured_spread(misses: list[Miss]) -> float:
    return max(UNMEASURED * spread(misses), *(spread(misses, chip) for chip in {miss.chip for miss in misses}))


def spread_on(chip: str, misses: list[Miss]) -> float:
    return spread(misses, chip) if any(miss.chip == chip for miss in misses) else unmeasured_spread(misses)


def size_of(row: HeldOut) -> float:
    return abs(math.log(row.measured_s / row.predicted_s))


def misses_by_part(table: list[HeldOut]) -> dict[str, list[Miss]]:
    kernels = [row for row in table if row.kind in KERNEL_KINDS]
    collectives = [row for row in table if row.kind.endswith("collectives") and row.dcn_s == 0]
    parts = {
        "KERNELS": [Miss(row.group, row.chip, size_of(row)) for row in kernels],
        "ICI": [Miss(row.group, row.chip, size_of(row)) for row in collectives],
    }
    # These are hardly ever timed alone, so a run's whole error is laid on them. That overstates it.
    for part in ("DCN", "HOST"):
        parts[part] = [
            Miss(row.group, row.chip, math.log1p(abs(row.measured_s - row.predicted_s) / row.exposed_s(part)))
            for row in table
            if row.exposed_s(part) >= LEAST_EXPOSED * row.predicted_s
        ]
    # A range adds up its parts, so the kernels of a step need to cover only what its exposed waits do not.
    parts["MODELS"] = []
    for row in (row for row in table if row.kind in MODEL_KINDS):
        shares = {part: row.exposed_s(part) / row.predicted_s for part in ("ICI", "DCN", "HOST")}
        covered = sum(share * spread_on(row.chip, parts[part]) for part, share in shares.items())
        parts["MODELS"].append(Miss(row.group, row.chip, max(0, size_of(row) - covered) / (1 - sum(shares.values()))))
    return parts


def ratio_errors(table: list[HeldOut]) -> list[float]:
    """Both runs of a pair are of one group, so they were held out together."""
    off = {row.name: math.log(row.predicted_s / row.measured_s) for row in table if row.name}
    near = [pair for pair in rows("runs/pairs") if 1 / NEAR < float(pair["time_per_token_b_over_a"]) < NEAR]
    return [abs(off[pair["a"]] - off[pair["b"]]) for pair in near if {pair["a"], pair["b"]} <= set(off)]


def array_bytes(op: Json) -> float:
    """Of the operands and results of attention or a grouped matmul, in bf16."""
    ((kind, fields),) = op.items()
    size = {key: int(value) for key, value in fields.items() if str(value).isdigit()}
    if kind == "grouped_matmul":
        return 2 * (size["rows"] * (size["k"] + size["n"]) + size["groups"] * size["k"] * size["n"])
    tokens = size["heads"] * size["queries"] + size.get("kv_heads", size["heads"]) * size.get("keys", size["queries"])
    width = size["head_dim"] + size.get("value_dim", size["head_dim"])
    return 2 * size.get("batch", 1) * tokens * width * (1 if fields.get("pass", "forward") == "forward" else 2)


def misses_by_bytes_alone() -> list[Miss]:
    """How much longer the measured Pallas kernels took than they would be given if podsim did not know them."""
    misses = []
    for case in (case for case in kernel_cases() if case.kind in ("attention", "grouped matmuls")):
        rate = figure(case.chip, "hbm_bandwidth") * figure(case.chip, "hbm_efficiency")
        moved = sum(map(array_bytes, case.scenario["workload"]["program"]["ops"]))
        seconds = moved * max(1, figure(case.chip, "devices_per_chip")) / rate
        misses.append(Miss(case.group, case.chip, max(0, math.log(case.measured / seconds))))
    return misses


def textproto(table: list[HeldOut]) -> str:
    lines = ["# proto-message: podsim.HeldOutErrors", ""]
    for part, misses in misses_by_part(table).items():
        for chip in sorted({miss.chip for miss in misses}):
            groups = len({miss.group for miss in misses if miss.chip == chip})
            lines += [f'entries {{ part: {part} chip: "{chip}" spread: {spread(misses, chip):.3f} groups: {groups} }}']
        lines += [f"entries {{ part: {part} spread: {unmeasured_spread(misses):.3f} groups: 0 }}", ""]
    ratios = sorted(ratio_errors(table))
    lines += [f"ratio_spread: {ratios[math.ceil(COVERAGE * len(ratios)) - 1]:.3f}"]
    for name, kind in [("first_token", FIRST_TOKEN), ("token_gap", TOKEN_GAP), ("throughput", THROUGHPUT)]:
        misses = [Miss(row.group, row.chip, size_of(row)) for row in table if row.kind == kind]
        lines += [f"{name}_spread: {spread(misses):.3f}"]
    lines += [f"unknown_spread: {spread(misses_by_bytes_alone()):.3f}"]
    return "\n".join(lines + ['from: "written by tests/validation/ranges.py from tests/validation/held_out.csv"', ""])


def share_inside(misses: list[Miss]) -> float:
    """Each group is held against the spread that the other groups give."""
    inside = collections.defaultdict(list)
    for miss in misses:
        inside[miss.group].append(miss.size <= spread([one for one in misses if one.group != miss.group], miss.chip))
    return statistics.mean(statistics.mean(group) for group in inside.values())


def main() -> None:
    table = held_out.load()
    PATH.write_text(textproto(table))
    errors: Errors = collections.defaultdict(lambda: collections.defaultdict(list))
    for row in table:
        errors[row.kind][row.group].append(row.predicted_s / row.measured_s - 1)
    print_totals(errors)
    for part, misses in misses_by_part(table).items():
        if len({miss.group for miss in misses}) > 1:
            print(f"{part}: {share_inside(misses):.0%} within the spread of the other groups")
    print(f"The median error of {len(ratio_errors(table))} ratios is {statistics.median(ratio_errors(table)):.1%}")


if __name__ == "__main__":
    main()
