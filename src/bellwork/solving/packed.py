"""A policy's equations, packed in the order in which value flows."""

from functools import cached_property

import numpy as np

from bellwork.arrays import Floats, Integers
from bellwork.kernels.chain import GROUP, Chain, adopt, slide
from bellwork.kernels.krylov import Krylov, accelerate
from bellwork.solving.problem import Problem


MOST_PASSES = 500


class Packed:
    """Keeps `values` and the chain's own copy of them in step."""

    def __init__(self, problem: Problem, values: Floats) -> None:
        order, self.layer_start = _layers(problem)
        self.problem, self.values, self.size = problem, values, len(order)
        row = np.full(problem.size, self.size, np.uint32)
        row[order] = np.arange(self.size, dtype=np.uint32)
        if problem.width <= GROUP:
            first_entry = np.arange(0, GROUP * self.size + 1, GROUP, np.uint32)
        else:
            room = (problem.row_width + (GROUP - 1)) // GROUP * GROUP
            first_entry = np.zeros(self.size + 1, np.uint32)
            np.cumsum(problem.table.for_each_state(room)[order], out=first_entry[1:])
        entries = np.empty(first_entry[-1], np.uint32), np.empty(first_entry[-1])
        x = np.append(values[order], 0.0)
        unset = np.full(self.size, -1, np.int32)
        self.chain = Chain(order, row, unset, first_entry, *entries, np.empty(self.size), x)

    def adopt(self, places: Integers) -> None:
        adopt(self.problem.table, self.problem.gamma, self.values, self.chain, places)

    def slide(
        self, back: int, front: int, passes: int, goal: float, budget: int
    ) -> tuple[int, int, float, int]:
        arguments = (
            self.problem.table,
            self.problem.gamma,
            self.values,
            self.chain,
            self.layer_start,
        )
        return slide(*arguments, back, front, passes, goal, budget)

    def solve(self, goal: float) -> bool:
        """Solve the equations until a pass would change no value by `goal`, or at least get closer.

        Says whether it did; if not, the values are as they were.
        """
        chain, limit = self.chain, MOST_PASSES + min(4 * len(self.layer_start), MOST_PASSES)
        _, before, after = accelerate(chain, self._krylov, goal, limit)
        if after <= max(goal, before / 2) and np.isfinite(chain.x.sum()):
            self.values[chain.order] = chain.x[:-1]
            return True
        chain.x[:-1] = self.values[chain.order]
        return False

    @cached_property
    def _krylov(self) -> Krylov:
        return Krylov(*np.zeros((len(Krylov._fields), self.size + 1)))


def _layers(problem: Problem) -> tuple[Integers, Integers]:
    """The live states by their distance from the reward, and where each distance begins."""
    if problem.is_bushy and problem.gamma < 1:  # everything is near, and the search would be dear
        order = np.flatnonzero(~problem.ended).astype(np.uint32)
        return order, np.array([0, len(order)])
    search = problem.outwards
    order = search.order[~problem.ended[search.order]]
    starts = np.searchsorted(search.distance[order], np.arange(search.depth + 2, dtype=np.int32))
    if problem.gamma < 1 and search.count < problem.size:
        cut_off = np.flatnonzero(~(search.reached | problem.ended)).astype(np.uint32)
        order = np.append(order, cut_off)
    return order, np.append(starts, len(order))
