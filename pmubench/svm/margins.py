"""A proof, far cheaper than training, that a sample is on the right side of a two-class machine.

If the convex hulls of two classes are 2h apart in the kernel's feature space, the hard-margin machine on any
fold has |w| <= 1/h and no multiplier above 1/(2h^2). If that is at most C it is the soft-margin machine too,
and its decision value, at least 1 on a training sample, keeps its sign within a distance h of that sample.

Noise-free faults form tight clusters, one a fault type, so h is bounded from one sample of each cluster.
"""

import numpy as np

from pmubench.compiling import entry, inlined
from pmubench.svm.kernel import Space, kernel_row
from pmubench.svm.smo import Pair, solve

_RADIUS = 0.03  # of a cluster in feature space, where every sample has length 1
_ROUGH_C, _ROUGH_TOLERANCE = 1000.0, 0.5  # any separating direction gives a valid bound
_SAFETY = 0.9  # covers the solver's tolerance and single precision many times over


@inlined
def distance(similarity: float) -> float:
    """In feature space, between two samples with this kernel value."""
    return np.sqrt(max(2 - 2 * similarity, 0.0))


@entry
def find_clusters(
    space: Space,
    samples: np.ndarray,
    starts: np.ndarray,
    centres: np.ndarray,
    radius: np.ndarray,
    zeros: np.ndarray,
) -> None:
    """Make the sample farthest from every centre a centre, until its class is covered; then set its `radius`.

    A class that would need more than half of its samples keeps the radius that it came with.
    """
    for label in range(len(radius)):
        start, stop = starts[label], starts[label + 1]
        row, covered, farthest = zeros[0, start:stop], zeros[1, start:stop], 0
        for _ in range((len(row) + 1) // 2):
            centres[start + farthest] = True
            kernel_row(space, start + farthest, samples[start:], space.columns, start, row)
            least = np.inf
            for t in range(len(row)):
                covered[t] = max(covered[t], row[t])
                if covered[t] < least:
                    farthest, least = t, covered[t]
            if distance(least) < _RADIUS:
                radius[label] = distance(least)
                break


@inlined
def safe_distance(space: Space, pair: Pair, positives: int, size: int, radius: float, C: float) -> float:
    """A lower bound on h, or 0, from two classes' centres in `pair.members` and their mean `radius`."""
    solve(space, pair, positives, size, _ROUGH_C, _ROUGH_TOLERANCE)
    lowest_positive, highest_negative, squared_norm = np.inf, -np.inf, 0.0
    for t in range(size):
        value = (1.0 if t < positives else -1.0) - pair.shortfall[t]
        squared_norm += pair.weights[t] * value
        if t < positives:
            lowest_positive = min(lowest_positive, value)
        else:
            highest_negative = max(highest_negative, value)
    h = _SAFETY * ((lowest_positive - highest_negative) / (2 * np.sqrt(squared_norm)) - radius)
    return h if h > 0 and 2 * h * h * C > 1 else 0.0
