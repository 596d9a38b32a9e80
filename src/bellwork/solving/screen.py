"""Remember what sweeps have shown of each action, so that later ones can pass most of them over."""

import math
from functools import partial

import numpy as np

from bellwork.arrays import Floats, Integers
from bellwork.kernels.screening import Ceilings, screened_sweep
from bellwork.kernels.table import Table
from bellwork.kernels.threads import over_ranges


class Screen:
    """No Q can have risen by more than γ times the most that any value has."""

    def __init__(
        self, table: Table, gamma: float, relative_rounding: float, places: Integers
    ) -> None:
        # Its own, since the rivals' ceilings hold only beside the actions that it last chose.
        self._places = places.copy()
        self._table, self._gamma, self._rounding = table, gamma, 8 * relative_rounding
        self._ceilings = table.reward.copy(), np.full(table.size, math.inf)  # as if V were 0
        self._rise = 0.0
        self._earlier, self._residuals = np.zeros(1), np.empty(table.size)

    def sweep(
        self, values: Floats, updated: Floats, places: Integers
    ) -> tuple[float, float, float, float] | None:
        """As the plain sweep; but None, having done nothing, unless all the values are finite."""
        least, greatest, residuals = float(values.min()), float(values.max()), self._residuals
        if not greatest - least < math.inf:
            return None
        most_risen = float((values - self._earlier).max())
        self._rise += self._gamma * most_risen
        self._rise += self._rounding * (
            abs(least) + abs(greatest) + abs(self._rise) + abs(most_risen)
        )
        self._earlier = values.copy()
        arguments = (
            self._table,
            self._gamma,
            values,
            residuals,
            self._places,
            Ceilings(*self._ceilings, self._rise),
        )
        over_ranges(partial(screened_sweep, *arguments), len(residuals), self._table.work // 4)
        np.copyto(places, self._places)
        if len(updated):
            np.add(values[: len(residuals)], residuals, out=updated[: len(residuals)])
        acting = residuals if places.min() >= 0 else residuals[places >= 0]
        return (
            float(acting.min(initial=math.inf)),
            float(acting.max(initial=-math.inf)),
            least,
            greatest,
        )
