"""Solve one policy's equations, improve the policy, and repeat."""

import math
from collections.abc import Generator, Iterator

import numpy as np

from bellwork.arrays import Floats
from bellwork.kernels.backup import back_up_states
from bellwork.solving.driver import Goal, Step
from bellwork.solving.heading import first_policy
from bellwork.solving.methods.outwards import slide_window
from bellwork.solving.packed import Packed
from bellwork.solving.problem import Problem, Residual

PATIENCE = 4  # rounds in a row that get nowhere
MOST_ROUNDS_WITHOUT_GAIN = 60
COST_IN_SWEEPS = 10
CREEPING = 1e-3  # the share of states that change their action


def policy_iteration(problem: Problem, guess: Floats | None, goal: Goal) -> Iterator[Step]:
    """An action is changed only for a clear gain, so ties cannot make it cycle."""
    values = problem.starting_values(guess)
    residual = problem.sweep(values)
    yield Step(values, residual)
    packed, places = Packed(problem, values), problem.greedy.copy()
    if guess is None or not packed.always_ends(places):
        places = first_policy(problem, values)
    best, kept = np.empty(problem.size), np.empty(problem.size)
    highest, least, idle_rounds = -math.inf, math.inf, 0
    while idle_rounds < PATIENCE and packed.solve(places, goal(residual) / 4):
        residual = problem.sweep(values, best)
        yield Step(values, residual, COST_IN_SWEEPS)
        # A better policy raises the values, and solving the same one again lowers the residual.
        total = float(values[packed.chain.order].sum())
        idle_rounds = 0 if total > highest or residual.size < least / 2 else idle_rounds + 1
        highest, least = max(highest, total), min(least, residual.size)
        problem.following(places)(values, kept)
        np.copyto(places, problem.greedy, where=best > kept + problem.finest_residual(residual) / 2)


def inexact_policy_iteration(packed: Packed, goal: Goal) -> Generator[Step, None, None]:
    """Solve each policy only roughly, since it will change. Returns if that stops helping."""
    problem, values, order = packed.problem, packed.values, packed.chain.order
    # The dearer a sweep is beside a pass over one policy, the more it pays to solve well.
    roughest = 1e-3 if problem.is_bushy else 0.3
    last, least, ceiling, idle_rounds = math.inf, math.inf, math.inf, 0
    places = problem.greedy.copy()
    while idle_rounds < MOST_ROUNDS_WITHOUT_GAIN:
        residual = problem.sweep(values)
        yield Step(values, residual, COST_IN_SWEEPS)
        ceiling = min(ceiling, _ceiling(problem, residual))
        if residual.greatest > ceiling:
            return
        size, target = residual.size, goal(residual) / 4
        least, idle_rounds = (size, 0) if size < least / 2 else (least, idle_rounds + 1)
        changed = np.count_nonzero(places != problem.greedy) / len(order)
        reduction = min(roughest, max(30 * changed, 1e-3))  # a settled policy deserves more
        if size > last / 2 and changed < CREEPING:
            # A border between actions creeps a state at a time. Work in place carries it far.
            back_up_states(problem.table, problem.gamma, values, values, order[::-1].copy(), 0.0)
            yield from slide_window(packed, max(target, size * 1e-4), 12)
            problem.sweep(values)
        places, last = problem.greedy.copy(), size
        if (not changed and idle_rounds >= PATIENCE) or not packed.always_ends(places):
            return
        # Were the accuracy to follow a growing residual, rough solves could feed on each other.
        if not packed.solve(places, max(target, min(size, 4 * least) * reduction)):
            return


def _ceiling(problem: Problem, residual: Residual) -> float:
    """With γ = 1, a value above this shows that rough solves have gone astray."""
    if problem.gamma < 1 or problem.step_cost is None:
        return math.inf
    return problem.step_cost.prize + residual.scale / 10
