"""Correct the smooth part of the error in a policy's values, which passes remove only slowly."""

from typing import Any, NamedTuple

from bellwork.arrays import Floats, Integers
from bellwork.kernels.chain import Chain, pass_over, row_sum
from bellwork.kernels.runtime import inline
from bellwork.kernels.table import widened

_PASSES = 3  # on each visit to a level


class Ladder(NamedTuple):
    """Ever smaller versions of a chain's equations, in line, each followed by a row held at 0."""

    level_start: Integers
    visits: Integers  # to each level, for one to the level above
    first_entry: Integers
    column: Integers
    weight: Floats
    constant: Floats
    x: Floats
    residual: Floats
    group: Integers  # of each row: its row on the next level
    share: Floats  # of each row in that row's equation
    chain_group: Integers
    chain_share: Floats
    visited: Integers


@inline
def _rows_of(ladder: Ladder, level: int) -> range:
    return range(widened(ladder.level_start[level]), widened(ladder.level_start[level + 1] - 1))


@inline
def _hand_down(
    ladder: Ladder, level: int, residual: Floats, rows: range, group: Integers, share: Floats
) -> None:
    """Start a level afresh, with the residuals of the rows above it as its constants."""
    ladder.visited[level] = 0
    for row in _rows_of(ladder, level):
        ladder.x[row] = ladder.constant[row] = 0.0
    for row in rows:
        ladder.constant[group[row]] += share[row] * residual[row]


@inline
def _smooth(equations: Any, constant: Floats, x: Floats, rows: range) -> None:
    for _ in range(_PASSES):
        pass_over(equations, constant, x, rows)


@inline
def cycle(chain: Chain, ladder: Ladder, residual: Floats, step: Floats) -> None:
    """A step that about removes the residual: correct each level from the next, and smooth it."""
    chain_rows, last = range(len(chain.order)), len(ladder.visits) - 1
    x, constant, left = ladder.x, ladder.constant, ladder.residual
    _hand_down(ladder, 0, residual, chain_rows, ladder.chain_group, ladder.chain_share)
    level, is_descending = 0, True
    while level >= 0:
        rows, is_again = _rows_of(ladder, level), ladder.visited[level] > 0
        if is_descending and level < last:
            if is_again:
                for row in rows:
                    left[row] = constant[row] + row_sum(ladder, x, row) - x[row]
            level, unmet = level + 1, left if is_again else constant
            _hand_down(ladder, level, unmet, rows, ladder.group, ladder.share)
            continue
        if level < last:
            for row in rows:
                x[row] += x[ladder.group[row]]
        _smooth(ladder, constant, x, rows)
        ladder.visited[level] += 1
        is_descending = ladder.visited[level] < ladder.visits[level]
        level -= not is_descending
    for row in chain_rows:
        step[row] = x[ladder.chain_group[row]]
    _smooth(chain, residual, step, chain_rows)
