"""What `solve` was asked, once that has been checked."""

from typing import NamedTuple

from bellwork.arrays import Floats
from bellwork.model.base import Defaults, Model
from bellwork.solving.driver import Run


class Request(NamedTuple):
    model: Model
    criterion: Defaults
    exact: bool
    method: str
    guess: Floats | None
    run: Run
