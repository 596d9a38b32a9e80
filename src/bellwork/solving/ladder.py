"""Build the levels of aggregation multigrid for one policy's equations."""

import numpy as np

from bellwork.arrays import Integers, starts_of
from bellwork.kernels.chain import Chain
from bellwork.kernels.coarsening import NOWHERE, Groups, Level, merge_rows, pair_rows
from bellwork.kernels.multigrid import Ladder

FEWEST_ROWS = 16
LEAST_SHRINKING, SHRINKING_FOR_TWO_VISITS = 1.3, 2.2  # of the entries, from level to level


def ladder_for(chain: Chain) -> Ladder:
    """It has no levels where merging rows does not shrink the equations, as on a random graph."""
    levels = [Level(chain.first_entry, chain.column, chain.weight, np.ones(len(chain.order)))]
    groups, visits = [], []
    while len(levels[-1].mass) > FEWEST_ROWS:
        halved, pair = _halved(levels[-1])
        quartered, pair_of_pairs = _halved(halved)
        shrinking = len(levels[-1].column) / max(len(quartered.column), 1)
        if shrinking < LEAST_SHRINKING or not len(quartered.mass):
            break
        levels.append(quartered)
        groups.append(pair_of_pairs[pair])
        visits.append(2 if shrinking > SHRINKING_FOR_TWO_VISITS else 1)
    return _in_line(levels, groups, visits) if groups else NO_LADDER


def _halved(level: Level) -> tuple[Level, Integers]:
    """The level with its rows merged in pairs, and what each of its columns became."""
    n_rows, room = len(level.mass), len(level.column)
    of_row = np.full(n_rows + 1, NOWHERE, np.uint32)
    groups = Groups(of_row, *np.empty((3, n_rows), np.uint32))
    count = pair_rows(level, groups)
    first_entry, column = np.empty(count + 1, np.uint32), np.empty(room, np.uint32)
    merged = Level(first_entry, column, np.empty(room), np.empty(count))
    filled = merge_rows(level, groups, merged, np.full(count + 1, NOWHERE, np.uint32))
    return merged._replace(column=column[:filled], weight=merged.weight[:filled]), of_row


def _in_line(levels: list[Level], groups: list[Integers], visits: list[int]) -> Ladder:
    coarse = levels[1:]
    level_start = starts_of(np.array([len(level.first_entry) for level in coarse])).tolist()
    entry_start = starts_of(np.array([len(level.column) for level in coarse])).tolist()
    shares = [
        np.append(above.mass, 0) / np.append(below.mass, np.inf)[group]
        for above, below, group in zip(levels, coarse, groups, strict=False)
    ]
    groups = [group + start for group, start in zip(groups, level_start, strict=False)]
    constant, x, residual = np.zeros((3, level_start[-1]))
    return Ladder(
        np.array(level_start),
        np.array(visits),
        np.concatenate([v.first_entry + at for v, at in zip(coarse, entry_start, strict=False)]),
        np.concatenate([v.column + at for v, at in zip(coarse, level_start, strict=False)]),
        np.concatenate([level.weight for level in coarse]),
        constant,
        x,
        residual,
        np.concatenate([groups[0][:0], *groups[1:]]),
        np.concatenate([shares[0][:0], *shares[1:]]),
        groups[0],
        shares[0],
        np.zeros(len(visits), int),
    )


NO_LADDER = Ladder(*(np.empty(0, kind) for kind in "llIIddddIdIdl"))
