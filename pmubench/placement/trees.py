"""A random forest that grows only the branches that the samples being judged go down.

It is scikit-learn's default: 100 full trees on bootstrap samples, split by Gini impurity on the best of
sqrt(columns) columns. A node draws from a key made of its path, so it is the same whatever else grew.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from pmubench.compiling import entry, inlined

TREES = 100


class Samples(NamedTuple):
    labels: np.ndarray  # (samples,) from 0
    values: np.ndarray  # (columns, samples) float32, so round-off cannot make a split
    rank: np.ndarray  # (columns, samples) each sample's place, from the smallest value up


class _TreeArrays(NamedTuple):
    copies: np.ndarray  # (samples,) in the bootstrap sample
    members: np.ndarray  # (samples,) those with a copy; a node is a slice of them
    totals: np.ndarray  # (classes,) copies in the node; zero between nodes
    left: np.ndarray  # (classes,) of those, below the threshold; zero between columns
    marks: np.ndarray  # a bit for each rank; zero between columns
    marked_before: np.ndarray  # for each word of `marks`, the bits set in those before it
    ranked: np.ndarray  # (samples,) a node's members in the order of one column
    columns: np.ndarray  # (columns,) being shuffled
    stack: np.ndarray  # (nodes, 5) still to grow: members from and to, judged samples from and to, key
    votes: np.ndarray  # (samples, classes)


def sort_samples(features: np.ndarray, labels: np.ndarray) -> Samples:
    columns = np.ascontiguousarray(features.T, np.float32)
    order = np.argsort(columns, axis=1).astype(np.uint32)  # equal values never part, so their order is moot
    rank = np.empty_like(order)
    np.put_along_axis(rank, order, np.arange(len(labels), dtype=np.uint32), axis=1)
    return Samples(labels.astype(np.uint32), columns, rank)


def misclassified(samples: Samples, train: np.ndarray, judged: np.ndarray, key: int) -> np.ndarray:
    """(samples,) bool: those of `judged` that the forest of `key`, trained on `train`, gets wrong."""
    (columns, count), classes = samples.rank.shape, int(samples.labels.max()) + 1
    arrays = _TreeArrays(
        copies=np.empty(count, np.int64),
        members=np.empty(count, np.uint32),
        totals=np.zeros(classes, np.int64),
        left=np.zeros(classes, np.int64),
        marks=np.zeros(count // 64 + 1, np.int64),
        marked_before=np.empty(count // 64 + 1, np.int64),
        ranked=np.empty(count, np.uint32),
        columns=np.empty(columns, np.int64),
        stack=np.empty((len(judged) + 1, 5), np.int64),
        votes=np.zeros((count, classes), np.int8),
    )
    wrong = np.zeros(count, bool)
    _poll(samples, arrays, train.astype(np.uint32), judged.astype(np.uint32), key, wrong)
    return wrong


@inlined
def _draw(key: int, index: int) -> int:
    """The `index`th of the 63-bit numbers that `key` stands for (SplitMix64)."""
    bits = np.uint64(key) + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]


@inlined
def _below(number: int, limit: int) -> int:
    return ((number >> 31) * limit) >> 32


@intrinsic
def _count_ones(typing: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@inlined
def _sort(arrays: _TreeArrays, members: np.ndarray, rank: np.ndarray) -> None:
    """Fill `arrays.ranked` without comparing: a member's place is the count of marked ranks below its own."""
    marks, marked = arrays.marks, 0
    for member in members:
        marks[np.uintp(rank[member] >> 6)] |= 1 << (rank[member] & 63)
    for word in range(len(marks)):
        arrays.marked_before[word] = marked
        marked += _count_ones(marks[word])  # type: ignore[call-arg]
    for member in members:
        at, lower = np.uintp(rank[member] >> 6), (1 << (rank[member] & 63)) - 1
        place = arrays.marked_before[at] + _count_ones(marks[at] & lower)  # type: ignore[call-arg]
        arrays.ranked[np.uintp(place)] = member
    for word in range(len(marks)):
        marks[word] = 0


@inlined
def _best_cut(
    samples: Samples, arrays: _TreeArrays, members: np.ndarray, column: int, size: int, squares: int
) -> tuple[float, float]:
    """The best cut's purity (0 on a constant column) and threshold. `squares` is of `arrays.totals`."""
    _sort(arrays, members, samples.rank[column])
    values, ranked = samples.values[column], arrays.ranked
    best, last_left, left_size, left_squares, right_squares = 0.0, 0, 0, 0, squares
    for place in range(len(members) - 1):
        label, copies = samples.labels[ranked[place]], arrays.copies[ranked[place]]
        left = arrays.left[label]
        left_squares += copies * (copies + 2 * left)
        right_squares += copies * (copies - 2 * (arrays.totals[label] - left))
        arrays.left[label], left_size = left + copies, left_size + copies
        right_size, apart = size - left_size, values[ranked[place]] < values[ranked[place + 1]]
        purity = apart * (left_squares * right_size + right_squares * left_size) / (left_size * right_size)
        best, last_left = max(best, purity), place if purity > best else last_left
    for label in range(len(arrays.left)):
        arrays.left[label] = 0
    return best, (np.float64(values[ranked[last_left]]) + values[ranked[last_left + 1]]) / 2


@inlined
def _commonest(samples: Samples, arrays: _TreeArrays, members: np.ndarray) -> int:
    """Of equals, the lower class."""
    commonest = samples.labels[members[0]]
    for member in members:
        label = samples.labels[member]
        if arrays.totals[label] + (label < commonest) > arrays.totals[commonest]:
            commonest = label
    return commonest


@inlined
def _split(samples: Samples, arrays: _TreeArrays, members: np.ndarray, key: int) -> tuple[int, float, int]:
    """A node's column and threshold, or for a leaf the column -1 and its commonest class."""
    size, squares = 0, 0
    for member in members:
        label, copies = samples.labels[member], arrays.copies[member]
        size, squares = size + copies, squares + copies * (copies + 2 * arrays.totals[label])
        arrays.totals[label] += copies
    columns, chosen, best, threshold = arrays.columns, -1, 0.0, 0.0
    for index in range(len(columns)):
        columns[index] = index
    for index in range(len(columns) if squares < size * size else 0):
        if index >= int(np.sqrt(len(columns))) and chosen >= 0:
            break
        pick = index + _below(_draw(key, 2 + index), len(columns) - index)
        column, columns[pick] = columns[pick], columns[index]
        purity, cut = _best_cut(samples, arrays, members, column, size, squares)
        if purity > best:
            chosen, best, threshold = column, purity, cut
    commonest = _commonest(samples, arrays, members) if chosen < 0 else 0
    for index in range(len(arrays.totals)):
        arrays.totals[index] = 0
    return chosen, threshold, commonest


@inlined
def _partition(samples: Samples, members: np.ndarray, column: int, threshold: float) -> int:
    """Move those below the threshold to the front, and count them."""
    count = 0
    for index in range(len(members)):
        member = members[index]
        members[index], members[count] = members[count], member
        count += samples.values[column, member] <= threshold
    return count


@inlined
def _push(stack: np.ndarray, depth: int, start: int, stop: int, first: int, last: int, key: int) -> int:
    """Add a node, unless no judged sample reaches it."""
    node = stack[depth]
    node[0], node[1], node[2], node[3], node[4] = start, stop, first, last, key
    return depth + (first < last)


@inlined
def _bootstrap(arrays: _TreeArrays, train: np.ndarray, key: int) -> int:
    for sample in train:
        arrays.copies[sample] = 0
    for index in range(len(train)):
        arrays.copies[train[_below(_draw(key, index), len(train))]] += 1
    count = 0
    for sample in train:
        arrays.members[count] = sample
        count += arrays.copies[sample] > 0
    return count


@inlined
def _vote(samples: Samples, arrays: _TreeArrays, count: int, judged: np.ndarray, key: int) -> None:
    """Grow one tree on the first `count` members, and add its vote to each judged sample."""
    depth = _push(arrays.stack, 0, 0, count, 0, len(judged), key)
    while depth:
        depth -= 1
        start, stop, first, last, key = arrays.stack[depth]
        column, threshold, commonest = _split(samples, arrays, arrays.members[start:stop], key)
        if column < 0:
            for sample in judged[first:last]:
                arrays.votes[sample, commonest] += 1
        else:
            cut = start + _partition(samples, arrays.members[start:stop], column, threshold)
            middle = first + _partition(samples, judged[first:last], column, threshold)
            depth = _push(arrays.stack, depth, start, cut, first, middle, _draw(key, 0))
            depth = _push(arrays.stack, depth, cut, stop, middle, last, _draw(key, 1))


@inlined
def _settle(
    samples: Samples, arrays: _TreeArrays, judged: np.ndarray, trees_left: int, wrong: np.ndarray
) -> int:
    """Keep at the front, and count, the samples whose verdict the other trees could still change."""
    unsettled = 0
    for sample in judged:
        truth, rival = samples.labels[sample], -1
        for label, votes in enumerate(arrays.votes[sample]):
            if label != truth:
                rival = max(rival, votes - (label > truth))  # of equals, the lower class wins
        lead = arrays.votes[sample, truth] - rival
        wrong[sample] = lead <= 0
        judged[unsettled] = sample
        unsettled += -trees_left < lead <= trees_left
    return unsettled


@entry
def _poll(
    samples: Samples, arrays: _TreeArrays, train: np.ndarray, judged: np.ndarray, key: int, wrong: np.ndarray
) -> None:
    unsettled = len(judged)
    for tree in range(TREES):
        if unsettled == 0:
            break
        count = _bootstrap(arrays, train, _draw(key, 2 * tree))
        _vote(samples, arrays, count, judged[:unsettled], _draw(key, 2 * tree + 1))
        if 2 * (tree + 1) >= TREES:
            unsettled = _settle(samples, arrays, judged[:unsettled], TREES - 1 - tree, wrong)
