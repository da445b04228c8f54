"""PSO-SVM as a scikit-learn classifier, for any table of numbers."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pmubench.errors import InputError
from pmubench.svm.race import CrossValidated
from pmubench.svm.score import CrossValidation, Folds
from pmubench.svm.swarm import SearchSpace, SvmChoice, fly

C_RANGE = (0.1, 1e4)
GAMMA_RANGE = (1e-3, 10.0)


class PSOSVC(ClassifierMixin, BaseEstimator):
    """An RBF `SVC` whose columns, C and gamma a particle swarm chooses by cross-validated accuracy.

    Parameters
    ----------
    C_range, gamma_range : (lowest, highest)
        Searched on a logarithmic scale. The columns are standardised first.
    particles, max_iter : int
        The size of the swarm, and its most iterations.
    patience : int
        It stops after this many iterations without a better choice.
    cv : int, splitter or list of (train, test) indices
        A number means that many shuffled, stratified folds. The test parts must partition the rows.
    random_state : int, RandomState or None
        Fixes the folds and the swarm.

    Attributes
    ----------
    support_ : (columns,) bool, the chosen columns
    C_, gamma_ : float
    best_score_ : float, their cross-validated accuracy
    convergence_ : (n_iter_ + 1,) the least cross-validated error rate, at the start and after each iteration
    scaler_, svc_ : the fitted `StandardScaler` and the `SVC` on its chosen columns
    """

    def __init__(
        self,
        *,
        C_range: tuple[float, float] = C_RANGE,
        gamma_range: tuple[float, float] = GAMMA_RANGE,
        particles: int = 10,
        max_iter: int = 1000,
        patience: int = 15,
        cv: Any = 5,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.C_range = C_range
        self.gamma_range = gamma_range
        self.particles = particles
        self.max_iter = max_iter
        self.patience = patience
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("The labels hold 1 class. A classifier needs at least two.")
        state = check_random_state(self.random_state)
        self.scaler_ = StandardScaler().set_output(transform="default").fit(table)
        table = self.scaler_.transform(table)
        validation = CrossValidation(classes, self._folds(table, classes, state))

        def attempt(choice: SvmChoice, most_errors: int, suspects: np.ndarray) -> CrossValidated:
            return validation.cross_validate(
                table[:, choice.subset], choice.C, choice.gamma, most_errors, suspects
            )

        flight = fly(
            attempt,
            len(table),
            SearchSpace(table.shape[1], self.C_range, self.gamma_range),
            np.random.default_rng(state.randint(2**31 - 1)),
            particles=self.particles,
            max_iter=self.max_iter,
            patience=self.patience,
        )
        subset, self.C_, self.gamma_ = flight.best
        self.support_ = np.isin(np.arange(table.shape[1]), subset)
        self.convergence_ = np.array(flight.errors) / len(table)
        self.best_score_ = float(1 - self.convergence_[-1])
        self.n_iter_ = len(flight.errors) - 1
        self.svc_ = SVC(C=self.C_, gamma=self.gamma_).fit(table[:, self.support_], labels)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        columns = self._chosen_columns(X)
        return self.svc_.predict(columns)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        columns = self._chosen_columns(X)
        return self.svc_.decision_function(columns)

    def _chosen_columns(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "svc_")
        return self.scaler_.transform(validate_data(self, X, dtype=np.float64, reset=False))[:, self.support_]

    def _folds(self, table: np.ndarray, classes: np.ndarray, state: np.random.RandomState) -> Folds:
        splitter = self.cv
        if isinstance(splitter, int | np.integer):
            most = int(np.bincount(classes).max())
            if most < 2:
                raise InputError("Every class has 1 sample. Cross-validation needs several of each class.")
            splitter = StratifiedKFold(min(int(splitter), most), shuffle=True, random_state=state)
        return list(check_cv(splitter, classes, classifier=True).split(table, classes))
