"""A model that came from a Gymnasium environment."""

from typing import Any, NamedTuple

import numpy as np

from bellwork.arrays import Flags, Floats, Integers
from bellwork.model.mdp import MDP

LISTED_ROW = np.dtype("i8, i8, i8, f8, f8, ?")


class GymRows(NamedTuple):
    """The transitions as the environment lists them, by index: in order, repeats unmerged, and
    with the state that a terminating step enters."""

    state: Integers
    action: Integers
    next_state: Integers
    probability: Floats
    reward: Floats
    terminated: Flags

    @classmethod
    def of(cls, listed: Any) -> "GymRows":
        """From tuples with these six fields."""
        records = np.fromiter(listed, LISTED_ROW)
        return cls(*(records[f"f{field}"].copy() for field in range(6)))

    def where(self, kept: Flags) -> "GymRows":
        return GymRows(*(column[kept] for column in self))


class GymModel(MDP):
    """`step_limit` is where the environment cuts an episode short, if it does."""

    gym_rows: GymRows | None = None
    step_limit: int | None = None

    def ends_in(self, state: int, action: int) -> int | None:
        """The likeliest state to be entered by a step that terminates."""
        rows = self.gym_rows
        if rows is None:
            return None
        ending = rows.where((rows.state == state) & (rows.action == action) & rows.terminated)
        return int(ending.next_state[ending.probability.argmax()]) if len(ending.state) else None
