"""Renumber a block's successors, for the mpi back end."""

from bellwork.arrays import Integers
from bellwork.kernels.runtime import Kernel
from bellwork.kernels.table import Table


@Kernel
def mark_successors(table: Table, number: Integers) -> None:
    for outcome in range(len(table.successor)):
        number[table.successor[outcome]] = 1


@Kernel
def renumber_successors(table: Table, number: Integers, renumbered: Integers) -> None:
    for outcome in range(len(table.successor)):
        renumbered[outcome] = number[table.successor[outcome]]
