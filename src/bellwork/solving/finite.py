"""Solve a problem that a backup contracts, and prove the bound. See docs/mathematics.md."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bellwork.arrays import Flags, Floats, Integers, owners_of, starts_of
from bellwork.kernels.intake import ROUNDING
from bellwork.kernels.runtime import LARGE_OUTCOMES, LARGE_STATES
from bellwork.solving import precise
from bellwork.solving.bracket import bracket, first_margin
from bellwork.solving.driver import Run, Stalled, converge
from bellwork.solving.heading import best_marks, first_policy, head
from bellwork.solving.methods.auto import auto
from bellwork.solving.problem import Problem, Residual

TIE_SHARE = 0.25  # of the bound that is kept for choosing freely among near ties
SMALL_MODEL_ERROR = 1e-12  # relative: what "right to rounding" aims at
ROUNDING_LIMITED = 1e-9  # relative: a bound above tol but below this is float64's doing


@dataclass
class Proof:
    """Values, their bound, and the actions of `problem` by which a policy earns them."""

    problem: Problem
    values: Floats
    error_bound: float
    eligible: Callable[[], Flags]
    greedy: Callable[[], Integers | None] = lambda: None  # a policy, where it is sure to get on

    def policy(self, goals: Callable[[], list[Flags]] | None = None) -> Integers:
        """The greedy policy where it is sure to get on, or else one that heads for the reward."""
        problem = self.problem
        places = self.greedy() if problem.size >= LARGE_STATES else None
        if places is None:
            places = head(problem, self.eligible(), goals and goals(), into=problem.greedy)
        return places


def solve_finite(problem: Problem, guess: Floats | None, run: Run) -> Proof:
    """Run the method. Where its residual does not prove enough, bracket; then use more digits."""
    try:
        if problem.gamma == 1 and problem.step_cost is None and problem.size >= LARGE_STATES:
            # A slight cost for each step rules out policies that wander almost for ever.
            cost = first_margin(problem, run.tol)
            hurried = problem.with_rewards(problem.table.reward - cost)
            values, residual = converge(hurried, run.method, guess, lambda _: cost / 4, run)
            return _prove_further(problem, values, residual.scale, run)
        return conclude(problem, *iterate(problem, guess, run), run)
    except Stalled:
        return _prove_further(problem, problem.starting_values(None), math.inf, run)


def iterate(problem: Problem, guess: Floats | None, run: Run) -> tuple[Floats, Residual]:
    """Run the method until the residual is small enough for `run.tol`."""

    def goal(residual: Residual) -> float:
        if problem.whole_size < LARGE_STATES and run.method is auto:
            return 0.0
        if problem.gamma == 1 and problem.step_cost is None:
            return run.tol / 10_000
        allowed = run.tol / problem.reach(residual) / (1 + TIE_SHARE) * 0.999
        return max(allowed - problem.rounding(residual), allowed / 8)

    return converge(problem, run.method, guess, goal, run, partial(residual_bound, problem))


def residual_bound(problem: Problem, residual: Residual) -> float:
    reach = problem.reach(residual)
    slack = (1 + TIE_SHARE) * (residual.size + problem.rounding(residual))
    return slack * reach if reach < math.inf else math.inf


def tie_window(problem: Problem, residual: Residual) -> float:
    """How far below the best an action may be, for a policy of such to keep within the bound."""
    return TIE_SHARE * (residual.size + problem.rounding(residual))


def conclude(problem: Problem, values: Floats, residual: Residual, run: Run) -> Proof:
    """The proof for values whose residual the problem's last sweep measured."""
    bound = partial(residual_bound, problem)
    if problem.size < LARGE_STATES and residual.size > problem.finest_residual(residual):
        values, residual = converge(problem, auto, values, lambda _: 0.0, run, bound)
    if bound(residual) > _wanted(problem, residual.scale, run):
        return _prove_further(problem, values, residual.scale, run)
    window = tie_window(problem, residual)

    def greedy() -> Integers | None:
        if problem.gamma == 1:  # each step costs, so the bound itself shows that the policy ends
            return problem.greedy
        return None if problem.may_dither(values, window) else problem.greedy

    return Proof(
        problem, values, bound(residual), lambda: best_marks(problem, values, window), greedy
    )


def _wanted(problem: Problem, scale: float, run: Run) -> float:
    if problem.size < LARGE_STATES:
        return min(run.tol, SMALL_MODEL_ERROR * scale + 1e-100)
    return run.tol


def _prove_further(problem: Problem, values: Floats, scale: float, run: Run) -> Proof:
    """The slower proofs, on the live states alone. An infinite scale says that floats stalled."""
    table, doomed = problem.table.explicit(), values == -math.inf
    live, kept = problem, None
    if problem.table.is_shared or doomed.any():
        kept = ~(problem.ended | doomed)[owners_of(table.first_pair)]
        kept &= np.diff(starts_of(doomed[table.successor])[table.first_outcome]) == 0
        live = Problem(table.keeping(kept), problem.gamma, problem.cancelled)
    values = np.where(doomed, 0.0, values)
    proof = None if scale == math.inf else _bracketed(live, values, scale, run)
    if proof:
        run.error_bound, scale = proof.error_bound, float(abs(proof.values).max())
    wanted = _wanted(problem, scale, run)
    if not proof or _more_digits_would_help(live, proof.error_bound, scale, run):
        solved = precise.solve_in_decimals(live, first_policy(live, values), wanted, run)
        proof = Proof(live, *solved[:2], lambda: solved[2]) if solved else proof
    if not proof or proof.error_bound > max(run.tol, ROUNDING_LIMITED * scale):
        raise run.failure(
            "The model is too ill-conditioned for float64 and too large for longer numbers",
            "Raise tol, or lower gamma.",
        )
    if kept is None:
        return proof
    proof.values[doomed] = -math.inf

    def eligible() -> Flags:
        marks: Flags = (problem.ended | doomed)[owners_of(table.first_pair)]
        marks[kept] = proof.eligible()
        return marks

    whole = Problem(table, problem.gamma) if problem.table.is_shared else problem
    return Proof(whole, proof.values, proof.error_bound, eligible)


def _bracketed(problem: Problem, values: Floats, scale: float, run: Run) -> Proof | None:
    wanted = _wanted(problem, scale, run)
    found = bracket(problem, values, wanted, run, centre=problem.size >= LARGE_STATES)
    if found is None:
        return None
    below, lower, margin = found.lower
    eligible = partial(best_marks, lower, below, margin / 4, margin / 4)
    greedy = lower.greedy if problem.gamma == 1 else None
    return Proof(problem, found.values, found.error_bound, eligible, lambda: greedy)


def _more_digits_would_help(problem: Problem, bound: float, scale: float, run: Run) -> bool:
    if bound <= min(run.tol, 100 * _wanted(problem, scale, run)):
        return False
    if problem.size < LARGE_STATES and problem.work < LARGE_OUTCOMES:
        return True
    return run.tol > 4 * ROUNDING * scale or bound > SMALL_MODEL_ERROR / 10 * scale
