"""`solve` and `evaluate`: check the request, hand it to its criterion, and wrap the answer."""

import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from bellwork.arrays import Floats
from bellwork.errors import ModelError
from bellwork.model.base import Defaults, Model
from bellwork.model.blocks import Blocks
from bellwork.model.checks import as_floats
from bellwork.model.numbers import as_count, as_number
from bellwork.solving import precise
from bellwork.solving.answer import Answer, Question
from bellwork.solving.average import solve_average
from bellwork.solving.block_solution import BlockSolution
from bellwork.solving.checkpoint import Checkpoint, fingerprint
from bellwork.solving.discounted import solve_discounted
from bellwork.solving.driver import Progress, Run
from bellwork.solving.elimination import OutOfTime
from bellwork.solving.horizon import Induction
from bellwork.solving.methods import METHODS, method_name
from bellwork.solving.policies import read_policy
from bellwork.solving.request import Request
from bellwork.solving.solution import Solution
from bellwork.solving.total import solve_total


def solve(
    model: Model,
    gamma: float | None = None,
    *,
    horizon: int | None = None,
    average: bool | None = None,
    minimize: bool | None = None,
    tol: float = 1e-6,
    method: str = "auto",
    exact: bool = False,
    warm_start: Any = None,
    max_iterations: int | None = None,
    progress: Callable[[Progress], None] | None = None,
    backend: str = "cpu",
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_every: float = 60.0,
    **settings: Any,
) -> Solution:
    """Solve V(s) = max over a of Σ p(s' | s, a) · [r(s, a, s') + γ · V(s')].

    The criterion is `gamma` (1 for total reward), `horizon` (with or without `gamma`) or `average`.
    Every value is proven to be within `solution.error_bound` of the optimum, and that is at most
    `tol` unless float64 cannot hold it. A limit that is hit raises `NotConverged`. `warm_start` is
    an earlier solution, or values, for the same states. Other keywords change the model's settings.

    `backend` is "cpu" or "mpi". With `checkpoint`, the work so far is written to that file
    every `checkpoint_every` seconds and on Ctrl-C, and taken up from it when run again.
    """

    def checked() -> Request:
        subject, criterion = _subject(model, settings, exact, gamma, horizon, average, minimize)
        name = method_name(method)
        if criterion.horizon is not None:
            name = "auto"  # backward induction is exact, so there is nothing to choose
        run = _run(name, tol, max_iterations, progress)
        if checkpoint is not None:
            run.checkpoint = Checkpoint(checkpoint, checkpoint_every, criterion)
        is_cold = warm_start is None or criterion.average
        guess = None if is_cold else _guess(subject, warm_start, criterion)
        return Request(subject, criterion, exact, name, guess, run)

    if backend == "cpu":
        request = checked()
        answer = _answer_here(request)
    else:
        from bellwork.backends import answer_on

        request, answer = answer_on(backend, checked)
    kind = Solution if answer.actions is None else BlockSolution
    subject, criterion, _, name, _, run = request
    return kind(subject, criterion, answer, method=name, iterations=run.iterations, tol=tol)


def evaluate(
    model: Model,
    policy: Any,
    gamma: float | None = None,
    *,
    horizon: int | None = None,
    average: bool | None = None,
    minimize: bool | None = None,
    tol: float = 1e-6,
    method: str = "auto",
    exact: bool = False,
    max_iterations: int | None = None,
    progress: Callable[[Progress], None] | None = None,
    **settings: Any,
) -> Solution:
    """The values that a policy earns, with a proven bound, and its Q-table.

    The policy is a solution, "random", a mapping or function from each state to an action or to
    {action: chance}, an array of action numbers, or one of chances with a last axis of actions.
    """
    model, criterion = _subject(model, settings, exact, gamma, horizon, average, minimize)
    run = _run(method_name(method), tol, max_iterations, progress)
    question = Question.of(model, criterion, exact)
    if isinstance(policy, Solution) and policy.horizon is not None:
        if criterion.horizon != policy.horizon:
            raise ModelError(
                f"This solution has a policy for each of {policy.horizon} steps. Evaluate it with "
                f"horizon={policy.horizon}, or pass solution.policy to keep to the first step's."
            )
        answer = Induction(question, policy.horizon).follow(
            lambda step: policy.at(step).places, run
        )
        followed = None
    else:
        followed = read_policy(model, policy)
        table, cancelled = followed.apply(question.table)
        question = question.about(table)._replace(cancelled=question.cancelled + cancelled)
        answer = _answer(question, criterion, run)
        answer.choose, answer.candidates = lambda: followed.likeliest, None
    return Solution(
        model, criterion, answer, method="evaluation", iterations=run.iterations, tol=tol
    )


def criterion_of(model: Model, *given: Any, **named: Any) -> Defaults:
    """The model's own criterion, overridden by any `gamma`, `horizon`, `average` and `minimize`."""
    criterion = model.defaults.overridden(*given, **named)
    if criterion.gamma is None and criterion.horizon is None and not criterion.average:
        raise ModelError(
            "This model has no criterion of its own. Give gamma (--gamma 0.99, or 1 for the total "
            "reward), horizon (--horizon 50) or average (--average)."
        )
    return criterion._replace(gamma=1.0 if criterion.gamma is None else criterion.gamma)


def _subject(
    model: Model, settings: dict[str, Any], exact: bool, *criterion: Any
) -> tuple[Model, Defaults]:
    if not isinstance(model, Model):
        raise ModelError(f"Give a Grid or an MDP, not {type(model).__name__}. See bellwork.load.")
    model = model.with_settings(**settings)
    if exact:
        precise.check_exact_size(model)
    return model, criterion_of(model, *criterion)


def _run(
    method: str, tol: float, max_iterations: int | None, progress: Callable[[Progress], None] | None
) -> Run:
    if not as_number(tol, "tol", 0) > 0:
        raise ModelError("tol must be above 0. For no error at all, use exact.")
    if max_iterations is not None:
        as_count(max_iterations, "max_iterations", 1)
    return Run(METHODS[method], float(tol), max_iterations, progress, method != "auto")


def _guess(model: Model, warm_start: Any, criterion: Defaults) -> Floats:
    values = as_floats(getattr(warm_start, "values", warm_start), "warm_start")
    if values.size != model.n_states:
        raise ModelError(f"warm_start has shape {values.shape}, and the model's is {model.shape}.")
    guess = np.zeros(model.size if isinstance(model, Blocks) else model.table.size)
    guess[: model.n_states] = -values.ravel() if criterion.minimize else values.ravel()
    return np.where(abs(guess) < 1e200, guess, math.nan)


def _answer_here(request: Request) -> Answer:
    model, criterion, exact, _, guess, run = request
    if run.checkpoint:
        run.checkpoint.open(fingerprint(model.table))
    return _answer(Question.of(model, criterion, exact)._replace(guess=guess), criterion, run)


def _answer(question: Question, criterion: Defaults, run: Run) -> Answer:
    try:
        if criterion.horizon is not None:
            return Induction(question, criterion.horizon).solve(run)
        if criterion.average:
            return solve_average(question, run)
        return (solve_total if criterion.gamma == 1 else solve_discounted)(question, run)
    except OutOfTime:
        cause = f"The fractions grew too long to finish in {precise.EXACT_SECONDS} seconds"
        raise run.failure(cause, "Leave out exact, or raise tol.") from None
