"""The cross-validated accuracy of scikit-learn's `SVC` with an RBF kernel, computed lazily."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
from threadpoolctl import threadpool_limits

from pmubench.errors import InputError
from pmubench.svm.kernel import GROUP, Space, scaled_points
from pmubench.svm.pairs import ByClass, blank_machines, train_all
from pmubench.svm.race import CrossValidated
from pmubench.svm.screen import screen
from pmubench.svm.smo import LARGEST_PAIR, empty_pair
from pmubench.svm.votes import judge, untrained

Folds = Sequence[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Distances:
    """Stands in for features with so many columns that a table is the cheaper form."""

    table: np.ndarray  # (samples, samples) squared distances, sorted by class


class CrossValidation:
    """Fixed labels and folds, on which any columns, C and gamma can be scored from any thread.

    `folds` are (train, test) indices whose test parts partition the samples. The accuracy is the share of all
    samples that the machine of their own fold classifies correctly.

    `overlapping` changes only the time. It suits many small classes that overlap, so that nearly every pair
    of them has to be trained: all are then trained at once, each from its weights in the previous call.
    """

    def __init__(self, labels: np.ndarray, folds: Folds, overlapping: bool = False) -> None:
        self.overlapping = overlapping
        _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self.samples = len(classes)
        if not np.array_equal(np.sort(np.concatenate([test for _, test in folds])), np.arange(self.samples)):
            raise InputError("The test parts of the folds must hold every sample exactly once.")
        self._largest_pair = int(np.sort(sizes)[-2:].sum())
        if self._largest_pair > LARGEST_PAIR:
            raise InputError(
                f"The two largest classes hold {self._largest_pair:,} samples; "
                f"the SVM takes {LARGEST_PAIR:,}. Use fewer samples."
            )
        self._by_class = np.argsort(classes, kind="stable")
        self._position = np.argsort(self._by_class)
        starts = np.concatenate([[0], np.cumsum(sizes)])
        fold, trains = np.empty(self.samples, np.int64), np.zeros((len(folds), self.samples), bool)
        for index, (train, test) in enumerate(folds):
            fold[self._position[test]], trains[index, self._position[train]] = index, True
        votes = np.logical_or.reduceat(trains, starts[:-1], axis=1)
        self._sorted = ByClass(np.arange(self.samples), classes[self._by_class], starts, fold, trains, votes)
        self._blank = self._latest = blank_machines(self._sorted, math.nan)

    def score(self, features: np.ndarray, C: float, gamma: float) -> float:
        return self.cross_validate(features, C, gamma).accuracy

    def cross_validate(
        self,
        features: np.ndarray | Distances,
        C: float,
        gamma: float,
        most_errors: int | None = None,
        suspects: np.ndarray | None = None,
    ) -> CrossValidated:
        """Classify the rows of `features`, stopping as soon as more than `most_errors` are proven wrong.

        It is complete if its `errors` are at most `most_errors`. `suspects` (samples,) is larger for
        the samples to visit first, such as `wrong` of a similar one; it changes only the time.
        """
        check_setting("C", C)
        check_setting("gamma", gamma)
        if isinstance(features, Distances):
            space = Space(np.empty((0, self.samples)), features.table, float(gamma))
        else:
            space = Space(self._columns(features), np.empty((0, 0)), float(gamma))
        order = self._sorted.samples
        if suspects is not None:
            order = np.argsort(-suspects[self._by_class].astype(float), kind="stable")
        # `screen` settles what it can from the rough machines, and `judge` the rest, which may be all.
        rough, wrong, models = self._blank, np.zeros(self.samples, bool), 0
        if self.overlapping and not isinstance(features, Distances):
            points = scaled_points(features[self._by_class], gamma)
            rough = self._latest = train_all(points, self._sorted, float(C), self._latest)
            wrong, right = screen(points, self._sorted, rough)
            order, models = order[~(wrong | right)[order]], rough.bias.size
        spare = (self.samples if most_errors is None else int(most_errors)) - int(wrong.sum())
        if spare >= 0:
            machines = untrained(space, self._sorted, float(C), rough)
            pair = empty_pair(self._largest_pair, len(space.columns))
            judge(space, self._sorted, machines, pair, order, spare, wrong)
            models += int(np.isfinite(machines.bias).sum())
        return CrossValidated(wrong[self._position], models)

    def distances(self, features: np.ndarray) -> Distances:
        columns = self._columns(features)
        columns -= columns.mean(axis=1, keepdims=True)
        with threadpool_limits(1):  # the number of threads would change the round-off
            table = columns.T @ columns
        lengths = table.diagonal().copy()
        table *= -2
        table += lengths
        table += lengths[:, None]
        return Distances(np.maximum(table, 0, out=table))

    def _columns(self, features: np.ndarray) -> np.ndarray:
        if features.ndim != 2 or len(features) != self.samples or not np.isfinite(features).all():
            raise InputError(f"The SVM needs a row of finite numbers for each of its {self.samples} labels.")
        columns = np.zeros((GROUP * math.ceil(features.shape[1] / GROUP), self.samples))
        columns[: features.shape[1]] = features[self._by_class].T
        return columns


def check_setting(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"The SVM's {name} must be a positive number, not {value!r}.")
