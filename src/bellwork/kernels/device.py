"""The sweeps for a GPU, on the same `action_value`. Importing this imports Numba's CUDA target."""

import math
import types
from typing import Any

from numba import cuda

from bellwork.arrays import Floats, Integers
from bellwork.kernels import backup
from bellwork.kernels.table import Table

BLOCK, WARP, ALL_LANES = 256, 32, 0xFFFFFFFF


def _on_device(function: Any) -> Any:
    """Compile one of the kernels' plain functions, and those that it calls, for the device."""
    names = dict(function.__globals__)
    for name in function.__code__.co_names:
        if isinstance(names.get(name), types.FunctionType):
            names[name] = _on_device(names[name])
    return cuda.jit(types.FunctionType(function.__code__, names), device=True, forceinline=True)


action_value, pairs_of = _on_device(backup.action_value), _on_device(backup.pairs_of)  # type: ignore[attr-defined]


def _raise_maximum(maxima: Floats, slot: int, value: float) -> None:
    """Every thread of a warp offers a value."""
    for distance in (16, 8, 4, 2, 1):
        value = max(value, cuda.shfl_down_sync(ALL_LANES, value, distance))
    if cuda.laneid == 0 and value > maxima[slot]:
        cuda.atomic.max(maxima, slot, value)


raise_maximum = cuda.jit(_raise_maximum, device=True)


def _sweep(
    table: Table,
    gamma: float,
    values: Floats,
    updated: Floats,
    places: Integers,
    maxima: Floats,
    lanes: int,
) -> None:
    """A power of two of `lanes` share each state's actions.

    `maxima` takes the greatest of −residual, residual, −value and value.
    """
    lane, teams = cuda.grid(1) & (lanes - 1), cuda.gridsize(1) // lanes
    team = cuda.grid(1) // lanes
    low = least = math.inf
    high = greatest = -math.inf
    for offset in range(0, len(values), teams):
        state, best, place = offset + team, -math.inf, -1
        if state < len(values):
            first, end = pairs_of(table, state)
            for pair in range(first + lane, end, lanes):
                advantage = action_value(table, gamma, values, state, pair, values[state])
                if advantage > best:
                    best, place = advantage, pair - first
        distance = lanes // 2
        while distance:
            rival = cuda.shfl_down_sync(ALL_LANES, best, distance)
            rival_place = cuda.shfl_down_sync(ALL_LANES, place, distance)
            if rival > best:
                best, place = rival, rival_place
            distance //= 2
        if state < len(values) and lane == 0:
            value = values[state]
            updated[state], places[state] = value + best if place >= 0 else 0.0, place
            least, greatest = min(least, value), max(greatest, value)
            if place >= 0:
                low, high = min(low, best), max(high, best)
    raise_maximum(maxima, 0, -low)
    raise_maximum(maxima, 1, high)
    raise_maximum(maxima, 2, -least)
    raise_maximum(maxima, 3, greatest)


def _follow(
    table: Table,
    gamma: float,
    values: Floats,
    updated: Floats,
    places: Integers,
    maxima: Floats,
    passes: int,
) -> None:
    """An odd number of passes under one policy, in one launch. `maxima` is of the last."""
    everyone = cuda.cg.this_grid()
    low, high = math.inf, -math.inf
    for _ in range(passes):
        low, high = math.inf, -math.inf
        for state in range(cuda.grid(1), len(values), cuda.gridsize(1)):
            value = 0.0
            if places[state] >= 0:
                pair = pairs_of(table, state)[0] + places[state]
                value = action_value(table, gamma, values, state, pair, 0.0)
                low, high = min(low, value - values[state]), max(high, value - values[state])
            updated[state] = value
        everyone.sync()
        values, updated = updated, values
    raise_maximum(maxima, 0, -low)
    raise_maximum(maxima, 1, high)


def _shift(values: Floats, places: Integers, amount: float) -> None:
    for state in range(cuda.grid(1), len(values), cuda.gridsize(1)):
        if places[state] >= 0:
            values[state] += amount


sweep, follow, shift = cuda.jit(_sweep), cuda.jit(_follow), cuda.jit(_shift)
