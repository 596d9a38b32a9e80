"""Solve one policy's equations, improve the policy, and repeat."""

from collections.abc import Iterator

import numpy as np

from bellwork.arrays import Floats, Integers
from bellwork.solving.driver import Goal, Step
from bellwork.solving.heading import first_policy
from bellwork.solving.linear import PolicyEquations
from bellwork.solving.problem import Problem

PATIENCE = 3  # rounds on one policy that fail to halve the residual


def policy_iteration(problem: Problem, guess: Floats | None, goal: Goal) -> Iterator[Step]:
    """An action is changed only for a clear gain, so ties cannot make it cycle."""
    values = problem.starting_values(guess)
    equations = PolicyEquations(problem, values)
    best, kept, greedy = (
        np.empty(problem.size),
        np.empty(problem.size),
        np.empty(problem.size, np.int32),
    )
    residual = problem.sweep(values, best, greedy)
    yield Step(values, residual)
    places = greedy.copy()
    if guess is None or not equations.always_ends(places):
        places = first_policy(problem, values)
    visits: dict[int, tuple[int, float]] = {}
    while _is_new(visits, places, residual.size) and equations.solve(places, goal(residual) / 4):
        residual = problem.sweep(values, best, greedy)
        yield Step(values, residual, 10)
        problem.follow(values, kept, places)
        np.copyto(places, greedy, where=best > kept + problem.finest_residual(residual) / 2)


def _is_new(visits: dict[int, tuple[int, float]], places: Integers, residual: float) -> bool:
    """Whether this policy is worth solving: a second solve refines the first, up to a point."""
    key = hash(places.tobytes())
    count, earlier = visits.get(key, (0, np.inf))
    visits[key] = count + (residual > earlier / 2), min(residual, earlier)
    return visits[key][0] < PATIENCE
