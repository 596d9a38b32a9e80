"""Solve the linear equations of one policy."""

import numpy as np

from bellwork.arrays import Floats, Integers, owners_of
from bellwork.kernels.runtime import LARGE_STATES
from bellwork.kernels.table import Table
from bellwork.solving.graph import can_reach
from bellwork.solving.problem import Problem


class PolicyEquations:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.is_live = ~(problem.ended | problem.doomed)
        self.live = np.flatnonzero(self.is_live)

    def always_ends(self, places: Integers) -> bool:
        """Whether there is a solution: with γ = 1, the policy must end from everywhere."""
        if self.problem.gamma < 1:
            return True
        return bool(can_reach(self._table(places), ~self.is_live).all())

    def solve(self, places: Integers, values: Floats, goal: float) -> bool:
        """Correct `values` to the policy's. Says whether that could be done."""
        from bellwork.kernels.backup import advantages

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
