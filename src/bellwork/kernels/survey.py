"""One look over a table, to learn what kind of problem it holds."""

import math

from bellwork.arrays import Flags, Floats, Integers
from bellwork.kernels.runtime import Kernel
from bellwork.kernels.table import Table, outcomes_of, row_of, successor_of, widened


@Kernel
def survey_rows(table: Table, ended: Flags, best_reward: Floats, widest: Integers) -> None:
    """For each row: whether it can only stay put unpaid, its best reward, and its longest pair."""
    for row in range(len(ended)):
        itself = 0 if len(table.pattern) else row
        idle, best, width = True, -math.inf, 0
        for pair in range(table.first_pair[row], table.first_pair[row + 1]):
            first, end = table.first_outcome[pair], table.first_outcome[pair + 1]
            best, width = max(best, table.reward[pair]), max(width, widened(end) - widened(first))
            if idle:
                idle = table.reward[pair] == 0
                for outcome in range(first, end):
                    idle &= table.successor[outcome] == itself
        ended[row], best_reward[row], widest[row] = idle, best, width


@Kernel
def end_chances(table: Table, size: int, ended: Flags, seen: Flags, chance: Floats) -> None:
    """Each pair's chance of ending the episode at once."""
    for state in range(size):
        row = row_of(table.pattern, state)
        if seen[row]:
            continue
        seen[row] = True
        for pair in range(table.first_pair[row], table.first_pair[row + 1]):
            total = 0.0
            for outcome in outcomes_of(table, pair):
                if ended[row_of(table.pattern, successor_of(table, state, outcome))]:
                    total += table.probability[outcome]
            chance[pair] = total
