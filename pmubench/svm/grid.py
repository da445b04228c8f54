"""The grid search over C and gamma."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from pmubench.progress import bar
from pmubench.svm.race import CrossValidated
from pmubench.svm.score import CrossValidation
from pmubench.workers import in_threads

_MOST_COLUMNS = 60  # past this, a table of distances costs less than working them out for each pair


@dataclass(frozen=True)
class Tuned:
    C: float
    gamma: float
    accuracy: float


def grid_search(
    validation: CrossValidation,
    features: np.ndarray,
    Cs: Sequence[float],
    gammas: Sequence[float],
    standard_errors: float = 0.0,
) -> Tuned:
    """The most accurate setting; of equals, the earliest C and then the earliest gamma, as `GridSearchCV`.

    Settings within `standard_errors` of the fewest errors count as equal; a count's error is its root.
    """
    tabled = features.shape[1] > _MOST_COLUMNS and not validation.overlapping
    points = validation.distances(features) if tabled else features
    settings = list(product(Cs, gammas))
    fewest, suspects = [validation.samples], np.zeros(validation.samples)

    def most_errors() -> int:
        return int(min(fewest) + standard_errors * np.sqrt(min(fewest)))

    with bar("Searching the grid of C and gamma", len(settings)) as advance:

        def attempt(setting: tuple[float, float]) -> CrossValidated:
            outcome = validation.cross_validate(points, *setting, most_errors(), suspects.copy())
            fewest.append(outcome.errors)
            suspects[outcome.wrong] += 1
            advance(1)
            return outcome

        # A large C is usually the more accurate, and sets the limit that stops the others early.
        outcomes = in_threads(attempt, settings[::-1])[::-1]
    # The limit only fell, so a score within the final one ran to its end.
    index = next(index for index, outcome in enumerate(outcomes) if outcome.errors <= most_errors())
    return Tuned(*settings[index], outcomes[index].accuracy)
