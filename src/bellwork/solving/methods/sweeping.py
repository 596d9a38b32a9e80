"""The methods that only sweep."""

from collections.abc import Iterator

import numpy as np

from bellwork.arrays import Floats
from bellwork.kernels.priority import Tournament, sweep_by_priority
from bellwork.solving.driver import Goal, Step
from bellwork.solving.problem import Problem

POLICY_SWEEPS = 30
SWEEPS_BETWEEN_CHECKS = 4


def value_iteration(problem: Problem, guess: Floats | None, goal: Goal) -> Iterator[Step]:
    """Synchronous sweeps."""
    return modified_policy_iteration(problem, guess, goal, policy_sweeps=0)


def modified_policy_iteration(
    problem: Problem, guess: Floats | None, goal: Goal, policy_sweeps: int = POLICY_SWEEPS
) -> Iterator[Step]:
    """After each sweep, cheap ones that keep its actions, for as long as they pay."""
    values = problem.starting_values(guess)
    updated = problem.loaded(None)
    can_extrapolate = problem.gamma < 1 and problem.is_endless

    def unsettled(low: float, high: float) -> float:
        return high - low if can_extrapolate else max(high, -low)

    sweeps, first = 1, 0.0
    while True:
        residual = problem.sweep(values, updated)
        yield Step(values, residual, sweeps)
        values, updated, sweeps, change = updated, values, 1, residual[:2]
        left = unsettled(*change)
        first = first or left or 1.0
        # The nearer the end, the likelier the policy is to last, and the further it is followed.
        enough = max(goal(residual), left * min(0.1, left / first) / 4 * (left > first / 300))
        if policy_sweeps and left > enough:
            follow = problem.following(problem.greedy)
            while sweeps <= policy_sweeps and unsettled(*change) > enough:
                change = follow(values, updated)
                values, updated, sweeps = updated, values, sweeps + 1
        if can_extrapolate:  # the part of the change that all states share goes on for ever
            problem.shift(values, sum(change) / 2 * problem.gamma / (1 - problem.gamma))


def in_place(problem: Problem, guess: Floats | None, goal: Goal) -> Iterator[Step]:
    """Gauss–Seidel value iteration: each backup sees those before it, in state order."""
    values = problem.starting_values(guess)
    while True:
        yield Step(values, problem.sweep(values), SWEEPS_BETWEEN_CHECKS)
        for _ in range(SWEEPS_BETWEEN_CHECKS):
            problem.sweep(values, values)


def prioritised_sweeping(problem: Problem, guess: Floats | None, goal: Goal) -> Iterator[Step]:
    """Always back up the state with the largest residual."""
    values = problem.starting_values(guess)
    tree = Tournament(np.zeros(2 * problem.size, np.uint32), np.zeros(problem.size))
    while True:
        residual = problem.sweep(values)
        yield Step(values, residual, 20)  # with its bookkeeping, a round costs about that many
        arguments = problem.table, problem.incoming, problem.gamma, values, tree
        sweep_by_priority(*arguments, goal(residual) / 2)
