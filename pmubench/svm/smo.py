"""One two-class SVM by sequential minimal optimisation.

The choice of working pair (second order, the last of equals), the single-precision kernel cache and the
stopping rule are LIBSVM's, so a short solve follows scikit-learn's step for step. A long one is cut short by
Newton steps, and ends within the same tolerance.
"""

from typing import NamedTuple

import numpy as np

from pmubench.compiling import compiled, inlined
from pmubench.lane_arithmetic import aligned
from pmubench.svm.kernel import PADDING, Space, kernel_row
from pmubench.svm.newton import MOST_FREE, System, empty_system, newton_step, subtract

TOLERANCE = 1e-3  # scikit-learn's default

INDEX = (1 << 15) - 1  # the low bits of a value, which are replaced by its index
_MOST_ITERATIONS = 10_000_000
_PATIENCE = 400  # iterations before the first Newton step
_FLATTEST = 1e-12
BARRED = 1e300

LARGEST_PAIR = INDEX + 1 - PADDING


class Pair(NamedTuple):
    """Room for one two-class problem. The first class, labelled +1, comes first."""

    members: np.ndarray  # (capacity,) the samples
    slots: np.ndarray  # (capacity,) where in `cache` a member's row starts, or -1
    free: np.ndarray  # (capacity,) scratch: the members whose weight is at neither limit
    weights: np.ndarray  # (capacity,) label times Lagrange multiplier
    shortfall: np.ndarray  # (capacity,) label minus the decision value without its bias
    no_rise: np.ndarray  # (capacity,) BARRED where the weight is at its upper limit, else 0
    no_fall: np.ndarray  # (capacity,) the same for its lower limit
    row: np.ndarray  # (capacity,) scratch
    columns: np.ndarray  # (columns, capacity) the members' own
    cache: np.ndarray  # (capacity * capacity,) float32 kernel rows, in the order of first use
    system: System


def empty_pair(size: int, column_count: int) -> Pair:
    capacity = (size // PADDING + 1) * PADDING
    indices, vectors = np.empty((3, capacity), np.int64), aligned((5, capacity), np.float64)
    columns, cache = (
        aligned((column_count, capacity), np.float64),
        aligned((capacity * capacity,), np.float32),
    )
    return Pair._make([*indices, *vectors, columns, cache, empty_system()])


@inlined
def _start(space: Space, pair: Pair, positives: int, size: int, padded: int) -> None:
    for t in range(padded):
        if t >= size:
            pair.members[t] = pair.members[0]
        pair.slots[t], pair.weights[t] = -1, 0.0
        pair.shortfall[t] = 1.0 if t < positives else -1.0
        pair.no_rise[t] = 0.0 if t < positives else BARRED
        pair.no_fall[t] = 0.0 if positives <= t < size else BARRED
    for column in range(len(space.columns)):
        source, target = space.columns[column], pair.columns[column]
        for t in range(padded):
            target[t] = source[np.uintp(pair.members[t])]


@compiled
def _store_row(space: Space, pair: Pair, member: int, slot: int, padded: int) -> int:
    """Cache a member's kernel row at `slot`, and return the next free one."""
    row, stored = pair.row[:padded], pair.cache[slot:]
    kernel_row(space, pair.members[member], pair.members, pair.columns, np.int64(0), row)
    for t in range(padded):
        stored[t] = row[t]
    pair.slots[member] = slot
    return slot + padded


@inlined
def _partner(
    highest: float, row: np.ndarray, shortfall: np.ndarray, no_fall: np.ndarray
) -> tuple[int, float]:
    """The member whose fall gains most, and the gap from optimality.

    An argmax does not vectorise. A maximum of the values' bits, ending in the index, does.
    """
    best = gap = np.int64(0)
    for t in range(len(row)):
        slope = np.float64(max(highest - shortfall[t] - no_fall[t], 0.0))
        gain = np.float64(slope * slope / max(1.0 - row[t], _FLATTEST / 2))
        best, gap = max(best, (gain.view(np.int64) & ~INDEX) | t), max(gap, slope.view(np.int64))
    return int(best & INDEX), np.int64(gap).view(np.float64)


@inlined
def in_order(value: float, index: int) -> int:
    """A whole number that sorts as `value` does, and ends in `index`."""
    bits = np.float64(value).view(np.int64)
    ordered = bits ^ ((bits >> 63) & (2**63 - 1))  # the bits of negative floats count backwards
    return int(ordered & ~INDEX) | index


@inlined
def _move(
    step: float, rising: np.ndarray, falling: np.ndarray, shortfall: np.ndarray, no_rise: np.ndarray
) -> int:
    """Update the shortfalls from two members' kernel rows. Returns the member that now most needs to rise."""
    top = np.int64(-(2**63))
    for t in range(len(rising)):
        value = shortfall[t] - step * (np.float64(rising[t]) - np.float64(falling[t]))
        shortfall[t] = value
        top = max(top, in_order(value - no_rise[t], t))
    return int(top & INDEX)


@inlined
def _list_free(pair: Pair, size: int) -> int:
    count = 0
    for t in range(size):
        pair.free[count] = t
        count += pair.no_rise[t] + pair.no_fall[t] == 0.0
    return count


@inlined
def _leap(pair: Pair, free: np.ndarray, positives: int, padded: int, C: float) -> None:
    """Take a Newton step on the `free` members. Each has moved before, so its kernel row is in the cache."""
    matrix, _, weights, floors = pair.system
    for k, member in enumerate(free):
        for t in range(k + 1):
            matrix[k, t] = pair.cache[pair.slots[member] + free[t]]
        matrix[len(free) + 1, k] = pair.shortfall[member] - pair.shortfall[free[0]]
        weights[k], floors[k] = pair.weights[member], 0.0 if member < positives else -C
    newton_step(pair.system, len(free), C)
    for k, member in enumerate(free):
        row = pair.cache[pair.slots[member] : pair.slots[member] + padded]
        subtract(pair.shortfall, weights[k] - pair.weights[member], row)
        pair.weights[member] = weights[k]
        pair.no_rise[member] = BARRED if weights[k] == floors[k] + C else 0.0
        pair.no_fall[member] = BARRED if weights[k] == floors[k] else 0.0


@inlined
def _bias(pair: Pair, size: int, highest: float) -> float:
    """The mean shortfall of the free support vectors; without any, the middle of the feasible range."""
    count, total, lowest = _list_free(pair, size), 0.0, np.inf
    for member in pair.free[:count]:
        total += pair.shortfall[member]
    for t in range(0 if count else size):
        lowest = min(lowest, pair.shortfall[t] + pair.no_fall[t])
    return total / count if count else (highest + lowest) / 2


@compiled
def solve(space: Space, pair: Pair, positives: int, size: int, C: float, tolerance: float) -> float:
    """Train on `pair.members[:size]`, leaving `pair.weights`, and return the bias."""
    padded = -(-size // PADDING) * PADDING
    _start(space, pair, positives, size, padded)
    weights, shortfall, no_rise, no_fall = pair.weights, pair.shortfall, pair.no_rise, pair.no_fall
    i, free_slot, leap_at = positives - 1, np.int64(0), _PATIENCE
    for iteration in range(_MOST_ITERATIONS):
        if iteration == leap_at:
            count = _list_free(pair, size)
            if 2 < count <= MOST_FREE:
                _leap(pair, pair.free[:count], positives, padded, C)
                i = _move(0.0, pair.cache[:padded], pair.cache, shortfall, no_rise)
            # Spaced so that the leaps cost about what the iterations between them do.
            leap_at += 50 + count * count // 100
        if pair.slots[i] < 0:
            free_slot = _store_row(space, pair, i, free_slot, padded)
        row_i = pair.cache[pair.slots[i] : pair.slots[i] + padded]
        j, gap = _partner(shortfall[i], row_i, shortfall, no_fall)
        if gap < tolerance:
            break
        if pair.slots[j] < 0:
            free_slot = _store_row(space, pair, j, free_slot, padded)
        ceiling, floor = C if i < positives else 0.0, 0.0 if j < positives else -C
        rise, fall = ceiling - weights[i], weights[j] - floor
        step = min((shortfall[i] - shortfall[j]) / max(2.0 - 2.0 * row_i[j], _FLATTEST), min(rise, fall))
        weights[i] = ceiling if step == rise else weights[i] + step
        weights[j] = floor if step == fall else weights[j] - step
        no_rise[i], no_fall[i] = BARRED if step == rise else 0.0, 0.0
        no_fall[j], no_rise[j] = BARRED if step == fall else 0.0, 0.0
        i = _move(step, row_i, pair.cache[pair.slots[j] :], shortfall, no_rise)
    return _bias(pair, size, shortfall[i])
