"""One two-class SVM by sequential minimal optimisation.

The choice of working pair (second order), the single-precision kernel cache and the stopping rule are
LIBSVM's, so that a sample near the boundary falls on the same side as in scikit-learn.
"""

from typing import NamedTuple

import numpy as np

from pmubench.svm.kernel import Space, compiled, kernel_row

TOLERANCE = 1e-3  # scikit-learn's default
LANES = 16  # rows are padded to a multiple of this, so that no loop ends in a scalar tail
LARGEST_PAIR = 1 << 15

_MOST_ITERATIONS = 10_000_000
_FLATTEST = 1e-12
_BARRED = 1e300
_INDEX = LARGEST_PAIR - 1


class Pair(NamedTuple):
    """Room for one two-class problem. The first class, labelled +1, comes first."""

    members: np.ndarray  # (room,) the samples
    columns: np.ndarray  # (columns, room) theirs
    weights: np.ndarray  # (room,) label times Lagrange multiplier
    shortfall: np.ndarray  # (room,) label minus the decision value without its bias
    no_rise: np.ndarray  # (room,) _BARRED where the weight is at its upper limit, else 0
    no_fall: np.ndarray  # (room,) the same for its lower limit
    row: np.ndarray  # (room,) scratch
    cache: np.ndarray  # (room * room,) float32 kernel rows, in the order of first use
    slots: np.ndarray  # (room,) where in `cache` a member's row starts, or -1


def room_for(size: int, column_count: int) -> Pair:
    room = size + LANES
    weights, shortfall, no_rise, no_fall, row = np.empty((5, room))
    members, slots = np.empty((2, room), np.int64)
    cache = np.empty(room * room, np.float32)
    return Pair(
        members, np.empty((column_count, room)), weights, shortfall, no_rise, no_fall, row, cache, slots
    )


@compiled
def _key(value: float, index: int) -> int:
    """An integer that orders as (value, index) does. A maximum of these vectorises; an argmax does not."""
    bits = np.float64(value).view(np.int64)
    return ((bits ^ ((bits >> 63) & 0x7FFF_FFFF_FFFF_FFFF)) & ~_INDEX) | index


@compiled
def _start(space: Space, pair: Pair, positives: int, size: int, padded: int) -> None:
    for t in range(padded):
        if t >= size:
            pair.members[t] = pair.members[0]
        pair.weights[t] = 0.0
        pair.shortfall[t] = 1.0 if t < positives else -1.0
        pair.no_rise[t] = 0.0 if t < positives else _BARRED
        pair.no_fall[t] = 0.0 if positives <= t < size else _BARRED
        pair.slots[t] = -1
    for column in range(len(space.columns)):
        source, target = space.columns[column], pair.columns[column]
        for t in range(padded):
            target[t] = source[np.uintp(pair.members[t])]


@compiled
def _store_row(space: Space, pair: Pair, member: int, slot: int, padded: int) -> None:
    row, stored = pair.row[:padded], pair.cache[slot:]
    kernel_row(space, pair.members[member], pair.members, pair.columns, 0, row)
    for t in range(padded):
        stored[t] = row[t]
    pair.slots[member] = slot


@compiled
def _bias(pair: Pair, size: int, midpoint: float) -> float:
    """The mean shortfall of the free support vectors; without any, the middle of the feasible range."""
    total, count = 0.0, 0
    for t in range(size):
        if pair.no_rise[t] == 0.0 and pair.no_fall[t] == 0.0:
            total += pair.shortfall[t]
            count += 1
    return total / count if count else midpoint


@compiled
def solve(
    space: Space, pair: Pair, positives: int, size: int, C: float, tolerance: float
) -> tuple[float, int]:
    """Train on `pair.members[:size]`, leaving `pair.weights`. Returns the bias and the iterations taken."""
    padded = -(-size // LANES) * LANES
    _start(space, pair, positives, size, padded)
    weights, shortfall, no_rise, no_fall = pair.weights, pair.shortfall, pair.no_rise, pair.no_fall
    i, lowest, used, iterations = positives - 1, size - 1, 0, 0
    while shortfall[i] - shortfall[lowest] >= tolerance and iterations < _MOST_ITERATIONS:
        iterations += 1
        if pair.slots[i] < 0:
            _store_row(space, pair, i, used, padded)
            used += padded
        row_i, highest, best = pair.cache[pair.slots[i] :], shortfall[i], 0
        for t in range(padded):
            slope = max(highest - shortfall[t] - no_fall[t], 0.0)
            best = max(best, _key(slope * slope / max(2.0 - 2.0 * row_i[t], _FLATTEST), t))
        j = best & _INDEX
        if pair.slots[j] < 0:
            _store_row(space, pair, j, used, padded)
            used += padded
        row_j = pair.cache[pair.slots[j] :]

        ceiling, floor = C if i < positives else 0.0, 0.0 if j < positives else -C
        rise, fall = ceiling - weights[i], weights[j] - floor
        step = min((highest - shortfall[j]) / max(2.0 - 2.0 * row_i[j], _FLATTEST), min(rise, fall))
        weights[i] = ceiling if step == rise else weights[i] + step
        weights[j] = floor if step == fall else weights[j] - step
        no_rise[i], no_fall[i] = _BARRED if step == rise else 0.0, 0.0
        no_fall[j], no_rise[j] = _BARRED if step == fall else 0.0, 0.0

        top, bottom = _key(-np.inf, 0), _key(np.inf, 0)
        for t in range(padded):
            shortfall[t] -= step * (np.float64(row_i[t]) - np.float64(row_j[t]))
            top = max(top, _key(shortfall[t] - no_rise[t], t))
            bottom = min(bottom, _key(shortfall[t] + no_fall[t], t))
        i, lowest = top & _INDEX, bottom & _INDEX
    return _bias(pair, size, (shortfall[i] + shortfall[lowest]) / 2), iterations
