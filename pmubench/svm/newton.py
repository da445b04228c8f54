"""A Newton step on the free support vectors, among which a two-at-a-time solver can zigzag for long.

The step d solves K d + b = shortfall with sum(d) = 0. Where it would take a weight past its limit, it stops
there, fixes that weight and goes on with the others. The system is held as one symmetric matrix, of which
only the lower triangle counts: a row for each weight, one for the constraint, and one that becomes the step.
"""

from typing import NamedTuple

import numpy as np

from pmubench.compiling import compiled, inlined
from pmubench.lane_arithmetic import aligned
from pmubench.svm.kernel import PADDING

MOST_FREE = 8 * PADDING - 2
_RIDGE = 2e-6  # above the single-precision error of the kernel, so that its matrix is positive definite


class System(NamedTuple):
    matrix: np.ndarray  # (MOST_FREE + 2, as many and some)
    column: np.ndarray  # (MOST_FREE + 2,) scratch
    weights: np.ndarray  # (MOST_FREE + 2,)
    floors: np.ndarray  # (MOST_FREE + 2,) each weight's lower limit; its upper one is C higher


def empty_system() -> System:
    size = MOST_FREE + 2
    # Rows a power of two apart would compete for the same few cache sets.
    return System(aligned((size, size + 8), np.float64), *aligned((3, size), np.float64))


@inlined
def subtract(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for t in range(len(source)):
        target[t] -= factor * source[t]


@compiled
def _sweep(system: System, rows: int, k: int, kept: float) -> None:
    """Eliminate unknown k. With `kept` 1 its row becomes the inverse's, negated; with 0 it becomes zero."""
    matrix, column, inverse = system.matrix, system.column, 1 / system.matrix[k, k]
    for t in range(k):
        column[t] = matrix[k, t]
    for t in range(k, rows):
        column[t] = matrix[t, k]
    column[k] = 0.0
    for row in range(rows):
        if column[row] != 0:
            subtract(matrix[row], column[row] * inverse, column[: (row // PADDING + 1) * PADDING])
    for t in range(k):
        matrix[k, t] = kept * inverse * column[t]
    for t in range(k, rows):
        matrix[t, k] = kept * inverse * column[t]
    matrix[k, k] = -kept * inverse


@inlined
def _advance(system: System, count: int, C: float) -> int:
    """Move the weights along the step as far as their limits allow. Returns the one that blocks it, or -1."""
    step, weights, floors = system.matrix[count + 1], system.weights, system.floors
    share, blocked, limit = 1.0, -1, 0.0
    for t in range(count):
        ahead = floors[t] + C if step[t] > 0 else floors[t]
        if abs(ahead - weights[t]) < share * abs(step[t]):
            share, blocked, limit = (ahead - weights[t]) / step[t], t, ahead
    for t in range(count):
        moved = limit if t == blocked else weights[t] + share * step[t]
        weights[t] = min(max(moved, floors[t]), floors[t] + C)
        step[t] *= 1 - share
    return blocked


@inlined
def newton_step(system: System, count: int, C: float) -> None:
    """Improve `system.weights[:count]`, given their kernel in the matrix and their shortfall as last row."""
    matrix = system.matrix
    for t in range(count):
        matrix[t, t] += _RIDGE
        matrix[count, t] = 1.0
    matrix[count, count] = matrix[count + 1, count] = 0.0
    for k in range(count + 1):
        if k < count and matrix[k, k] < _RIDGE / 4:
            return
        _sweep(system, count + 2, k, 1.0)
    for _ in range(count - 1):
        blocked = _advance(system, count, C)
        if blocked < 0:
            return
        _sweep(system, count + 2, blocked, 0.0)
