"""The two-class solver, held to the optimality conditions worked out afresh in NumPy."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.model_selection import KFold

from pmubench.svm import score
from pmubench.svm.smo import TOLERANCE


@pytest.mark.parametrize("gap", [1.0, 1e-2, 1e-5, 0.0])
@pytest.mark.parametrize("C", [1, 1000, 30000])
def test_a_trained_machine_is_feasible_and_optimal_however_alike_its_samples(C, gap, monkeypatch):
    rng = np.random.default_rng(1)
    labels = np.arange(240) // 120
    features = rng.normal(size=(12, 4))[np.arange(240) % 12] + gap * rng.normal(size=(240, 4))
    features[:, 0] += 0.3 * gap * labels
    folds = list(KFold(2, shuffle=True, random_state=0).split(features))
    made, untrained = [], score.untrained
    monkeypatch.setattr(score, "untrained", lambda *given: made.append(untrained(*given)) or made[0])
    score.CrossValidation(labels, folds).score(features, C, 0.3)

    train = folds[0][0]
    signs, weights = 1 - 2 * labels[train], made[0].weights[0, 1 - labels[train], train]
    kernel = np.exp(-0.3 * cdist(features[train], features[train], "sqeuclidean")).astype(np.float32)
    margins, multipliers = signs * (kernel @ weights + made[0].bias[0, 0, 1]), signs * weights
    assert abs(weights.sum()) < 1e-7 * C
    assert ((multipliers >= 0) & (multipliers <= C)).all()
    assert (margins[multipliers < C] > 1 - TOLERANCE).all()
    assert (margins[multipliers > 0] < 1 + TOLERANCE).all()
