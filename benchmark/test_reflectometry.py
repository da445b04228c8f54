"""The swarm's search beside the same swarm on scikit-learn, and the whole `pmubench tdr` command."""

import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from benchmark.processes import pmubench
from pmubench.papers.pso_svm.dataset import TRAINING, draw_faults
from pmubench.papers.pso_svm.measure import features
from pmubench.papers.pso_svm.tree import load_tree
from pmubench.svm.estimator import C_RANGE, GAMMA_RANGE
from pmubench.svm.race import CrossValidated
from pmubench.svm.score import CrossValidation
from pmubench.svm.swarm import SearchSpace, fly
from pmubench.workers import in_threads

SAMPLED = 16


class Search:
    def __init__(self):
        tree = load_tree()
        faults = draw_faults(tree, seed=0)[TRAINING]
        self.table = scale(features(tree, faults, [tree.file.snr_db], seed=0)[:, 0])
        self.labels = np.unique(faults.kind, return_inverse=True)[1]
        self.folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(self.table, self.labels))
        self.validation = CrossValidation(self.labels, self.folds)
        self.tried = []

    def ours(self, choice, most_errors=None, suspects=None):
        self.tried.append(choice)
        return self.validation.cross_validate(
            self.table[:, choice.subset], *choice[1:], most_errors, suspects
        )

    def svc(self, choice, most_errors=None, suspects=None):
        machine = SVC(C=choice.C, gamma=choice.gamma)
        predicted = cross_val_predict(machine, self.table[:, choice.subset], self.labels, cv=self.folds)
        return CrossValidated(predicted != self.labels, models=len(self.folds))

    def fly(self, attempt):
        return fly(attempt, len(self.labels), SearchSpace(12, C_RANGE, GAMMA_RANGE), np.random.default_rng(0))


@pytest.fixture(scope="module")
def search():
    search = Search()
    search.fly(search.ours)  # compiles the score, and lists the choices that the swarm scores
    return search


def test_swarm_beside_a_sample_of_its_scores_on_svc(versus, search):
    tried = sorted(set(search.tried), key=lambda choice: (choice.C * choice.gamma, choice))
    # The cost of a score depends on C and gamma, so the sample is spread evenly over them.
    sample = [part[len(part) // 2] for part in np.array_split(np.arange(len(tried)), SAMPLED)]
    sample = [tried[index] for index in sample]
    flight, outcomes = versus(
        work="PSO-SVM search, reflectometry",
        ours=lambda: search.fly(search.ours),
        baseline=lambda: in_threads(search.svc, sample),
        baseline_name="the same swarm on scikit-learn SVC",
        baseline_kind="outside",
        target=5,
        baseline_scale=len(tried) / SAMPLED,
        note=f"scaled from {SAMPLED} of the {len(tried)} choices that the swarm scores",
    )
    assert flight.settled
    for choice, outcome in zip(sample, outcomes, strict=True):
        assert search.ours(choice).accuracy == pytest.approx(outcome.accuracy, abs=0.002)


@pytest.mark.full
def test_whole_command(versus, tmp_path):
    results, _ = versus("pmubench tdr, empty cache", lambda: pmubench("tdr", "--out", tmp_path), limit=120)
    assert results["pso"]["accuracy"] >= 0.9715
