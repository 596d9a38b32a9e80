"""The default method: choose by the model's structure, and by the convergence observed."""

from collections.abc import Generator, Iterator

from bellwork.arrays import Floats
from bellwork.solving.driver import Goal, Step
from bellwork.solving.methods.outwards import never_arriving, outwards
from bellwork.solving.methods.policy_iteration import inexact_policy_iteration, policy_iteration
from bellwork.solving.methods.sweeping import POLICY_SWEEPS, modified_policy_iteration
from bellwork.solving.methods.wave import wave
from bellwork.solving.packed import Packed
from bellwork.solving.problem import FEW_STATES, Problem

MOST_SYNCHRONOUS_ROUNDS = 40


def auto(problem: Problem, guess: Floats | None, goal: Goal) -> Iterator[Step]:
    """Each stage hands its values on if it cannot finish, from the cheapest to the surest."""
    if guess is not None:
        guess = problem.starting_values(guess)
        yield Step(guess, problem.sweep(guess))
    if problem.table.is_deterministic and (problem.has_sparse_rewards or not problem.is_endless):
        guess = yield from wave(problem)
        yield Step(guess, problem.sweep(guess))
    if problem.size >= FEW_STATES:
        if problem.gamma < 1 and (problem.is_endless or problem.is_bushy):
            guess = yield from _while_it_mixes(problem, guess, goal)
        guess = yield from _in_order(problem, guess, goal)
    yield from policy_iteration(problem, guess, goal)


def _while_it_mixes(
    problem: Problem, guess: Floats | None, goal: Goal
) -> Generator[Step, None, Floats | None]:
    """Synchronous sweeps need no preparation and use every core, but pay only on fast mixing."""
    steps, earlier = modified_policy_iteration(problem, guess, goal), 0.0
    for done, step in enumerate(steps):
        yield step
        assert step.residual is not None
        span = step.residual.high - step.residual.low if problem.is_endless else step.residual.size
        if (step.sweeps > POLICY_SWEEPS and span > earlier / 4) or done == MOST_SYNCHRONOUS_ROUNDS:
            return guess if done == 1 and problem.has_sparse_rewards else step.values
        earlier = span
    return guess


def _in_order(problem: Problem, guess: Floats | None, goal: Goal) -> Generator[Step, None, Floats]:
    values = never_arriving(problem) if guess is None else problem.starting_values(guess)
    packed = Packed(problem, values)
    if packed.n_layers > 1 and (problem.has_sparse_rewards or not problem.is_endless):
        yield from outwards(packed, goal)
    # With γ = 1, a rough solve of a policy that almost never ends is no start for anything.
    sound = values.copy() if problem.gamma == 1 else values
    yield from inexact_policy_iteration(packed, goal)
    return sound
