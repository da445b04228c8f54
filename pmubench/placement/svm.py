"""`fsnr-svm` and `fs-svm`: Algorithm 1 on the cross-validated accuracy of an RBF support vector machine."""

from dataclasses import replace
from functools import partial

import numpy as np

from pmubench.errors import known
from pmubench.placement.accuracy import Accuracy, Classifier
from pmubench.placement.limits import check_size
from pmubench.placement.methods import chooses_count
from pmubench.placement.outcome import Placement
from pmubench.placement.problem import PlacementProblem, feature_count
from pmubench.placement.search import Remembered, fsnr
from pmubench.simulation.datasets import has_papers_samples
from pmubench.simulation.faults import FAULT_TYPES
from pmubench.svm.grid import grid_search
from pmubench.svm.race import CrossValidated
from pmubench.svm.score import CrossValidation, check_setting

# C stops at 30,000 to bound the cost: beyond it the solver crawls on near-duplicate samples.
C_GRID = (30.0, 1000.0, 30000.0)
# gamma is one of these times samples / columns, as unit columns put samples about 2 columns / samples apart.
SHARPNESS_GRID = (0.5, 2.0, 8.0, 32.0)
_USUAL_COUNT = 6  # of PMUs, for scaling gamma when there is no budget


def cross_validation(problem: PlacementProblem) -> CrossValidation:
    overlapping = not has_papers_samples(problem.feeder, problem.conditions)
    return CrossValidation(problem.labels, problem.folds, overlapping)


class SvmAccuracy(Accuracy):
    def __init__(self, problem: PlacementProblem, C: float, gamma: float) -> None:
        super().__init__(problem)
        self._validation, self._C, self._gamma = cross_validation(problem), C, gamma

    def cross_validate(self, features: np.ndarray, most_errors: int, suspects: np.ndarray) -> CrossValidated:
        return self._validation.cross_validate(features, self._C, self._gamma, most_errors, suspects)


def tuned(
    problem: PlacementProblem, budget: int | None, C: float | None = None, gamma: float | None = None
) -> tuple[float, float]:
    """C and gamma for `budget` PMUs. Whichever is not given comes from a grid search on all allowed buses."""
    for name, value in (("C", C), ("gamma", gamma)):
        if value is not None:
            check_setting(name, value)
    if C is not None and gamma is not None:
        return float(C), float(gamma)
    features = problem.features((*problem.required, *problem.candidates))
    samples, columns = features.shape
    widening = max(columns / feature_count(budget or _USUAL_COUNT), 1)  # distances grow with the columns
    gammas = [gamma / widening] if gamma else [sharpness * samples / columns for sharpness in SHARPNESS_GRID]
    Cs = [C] if C else C_GRID

    def search() -> tuple[float, float]:
        best = grid_search(cross_validation(problem), features, Cs, gammas, standard_errors=1)
        return float(best.C), float(best.gamma)

    best_C, best_gamma = problem.recall(["svm grid", list(map(float, Cs)), list(map(float, gammas))], search)
    return best_C, float(gamma or f"{best_gamma * widening:.3g}")


@chooses_count
def fsnr_svm(
    problem: PlacementProblem,
    budget: int | None,
    rng: np.random.Generator,
    *,
    C: float | None = None,
    gamma: float | None = None,
    multiclass: str = "one-vs-one",
    label: str = "line",
    refine: bool = True,
) -> Placement:
    multiclass = known("multiclass strategy", multiclass, ("one-vs-one", "one-vs-rest"))
    label = known("label", label, ("line", "line-and-type"))
    check_size(problem, "fsnr-svm" if refine else "fs-svm")
    C, gamma = tuned(problem, budget, C, gamma)
    settings: dict[str, float | str] = {"C": C, "gamma": gamma, "multiclass": multiclass, "label": label}
    score = Remembered(problem, svm_score(problem, C, gamma, multiclass, label), ["svm", settings])
    return replace(fsnr(problem, score, budget, refine), settings=settings)


fs_svm = chooses_count(partial(fsnr_svm, refine=False))


def svm_score(problem: PlacementProblem, C: float, gamma: float, multiclass: str, label: str) -> Accuracy:
    """The fast score, or plain scikit-learn for the SVM as the paper's text words it."""
    if (multiclass, label) == ("one-vs-one", "line"):
        return SvmAccuracy(problem, C, gamma)
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.svm import SVC

    machine = SVC(C=C, gamma=gamma)
    joint = problem.labels * len(FAULT_TYPES) + problem.fault_types
    return Classifier(
        problem,
        OneVsRestClassifier(machine) if multiclass == "one-vs-rest" else machine,
        problem.labels if label == "line" else joint,
    )
