"""Training the machine of every pair of classes in every fold. A pair's folds share its kernel."""

import math
from typing import NamedTuple

import numpy as np

from pmubench.compiling import entry, inlined
from pmubench.lane_arithmetic import aligned
from pmubench.svm.active_set import ActiveSet, empty_active_set, optimise
from pmubench.svm.kernel import Points, in_tiles, kernel_tile
from pmubench.svm.lanes import NARROW, WIDE, copy, fill, load, store
from pmubench.svm.smo import BARRED, TOLERANCE

CLEAR = 10 * TOLERANCE  # past this, a decision value has the sign that LIBSVM's solver would give it


class ByClass(NamedTuple):
    """The samples, sorted by class."""

    samples: np.ndarray  # (samples,) 0, 1, 2, ...
    labels: np.ndarray  # (samples,) from 0
    starts: np.ndarray  # (classes + 1,) each class's first sample
    fold: np.ndarray  # (samples,) the fold that tests each
    trains: np.ndarray  # (folds, samples) bool
    votes: np.ndarray  # (folds, classes) bool: the fold trains on this class


class AllMachines(NamedTuple):
    """In the order of `pair_index`. Where the solver had no answer, the decision value is always 0."""

    C: float
    bias: np.ndarray  # (folds, pairs)
    starts: np.ndarray  # (folds, pairs + 1) where each machine's support vectors begin
    support: np.ndarray  # (folds, room) their samples
    weights: np.ndarray  # (folds, room)


class _Shared(NamedTuple):
    """What the pairs of classes share. "And some" is padding to whole lanes."""

    tiles: np.ndarray  # of all samples
    tile: np.ndarray  # scratch for `kernel_tile`
    strip: np.ndarray  # (largest class, samples and some) between one class and all samples from it on
    within: np.ndarray  # (samples, largest class and some) between each sample and its own class
    barred: np.ndarray  # (folds, samples and some) BARRED where the fold does not train on the sample, else 0


@inlined
def pair_index(a: int, b: int, classes: int) -> int:
    """The order of training: a counts down, so that b's own kernel is known by then, and b up from a."""
    later = classes - 1 - a
    return later * (later - 1) // 2 + b - a - 1


def blank_machines(data: ByClass, C: float) -> AllMachines:
    """Without support vectors. The room for them costs memory only as it is filled."""
    (folds, classes), samples = data.votes.shape, len(data.labels)
    pairs, room = math.comb(classes, 2), (folds, classes * samples)
    return AllMachines(
        C,
        np.zeros((folds, pairs)),
        np.zeros((folds, pairs + 1), np.int64),
        np.empty(room, np.uint32),
        np.empty(room),
    )


def train_all(points: Points, data: ByClass, C: float, similar: AllMachines) -> AllMachines:
    """Each machine starts from its counterpart in `similar`, if that has the same C."""
    sizes, machines = np.sort(np.diff(data.starts)), blank_machines(data, C)
    if similar.C != C:
        similar = blank_machines(data, C)
    largest, samples = int(sizes[-1]), len(data.labels)
    shared = _Shared(
        in_tiles(points, data.samples),
        aligned((largest * WIDE,), np.float64),
        aligned((largest, samples + 2 * WIDE), np.float32),
        aligned((samples, largest + NARROW), np.float32),
        np.pad(np.where(data.trains, 0.0, BARRED), ((0, 0), (0, NARROW))),
    )
    _train_all(points, data, shared, empty_active_set(int(sizes[-2:].sum())), similar, machines)
    return machines


@inlined
def _fill_strip(points: Points, shared: _Shared, start: int, stop: int) -> None:
    """The kernel between the class from `start` to `stop` and all samples from `start` on."""
    for tile in range(start // WIDE, len(shared.tiles)):
        kernel_tile(points, start, stop, shared.tiles[tile], shared.tile)
        for row in range(stop - start):
            store(shared.strip[row], tile * WIDE, load(shared.tile, row * WIDE, WIDE))


@inlined
def _assemble(kernel: np.ndarray, shared: _Shared, starts: np.ndarray, a: int, b: int) -> None:
    """Complete a pair's kernel, whose first class's own block is there already."""
    positives, negatives = starts[a + 1] - starts[a], starts[b + 1] - starts[b]
    for row in range(positives):
        copy(kernel[row], positives, shared.strip[row], starts[b], negatives)
    for row in range(positives, positives + negatives):
        for column in range(positives):
            kernel[np.uintp(row), column] = kernel[column, np.uintp(row)]
        copy(kernel[row], positives, shared.within[starts[b] + row - positives], 0, negatives)


@inlined
def _enrol(state: ActiveSet, barred: np.ndarray, starts: np.ndarray, a: int, b: int, C: float) -> None:
    """Set up a pair with zero weights. `barred` is BARRED for the samples that the fold does not train on."""
    at = 0
    for label, sign in ((a, 1.0), (b, -1.0)):
        onwards, backwards = (state.no_rise, state.no_fall) if sign > 0 else (state.no_fall, state.no_rise)
        size = starts[label + 1] - starts[label]
        copy(onwards, at, barred, starts[label], size)
        fill(backwards, at, size, BARRED)
        fill(state.target, at, size, sign)
        fill(state.floors, at, size, min(sign * C, 0.0))
        at += size
    fill(state.no_rise, at, WIDE, BARRED)
    fill(state.no_fall, at, WIDE, BARRED)
    fill(state.weights, 0, at, 0.0)
    fill(state.shortfall, 0, at + WIDE, 0.0)


@inlined
def _recall(
    state: ActiveSet, similar: AllMachines, fold: int, pair: int, starts: np.ndarray, a: int, b: int
) -> None:
    """Start from the weights of the same machine in `similar`."""
    skipped = starts[b] - starts[a + 1]
    for k in range(similar.starts[fold, pair], similar.starts[fold, pair + 1]):
        sample = np.int64(similar.support[fold, k])
        state.weights[sample - starts[a] - skipped * (sample >= starts[b])] = similar.weights[fold, k]


@inlined
def _keep(
    state: ActiveSet, machines: AllMachines, fold: int, pair: int, starts: np.ndarray, a: int, b: int
) -> None:
    """Store the weights that are not zero. Each is written, and only those are moved past."""
    support, weights = machines.support[fold], machines.weights[fold]
    k, member = np.uintp(machines.starts[fold, pair]), np.uintp(0)
    for label in (a, b):
        for sample in range(starts[label], starts[label + 1]):
            support[k], weights[k] = sample, state.weights[member]
            k, member = k + np.uintp(state.weights[member] != 0), member + np.uintp(1)
    machines.starts[fold, pair + 1] = k


@inlined
def _train_pair(
    data: ByClass,
    barred: np.ndarray,
    state: ActiveSet,
    similar: AllMachines,
    machines: AllMachines,
    a: int,
    b: int,
) -> None:
    starts, C, pair = data.starts, machines.C, pair_index(a, b, len(data.starts) - 1)
    size = starts[a + 1] - starts[a] + starts[b + 1] - starts[b]
    for fold in range(len(data.votes)):
        machines.starts[fold, pair + 1] = machines.starts[fold, pair]
        if not (data.votes[fold, a] and data.votes[fold, b]):  # a class that the fold lacks loses
            machines.bias[fold, pair] = 1.0 if data.votes[fold, a] else -1.0
            continue
        _enrol(state, barred[fold], starts, a, b, C)
        _recall(state, similar, fold, pair, starts, a, b)
        bias = optimise(state, size, C)
        if np.isfinite(bias):
            machines.bias[fold, pair] = bias
            _keep(state, machines, fold, pair, starts, a, b)


@entry
def _train_all(
    points: Points,
    data: ByClass,
    shared: _Shared,
    state: ActiveSet,
    similar: AllMachines,
    machines: AllMachines,
) -> None:
    starts, classes = data.starts, len(data.starts) - 1
    for a in range(classes - 1, -1, -1):
        start, stop = starts[a], starts[a + 1]
        _fill_strip(points, shared, start, stop)
        for row in range(stop - start):
            copy(shared.within[start + row], 0, shared.strip[row], start, stop - start)
            copy(state.kernel[row], 0, shared.strip[row], start, stop - start)
        for b in range(a + 1, classes):
            _assemble(state.kernel, shared, starts, a, b)
            _train_pair(data, shared.barred, state, similar, machines, a, b)
