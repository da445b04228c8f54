"""Any scikit-learn classifier as a locator."""

from typing import Any

import numpy as np
from sklearn.base import clone

from pmubench.locators.interface import Predictions, Training
from pmubench.sensors import Measurements

_ROUND_OFF = 1e-9  # of the largest column: a smaller one is not scaled up into noise


class ClassifierLocator:
    """One copy of the classifier learns the line and one the type, from standardised fault differences."""

    def __init__(self, classifier: Any) -> None:
        self.classifier = classifier

    def fit(self, training: Training) -> None:
        differences = training.train.measurements.differences()
        spread = differences.std(axis=0)
        self._mean, self._scale = differences.mean(axis=0), np.maximum(spread, _ROUND_OFF * spread.max())
        self._lines = len(training.feeder.lines)
        features, faults = self._standardised(differences), training.train.faults
        self._line = self._seeded(training.seed).fit(features, faults.line)
        self._type = self._seeded(training.seed).fit(features, faults.fault_type)

    def predict(self, measurements: Measurements) -> Predictions:
        features = self._standardised(measurements.differences())
        probabilities = np.zeros((len(features), self._lines))
        if hasattr(self._line, "predict_proba"):
            probabilities[:, self._line.classes_] = self._line.predict_proba(features)
        else:
            probabilities[np.arange(len(features)), self._line.predict(features)] = 1
        return Predictions(probabilities, self._type.predict(features))

    def _standardised(self, differences: np.ndarray) -> np.ndarray:
        """A missing PMU reads as its training mean."""
        return np.nan_to_num((differences - self._mean) / self._scale)

    def _seeded(self, seed: int) -> Any:
        copy = clone(self.classifier)
        unset = [
            key for key, value in copy.get_params().items() if key.endswith("random_state") and value is None
        ]
        return copy.set_params(**dict.fromkeys(unset, seed % 2**32))
