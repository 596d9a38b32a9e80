"""The default method: choose by the model's structure, and by the convergence observed."""

import itertools
from collections.abc import Iterator

from bellwork.arrays import Floats
from bellwork.kernels.runtime import LARGE_STATES
from bellwork.solving.driver import Goal, Step
from bellwork.solving.methods.policy_iteration import policy_iteration
from bellwork.solving.methods.sweeping import modified_policy_iteration
from bellwork.solving.methods.wave import wave
from bellwork.solving.problem import Problem


def auto(problem: Problem, guess: Floats | None, goal: Goal) -> Iterator[Step]:
    if problem.table.is_deterministic and not problem.is_endless:
        guess = yield from wave(problem)
        yield Step(guess, problem.sweep(guess))
    if problem.size >= LARGE_STATES:
        for step in itertools.islice(modified_policy_iteration(problem, guess, goal), 20):
            yield step
        guess = step.values
    yield from policy_iteration(problem, guess, goal)
