"""One-vs-one voting that trains only the pairs of classes on which a sample's verdict depends."""

from typing import NamedTuple

import numpy as np

from pmubench.svm.kernel import Space, compiled, kernel_row
from pmubench.svm.smo import TOLERANCE, Pair, solve


class Layout(NamedTuple):
    """The samples, sorted by class."""

    samples: np.ndarray  # (samples,) 0, 1, 2, ...
    labels: np.ndarray  # (samples,) from 0
    starts: np.ndarray  # (classes + 1,) each class's first sample
    fold: np.ndarray  # (samples,) the fold that tests each
    trains: np.ndarray  # (folds, samples) bool
    votes: np.ndarray  # (folds, classes) bool: the fold trains on this class


class Machines(NamedTuple):
    """The two-class machines trained so far, and scratch for the sample being judged."""

    C: float
    bias: np.ndarray  # (folds, classes, classes), the lower class first; NaN until trained
    weights: np.ndarray  # (folds, rival class, samples)
    row: np.ndarray  # (samples,) the kernel to the sample being judged
    row_of: np.ndarray  # (classes,) the sample that each class's part of `row` belongs to
    ranking: np.ndarray  # (classes,) scratch
    work: np.ndarray  # pairs solved, iterations


def untrained(layout: Layout, C: float) -> Machines:
    (folds, classes), samples = layout.votes.shape, len(layout.labels)
    return Machines(
        C,
        bias=np.full((folds, classes, classes), np.nan),
        weights=np.empty((folds, classes, samples)),
        row=np.empty(samples),
        row_of=np.full(classes, -1),
        ranking=np.empty(classes, np.int64),
        work=np.zeros(2, np.int64),
    )


@compiled
def _enlist(layout: Layout, chosen: np.ndarray, label: int, members: np.ndarray, size: int) -> int:
    for sample in range(layout.starts[label], layout.starts[label + 1]):
        members[size] = sample
        size += chosen[sample]
    return size


@compiled
def _train(space: Space, layout: Layout, machines: Machines, pair: Pair, fold: int, a: int, b: int) -> None:
    positives = _enlist(layout, layout.trains[fold], a, pair.members, 0)
    size = _enlist(layout, layout.trains[fold], b, pair.members, positives)
    machines.bias[fold, a, b], iterations = solve(space, pair, positives, size, machines.C, TOLERANCE)
    for label, rival in ((a, b), (b, a)):
        for sample in range(layout.starts[label], layout.starts[label + 1]):
            machines.weights[fold, rival, sample] = 0.0
    for t in range(size):
        machines.weights[fold, b if t < positives else a, pair.members[t]] = pair.weights[t]
    machines.work[0] += 1
    machines.work[1] += iterations


@compiled
def _pull(space: Space, layout: Layout, machines: Machines, sample: int, label: int, rival: int) -> float:
    """What the support vectors of `label` add to the decision value against `rival`."""
    start, stop = layout.starts[label], layout.starts[label + 1]
    row, weights = machines.row[start:stop], machines.weights[layout.fold[sample], rival, start:stop]
    if machines.row_of[label] != sample:
        kernel_row(space, sample, layout.samples[start:], space.columns, start, row)
        machines.row_of[label] = sample
    total = 0.0
    for t in range(len(row)):
        total += weights[t] * row[t]
    return total


@compiled
def _beats(
    space: Space, layout: Layout, machines: Machines, pair: Pair, sample: int, one: int, other: int
) -> bool:
    fold, a, b = layout.fold[sample], min(one, other), max(one, other)
    if np.isnan(machines.bias[fold, a, b]):
        _train(space, layout, machines, pair, fold, a, b)
    value = _pull(space, layout, machines, sample, a, b) + _pull(space, layout, machines, sample, b, a)
    return (value + machines.bias[fold, a, b] > 0) == (one == a)


@compiled
def _is_wrong(space: Space, layout: Layout, machines: Machines, pair: Pair, sample: int) -> bool:
    """Whether some class loses fewer duels than the true one; of equals, the lower class wins."""
    truth, votes, ranking = layout.labels[sample], layout.votes[layout.fold[sample]], machines.ranking
    if not votes[truth]:
        return True
    defeats, count = 0, 0
    for rival in range(len(votes)):
        if votes[rival] and rival != truth:
            ranking[count] = rival
            if _beats(space, layout, machines, pair, sample, rival, truth):
                ranking[count], ranking[defeats] = ranking[defeats], rival
                defeats += 1
            count += 1
    # Those that beat the true class come first: the likeliest to win, and to put the others out early.
    for place in range(count if defeats else 0):
        rival = ranking[place]
        spare = defeats - (rival > truth) - (place >= defeats)
        for other in ranking[:count]:
            if spare < 0:
                break
            if other != rival and _beats(space, layout, machines, pair, sample, other, rival):
                spare -= 1
        if spare >= 0:
            return True
    return False


@compiled
def judge(
    space: Space,
    layout: Layout,
    machines: Machines,
    pair: Pair,
    order: np.ndarray,
    most: int,
    wrong: np.ndarray,
) -> None:
    """Mark the misclassified samples in `wrong`, visiting them in `order` until there are more than `most`."""
    errors = 0
    for sample in order:
        if errors > most:
            break
        wrong[sample] = _is_wrong(space, layout, machines, pair, sample)
        errors += wrong[sample]
