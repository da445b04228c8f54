"""From the ratios of a record to features of about unit size."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pmubench.locators.learned.ratios import Ratio, ratios
from pmubench.sensors import Measurements

_FITTED_RECORDS = 12_000
_BLOCK = 4096  # records whose ratios are held at once
_ROUND_OFF = 1e-10  # a column or direction with less of the size holds nothing else
_REWEIGHTINGS = 4
_RIDGE = 1e-6
_KNEE = 0.01  # of its spread: from here up, a logarithmic ratio is given by its logarithm


@dataclass(frozen=True, eq=False)
class Scaling:
    """Fitted to the training faults, without their labels. A column is one part of one ratio of one group."""

    kept: np.ndarray  # (all columns,) whether it varies; the other arrays are of those that do
    centre: np.ndarray  # (columns,) the median, or 0 for a logarithmic ratio
    spread: np.ndarray  # (columns,) the mean distance from the median
    logarithmic: np.ndarray  # (columns,)
    mean: np.ndarray  # (columns,) of the scaled values, as are the next two
    covariance: np.ndarray  # (columns, columns)
    whitening: np.ndarray  # (columns, whitened columns)
    feature_mean: np.ndarray  # (features,): the columns, and then the whitened ones
    feature_group: np.ndarray  # (features,) the index in `Layout.groups` that each belongs to
    feature_kind: np.ndarray  # (features,) equal where two groups' features are the same quantity

    @classmethod
    def fitted(cls, measurements: Measurements) -> Self:
        found = ratios(measurements[:_FITTED_RECORDS])
        values = np.ma.masked_invalid(_columns(found))
        median = np.ma.median(values, axis=0).filled(0)
        spread = abs(values - median).mean(axis=0).filled(0)
        kept = spread > _ROUND_OFF * np.maximum(abs(median), 1e-3)
        ratio, group, kind = _origins(found)[:, kept]
        logarithmic = np.array([it.logarithmic for it in found])[ratio]
        whitened = np.array([it.whitened for it in found])[ratio]
        centre = np.where(logarithmic, 0, median[kept])
        scaled = (values.filled(median)[:, kept] - centre) / spread[kept]
        mean, whitening = scaled.mean(axis=0), np.zeros((kept.sum(), kept.sum()))
        for own in (ratio == index for index in np.unique(ratio[whitened])):
            whitening[np.ix_(own, own)] = _whitener(scaled[:, own] - mean[own])
        whitening = whitening[:, whitened]
        return cls(
            kept=kept,
            centre=centre,
            spread=spread[kept],
            logarithmic=logarithmic,
            mean=mean,
            covariance=np.cov(scaled.T, bias=True),
            whitening=whitening,
            feature_mean=_squashed(scaled, logarithmic, (scaled - mean) @ whitening).mean(axis=0),
            feature_group=np.append(group, group[whitened]),
            feature_kind=np.append(kind, kind.max() + 1 + kind[whitened]),
        )

    def features(self, measurements: Measurements) -> np.ndarray:
        """(records, features) in single precision, all finite."""
        features = np.empty((len(measurements), len(self.feature_mean)), np.float32)
        for start in range(0, len(measurements), _BLOCK):
            block = slice(start, start + _BLOCK)
            values = _columns(ratios(measurements[block]))[:, self.kept]
            scaled = self._filled((values - self.centre) / self.spread)
            whitened = (scaled - self.mean) @ self.whitening
            features[block] = _squashed(scaled, self.logarithmic, whitened) - self.feature_mean
        return features

    def _filled(self, scaled: np.ndarray) -> np.ndarray:
        """What is missing is estimated from the rest of its record, by linear regression."""
        missing = ~np.isfinite(scaled)
        for lost in {row.tobytes(): row for row in missing[missing.any(axis=1)]}.values():
            records, known = (missing == lost).all(axis=1), ~lost
            among_known = self.covariance[np.ix_(known, known)] + _RIDGE * np.eye(known.sum())
            weights = np.linalg.solve(among_known, self.covariance[np.ix_(known, lost)])
            estimates = (scaled[np.ix_(records, known)] - self.mean[known]) @ weights
            scaled[np.ix_(records, lost)] = self.mean[lost] + estimates
        return scaled


def _columns(found: list[Ratio]) -> np.ndarray:
    return np.hstack([ratio.values.reshape(len(ratio.values), -1) for ratio in found])


def _origins(found: list[Ratio]) -> np.ndarray:
    """(3, columns) each column's ratio, its group, and a number for its ratio and part together."""
    origins, kinds = [], 0
    for index, ratio in enumerate(found):
        parts = ratio.values.shape[2]
        origins += [(index, group, kinds + part) for group in ratio.groups for part in range(parts)]
        kinds += parts
    return np.transpose(origins)


def _whitener(rows: np.ndarray) -> np.ndarray:
    """The matrix that leaves the columns uncorrelated and turns them least, so each stays its sensor's own.

    It magnifies the small differences between sensors. Tyler's weights keep stray faults from setting it.
    """
    sizes = np.ones((len(rows), 1))
    for _ in range(_REWEIGHTINGS):
        weighted = rows / sizes
        variances, axes = np.linalg.eigh(weighted.T @ weighted)
        real = variances > _ROUND_OFF * variances[-1]
        matrix = (axes[:, real] / np.sqrt(variances[real])) @ axes[:, real].T
        sizes = np.sqrt(np.mean((rows @ matrix) ** 2, axis=1, keepdims=True)).clip(_ROUND_OFF)
    return matrix / np.median(sizes)


def _squashed(scaled: np.ndarray, logarithmic: np.ndarray, whitened: np.ndarray) -> np.ndarray:
    """The inverse hyperbolic sine is linear up to 1, and logarithmic beyond."""
    knee, gain = np.where(logarithmic, _KNEE, 1), np.where(logarithmic, 1 / 3, 1)
    return np.hstack([gain * np.arcsinh(scaled / knee), np.arcsinh(whitened)])
