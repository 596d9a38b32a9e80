"""A model that is read or built a block of states at a time, so no process need hold it all."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property

import numpy as np

from bellwork.arrays import Flags, frozen
from bellwork.errors import ModelError
from bellwork.model.base import Dynamics
from bellwork.model.mdp import MDP

STATES_AT_ONCE = 1 << 14
MAX_STATES = 2**32 - 2


class Blocks(MDP):
    """`block(begin, end)` gives a row for each of those states, with successors by their index in
    the whole model. `size` counts the unnamed end too, if there is one.
    """

    def __init__(
        self,
        block: Callable[[int, int], Dynamics],
        states: Sequence[Hashable],
        actions: Sequence[Hashable],
        size: int,
    ) -> None:
        super().__init__(None, states, actions)
        if size > MAX_STATES:
            raise ModelError(f"A model has at most {MAX_STATES:,} states.")
        self.block, self.size = block, size

    @cached_property
    def dynamics(self) -> Dynamics:
        """The whole model, for whatever cannot work in blocks."""
        return self.block(0, self.size)

    def pieces(self) -> Iterator[Dynamics]:
        for begin in range(0, self.n_states, STATES_AT_ONCE):
            yield self.block(begin, min(begin + STATES_AT_ONCE, self.n_states))

    @cached_property
    def is_terminal(self) -> Flags:
        return frozen(np.concatenate([np.diff(d.table.first_pair) == 0 for d in self.pieces()]))

    def __repr__(self) -> str:
        return f"MDP({self.n_states:,} states, in blocks)"
