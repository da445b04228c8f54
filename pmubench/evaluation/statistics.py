"""Intervals and paired tests. scipy.stats, which the cases check them against, is too slow to import."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import erfc, sqrt

import numpy as np
from scipy.special import bdtr

SIGNIFICANCE = 0.05
Z = 1.959963984540054  # the normal quantile of a 95% interval


def wilson(right: int, total: int) -> tuple[float, float]:
    centre = (right + Z**2 / 2) / (total + Z**2)
    half = Z * sqrt(right * (total - right) / total + Z**2 / 4) / (total + Z**2)
    return (0.0 if right == 0 else centre - half), (1.0 if right == total else centre + half)


def sampling_error(share: float, trials: float) -> float:
    """Half the width of the 95% interval of a share of that many trials."""
    return Z * sqrt(share * (1 - share) / trials)


def between_seeds(values: Sequence[float]) -> float:
    """The standard error of the mean of one value a seed; 0 with a single seed."""
    return float(np.std(values, ddof=1) / sqrt(len(values))) if len(values) > 1 else 0.0


@dataclass(frozen=True)
class Difference:
    """One accuracy minus another, on the same faults."""

    value: float
    interval: tuple[float, float]
    p_value: float


def paired(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> Difference:
    """Each argument says, for each seed, which faults were right.

    The test is McNemar's, exact and two-sided. Where the seeds disagree by more than their faults explain,
    as they do when a method is lucky at some, their spread sets the interval and the p-value instead,
    unless one side wins at every seed: then the weakest of those wins decides.
    """
    by_seed = [one.astype(np.int8) - other.astype(np.int8) for one, other in zip(first, second, strict=True)]
    changes = np.concatenate(by_seed)
    value, p_value = float(changes.mean()), _mcnemar(changes)
    error = float(changes.std()) / sqrt(len(changes))
    if (spread := between_seeds([seed.mean() for seed in by_seed])) > error:
        at_every_seed = max(_mcnemar(seed) if seed.mean() * value > 0 else 1 for seed in by_seed)
        on_average = erfc(abs(value) / spread / sqrt(2))
        error, p_value = spread, max(p_value, min(at_every_seed, on_average))
    return Difference(value, (value - Z * error, value + Z * error), p_value)


def _mcnemar(changes: np.ndarray) -> float:
    gained, lost = int((changes > 0).sum()), int((changes < 0).sum())
    return min(1.0, 2 * float(bdtr(min(gained, lost), gained + lost, 0.5)))


def holm(p_values: Sequence[float]) -> np.ndarray:
    """The p-values corrected for how many there are."""
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
