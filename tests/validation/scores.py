"""Errors, with each group counted once."""
import collections
import statistics

from cases import Case

Errors = dict[str, dict[str, list[float]]]  # By kind, then group.


def errors_of(predictions: list[tuple[Case, float]]) -> Errors:
    errors: Errors = collections.defaultdict(lambda: collections.defaultdict(list))
    for case, predicted in predictions:
        errors[case.kind][case.group].append(predicted / case.measured - 1)
    return errors


def group_error(errors: list[float]) -> float:
    return statistics.mean(abs(error) for error in errors)


def print_groups(errors: Errors) -> None:
    for kind, groups in errors.items():
        print(f"\n{kind}")
        for group, own in groups.items():
            print(f"  {group:24}{group_error(own):6.1%}   " + " ".join(f"{error:+.0%}" for error in own))


def print_totals(errors: Errors) -> None:
    print(f"\n{'':21}{'groups':>7}{'rows':>6}{'mean error':>12}{'worst group':>13}")
    for kind, groups in errors.items():
        means = [group_error(own) for own in groups.values()]
        rows = sum(map(len, groups.values()))
        print(f"{kind:21}{len(groups):7}{rows:6}{statistics.mean(means):12.1%}{max(means):13.1%}")
