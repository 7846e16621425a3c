"""Runs every measurement as a scenario, and fails if a group's error has grown.

Usage: validate.py PODSIM [--accept]. With --accept, the present errors become the ones to hold.
"""
import json
import statistics
import sys
from pathlib import Path

from matplotlib.figure import Figure

from cases import HERE, all_cases, memory_verdicts, rows
from runner import Prediction, Runner
from scores import errors_of, group_error, print_groups, print_totals
from serving_cases import serving_cases

ACCEPTED = HERE / "accepted_errors.json"
ALLOWED_GROWTH = 0.005


def plot(predictions: list[Prediction], path: Path) -> None:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.axhspan(0.9, 1.1, color="0.92")
    axes.axhline(1, color="0.5", linewidth=0.8)
    times = [one for one in predictions if one.case.key == "time_s" and not one.case.over]
    for kind in dict.fromkeys(one.case.kind for one in times):
        own = [(one.case.measured, 1 + one.error) for one in times if one.case.kind == kind]
        axes.scatter(*zip(*own), s=14, label=kind, marker="x" if kind == "partly known" else "o", linewidths=0.7)
    axes.set(
        xscale="log",
        yscale="log",
        xlabel="measured time (s)",
        ylabel="predicted / measured",
        title="podsim against published measurements; the band is 10% either way",
    )
    axes.set_yticks([0.25, 0.5, 1, 2, 4], ["1/4", "1/2", "1", "2", "4"])
    axes.minorticks_off()
    axes.legend(frameon=False, ncols=2)
    figure.savefig(path, dpi=110)


def pair_errors(predictions: list[Prediction]) -> dict[str, float]:
    """Of runs that differ in one setting, by their times for a token on a chip."""
    pace = {one.case.name: one.summary["chips"] / one.summary["tokens_per_s"] for one in predictions}
    ratios = [(pace[row["b"]] / pace[row["a"]], float(row["time_per_token_b_over_a"])) for row in rows("runs/pairs")]
    return {
        "pairs not ordered rightly": statistics.mean(
            abs(got - 1) <= 0.005 or (got > 1) != (want > 1) for got, want in ratios
        ),
        "median error of a pair's ratio": statistics.median(abs(got / want - 1) for got, want in ratios),
    }


def other_errors(runner: Runner, predictions: list[Prediction]) -> dict[str, float]:
    steps = [one for one in predictions if one.case.kind == "training"]
    ranges = [(one.case.measured, *one.summary["time_range_s"]) for one in steps]
    of_memory = [one for one in predictions if one.case.kind == "peak HBM"]
    peaks = [(one.case.measured, *one.summary["hbm_peak_range_bytes"]) for one in of_memory]
    verdicts = runner.predict_all((case, {}) for case in memory_verdicts())
    return pair_errors([one for one in predictions if one.case.name and "tokens_per_s" in one.summary]) | {
        "training steps outside their range": statistics.mean(not low <= time <= high for time, low, high in ranges),
        "training steps said not to fit": statistics.mean(not one.summary["fits"] for one in steps),
        "wrong verdicts near the limit of HBM": statistics.mean(one.value != one.case.measured for one in verdicts),
        "runs out of memory whose fit is `fits`": statistics.mean(
            one.summary["fit"] == "fits" for one in verdicts if not one.case.measured
        ),
        "peaks outside their range": statistics.mean(not low <= peak <= high for peak, low, high in peaks),
    }


def main() -> int:
    runner, picture = Runner(sys.argv[1]), Path(sys.argv[1]).with_name("validation.png")
    predictions = runner.predict_all((case, {}) for case in all_cases() + serving_cases())
    errors = errors_of([(one.case, one.value) for one in predictions])
    print_groups(errors)
    print_totals(errors)
    others = other_errors(runner, predictions)
    print("".join(f"\n{name}: {error:.1%}" for name, error in others.items()), f"\nPlot: {picture}")
    plot(predictions, picture)

    now = {f"{kind}: {group}": group_error(own) for kind in errors for group, own in errors[kind].items()} | others
    if "--accept" in sys.argv:
        ACCEPTED.write_text(json.dumps({name: round(error, 4) for name, error in now.items()}, indent=2) + "\n")
    accepted = json.loads(ACCEPTED.read_text())
    grown = [name for name, error in now.items() if error > accepted.get(name, 0) + ALLOWED_GROWTH]
    for name in grown:
        print(f"Grown from {accepted.get(name, 0):.1%} to {now[name]:.1%}: {name}")
    return 1 if grown else 0


if __name__ == "__main__":
    sys.exit(main())
