"""Keep the model and the iteration on one NVIDIA GPU."""

import functools
import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda

from bellwork.arrays import Array, Floats, Integers
from bellwork.backends.whole import answer_whole
from bellwork.errors import BellworkError
from bellwork.kernels.table import Table
from bellwork.kernels.threads import over_ranges
from bellwork.model.base import Defaults, Model
from bellwork.solving.answer import Answer, Question
from bellwork.solving.checkpoint import fingerprint
from bellwork.solving.driver import Run
from bellwork.solving.problem import Problem, Residual

PASSES_IN_LAUNCH = 7  # odd; a launch costs about as much as a pass
_STAGED_BYTES = 4 << 20
_staging = threading.local()


def answer_on_device(model: Model, criterion: Defaults, guess: Floats | None, run: Run) -> Answer:
    if not cuda.is_available():
        raise BellworkError("The cuda back end finds no NVIDIA GPU here. Leave out backend.")
    if run.checkpoint:
        run.checkpoint.open(fingerprint(model.table))
    question = Question.of(model, criterion, exact=False)
    problem = DeviceProblem(question)
    return answer_whole(question, criterion.horizon, problem, problem.gathered, guess, run)


class DeviceProblem(Problem):
    """Its values, and `greedy`, are arrays on the device."""

    def __init__(self, question: Question) -> None:
        from bellwork.kernels import device

        super().__init__(question.table, float(question.gamma), question.cancelled)
        needed = sum(array.nbytes for array in self.table) + 24 * self.size
        if needed > (held := cuda.current_context().get_memory_info().total):
            raise BellworkError(
                f"The model needs {needed / 1e9:.1f} GB, and the GPU has {held / 1e9:.1f}. "
                "Use the mpi back end."
            )
        self._kernels, self._table = device, Table(*map(_upload, self.table))
        self.greedy = cuda.device_array(self.size, np.int32)
        self._maxima = cuda.device_array(4)
        actions = len(self.table.reward) / max(len(self.table.first_pair) - 1, 1)
        self._lanes = min(device.WARP, 1 << int(math.log2(max(actions, 1)) + 0.5))
        self._processors = cuda.get_current_device().MULTIPROCESSOR_COUNT

    def sweep(self, values: Floats, updated: Any = None) -> Residual:
        low, high, least, greatest = self._launch("sweep", values, updated, self._lanes)
        return Residual(-low, high, -least, greatest)

    def following(self, places: Integers) -> Callable[[Floats, Floats], tuple[float, float]]:
        def some_passes(values: Floats, updated: Floats) -> tuple[float, float]:
            low, high, *_ = self._launch("follow", values, updated, PASSES_IN_LAUNCH)
            return -low, high

        return some_passes

    def shift(self, values: Floats, amount: float) -> None:
        self._kernels.shift[8 * self._processors, self._kernels.BLOCK](values, self.greedy, amount)

    def gathered(self, of_states: Any) -> Array:
        return np.asarray(of_states.copy_to_host())

    def loaded(self, values: Floats | None) -> Any:
        return _upload(super().loaded(values))

    @property
    def depth(self) -> int:
        return 0

    def _launch(self, name: str, values: Floats, updated: Floats, option: int) -> list[float]:
        kernel, block = getattr(self._kernels, name), self._kernels.BLOCK
        self._maxima.copy_to_device(np.full(4, -math.inf))
        arguments = self._table, self.gamma, values, updated, self.greedy, self._maxima, option
        specialised = _specialised(kernel, *arguments)
        threads = self.size * (option if name == "sweep" else 1)
        blocks = max(-(-threads // block), self._processors)
        specialised[min(blocks, _resident_blocks(specialised, block)), block](*arguments)
        return list(self._maxima.copy_to_host().tolist())


_SPECIALISED: dict[Any, Any] = {}


def _specialised(kernel: Any, *arguments: Any) -> Any:
    """The types never vary, and working them out on each launch costs more than a small pass."""
    if kernel not in _SPECIALISED:
        _SPECIALISED[kernel] = kernel.specialize(*arguments)
    return _SPECIALISED[kernel]


@functools.cache
def _resident_blocks(kernel: Any, block: int) -> int:
    """How many blocks run at once; no more than that can wait for each other."""
    return int(next(iter(kernel.overloads.values())).max_cooperative_grid_blocks(block))


def _upload(array: Array) -> Any:
    """Several threads copy through pinned buffers, which is quicker than the driver's one."""
    on_device = cuda.device_array(len(array), array.dtype)
    step, device_number = _STAGED_BYTES // array.itemsize, cuda.get_current_device().id

    def send(begin: int, end: int) -> None:
        with cuda.gpus[device_number]:
            if not hasattr(_staging, "buffer"):
                _staging.buffer = cuda.pinned_array(_STAGED_BYTES, np.uint8)
                _staging.stream = cuda.stream()
            for first in range(begin, end, step):
                part = slice(first, min(first + step, end))
                staged = _staging.buffer.view(array.dtype)[: part.stop - first]
                np.copyto(staged, array[part])
                on_device[part].copy_to_device(staged, _staging.stream)
                _staging.stream.synchronize()

    over_ranges(send, len(array), array.nbytes // 100)
    return on_device
