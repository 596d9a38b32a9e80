"""How much one request may ask for."""

import threading
import time

from bellwork.errors import BellworkError, ModelError

MAX_BODY_BYTES = 4 << 20
MAX_CELLS = 512 * 512
MAX_KINDS = 1_000
MAX_HORIZON = 1_000
MAX_HORIZON_VALUES = 20_000_000  # cells × steps: a path works each step's table out again
MAX_SECONDS = 10.0


class TooMuchWork(BellworkError):
    """The request ran out of time, or nobody is waiting for it any more."""


class Budget:
    """The time that one request may work for. The clock waits while kernels are being compiled."""

    is_compiling = threading.Event()

    def __init__(self) -> None:
        self.began, self.is_abandoned = time.monotonic(), False

    def is_spent(self) -> bool:
        if self.is_abandoned:
            raise TooMuchWork("Nobody is waiting for this answer.")
        if self.is_compiling.is_set():
            self.began = time.monotonic()
        return time.monotonic() - self.began > MAX_SECONDS

    def check(self, *_: object) -> None:
        if self.is_spent():
            raise TooMuchWork(
                f"This grid takes longer than the page's limit of {MAX_SECONDS:g} seconds. "
                "Lower γ or the size, or save the grid and run bellwork solve on it."
            )


def check_cells(shape: tuple[int, ...], limit: int = MAX_CELLS, who: str = "The page") -> None:
    rows, columns = shape
    if rows * columns > limit:
        raise ModelError(
            f"{who} takes up to {limit:,} cells, and this grid is {rows:,}×{columns:,}. "
            "Make it smaller, or use the command line."
        )


def check_kinds(count: int, limit: int = MAX_KINDS) -> None:
    if count > limit:
        raise ModelError(
            f"The page takes up to {MAX_KINDS:,} kinds of cell. Use fewer, or the command line."
        )
