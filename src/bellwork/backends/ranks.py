"""What the ranks of an MPI job do together: share out states, trade values, and fail as one."""

import contextlib
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from mpi4py import MPI

from bellwork.arrays import Array, Integers, starts_of
from bellwork.errors import BellworkError, ModelError
from bellwork.kernels.halo import mark_successors, renumber_successors
from bellwork.kernels.table import Table
from bellwork.kernels.threads import processes_here

Result = TypeVar("Result")


class Ranks:
    def __init__(self) -> None:
        self.world = MPI.COMM_WORLD.Dup()
        self.number, self.count = self.world.rank, self.world.size
        self.is_interrupted = False

    def together(self, work: Callable[[], Result]) -> Result:
        """Do something that may fail on one rank alone. Then all raise the first failure."""
        failure: BellworkError | None = None
        try:
            result = work()
        except BellworkError as error:
            failure = (ModelError if isinstance(error, ModelError) else BellworkError)(str(error))
        except Exception as error:
            failure = BellworkError(self.describe(error))
        for found in self.world.allgather(failure):
            if found:
                raise found
        return result

    def describe(self, error: BaseException) -> str:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return f"Rank {self.number} failed at {place.filename}, line {place.lineno}: {error!r}"

    def greatest(self, *numbers: float) -> list[float]:
        """Each number's greatest among the ranks. A Ctrl-C on any rank is raised here, on all."""
        shared = np.array([self.is_interrupted, *numbers], float)
        self.world.Allreduce(MPI.IN_PLACE, shared, MPI.MAX)
        if shared[0]:
            raise KeyboardInterrupt
        return list(shared[1:].tolist())

    def gathered(self, own: Array, edges: Integers, *, everywhere: bool) -> Array | None:
        """The ranks' parts in line: on all of them, or on the first alone."""
        whole = np.empty(edges[-1], own.dtype) if everywhere or not self.number else None
        into = None if whole is None else [whole, (np.diff(edges), edges[:-1])]
        (self.world.Allgatherv if everywhere else self.world.Gatherv)(own, into)
        return whole


@contextlib.contextmanager
def job() -> Iterator[Ranks]:
    """Within this, no rank is ever left waiting for another that has stopped."""
    ranks = Ranks()
    neighbours: Any = ranks.world.Split_type(MPI.COMM_TYPE_SHARED)
    with contextlib.ExitStack() as undo:
        undo.callback(processes_here.reset, processes_here.set(neighbours.size))
        undo.callback(ranks.world.Free)
        neighbours.Free()
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGINT, lambda *_: setattr(ranks, "is_interrupted", True))
            undo.callback(signal.signal, signal.SIGINT, before)
        try:
            yield ranks
        except (BellworkError, KeyboardInterrupt):  # every rank raises these at the same point
            raise
        except BaseException as error:
            if ranks.count > 1:
                print(f"error: {ranks.describe(error)}", file=sys.__stderr__, flush=True)
                ranks.world.Abort(1)
            raise


class Halo:
    """The values that a rank needs of other ranks' states. They follow its own in its arrays."""

    def __init__(self, ranks: Ranks, edges: Integers, table: Table, renumbered: Integers) -> None:
        """Fills `renumbered` with the successors: the rank's own states first, then the others."""
        begin, end = edges[ranks.number : ranks.number + 2].tolist()
        # Untouched pages of zeros cost nothing, so a block with near neighbours needs little here.
        number = np.zeros(edges[-1], np.uint32)
        mark_successors(table, number)
        number[begin:end] = 0
        self.states = np.flatnonzero(number)
        number[begin:end] = np.arange(end - begin)
        number[self.states] = end - begin + np.arange(len(self.states))
        renumber_successors(table, number, renumbered)

        self._world, self._own = ranks.world, end - begin
        wanted = np.diff(np.searchsorted(self.states, edges))
        owed = np.array(ranks.world.alltoall(wanted.tolist()))
        self._wanted, self._owed = ((counts, starts_of(counts)[:-1]) for counts in (wanted, owed))
        self._to_send = np.empty(owed.sum(), np.int64)
        ranks.world.Alltoallv([self.states, self._wanted], [self._to_send, self._owed])
        self._to_send -= begin

    def refresh(self, of_states: Array) -> None:
        sent = of_states.take(self._to_send, mode="clip")
        self._world.Alltoallv([sent, self._owed], [of_states[self._own :], self._wanted])
