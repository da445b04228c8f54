"""Intervals and paired tests, from scipy."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist

import numpy as np

SIGNIFICANCE = 0.05
PROCEDURE = (
    "Two methods differ only if two tests both say so. One is a paired t-test over the seeds or, where there "
    "is one seed, over the operating points. The other is McNemar's exact test over the faults. Both are "
    "judged at 5%, after the Benjamini-Hochberg correction for the number of pairs."
)
_ONE_SEED = (
    "Only one seed was run. Another seed gives other training faults and may give other buses, "
    "so the order could change."
)
# What a ranking is about, by the clusters that its t-test ran over.
SCOPE = {
    "seeds": "Several seeds were run, so the ranking allows for changes in the buses and the training.",
    "operating points": _ONE_SEED,
    "faults": (
        f"{_ONE_SEED} The results file does not say which faults share an operating point, so the sampling "
        "error is doubled."
    ),
}

Interval = tuple[float, float]


@dataclass(frozen=True)
class MeanWithInterval:
    """A mean, its 95% interval, and the two-sided p-value of its being 0."""

    value: float
    interval: Interval
    p_value: float


def wilson(right: int, total: int) -> Interval:
    from scipy.stats import binomtest

    low, high = binomtest(right, total).proportion_ci(1 - SIGNIFICANCE, method="wilson")
    return float(low), float(high)


def interval_in_words(ends: Interval) -> str:
    """Of a share. An interval that was cut off at 100% gives no upper bound, so none is shown."""
    low, high = ends
    return f"{low:.2%} or more" if high >= 1 else f"{low:.2%} to {min(high, 0.9999):.2%}"


def sampling_error(share: float, trials: float) -> float:
    """Half the width of the 95% interval of a share of that many trials."""
    return NormalDist().inv_cdf(1 - SIGNIFICANCE / 2) * sqrt(share * (1 - share) / trials)


def mcnemar(first: np.ndarray, second: np.ndarray) -> float:
    """The exact two-sided p-value, from whether each of the same faults was right on either side."""
    from scipy.stats import binomtest

    differing = int((first != second).sum())
    return float(binomtest(int((first & ~second).sum()), differing).pvalue) if differing else 1.0


def t_test(values: np.ndarray, miss: float = SIGNIFICANCE) -> MeanWithInterval:
    """Of independent values. `miss` is the chance that the interval misses their true mean."""
    from scipy.stats import ttest_1samp

    mean = float(values.mean())
    if np.ptp(values) == 0:
        return MeanWithInterval(mean, (mean, mean), 0.0 if mean else 1.0)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of values equal to round-off
        test = ttest_1samp(values, 0)
    low, high = test.confidence_interval(1 - miss)
    return MeanWithInterval(mean, (float(low), float(high)), float(test.pvalue))


def corrected(p_values: Sequence[float]) -> np.ndarray:
    """For how many there are. Holm's correction would leave three seeds unable to part any two methods."""
    from scipy.stats import false_discovery_control

    return np.atleast_1d(false_discovery_control(p_values))


@dataclass(frozen=True, eq=False)
class Sample:
    """One method's answers on faults that fall into clusters, which are independent of each other."""

    correct: np.ndarray  # (faults,)
    clusters: np.ndarray  # (clusters,) accuracies, scaled so that their mean is that of `correct`

    @classmethod
    def of(cls, correct: np.ndarray, right: np.ndarray, faults: np.ndarray) -> "Sample":
        """`right` of `faults` in each cluster. A larger cluster weighs more, as in a ratio estimator."""
        accuracy = correct.mean()
        return cls(correct, accuracy + (right - accuracy * faults) / faults.mean())

    def interval(self) -> Interval:
        """The t interval over the clusters, widened where Wilson's over the faults reaches further."""
        low, high = _widest(
            t_test(self.clusters).interval, wilson(int(self.correct.sum()), len(self.correct))
        )
        return max(low, 0), min(high, 1)

    def minus(self, other: "Sample", miss: float) -> MeanWithInterval:
        """By PROCEDURE, before the correction. A few clusters can agree by chance, hence both tests."""
        by_cluster = t_test(self.clusters - other.clusters, miss)
        by_fault = t_test(self.correct.astype(float) - other.correct, miss)
        low, high = _widest(by_cluster.interval, by_fault.interval)
        p_value = max(by_cluster.p_value, mcnemar(self.correct, other.correct))
        return MeanWithInterval(by_fault.value, (max(low, -1), min(high, 1)), p_value)


def _widest(one: Interval, other: Interval) -> Interval:
    return min(one[0], other[0]), max(one[1], other[1])
