"""`fsnr-rf`: Algorithm 1 on the cross-validated accuracy of a random forest."""

from dataclasses import replace

import numpy as np

from pmubench.placement.accuracy import Accuracy
from pmubench.placement.limits import check_size
from pmubench.placement.methods import chooses_count
from pmubench.placement.outcome import Placement
from pmubench.placement.problem import PlacementProblem
from pmubench.placement.search import Remembered, fsnr
from pmubench.placement.trees import TREES, misclassified, sort_samples
from pmubench.svm.race import CrossValidated

_FEW = 0.1  # of the samples; the branches to more than this make up most of a tree


class ForestAccuracy(Accuracy):
    """Every set of buses meets the same bootstrap samples, so that luck in them favours none."""

    def __init__(self, problem: PlacementProblem, rng: np.random.Generator) -> None:
        super().__init__(problem)
        self.keys = rng.integers(2**63, size=len(problem.folds)).tolist()

    def cross_validate(self, features: np.ndarray, most_errors: int, suspects: np.ndarray) -> CrossValidated:
        samples = sort_samples(features, self.problem.labels)
        likely, wanted = np.zeros(len(features), bool), 2 * most_errors + 4
        if wanted < _FEW * len(features):
            likely[np.argsort(-suspects)[:wanted]] = True
        wrong, forests = np.zeros(len(features), bool), 0
        for wave in (likely, ~likely):
            for (train, test), key in zip(self.problem.folds, self.keys, strict=True):
                if wave[test].any() and wrong.sum() <= most_errors:
                    wrong |= misclassified(samples, train, test[wave[test]], key)
                    forests += 1
        return CrossValidated(wrong, forests)


@chooses_count
def fsnr_rf(problem: PlacementProblem, budget: int | None, rng: np.random.Generator) -> Placement:
    check_size(problem, "fsnr-rf")
    forest = ForestAccuracy(problem, rng)
    score = Remembered(problem, forest, ["forest", forest.keys])
    return replace(fsnr(problem, score, budget), settings={"trees": TREES})
