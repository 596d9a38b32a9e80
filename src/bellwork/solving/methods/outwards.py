"""Modified policy iteration in place, outwards from the reward."""

import math
from collections.abc import Generator

import numpy as np

from bellwork.arrays import Floats
from bellwork.solving.driver import Goal, Step
from bellwork.solving.packed import Packed
from bellwork.solving.problem import Problem, Residual

PASSES_IN_WINDOW, PASSES_OVER_ALL = 10, 20
MOST_ROUNDS_IN_WINDOW = 40  # for each state; more says that value does not flow outwards
MOST_ROUNDS_WITHOUT_GAIN = 60
MOST_FAILED_SOLVES = 3
REDUCTION = 0.1  # of the residual in one round: a policy that will change deserves no more


def outwards(problem: Problem, guess: Floats | None, goal: Goal) -> Generator[Step, None, Floats]:
    """Converge a window of states and slide it on; then work on all. Returns when that stalls."""
    values = problem.starting_values(guess)
    if guess is None:
        np.copyto(values, _never_arriving(problem), where=~(problem.ended | problem.doomed))
    packed = Packed(problem, values)
    x = packed.chain.x
    target = goal(Residual(0.0, 0.0, float(x.min()), float(x.max())))
    flows_outwards = problem.has_sparse_rewards or not problem.is_endless
    if flows_outwards:
        yield from _slide(packed, target)
    yield from _over_all(packed, goal, flows_outwards)
    return values


def _never_arriving(problem: Problem) -> float:
    """A value too low to tempt any state away from the reward."""
    if problem.gamma < 1:
        return problem.usual_reward / (1 - problem.gamma)
    return min(problem.usual_reward, 0.0) * 4 * problem.outwards.depth


def _slide(packed: Packed, target: float) -> Generator[Step, None, None]:
    back = front = work = 0
    last, budget = len(packed.layer_start) - 1, max(packed.size, 1)
    while back < last and work <= MOST_ROUNDS_IN_WINDOW * packed.layer_start[front]:
        back, front, _, done = packed.slide(back, front, PASSES_IN_WINDOW, target / 2, budget)
        work += done
        if back < last:
            yield Step(packed.values, sweeps=PASSES_IN_WINDOW)


def _over_all(packed: Packed, goal: Goal, passes_suffice: bool) -> Generator[Step, None, None]:
    """Plain passes while they cut the residual well, and Krylov steps after that."""
    problem, values, last = packed.problem, packed.values, len(packed.layer_start) - 1
    residuals, failures, least, least_at = list[float](), 0, math.inf, 0
    target = math.inf
    while failures < MOST_FAILED_SOLVES and len(residuals) - least_at < MOST_ROUNDS_WITHOUT_GAIN:
        if len(residuals) % 8 == 0 or residuals[-1] <= 16 * target:
            residual = problem.sweep(values)
            yield Step(values, residual, PASSES_OVER_ALL)
            target = goal(residual)
        else:
            yield Step(values, sweeps=PASSES_OVER_ALL)
        largest = packed.slide(0, last, PASSES_OVER_ALL * passes_suffice, target / 8, 1)[2]
        residuals.append(largest)
        if largest < least / 2:
            least, least_at = largest, len(residuals)
        if passes_suffice:
            passes_suffice = len(residuals) < 4 or largest < residuals[-4] / 8
        elif not packed.solve(max(target / 8, largest * REDUCTION / 10**failures)):
            failures += 1
            packed.slide(0, last, 5 * PASSES_OVER_ALL, target / 8, 1)
