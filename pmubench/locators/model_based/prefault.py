"""How usual a record is apart from its fault: its pre-fault phasors, and the source that it implies."""

import numpy as np

from pmubench.locators.model_based.nominal_model import NominalModel
from pmubench.locators.model_based.residuals import TrainingFaults, real
from pmubench.locators.model_based.signature import Signatures

_SAMPLE = 5000  # training faults
_DEGREES = 12.0  # of the Student t; real loads do not keep to the simulated ones
_LEAST_ERROR = 0.001  # of a voltage, and ten times that of the largest current
# The source's impedance, in logarithms of the file's: usually near it, and at times anything.
_NEAR, _FAR, _FAR_SHARE = 0.15, 1.5, 0.05


class Prefault:
    """The pre-fault phasors are tied together, because the currents cause the drops between the voltages."""

    def __init__(self, table: TrainingFaults, model: NominalModel, is_current: np.ndarray) -> None:
        self._model, self._measures_source = model, len(table.from_source) > 0
        sample = table.context[:_SAMPLE]
        least = _LEAST_ERROR * np.where(is_current, 10 * np.abs(sample[:, is_current]).max() + 1e-6, 1)
        self._mean = real(sample).mean(axis=0)
        self._covariance = np.cov(real(sample).T) + np.diag(np.repeat(least, 2) ** 2)
        self._log_spread = np.linalg.slogdet(self._covariance)[1] / 2  # it tells switching states apart
        self._whitenings: dict[bytes, np.ndarray] = {}
        distances = self._distances(sample)
        self._limit = 2 * float(np.quantile(distances, 0.999)) + 1  # of a usual record's distance
        first = Signatures(table.change[:_SAMPLE], sample, table.noise[:_SAMPLE], np.zeros(len(sample), bool))
        self.typical = float(np.quantile(self._log_density(first, distances), 0.3))  # of `log_density`

    def log_density(self, seen: Signatures) -> np.ndarray:
        """(records,) up to a constant."""
        return self._log_density(seen, self._distances(seen.context))

    def log_density_if_usual(self, seen: Signatures) -> np.ndarray:
        """The same, but -inf for a record that lies far beyond nearly every training fault."""
        distances = self._distances(seen.context)
        return np.where(distances < self._limit, self._log_density(seen, distances), -np.inf)

    def _log_density(self, seen: Signatures, distances: np.ndarray) -> np.ndarray:
        dimensions = 2 * np.isfinite(seen.context).sum(axis=1)
        density = -(_DEGREES + dimensions) / 2 * np.log1p(dimensions * distances / _DEGREES)
        density -= self._log_spread
        return density + np.nan_to_num(self._of_source(seen)) if self._measures_source else density

    def _distances(self, context: np.ndarray) -> np.ndarray:
        """(records,) the squared Mahalanobis distance from the training faults, for each dimension."""
        present, distances = np.isfinite(context), np.zeros(len(context))
        for pattern in present[:1] if (present == present[:1]).all() else np.unique(present, axis=0):
            rows, kept = (present == pattern).all(axis=1), np.repeat(pattern, 2)
            if kept.any():
                centred = (real(context[rows]) - self._mean)[:, kept]
                distances[rows] = np.square(centred @ self._whitening(kept)).mean(axis=1)
        return distances

    def _whitening(self, kept: np.ndarray) -> np.ndarray:
        """Only the latest is kept, since every mistake that is tried on a record has the same channels."""
        if kept.tobytes() not in self._whitenings:
            factor = np.linalg.cholesky(self._covariance[np.ix_(kept, kept)])
            self._whitenings = {kept.tobytes(): np.linalg.inv(factor).T}
        return self._whitenings[kept.tobytes()]

    def _of_source(self, seen: Signatures) -> np.ndarray:
        sag = seen.change[:, self._model.source_voltages]
        expected = sag - self._model.source_change(seen.change, seen.noise)[0][:, : sag.shape[1]]
        sizes = [np.linalg.norm(volts, axis=1) + 5 * seen.noise + 1e-6 for volts in (sag, expected)]
        squared = np.log(sizes[0] / sizes[1]) ** 2
        near, far = (-squared / (2 * spread**2) - np.log(spread) for spread in (_NEAR, _FAR))
        return np.where(
            np.isfinite(squared),
            np.logaddexp(np.nan_to_num(near), np.nan_to_num(far) + np.log(_FAR_SHARE)),
            0,
        )
