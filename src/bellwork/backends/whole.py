"""Sweep on a back end, and finish at home, for a model that this process holds whole."""

from collections.abc import Callable

from bellwork.arrays import Array, Floats
from bellwork.solving.answer import Answer, Question
from bellwork.solving.driver import Run
from bellwork.solving.finite import conclude, iterate
from bellwork.solving.horizon import Induction, induct
from bellwork.solving.problem import Problem


def answer_whole(
    question: Question,
    horizon: int | None,
    remote: Problem,
    fetch: Callable[[Array], Array],
    guess: Floats | None,
    run: Run,
) -> Answer:
    if horizon is not None:
        values, ahead, bound = induct(remote, horizon, run)
        return Induction(question, horizon).answer(fetch(values), fetch(ahead), bound, horizon)
    values, residual = iterate(remote, guess, run)
    problem, run.checkpoint = question.problem(), None
    problem.greedy = fetch(remote.greedy)
    proof = conclude(problem, fetch(values), residual, run)
    return Answer(proof.values, proof.error_bound, proof.policy)
