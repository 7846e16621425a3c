"""Runs every measurement as a scenario, and fails if a group's error has grown.

Usage: validate.py PODSIM [--accept]. With --accept, the present errors become the ones to hold.
"""
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from matplotlib.figure import Figure

from cases import HERE, Case, Json, all_cases
from scores import errors_of, group_error, print_groups, print_totals

ACCEPTED = HERE / "accepted_errors.json"
ALLOWED_GROWTH = 0.005
LEAST_SHARE_THAT_FITS = 0.9


def run(podsim: Path, scenario: Json) -> Json:
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump(scenario, file)
        file.flush()
        done = subprocess.run([podsim, "run", file.name, "--json", "--no-timeline"], capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{json.dumps(scenario)}\n{done.stderr}")
    summary: Json = json.loads(done.stdout)
    return summary


def predict(podsim: Path, case: Case) -> tuple[float, bool]:
    summary = run(podsim, case.scenario)
    divisor = run(podsim, case.over)["time_s"] if case.over else 1
    less = run(podsim, case.minus)["time_s"] if case.minus else 0
    return (summary["time_s"] - less) / divisor + case.overhead_s, summary["fits"]


def plot(predictions: list[tuple[Case, float]], path: Path) -> None:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.axhspan(0.9, 1.1, color="0.92")
    axes.axhline(1, color="0.5", linewidth=0.8)
    for kind in dict.fromkeys(case.kind for case, _ in predictions):
        own = [
            (case.measured, time / case.measured) for case, time in predictions if case.kind == kind and not case.over
        ]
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


def main() -> int:
    podsim, cases = Path(sys.argv[1]), all_cases()
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda case: predict(podsim, case), cases))
    predictions = [(case, time) for case, (time, _) in zip(cases, results)]
    errors = errors_of(predictions)
    print_groups(errors)
    print_totals(errors)
    fits = [fit for case, (_, fit) in zip(cases, results) if case.kind == "training"]
    print(f"\n{sum(fits)} of {len(fits)} training runs are said to fit. Plot: {podsim.parent / 'validation.png'}")
    plot(predictions, podsim.parent / "validation.png")

    now = {f"{kind}: {group}": round(group_error(own), 4) for kind in errors for group, own in errors[kind].items()}
    if "--accept" in sys.argv:
        ACCEPTED.write_text(json.dumps(now, indent=2) + "\n")
    accepted = json.loads(ACCEPTED.read_text())
    grown = [name for name, error in now.items() if error > accepted.get(name, 0) + ALLOWED_GROWTH]
    for name in grown:
        print(f"The error of {name} has grown from {accepted.get(name, 0):.1%} to {now[name]:.1%}")
    return 1 if grown or sum(fits) < LEAST_SHARE_THAT_FITS * len(fits) else 0


if __name__ == "__main__":
    sys.exit(main())
