"""The grid search over C and gamma."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from pmubench.progress import bar
from pmubench.svm.race import Trial, race
from pmubench.svm.score import CrossValidation, Distances

_MOST_COLUMNS = 60  # past this, a table of distances costs less than working them out for each pair


@dataclass(frozen=True)
class Tuned:
    C: float
    gamma: float
    accuracy: float


def grid_search(
    validation: CrossValidation, features: np.ndarray, Cs: Sequence[float], gammas: Sequence[float]
) -> Tuned:
    """The most accurate setting. Of equals, the earliest C and then the earliest gamma, as in `GridSearchCV`."""
    points = Distances(validation, features) if features.shape[1] > _MOST_COLUMNS else features
    settings = list(product(Cs, gammas))
    suspects = np.zeros(validation.samples)
    with bar("Searching the grid of C and gamma", len(settings)) as advance:

        def attempt(setting: tuple[float, float], most_errors: int) -> Trial:
            trial = validation.trial(points, *setting, most_errors, suspects.copy())
            suspects[trial.wrong] += 1
            advance(1)
            return trial

        winner = race(settings, attempt, validation.samples)
    assert winner is not None  # no entry can have more errors than there are samples
    index, trial = winner
    return Tuned(*settings[index], trial.accuracy)
