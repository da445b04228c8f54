"""Nearly every verdict at once, from all the two-class machines.

Where the classes overlap, a cross-validation needs nearly every machine, and `pairs` trains them all far
faster than `votes` would. Its solver is not LIBSVM's, and both stop near the optimum rather than at it. So a
duel counts only if its decision value is clear of zero, and a verdict that hangs on the others is left open.
"""

from typing import NamedTuple

import numpy as np

from pmubench.compiling import entry, inlined
from pmubench.lane_arithmetic import aligned
from pmubench.svm.kernel import Points, in_tiles, kernel_tile
from pmubench.svm.lanes import WIDE, load, store, weighted_rows
from pmubench.svm.pairs import CLEAR, AllMachines, ByClass, pair_index


class Screened(NamedTuple):
    """The samples that are neither are left open."""

    wrong: np.ndarray  # (samples,) bool
    right: np.ndarray  # (samples,) bool


def screen(points: Points, data: ByClass, machines: AllMachines) -> Screened:
    (folds, classes), samples = data.votes.shape, len(data.labels)
    screened, kernel = Screened(*np.zeros((2, samples), bool)), aligned((samples, WIDE), np.float64)
    for fold in range(folds):
        tested = np.flatnonzero(data.fold == fold)
        tiles = in_tiles(points, tested)
        duels = aligned((len(tiles), 2, classes, WIDE), np.float32)
        _count_duels(points, machines, fold, tiles, kernel.ravel(), kernel, duels)
        wins, defeats = duels.transpose(1, 2, 0, 3).reshape(2, classes, -1)[:, :, : len(tested)]
        truth = data.labels[tested]
        screened.wrong[tested] = _is_beaten(truth, classes - 1 - defeats, wins)
        screened.right[tested] = ~_is_beaten(truth, wins, classes - 1 - defeats)
    return screened


def _is_beaten(truth: np.ndarray, own: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """Whether the true class, with its votes in `own`, loses to another with its votes in `rivals`.

    Both are (classes, samples). Of equals, the lower class wins.
    """
    labels, votes = np.arange(len(own))[:, None], own[truth, np.arange(len(truth))]
    return np.any((rivals - (labels > truth) >= votes) & (labels != truth), axis=0)


@inlined
def _tally(counts: np.ndarray, lanes: object) -> None:
    store(counts, 0, load(counts, 0, WIDE) + lanes)


@entry
def _count_duels(
    points: Points,
    machines: AllMachines,
    fold: int,
    tiles: np.ndarray,
    flat: np.ndarray,
    kernel: np.ndarray,
    duels: np.ndarray,
) -> None:
    """Count each class's clear wins and defeats in `duels`: (tiles, 2, classes, WIDE). `flat` is `kernel`."""
    starts, classes = machines.starts[fold], duels.shape[2]
    for tile in range(len(tiles)):
        kernel_tile(points, 0, len(kernel), tiles[tile], flat)
        wins, defeats = duels[tile, 0], duels[tile, 1]
        for a in range(classes - 1, -1, -1):
            for b in range(a + 1, classes):
                pair = pair_index(a, b, classes)
                start, count = starts[pair], starts[pair + 1] - starts[pair]
                support, weights = machines.support[fold, start:], machines.weights[fold, start:]
                value = weighted_rows(kernel, support, weights, count, 0, WIDE) + machines.bias[fold, pair]
                for_a, for_b = value > CLEAR, value * -1.0 > CLEAR
                _tally(wins[a], for_a)
                _tally(defeats[b], for_a)
                _tally(wins[b], for_b)
                _tally(defeats[a], for_b)
