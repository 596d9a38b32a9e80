"""Discounted reward, and the last stage of the undiscounted criteria."""

import math
from fractions import Fraction

import numpy as np

from bellwork.errors import NotConverged
from bellwork.solving import precise
from bellwork.solving.answer import Answer, Question
from bellwork.solving.driver import Run
from bellwork.solving.finite import Proof, solve_finite
from bellwork.solving.heading import first_policy, head
from bellwork.solving.problem import Problem


def solve_discounted(question: Question, run: Run) -> Answer:
    proof = prove(question, run)
    return Answer(proof.values, proof.error_bound, proof.policy)


def prove(question: Question, run: Run) -> Proof:
    """Solve a question whose values are all finite, in its own kind of number."""
    if not question.table.is_exact:
        return solve_finite(question.problem(), question.guess, run)
    table, gamma = question.table.explicit(), Fraction(question.gamma)
    problem = Problem(table.in_floats(), float(gamma))
    try:  # floats find the policy, or nearly, far sooner
        rough = solve_finite(problem, question.guess, run)
        places = head(problem, rough.eligible(), [problem.ended] if gamma == 1 else None)
    except NotConverged:
        places = first_policy(problem, np.zeros(problem.size))
    places[problem.ended] = -1
    run.error_bound = math.inf
    values, optimal = precise.solve_in_fractions(table, gamma, places, run)
    return Proof(problem, values, 0.0, lambda: optimal)
