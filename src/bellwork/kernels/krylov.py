"""Speed up Gauss–Seidel passes over a policy's equations, where they alone are slow."""

from typing import NamedTuple

from bellwork.arrays import Floats
from bellwork.kernels.backup import greater
from bellwork.kernels.chain import Chain, row_sum
from bellwork.kernels.runtime import Kernel, inline


class Krylov(NamedTuple):
    """The vectors of BiCGSTAB, each as long as `Chain.x`."""

    residual: Floats
    shadow: Floats
    direction: Floats
    moved: Floats  # the operator applied to the direction
    smoothed: Floats  # the operator applied to the residual
    scratch: Floats


@inline
def _apply(
    chain: Chain, vector: Floats, scratch: Floats, out: Floats, other: Floats
) -> tuple[float, float]:
    """out = vector − a Gauss–Seidel pass over its copy in `scratch`. Returns out·other, out·out."""
    cross = square = 0.0
    for row in range(len(chain.order)):
        scratch[row] = row_sum(chain, scratch, row)
        out[row] = change = vector[row] - scratch[row]
        cross, square = cross + change * other[row], square + change * change
    return cross, square


@Kernel
def accelerate(chain: Chain, work: Krylov, goal: float, limit: int) -> tuple[int, float, float]:
    """BiCGSTAB on the fixed point of a Gauss–Seidel pass, until no row would change by `goal`.

    Returns the passes made, and the largest change that a pass would make, before and after.
    """
    size = len(chain.order)
    x, (residual, shadow, direction, moved, smoothed, scratch) = chain.x, work
    overlap = largest = 0.0
    for row in range(size):
        scratch[row] = x[row]
    for row in range(size):
        scratch[row] = chain.constant[row] + row_sum(chain, scratch, row)
        residual[row] = shadow[row] = direction[row] = change = scratch[row] - x[row]
        overlap, largest = overlap + change * change, greater(largest, abs(change))
    for row in range(size):
        scratch[row] = direction[row]
    passes, first = 1, largest
    while passes < limit and largest > goal and overlap != 0:
        slope, _ = _apply(chain, direction, scratch, moved, shadow)
        if slope == 0:
            break
        stride = overlap / slope
        for row in range(size):
            residual[row] = scratch[row] = residual[row] - stride * moved[row]
        cross, square = _apply(chain, residual, scratch, smoothed, residual)
        damping = cross / square if square else 0.0
        earlier, overlap, largest = overlap, 0.0, 0.0
        for row in range(size):
            x[row] += stride * direction[row] + damping * residual[row]
            residual[row] = change = residual[row] - damping * smoothed[row]
            overlap, largest = overlap + change * shadow[row], greater(largest, abs(change))
        passes += 2
        if damping == 0:
            break
        turn = overlap / earlier * stride / damping
        for row in range(size):
            onward = residual[row] + turn * (direction[row] - damping * moved[row])
            direction[row] = scratch[row] = onward
    return passes, first, largest
