"""Solve the linear equations of one policy."""

import numpy as np

from bellwork.arrays import Floats, Integers, owners_of
from bellwork.kernels.runtime import LARGE_STATES
from bellwork.kernels.table import Table
from bellwork.solving.graph import Search, can_reach, strong_components
from bellwork.solving.packed import Packed
from bellwork.kernels.backup import advantages
from bellwork.solving.problem import Problem


WIDEST_TO_FACTOR = 10_000  # states at one distance; the factors hold about its square


class PolicyEquations:
    """Solves by iteration while that works on a large model, and otherwise by LU."""

    def __init__(self, problem: Problem, values: Floats) -> None:
        self.problem, self.values = problem, values
        self._packed = Packed(problem, values) if problem.size >= LARGE_STATES else None
        self.is_live = ~(problem.ended | problem.doomed)
        self.live = np.flatnonzero(self.is_live)

    def always_ends(self, places: Integers) -> bool:
        """Whether there is a solution: with γ = 1, the policy must end from everywhere."""
        if self.problem.gamma < 1:
            return True
        return bool(can_reach(self._table(places), ~self.is_live).all())

    def solve(self, places: Integers, goal: float) -> bool:
        """Correct the values to the policy's. Says whether that could be done."""
        if self._packed:
            self._packed.adopt(places)
            if self._packed.solve(goal):
                return True
            if np.diff(self._packed.layer_start).max() > WIDEST_TO_FACTOR and self._is_tangled():
                return False
            self._packed = None
        return self._factor_and_solve(places)

    def _is_tangled(self) -> bool:
        """Whether some strongly connected part is too wide to factor."""
        problem, table = self.problem, self.problem.table.explicit()
        label = strong_components(table, np.ones(len(table.reward), bool))
        largest = label == np.argmax(np.bincount(label))
        seed = np.flatnonzero(largest)[:1]
        distance = Search(problem.table, problem.incoming).extend(seed).distance[largest]
        return bool(np.bincount(distance).max() > WIDEST_TO_FACTOR)

    def _factor_and_solve(self, places: Integers) -> bool:
        values = self.values
        gamma, live = self.problem.gamma, self.live
        table = self._table(places)
        finite = np.where(self.is_live, values, 0.0)
        change, scratch = np.empty(len(live)), np.empty(len(live))
        advantages(table, gamma, finite, change, scratch)
        number = np.full(table.size, len(live))
        number[live] = np.arange(len(live))
        row, column = owners_of(table.first_outcome), number[table.successor]
        leaves = row != column
        # Summing what leaves, instead of subtracting what stays from 1, keeps small chances.
        diagonal = 1 - gamma + gamma * np.bincount(row, table.probability * leaves, len(live))
        inner = leaves & (column < len(live))
        entries = np.append(-gamma * table.probability[inner], diagonal)
        row, column = np.append(row[inner], number[live]), np.append(column[inner], number[live])
        try:
            if len(live) < LARGE_STATES:
                matrix = np.bincount(row * len(live) + column, entries, len(live) ** 2)
                correction = np.linalg.solve(matrix.reshape(len(live), len(live)), change)
            else:
                from scipy import sparse
                from scipy.sparse.linalg import splu

                matrix = sparse.csc_array((entries, (row, column)), (len(live),) * 2)
                correction = splu(matrix).solve(change)
        except (np.linalg.LinAlgError, RuntimeError):
            return False
        if not np.all(abs(correction) < 1e300):
            return False
        values[live] += correction
        return True

    def _table(self, places: Integers) -> Table:
        return self.problem.table.under(np.where(self.is_live, places, -1))
