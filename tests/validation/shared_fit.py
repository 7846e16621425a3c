"""Fits a few constants that chips share, and lets a chip differ only where its measurements insist.

Each case is first simulated with each constant at a few values round its start. No measured time enters that table, so
every fold of a cross-validation can use it, and fitting again from the start costs no further simulation. The table
takes the constants' effects on a time to add up; reported errors always come from real runs.
"""
import collections
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cases import Case
from robust_fit import PULL, Parameter, Vector, robust_fit
from runner import SERVER, TIMES, Runner, Values

KINK = 0.02  # As in robust_fit.cc, so that fits are compared by the loss that they minimised.
LEAST_GAIN = 0.04  # A chip gets a value of its own if that takes this much off the sum of the groups' errors.
LEAST_EFFECT = 0.02  # A constant is pinned down if a move by its prior's width adds this much to that sum.


@dataclass(frozen=True)
class Constant:
    """One value for all its owners, which are chips or stacks. It is a cost, or else a rate or a share of one."""

    name: str
    start: float
    owners: tuple[str, ...]
    may_differ: bool = False
    speeds_up_to: float | None = None  # Of a server's constant that is no cost: the most that it may be.

    @property
    def is_cost(self) -> bool:
        return self.name in TIMES or (self.name.startswith(SERVER) and self.speeds_up_to is None)

    @property
    def width(self) -> float:
        """Of the prior on its logarithm."""
        return 1.1 if self.is_cost or self.speeds_up_to else 0.3

    @property
    def probes(self) -> list[float]:
        """From the fastest to the slowest."""
        if self.speeds_up_to:
            return [self.speeds_up_to, *(self.start * factor for factor in (1.5, 1, 0.5, 0.1))]
        if self.name.startswith(SERVER):
            return [self.start * factor for factor in (1 / 8, 0.5, 1, 1.4, 2, 4)]
        if self.is_cost:
            return [min(1, self.start * factor) for factor in (1 / 8, 1, 3, 12)]
        return sorted({1, self.start, self.start * 0.7, self.start * 0.3}, reverse=True)

    def bounded(self, value: Vector) -> Vector:
        """The fit stays within what was simulated."""
        return np.clip(value, min(self.probes), max(self.probes))

    def parameter(self, is_shared: bool) -> Parameter:
        """The logarithm of a factor on the start. An owner's departure has no bounds, since it adds to the shared."""
        bounds = [np.log(end(self.probes) / self.start) if is_shared else None for end in (min, max)]
        return Parameter(self.is_cost, width=self.width, floor=bounds[0], ceiling=bounds[1])

    def cost(self, value: Vector) -> Vector:
        """What a time is roughly linear in."""
        return value if self.is_cost else 1 / value

    def owner_in(self, case: Case) -> str | None:
        if self.name.startswith("dcn_") and not case.is_multislice:
            return None
        return next((owner for owner in (case.chip, case.stack) if owner in self.owners), None)


Unknown = tuple[Constant, str | None]  # The shared value, or one owner's departure from it.
Solution = dict[Unknown, float]  # Logarithms of factors on the start. What is left out keeps its start.


def value_of(constant: Constant, owner: str | None, solution: Solution) -> float:
    value = constant.start * np.exp(sum(solution.get((constant, of), 0) for of in dict.fromkeys((None, owner))))
    return float(f"{float(constant.bounded(value)):.3g}")


def values_for(case: Case, constants: list[Constant], solution: Solution) -> Values:
    return {one.name: value_of(one, one.owner_in(case), solution) for one in constants if one.owner_in(case)}


class Table:
    """The cases' times as functions of the constants. `earlier` gives each case the constants of earlier fits."""

    def __init__(
        self, runner: Runner, cases: list[Case], constants: list[Constant], earlier: Callable[[Case], Values]
    ) -> None:
        self.podsim, self.cases, self.constants = runner.podsim, cases, constants
        self.measured = np.array([case.measured for case in cases])
        starts = [earlier(case) | values_for(case, constants, {}) for case in cases]
        self.base = np.array([one.value for one in runner.predict_all(zip(cases, starts))])
        self.changes: dict[Constant, Vector] = {}  # Of each case's time, at each probe.
        self.moves: dict[Unknown, Vector] = {}  # 1 for each case that the unknown bears on.
        for constant in constants:
            changes = self.changes[constant] = np.zeros((len(cases), len(constant.probes)))
            rows = [i for i, case in enumerate(cases) if constant.owner_in(case)]
            for column, probe in reversed(list(enumerate(constant.probes))):
                runs = [(cases[i], starts[i] | {constant.name: probe}) for i in rows]
                changes[rows, column] = [one.value for one in runner.predict_all(runs)] - self.base[rows]
                rows = [i for i in rows if abs(changes[i, -1]) > 0.005 * self.base[i]]
            for owner in (None, *constant.owners) if constant.may_differ else (None,):
                own = [i for i in rows if owner in (None, constant.owner_in(cases[i]))]
                if own:
                    self.moves[constant, owner] = np.isin(np.arange(len(cases)), own).astype(float)

    def errors(self, solution: Solution) -> Vector:
        """The logarithms of predicted over measured."""
        times, rows = self.base.copy(), np.arange(len(self.cases))
        for constant in dict.fromkeys(constant for constant, _ in solution):
            shift = np.sum([x * self.moves[key] for key, x in solution.items() if key[0] == constant], axis=0)
            cost = constant.cost(constant.bounded(constant.start * np.exp(shift)))
            knots, changes = constant.cost(np.array(constant.probes)), self.changes[constant]
            left = np.clip(np.searchsorted(knots, cost) - 1, 0, len(knots) - 2)
            rate = (changes[rows, left + 1] - changes[rows, left]) / (knots[left + 1] - knots[left])
            times += changes[rows, left] + rate * (cost - knots[left])
        logarithms: Vector = np.log(np.maximum(times, 0.01 * self.base) / self.measured)
        return logarithms


class Fit:
    """Chooses the unknowns that are worth fitting, by the sum of the groups' mean absolute errors."""

    def __init__(self, table: Table, left_out: str = "") -> None:
        self.table = table
        sizes = collections.Counter(case.group for case in table.cases)
        self.weights = np.array([(case.group != left_out) / sizes[case.group] for case in table.cases])

    def misfit(self, solution: Solution) -> float:
        return float(self.weights @ np.hypot(self.table.errors(solution), KINK))

    def loss(self, solution: Solution) -> float:
        return self.misfit(solution) + PULL * sum((x / key[0].width) ** 2 for key, x in solution.items()) / 2

    def fit(self, unknowns: list[Unknown]) -> Solution:
        parameters = [constant.parameter(is_shared=owner is None) for constant, owner in unknowns]
        x = robust_fit(self.table.podsim, parameters, self.weights, lambda x: self.table.errors(dict(zip(unknowns, x))))
        return dict(zip(unknowns, x))

    def is_pinned(self, key: Unknown, solution: Solution) -> bool:
        moved = (solution | {key: solution[key] + sign * key[0].width} for sign in (-1, 1))
        return max(map(self.misfit, moved)) > self.misfit(solution) + LEAST_EFFECT

    def solve(self) -> Solution:
        seen = [key for key, moves in self.table.moves.items() if self.weights @ moves > 0]
        solution = self.fit([key for key in seen if key[1] is None])
        while departures := [key for key in seen if key not in solution]:
            best = min((self.fit([*solution, key]) for key in departures), key=self.loss)
            if self.loss(best) > self.loss(solution) - LEAST_GAIN:
                break
            solution = best
        return self.fit([key for key in solution if self.is_pinned(key, solution)])
