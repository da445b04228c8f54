"""PSO-SVM on tables other than the paper's."""

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import ShuffleSplit, StratifiedKFold, cross_val_predict
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from pmubench import PSOSVC, InputError


@parametrize_with_checks([PSOSVC(max_iter=3)])
def test_scikit_learn_estimator_check(estimator, check):
    check(estimator)


def test_its_score_and_predictions_are_those_of_svc_on_its_choice():
    X, y = load_wine(return_X_y=True)
    folds = StratifiedKFold(4, shuffle=True, random_state=1)
    model = PSOSVC(cv=folds, random_state=0).fit(X, y)
    columns, reference = scale(X)[:, model.support_], SVC(C=model.C_, gamma=model.gamma_)
    assert model.best_score_ == pytest.approx(
        np.mean(cross_val_predict(reference, columns, y, cv=folds) == y)
    )
    assert model.decision_function(X) == pytest.approx(reference.fit(columns, y).decision_function(columns))


def test_it_keeps_the_columns_that_matter_whatever_their_units_and_beats_svc_on_all():
    X = np.random.default_rng(0).normal(size=(500, 8))
    y = np.where(X[:, 2] * X[:, 5] > 0, "same", "opposite")
    on_all = SVC(C=10).fit(X[:300], y[:300]).score(X[300:], y[300:])
    X *= np.geomspace(1e-6, 1e6, 8)
    model = PSOSVC(random_state=0).fit(X[:300], y[:300])
    assert model.support_[[2, 5]].all()
    assert model.support_.sum() <= 4
    assert model.score(X[300:], y[300:]) > 0.93 > on_all


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_constant_column_and_a_class_of_one_row_do_no_harm():
    X = np.column_stack([np.ones(21), np.r_[np.arange(10), np.arange(10) + 50, 200]])
    model = PSOSVC(random_state=0).fit(X, [0] * 10 + [1] * 10 + [2])
    assert model.support_.tolist() == [False, True]
    assert model.best_score_ == pytest.approx(20 / 21)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"particles": 0}, "particles"),
        ({"max_iter": 2.5}, "max_iter"),
        ({"patience": 0}, "patience"),
        ({"C_range": (10, 1)}, "range of C"),
        ({"gamma_range": 0.1}, "range of gamma"),
        ({"gamma_range": (0, 1)}, "range of gamma"),
        ({"cv": ShuffleSplit(2, random_state=0)}, "every sample exactly once"),
    ],
)
def test_an_impossible_option_is_named(options, named):
    with pytest.raises(InputError, match=named):
        PSOSVC(**options).fit(*load_wine(return_X_y=True))
