"""How exploration and the step size change as learning goes on."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bellwork.arrays import Floats, Integers
from bellwork.errors import ModelError
from bellwork.model.numbers import as_number

FORMS = (
    "a number from 0 to 1; 1:0.05 for a straight line over the run; 1:0.05:500 for one over 500 "
    "episodes; 1*0.99 or 1*0.99:0.05 for a factor after each episode, with a floor; or 1/n or "
    "1/n^0.6, where n counts visits"
)
_NUMBER = r"((?:\d+\.?\d*|\.\d+)(?:e-?\d+)?)"


class Schedule(NamedTuple):
    """The rate is `of_episodes(episode) / visits ** power`. Episodes count from 0."""

    of_episodes: Callable[[Integers], Floats]
    power: float = 0.0


def read_schedule(given: Any, name: str, episodes: int) -> Schedule:
    """From a number, one of `FORMS`, or a function of the episode. A run lasts `episodes`."""

    def rate(value: Any) -> float:
        return as_number(float(value) if isinstance(value, str) else value, name, 0, 1)

    if callable(given):
        return Schedule(lambda numbers: np.array([rate(given(n)) for n in numbers.tolist()]))
    text = "".join(given.lower().split()) if isinstance(given, str) else repr(abs(rate(given)))
    if found := re.fullmatch(rf"{_NUMBER}(/n(?:\^{_NUMBER})?)?", text):
        level, power = rate(found[1]), float(found[3] or bool(found[2]))
        power = as_number(power, f"The power of n in {name}", 0, 1)
        return Schedule(lambda numbers: np.full(len(numbers), level), power)
    if found := re.fullmatch(rf"{_NUMBER}:{_NUMBER}(?::(\d{{1,18}}))?", text):
        ends, last = (rate(found[1]), rate(found[2])), max(int(found[3] or episodes - 1), 1)
        return Schedule(lambda numbers: np.asarray(np.interp(numbers, (0, last), ends)))
    if found := re.fullmatch(rf"{_NUMBER}\*{_NUMBER}(?::{_NUMBER})?", text):
        first, factor, floor = (rate(part or 0) for part in found.groups())
        return Schedule(lambda numbers: np.maximum(first * factor**numbers, floor))
    raise ModelError(f"{name} cannot be {given!r}. Give {FORMS}.")
