"""Choose, among actions that are as good as each other, one that heads for the reward."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bellwork.arrays import Flags, Floats, Integers
from bellwork.kernels.incoming import reverse
from bellwork.kernels.search import UNREACHED, best_promises, mark_best, steer
from bellwork.kernels.threads import over_ranges
from bellwork.solving.graph import Search
from bellwork.solving.problem import Problem

_STATES_AT_ONCE = 1 << 20
_CHEAP_TO_RECHECK = 32  # outcomes in a state


def best_marks(problem: Problem, values: Floats, window: float, least_window: float = 0.0) -> Flags:
    """The actions within a window of the best, looking one step ahead to `values`."""
    table = problem.table
    marks: Any = (
        np.zeros(table.size, np.uint8) if table.is_shared else np.zeros(len(table.reward), bool)
    )
    arguments = problem.table, problem.gamma, values, window, least_window, marks
    over_ranges(lambda *span: mark_best(*arguments, *span), problem.size, problem.work)
    return np.asarray(marks)


def head(
    problem: Problem,
    eligible: Flags,
    goals: Sequence[Flags] | None = None,
    into: Integers | None = None,
) -> Integers:
    """A policy of eligible actions, as each state's place among its own actions.

    It heads for the first of the `goals` that it can reach. Without any, it heads for the most
    promising action that it can reach.
    """
    table, places = problem.table, np.empty(problem.size, np.int32) if into is None else into

    def steer_by(distance: Integers) -> int:
        arguments = table, eligible, problem.promise, distance, places
        return sum(over_ranges(lambda *span: steer(*arguments, *span), table.size, problem.work))

    if not steer_by(np.empty(0, np.int32)):
        return places
    incoming = problem.graph.incoming
    if incoming and (table.is_shared or problem.work <= _CHEAP_TO_RECHECK * table.size):
        search = Search(table, incoming, eligible, forgets=True)
    else:
        search = Search(table, reverse(table, eligible), forgets=True)
    if goals is None:
        _search_by_promise(problem, eligible, search)
    for goal in goals or ():
        search.extend(np.flatnonzero(goal))
    distance = search.distance
    del search
    steer_by(distance)
    return places


def first_policy(problem: Problem, values: Floats) -> Integers:
    """A policy that heads for the reward whatever the cost. With γ = 1 it always ends."""
    everything = best_marks(problem, values, 0.0, np.finfo(float).max)
    return head(problem, everything, [problem.ended] if problem.gamma == 1 else None)


def _search_by_promise(problem: Problem, eligible: Flags, search: Search) -> None:
    """The best promise usually draws in nearly every state; only the rest need sorting."""

    def promises(begin: int) -> Floats:
        best = np.empty(min(_STATES_AT_ONCE, problem.size - begin))
        best_promises(problem.table, eligible, problem.promise, begin, best)
        best[problem.ended[begin : begin + len(best)]] = -math.inf
        return best

    beginnings = range(0, problem.size, _STATES_AT_ONCE)
    top, seeds = -math.inf, list[Integers]()
    for begin in beginnings:
        best = promises(begin)
        if best.max() > top:
            top, seeds = best.max(), []
        seeds.append(begin + np.flatnonzero(best == top))
    search.extend(np.concatenate(seeds))
    left = search.distance == UNREACHED
    np.greater(left, problem.ended, out=left)
    if left.any():
        rank = np.concatenate([promises(b)[left[b : b + _STATES_AT_ONCE]] for b in beginnings])
        order = np.argsort(-rank, kind="stable")
        search.extend(np.flatnonzero(left)[order], rank[order])
