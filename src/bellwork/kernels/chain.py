"""One policy's equations, renumbered and packed so that many passes over them are cheap."""

import math
from typing import NamedTuple

from bellwork.arrays import Floats, Integers
from bellwork.kernels.backup import backup
from bellwork.kernels.runtime import LARGE_OUTCOMES, LARGE_STATES, Kernel, inline
from bellwork.kernels.table import Table, outcomes_of, pairs_of, successor_of, widened

GROUP = 4  # rows are padded to whole groups, so that the inner loop seldom varies


class Chain(NamedTuple):
    """x[row] = constant[row] + Σ weight · x[column], with each state's own loop solved out.

    Row `i` is state `order[i]`. One more entry of `x`, always 0, stands for every ended state.
    """

    order: Integers
    row: Integers  # of each state
    place: Integers  # of the action that each row holds, or −1
    first_entry: Integers
    column: Integers
    weight: Floats
    constant: Floats
    x: Floats

    @property
    def is_exact(self) -> bool:
        return False

    @property
    def is_large(self) -> bool:
        return len(self.row) >= LARGE_STATES or len(self.column) >= LARGE_OUTCOMES


@inline
def _write_row(table: Table, gamma: float, chain: Chain, row: int, place: int) -> None:
    state, entry, leaving = chain.order[row], widened(chain.first_entry[row]), 0.0
    pair = pairs_of(table, state)[0] + place
    for outcome in outcomes_of(table, pair):
        target = successor_of(table, state, outcome)
        if target != state:
            chain.column[entry], chain.weight[entry] = chain.row[target], table.probability[outcome]
            leaving += table.probability[outcome]
            entry += 1
    escape = (1 - gamma) + gamma * leaving
    for filled in range(chain.first_entry[row], entry):
        chain.weight[filled] *= gamma / escape
    if escape == 0:  # an endless loop has no closed form; it pays once for each pass
        chain.column[entry], chain.weight[entry], escape = row, 1.0, 1.0
        entry += 1
    for spare in range(entry, chain.first_entry[row + 1]):
        chain.column[spare], chain.weight[spare] = len(chain.order), 0.0
    chain.constant[row], chain.place[row] = table.reward[pair] / escape, place


@inline
def row_sum(chain: Chain, x: Floats, row: int) -> float:
    """Σ weight · x[column] over one row."""
    total, column, weight = 0.0, chain.column, chain.weight
    for at in range(chain.first_entry[row], chain.first_entry[row + 1], GROUP):
        total += (weight[at] * x[column[at]] + weight[at + 1] * x[column[at + 1]]) + (
            weight[at + 2] * x[column[at + 2]] + weight[at + 3] * x[column[at + 3]]
        )
    return total


@Kernel
def adopt(table: Table, gamma: float, values: Floats, chain: Chain, places: Integers) -> None:
    """Make the chain that of the given policy, starting from the given values."""
    for row in range(len(chain.order)):
        state = chain.order[row]
        chain.x[row] = values[state]
        if chain.place[row] != places[state]:
            _write_row(table, gamma, chain, row, places[state])


@Kernel
def improve(
    table: Table, gamma: float, values: Floats, chain: Chain, begin: int, end: int, goal: float
) -> tuple[int, float, int]:
    """Back up a range of rows in place, and give each its best action.

    Returns the first row whose residual passed the goal, the largest residual, and how many rows
    changed their action.
    """
    unsettled, largest, changed = end, 0.0, 0
    for row in range(begin, end):
        state = chain.order[row]
        residual, place = backup(table, gamma, values, state, values[state])
        if place != chain.place[row]:
            _write_row(table, gamma, chain, row, place)
            changed += 1
        chain.x[row] = values[state] = values[state] + residual
        largest = max(largest, abs(residual))
        unsettled = min(unsettled, row if abs(residual) > goal else end)
    return unsettled, largest, changed


@Kernel
def relax(chain: Chain, values: Floats, begin: int, end: int, passes: int) -> float:
    """Gauss–Seidel passes over some rows, copied back to `values`. Returns the last change."""
    x, change = chain.x, math.inf
    for _ in range(passes):
        change = 0.0
        for row in range(begin, end):
            value = chain.constant[row] + row_sum(chain, x, row)
            change = max(change, abs(value - x[row]))
            x[row] = value
    for row in range(begin, end):
        values[chain.order[row]] = x[row]
    return change
