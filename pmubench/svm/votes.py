"""One-vs-one voting that trains only the pairs of classes on which a sample's verdict depends."""

from typing import NamedTuple

import numpy as np

from pmubench.compiling import compiled, dot, entry, inlined
from pmubench.svm.kernel import Space, kernel_row
from pmubench.svm.margins import distance, find_clusters, safe_distance
from pmubench.svm.pairs import CLEAR, AllMachines, ByClass, pair_index
from pmubench.svm.smo import TOLERANCE, Pair, solve


class Machines(NamedTuple):
    """The two-class machines as far as they are known, and scratch for the sample being judged."""

    C: float
    rough: AllMachines  # they decide a duel where they are clear, and may be blank
    bias: np.ndarray  # (folds, classes, classes), the lower class first; NaN until trained
    weights: np.ndarray  # (folds, rival class, samples)
    centres: np.ndarray  # (samples,) bool: one of each cluster
    radius: np.ndarray  # (classes,) of its clusters
    safe: np.ndarray  # (classes, classes) nearer than this to a training sample wins; NaN until known
    row: np.ndarray  # (samples,) the kernel to the sample being judged
    row_of: np.ndarray  # (classes,) the sample that each class's part of `row` belongs to
    ranking: np.ndarray  # (classes,) the order of opponents
    challengers: np.ndarray  # (classes,) the order in which classes try to beat the true one's votes


def untrained(space: Space, data: ByClass, C: float, rough: AllMachines) -> Machines:
    (folds, classes), samples = data.votes.shape, len(data.labels)
    centres, radius = np.zeros(samples, bool), np.full(classes, np.inf)
    find_clusters(space, data.samples, data.starts, centres, radius, np.zeros((2, samples)))
    return Machines(
        C,
        rough,
        bias=np.full((folds, classes, classes), np.nan),
        weights=np.empty((folds, classes, samples)),
        centres=centres,
        radius=radius,
        safe=np.where(np.isinf(radius + radius[:, None]), 0.0, np.nan),
        row=np.empty(samples),
        row_of=np.full(classes, -1),
        ranking=np.empty(classes, np.int64),
        challengers=np.empty(classes, np.int64),
    )


@compiled
def _enlist(starts: np.ndarray, chosen: np.ndarray, a: int, b: int, members: np.ndarray) -> tuple[int, int]:
    """List the chosen samples of class a, then of b. Returns how many are a's, and how many in all."""
    positives, size = 0, 0
    for label in (a, b):
        positives = size
        for sample in range(starts[label], starts[label + 1]):
            members[size] = sample
            size += chosen[sample]
    return positives, size


@inlined
def _train(space: Space, data: ByClass, machines: Machines, pair: Pair, fold: int, a: int, b: int) -> None:
    positives, size = _enlist(data.starts, data.trains[fold], a, b, pair.members)
    machines.bias[fold, a, b] = solve(space, pair, positives, size, machines.C, TOLERANCE)
    for label, rival in ((a, b), (b, a)):
        for sample in range(data.starts[label], data.starts[label + 1]):
            machines.weights[fold, rival, sample] = 0.0
    for t in range(size):
        machines.weights[fold, b if t < positives else a, pair.members[t]] = pair.weights[t]


@inlined
def _bound(space: Space, data: ByClass, machines: Machines, pair: Pair, a: int, b: int) -> None:
    positives, size = _enlist(data.starts, machines.centres, a, b, pair.members)
    radius = (machines.radius[a] + machines.radius[b]) / 2
    machines.safe[a, b] = machines.safe[b, a] = safe_distance(
        space, pair, positives, size, radius, machines.C
    )


@inlined
def _look(space: Space, data: ByClass, machines: Machines, sample: int, label: int) -> tuple[int, int]:
    """Fill one class's part of `machines.row` for this sample. Returns where that part starts and stops."""
    start, stop = data.starts[label], data.starts[label + 1]
    if machines.row_of[label] != sample:
        kernel_row(space, sample, data.samples[start:], space.columns, start, machines.row[start:stop])
        machines.row_of[label] = sample
    return start, stop


@inlined
def _nearest(space: Space, data: ByClass, machines: Machines, sample: int, label: int) -> float:
    """The distance in feature space to the nearest sample of a class that `sample`'s fold trains on."""
    start, stop = _look(space, data, machines, sample, label)
    row, trains = machines.row[start:stop], data.trains[data.fold[sample], start:stop]
    closest = 0.0
    for t in range(len(row)):
        closest = max(closest, row[t] * trains[t])
    return distance(closest)


@inlined
def _rough_value(machines: Machines, fold: int, pair: int) -> float:
    rough = machines.rough
    value = rough.bias[fold, pair]
    for k in range(rough.starts[fold, pair], rough.starts[fold, pair + 1]):
        value += rough.weights[fold, k] * machines.row[rough.support[fold, k]]
    return value


@inlined
def _winner(space: Space, data: ByClass, machines: Machines, pair: Pair, sample: int, a: int, b: int) -> int:
    """The class that the machine of a and b, a the lower, votes for."""
    fold = data.fold[sample]
    for label in (a, b):
        _look(space, data, machines, sample, label)
    value = _rough_value(machines, fold, pair_index(a, b, len(data.starts) - 1))
    if abs(value) > CLEAR:
        return a if value > 0 else b
    if np.isnan(machines.bias[fold, a, b]):
        _train(space, data, machines, pair, fold, a, b)
    value = machines.bias[fold, a, b]
    for label, rival in ((a, b), (b, a)):
        start, stop = data.starts[label], data.starts[label + 1]
        value += dot(machines.row[start:stop], machines.weights[fold, rival, start:stop])
    return a if value > 0 else b


@compiled
def _defeats(
    space: Space, data: ByClass, machines: Machines, pair: Pair, sample: int, label: int, most: int
) -> int:
    """How many duels `label` loses, counted no further than `most` + 1.

    The classes that beat it move to the front of the ranking: they are the likeliest to beat others too.
    """
    ranking, votes = machines.ranking, data.votes[data.fold[sample]]
    defeats, nearest = 0, _nearest(space, data, machines, sample, label)
    for place in range(len(ranking)):
        rival = ranking[place]
        if rival == label or not votes[rival]:
            continue
        a, b = min(label, rival), max(label, rival)
        if np.isnan(machines.safe[label, rival]):
            _bound(space, data, machines, pair, a, b)
        if (
            nearest >= machines.safe[label, rival]
            and _winner(space, data, machines, pair, sample, a, b) == rival
        ):
            ranking[place], ranking[defeats] = ranking[defeats], rival
            defeats += 1
            if defeats > most:
                break
    return defeats


@inlined
def _is_wrong(space: Space, data: ByClass, machines: Machines, pair: Pair, sample: int) -> bool:
    """Whether some class loses fewer duels than the true one; of equals, the lower class wins."""
    truth, votes = data.labels[sample], data.votes[data.fold[sample]]
    if not votes[truth]:
        return True
    for label in range(len(votes)):
        machines.ranking[label] = label
    defeats = _defeats(space, data, machines, pair, sample, truth, len(votes))
    if defeats == 0:
        return False
    for label in range(len(votes)):
        machines.challengers[label] = machines.ranking[label]
    for rival in machines.challengers:
        most = defeats - (rival > truth)
        if (
            rival != truth
            and votes[rival]
            and _defeats(space, data, machines, pair, sample, rival, most) <= most
        ):
            return True
    return False


@entry
def judge(
    space: Space,
    data: ByClass,
    machines: Machines,
    pair: Pair,
    order: np.ndarray,
    most: int,
    wrong: np.ndarray,
) -> None:
    """Mark the misclassified samples in `wrong`, visiting them in `order` until more than `most` are."""
    errors = 0
    for sample in order:
        if errors > most:
            break
        wrong[sample] = _is_wrong(space, data, machines, pair, sample)
        errors += wrong[sample]
