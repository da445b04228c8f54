"""From evidence to probabilities that hold for each fault, measured on validation faults."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from pmubench.locators.model_based.evidence import Posterior
from pmubench.locators.model_based.weighing import Weighed

# The weights of the posteriors at each of `WIDTHS`. The least are kept for errors that were not simulated.
_LEAST_WEIGHTS = np.array([0.0, 0.1, 0.03])
_POOR_FIT_WEIGHTS = np.array([0.0, 0.3, 0.7])
_SURE, _MOST_WRONG = 0.95, 0.005  # of the answers that are surer than the first, at most the second are wrong
_RARELY_SURE = 0.05  # of the validation faults, as on a large feeder with short lines
_THRESHOLDS = (_SURE, 0.96, 0.97, 0.98, 0.985, 0.99, 0.995)
# Probability that is spread over all lines by the prior: always, for a poor fit, and for one that fails.
_UNFORESEEN, _POOR_UNFORESEEN, _FAILED_UNFORESEEN = 1e-4, 0.02, 0.15
_LEAST_TOLERANCE = 0.1  # of a record's change, which a fit may leave unexplained
_ROUNDS = 50


@dataclass(frozen=True, eq=False)
class Calibration:
    """A record's variance tells how well its best fit does, beside the training faults around it."""

    weights: np.ndarray  # (usual fit/loose fit, WIDTHS)
    usual_variance: float  # that of nine validation faults in ten is lower
    poor_variance: float  # beyond it, the fit is poor
    tolerance: float  # share of a record's change that a fit may leave unexplained
    sure_from: float = _SURE  # the probability that is stated as 95%

    @classmethod
    def measured(
        cls, weighed: Weighed, indicated: np.ndarray | float, true_lines: np.ndarray, prior: np.ndarray
    ) -> "Calibration":
        """`indicated` is the indicators' log likelihood of each record's lines."""
        fitted = np.isfinite(weighed.posterior.misfit)
        if not fitted.any():
            return cls.cautious(np.inf)
        variance, posteriors = weighed.posterior.variance[fitted], _posteriors(weighed.posterior)[fitted]
        usual, rare = np.quantile(variance, [0.9, 0.998])
        bands = variance <= usual, variance > usual
        weights = np.array([_weights(posteriors[band], true_lines[fitted][band]) for band in bands])
        tolerance = max(2 * np.quantile(weighed.unexplained[fitted], 0.999), _LEAST_TOLERANCE)
        found = cls(weights, float(usual), float(max(rare, 2 * usual)), float(tolerance))
        probabilities = softmax(np.log(found.probabilities(weighed, prior)) + indicated, axis=1)
        return replace(found, sure_from=_sure_from(probabilities, true_lines))

    @classmethod
    def cautious(cls, tolerance: float) -> "Calibration":
        """For a locator that has no validation faults to be measured on."""
        return cls(np.array([[0.5, 0.4, 0.1], [0.2, 0.5, 0.3]]), 1.5, 6.0, tolerance, sure_from=0.97)

    def poor(self, weighed: Weighed) -> np.ndarray:
        """(records,) whether the fit is worse than that of nearly every validation fault."""
        return (weighed.posterior.variance > self.poor_variance) | (weighed.unexplained > self.tolerance)

    def probabilities(self, weighed: Weighed, prior: np.ndarray) -> np.ndarray:
        """(records, lines). A record with no evidence gets the `prior`."""
        poor = self.poor(weighed)[:, None]
        weights = self.weights[(weighed.posterior.variance > self.usual_variance).astype(int)]
        mixed = np.einsum(
            "rw,rwl->rl", np.where(poor, _POOR_FIT_WEIGHTS, weights), _posteriors(weighed.posterior)
        )
        failed = weighed.unexplained[:, None] > self.tolerance
        mixed += np.select([failed, poor], [_FAILED_UNFORESEEN, _POOR_UNFORESEEN], _UNFORESEEN) * prior
        return mixed / mixed.sum(axis=1, keepdims=True)

    def stated(self, probabilities: np.ndarray) -> np.ndarray:
        """The same, but an answer is put above 95% only if such answers are wrong far less often than 1%.

        Exact probabilities would not do: answers of 96% are wrong one time in 25.
        """
        rows, first = np.arange(len(probabilities)), probabilities.argmax(axis=1)
        top = probabilities[rows, first]
        lowered = np.interp(top, [0, 0.9, self.sure_from, 1], [0, 0.9, _SURE, 1])
        stated = probabilities * ((1 - lowered) / np.maximum(1 - top, 1e-300))[:, None].clip(max=100)
        stated[rows, first] = lowered
        return stated


def _posteriors(posterior: Posterior) -> np.ndarray:
    """(records, WIDTHS, lines)"""
    return posterior.lines / (posterior.lines.sum(axis=2, keepdims=True) + np.float32(1e-35))


def _weights(posteriors: np.ndarray, true_lines: np.ndarray) -> np.ndarray:
    """The likeliest mixture, by expectation maximisation."""
    at_truth = posteriors[np.arange(len(true_lines)), :, true_lines] + _UNFORESEEN
    weights = np.full(posteriors.shape[1], 1 / posteriors.shape[1])
    for _ in range(_ROUNDS):
        shares = at_truth * weights
        weights = (shares / shares.sum(axis=1, keepdims=True)).sum(axis=0) + 1
        weights /= weights.sum()
    return _LEAST_WEIGHTS + (1 - _LEAST_WEIGHTS.sum()) * weights


def _sure_from(probabilities: np.ndarray, true_lines: np.ndarray) -> float:
    """The least probability above which answers are seldom wrong, both as they claim and in fact."""
    top, wrong = probabilities.max(axis=1), probabilities.argmax(axis=1) != true_lines
    for threshold in _THRESHOLDS:
        sure = top > threshold
        unseen = sure.mean() < _RARELY_SURE  # so few may hold no wrong one by luck, so one is assumed
        if max(np.sum(1 - top[sure]), np.sum(wrong[sure]) + unseen) <= _MOST_WRONG * sure.sum():
            return threshold
    return _THRESHOLDS[-1]
