"""A classifier's cross-validated accuracy as the score of Algorithm 1, with its candidates raced."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from pmubench.placement.problem import Buses, PlacementProblem
from pmubench.placement.search import Score
from pmubench.svm.race import CrossValidated, race


class Accuracy(Score):
    name = "cross-validated accuracy"

    def __init__(self, problem: PlacementProblem) -> None:
        self.problem = problem
        self.models: list[int] = []  # trained, for each set tried
        self._suspects = np.zeros(len(problem.labels))

    @abstractmethod
    def cross_validate(self, features: np.ndarray, most_errors: int, suspects: np.ndarray) -> CrossValidated:
        """May stop past `most_errors`. The samples with the largest `suspects` are the likeliest errors."""

    def __call__(self, buses: Buses) -> float:
        return self._attempt(buses, len(self._suspects)).accuracy

    def best(self, kept: Buses, options: Sequence[str], above: float = -np.inf) -> tuple[str, float] | None:
        samples = len(self._suspects)
        most_errors = samples if above < 0 else round((1 - above) * samples) - 1
        winner = race([(*kept, bus) for bus in options], self._attempt, most_errors)
        return winner and (options[winner[0]], winner[1].accuracy)

    def _attempt(self, buses: Buses, most_errors: int) -> CrossValidated:
        # Sorted, so that the score belongs to the set and not to the order in which it was built.
        outcome = self.cross_validate(self.problem.features(sorted(buses)), most_errors, self._suspects)
        self._suspects = 0.9 * self._suspects + outcome.wrong
        self.models.append(outcome.models)
        return outcome


class Classifier(Accuracy):
    """Any scikit-learn classifier. A candidate is dropped after the fold in which it falls behind."""

    def __init__(self, problem: PlacementProblem, classifier: Any, labels: np.ndarray | None = None) -> None:
        super().__init__(problem)
        self._classifier, self._labels = classifier, problem.labels if labels is None else labels

    def cross_validate(self, features: np.ndarray, most_errors: int, suspects: np.ndarray) -> CrossValidated:
        from sklearn.base import clone

        wrong, models = np.zeros(len(features), bool), 0
        for train, test in self.problem.folds:
            if wrong.sum() > most_errors:
                break
            model = clone(self._classifier).fit(features[train], self._labels[train])
            wrong[test] = model.predict(features[test]) != self._labels[test]
            models += 1
        return CrossValidated(wrong, models)
