"""Rows of the RBF kernel, in loops that the compiler turns into vector instructions."""

import math
from typing import NamedTuple

import numpy as np

from pmubench.compiling import compiled, inlined
from pmubench.lane_arithmetic import aligned
from pmubench.svm.lanes import WIDE, load, store

PADDING = 32  # rows are padded to a multiple of this, so that no loop ends in a scalar tail
GROUP = 6  # columns that one pass over a row takes

_TAYLOR = tuple(1 / math.factorial(power) for power in range(11, -1, -1))
_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, which is left in the low bits
_LN2 = math.log(2)


class Space(NamedTuple):
    """The samples as the kernel sees them: by their columns, or else by a table of their distances."""

    columns: np.ndarray  # (a multiple of GROUP, samples); no rows if there is a table
    table: np.ndarray  # (samples, samples) squared distances, or (0, 0)
    gamma: float


@inlined
def _exp(exponent: float) -> float:
    """Of a value up to 0, within 1e-14. The library's exp is a call, which would keep a loop scalar."""
    exponent = max(exponent, -700.0)
    rounded = exponent * (1 / _LN2) + _ROUNDER
    rest = exponent - (rounded - _ROUNDER) * _LN2
    series = 0.0
    for term in _TAYLOR:
        series = series * rest + term
    return series * np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)


@inlined
def _add_squares(columns: np.ndarray, group: int, start: int, point: np.ndarray, total: np.ndarray) -> None:
    a, b, c = columns[group, start:], columns[group + 1, start:], columns[group + 2, start:]
    d, e, f = columns[group + 3, start:], columns[group + 4, start:], columns[group + 5, start:]
    pa, pb, pc = point[group], point[group + 1], point[group + 2]
    pd, pe, pf = point[group + 3], point[group + 4], point[group + 5]
    for t in range(len(total)):
        first = (a[t] - pa) ** 2 + (b[t] - pb) ** 2 + (c[t] - pc) ** 2
        total[t] += first + ((d[t] - pd) ** 2 + (e[t] - pe) ** 2 + (f[t] - pf) ** 2)


@compiled
def kernel_row(
    space: Space, sample: int, others: np.ndarray, columns: np.ndarray, start: int, row: np.ndarray
) -> None:
    """Fill `row` with the kernel between `sample` and `others`, which begin at `columns[:, start]`."""
    if len(space.table):
        distances = space.table[sample]
        for t in range(len(row)):
            row[t] = distances[np.uintp(others[t])]
    else:
        for t in range(len(row)):
            row[t] = 0.0
        for group in range(0, len(columns), GROUP):
            _add_squares(columns, group, start, space.columns[:, sample], row)
    for t in range(len(row)):
        row[t] = _exp(-space.gamma * row[t])


class Points(NamedTuple):
    """The samples, scaled so that the kernel is exp(x . y - offset of x - offset of y)."""

    rows: np.ndarray  # (samples, columns)
    offsets: np.ndarray  # (samples,)


def scaled_points(features: np.ndarray, gamma: float) -> Points:
    rows = np.ascontiguousarray((features - features.mean(axis=0)) * math.sqrt(2 * gamma))
    return Points(rows, (rows**2).sum(axis=1) / 2)


def in_tiles(points: Points, samples: np.ndarray) -> np.ndarray:
    """(tiles, columns + 1, WIDE): these samples' columns and then their offsets, WIDE samples to a tile."""
    padded = np.resize(samples, (math.ceil(len(samples) / WIDE), WIDE))
    tiles = aligned((len(padded), points.rows.shape[1] + 1, WIDE), np.float64)
    tiles[:, :-1], tiles[:, -1] = points.rows[padded].transpose(0, 2, 1), points.offsets[padded]
    return tiles


@compiled
def kernel_tile(points: Points, start: int, stop: int, tile: np.ndarray, kernel: np.ndarray) -> None:
    """Fill the flat `kernel`, WIDE values for each sample from `start` to `stop`, with those of a tile."""
    offsets = load(tile[-1], 0, WIDE) * -1.0
    for first in range(start, stop, 2):  # two samples share each load of the tile
        second = min(first + 1, stop - 1)
        one, other = offsets - points.offsets[first], offsets - points.offsets[second]
        for column in range(len(tile) - 1):
            values = load(tile[column], 0, WIDE)
            one = one + values * points.rows[first, column]
            other = other + values * points.rows[second, column]
        store(kernel, (first - start) * WIDE, one)
        store(kernel, (second - start) * WIDE, other)
    for t in range((stop - start) * WIDE):
        kernel[t] = _exp(kernel[t])
