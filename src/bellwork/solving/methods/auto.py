"""The default method: choose by the model's structure, and by the convergence observed."""

from collections.abc import Generator, Iterator

from bellwork.arrays import Floats
from bellwork.kernels.runtime import LARGE_STATES
from bellwork.solving.driver import Goal, Step
from bellwork.solving.methods.outwards import outwards
from bellwork.solving.methods.policy_iteration import policy_iteration
from bellwork.solving.methods.sweeping import POLICY_SWEEPS, modified_policy_iteration
from bellwork.solving.methods.wave import wave
from bellwork.solving.problem import Problem

MOST_SYNCHRONOUS_ROUNDS = 40


def auto(problem: Problem, guess: Floats | None, goal: Goal) -> Iterator[Step]:
    """Each stage hands its values on if it cannot finish, from the cheapest to the surest."""
    if problem.table.is_deterministic and (problem.has_sparse_rewards or not problem.is_endless):
        guess = yield from wave(problem)
        yield Step(guess, problem.sweep(guess))
    if problem.size >= LARGE_STATES:
        if problem.gamma < 1 and (problem.is_endless or problem.is_bushy):
            guess = yield from _while_it_mixes(problem, guess, goal)
        guess = yield from outwards(problem, guess, goal)
    yield from policy_iteration(problem, guess, goal)


def _while_it_mixes(
    problem: Problem, guess: Floats | None, goal: Goal
) -> Generator[Step, None, Floats | None]:
    """Synchronous sweeps need no preparation and use every core, but pay only on fast mixing."""
    allowed = max(POLICY_SWEEPS, 4 * len(problem.table.reward) // problem.size)
    steps, earlier = modified_policy_iteration(problem, guess, goal, allowed), 0.0
    for done, step in enumerate(steps):
        yield step
        assert step.residual is not None
        span = step.residual.high - step.residual.low if problem.is_endless else step.residual.size
        if (step.sweeps > allowed and span > earlier / 4) or done == MOST_SYNCHRONOUS_ROUNDS:
            return guess if done == 1 else step.values
        earlier = span
    return guess
