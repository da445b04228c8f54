"""The placement searches, each beside the plain way to the same result. Simulation is not timed."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.svm import SVC

import pmubench as pb
from pmubench.features import correlation_score
from pmubench.placement.accuracy import Classifier
from pmubench.placement.forest import ForestAccuracy
from pmubench.placement.search import Plain, fsnr
from pmubench.placement.svm import C_GRID, SHARPNESS_GRID, SvmAccuracy, tuned
from pmubench.svm.grid import grid_search
from pmubench.svm.score import CrossValidation
from pmubench.workers import cores, in_threads, using_cores

full = pytest.mark.full
TITLES = {"ieee34": "IEEE 34", "ieee123": "IEEE 123"}


def ready(name, conditions="ideal"):
    """The problem, simulated and with the SVM compiled."""
    problem = pb.placement_problem(pb.load_feeder(name), conditions)
    problem.features(problem.candidates)
    halves = np.arange(8).reshape(2, 4)
    CrossValidation(np.arange(8) % 2, [halves, halves[::-1]], conditions != "ideal").score(np.eye(8), 1, 1)
    return problem


def thinned(problem, stride):
    """With every `stride`th candidate, where the whole search would take minutes."""
    return replace(problem, candidates=problem.candidates[::stride])


class Unraced(Plain):
    """Every candidate in full, on all cores."""

    def values(self, kept, options):
        return in_threads(self, [(*kept, bus) for bus in options])


def plain_accuracy(problem, classifier):
    def score(buses):
        predicted = cross_val_predict(classifier, problem.features(buses), problem.labels, cv=problem.folds)
        return np.mean(predicted == problem.labels)

    return Unraced(score)


def beside_a_sample(versus, work, problem, score, plain, sampled, **labels):
    """Time the whole search, and `plain` on `sampled` of its candidates. Returns both results."""
    steps, rng, found = problem.feeder.default_budget - 1, np.random.default_rng(0), []
    sampled = -(-sampled // cores()) * cores()  # so that no core idles
    sets = sum(len(problem.candidates) - step for step in range(steps))
    problem.features(problem.candidates)

    def sample():
        held = [found[0].steps[int((index + 0.5) * steps / sampled)].buses for index in range(sampled)]
        tried = [(*buses, str(rng.choice(sorted(set(problem.candidates) - set(buses))))) for buses in held]
        return dict(zip(tried, in_threads(plain, tried), strict=True))

    _, scores = versus(
        work,
        lambda: found.append(fsnr(problem, score, steps + 1)),
        sample,
        baseline_scale=sets / sampled,
        baseline_kind="outside",
        note=f"both sides chose among {len(problem.candidates)} buses; the baseline scored {sampled} of the "
        f"{sets} forward candidates, drawn evenly over the steps, and its refinement is not counted",
        **labels,
    )
    return found[0], scores


# `share` is the most two-class machines that a set may need, as a share of those that scikit-learn trains.
@pytest.mark.parametrize(
    ("name", "conditions", "settings", "stride", "sampled", "target", "share"),
    [
        pytest.param("ieee123", "ideal", (500, 500), 1, 4, 100, 0.05, id="ieee123"),
        pytest.param("ieee34", "utility", (), 1, 4, 20, 1.02, id="ieee34-utility"),
        pytest.param("ieee34", "ideal", (1500, 500), 1, 4, 40, 0.5, id="ieee34", marks=full),
        pytest.param("ieee34", "ideal", (), 1, 8, 40, 0.5, id="ieee34-tuned", marks=full),
        pytest.param("ieee34", "field", (), 1, 4, 20, 1.02, id="ieee34-field", marks=full),
        # These two have the C and gamma that the grid search finds.
        pytest.param("ieee123", "field", (30000, 36.4), 6, 4, 20, 1.02, id="ieee123-field", marks=full),
        pytest.param("ieee123", "utility", (1000, 36.4), 6, 4, 20, 1.02, id="ieee123-utility", marks=full),
    ],
)
def test_svm_selector(versus, name, conditions, settings, stride, sampled, target, share):
    problem = thinned(ready(name, conditions), stride)
    C, gamma = tuned(problem, problem.feeder.default_budget, *settings)
    score, lines = SvmAccuracy(problem, C, gamma), len(problem.feeder.lines)
    placement, sample = beside_a_sample(
        versus,
        f"SVM selector loop, {TITLES[name]}, {conditions} (C {C:g}, gamma {gamma:g})",
        problem,
        score,
        plain_accuracy(problem, SVC(C=C, gamma=gamma)),
        sampled,
        baseline_name="the same search on scikit-learn's SVC",
        target=target,
    )
    assert np.mean(score.models) <= share * len(problem.folds) * lines * (lines - 1) / 2
    for buses, expected in sample.items():
        assert score(buses) == pytest.approx(expected, abs=0.002)
        assert score(buses) <= placement.steps[len(buses) - 1].score


@full
def test_the_selectors_baseline_beside_mlxtend(versus):
    selection = pytest.importorskip("mlxtend.feature_selection")
    problem, machine = thinned(ready("ieee34"), 7), SVC(C=1500, gamma=500)
    features = problem.features(problem.candidates)
    substation, *blocks = (
        part.tolist() for part in np.split(np.arange(features.shape[1]), range(12, features.shape[1], 6))
    )
    selector = selection.SequentialFeatureSelector(
        machine,
        3,
        cv=problem.folds,
        n_jobs=cores(),
        feature_groups=[substation, *blocks],
        fixed_features=tuple(substation),
    )
    placement, _ = versus(
        f"The selector's scikit-learn baseline, IEEE 34, {len(blocks)} candidates, 3 PMUs",
        lambda: fsnr(problem, plain_accuracy(problem, machine), 3, refine=False),
        lambda: selector.fit(features, problem.labels),
        "mlxtend's SequentialFeatureSelector",
        baseline_kind="check",
        target=1,
    )
    theirs = [subset["avg_score"] for subset in selector.subsets_.values()]
    assert [step.score for step in placement.steps] == pytest.approx(theirs, abs=1e-4)  # a mean of folds
    ours = pb.place(problem, "fs-svm", 3, C=1500, gamma=500)
    assert [step.score for step in ours.steps] == pytest.approx(theirs, abs=0.002)


@full
def test_grid_search(versus):
    problem = ready("ieee34")
    features = problem.features(problem.candidates)
    gammas = [sharpness * features.shape[0] / features.shape[1] for sharpness in SHARPNESS_GRID]
    search = GridSearchCV(
        SVC(), {"C": C_GRID, "gamma": gammas}, cv=problem.folds, n_jobs=cores(), refit=False
    )
    with parallel_config("threading"):
        best, _ = versus(
            "Grid search over C and gamma, IEEE 34, all buses",
            lambda: grid_search(CrossValidation(problem.labels, problem.folds), features, C_GRID, gammas),
            lambda: search.fit(features, problem.labels),
            "GridSearchCV",
            baseline_kind="outside",
            target=5,
        )
    assert {"C": best.C, "gamma": best.gamma} == search.best_params_
    assert best.accuracy == pytest.approx(search.best_score_, abs=0.002)


@full
@pytest.mark.parametrize(
    ("name", "conditions", "stride"),
    [("ieee123", "ideal", 4), ("ieee123", "field", 9), ("ieee34", "utility", 2)],
)
def test_forest_selector(versus, name, conditions, stride):
    problem = thinned(ready(name, conditions), stride)
    score = ForestAccuracy(problem, np.random.default_rng(0))
    score.cross_validate(problem.features([]), 0, np.zeros(len(problem.labels)))  # compiles
    _, sample = beside_a_sample(
        versus,
        f"fsnr-rf, {TITLES[name]}, {conditions}",
        problem,
        score,
        Classifier(problem, RandomForestClassifier(random_state=0)),
        sampled=2,
        baseline_name="the same search on scikit-learn's forest",
        target=10,
    )
    for buses, expected in sample.items():  # two forests differ by chance: allow three standard errors
        chance = np.sqrt(expected * (1 - expected) / len(problem.labels))
        assert score(buses) == pytest.approx(expected, abs=max(0.01, 3 * chance))


def test_correlation_selector(versus):
    problem = ready("ieee123")
    ours, theirs = versus(
        "fsnr-correlation, IEEE 123",
        lambda: pb.place(problem, "fsnr-correlation"),
        lambda: fsnr(problem, Plain(lambda buses: correlation_score(problem.features(buses))), 9),
        "equations 5 to 9 afresh for each candidate",
        baseline_kind="ours",
        target=20,
    )
    assert ours.buses == theirs.buses


def test_admittance_selector(versus, ieee123):
    problem, network = pb.placement_problem(ieee123), ieee123.network
    y, owners = network.admittance.toarray(), np.array([bus for bus, _ in network.nodes])
    pb.place(problem, "admittance", 1)  # imports

    def objective(buses):
        a = np.isin(owners, buses)
        return -np.linalg.norm(np.linalg.solve(y[np.ix_(~a, ~a)].T, y[np.ix_(a, ~a)].T), 2)

    ours, theirs = versus(
        "admittance, IEEE 123",
        lambda: pb.place(problem, "admittance"),
        lambda: fsnr(problem, Plain(objective), 9, refine=False),
        "Y_au Y_uu^-1 afresh for each candidate",
        baseline_kind="ours",
        target=20,
    )
    assert ours.buses == theirs.buses


@full
@pytest.mark.parametrize(
    ("candidates", "hours", "budget"),
    [(33, 6, 9), (132, 3, 9), (132, 6, 20)],
)
def test_svm_selector_growth(versus, candidates, hours, budget):
    whole = ready("ieee123")
    events = whole.events
    # Six samples of each (line, type), one for each hour: keep the first few.
    rows = np.sort(np.lexsort((whole.fault_types, whole.labels)).reshape(-1, 6)[:, :hours], axis=None)
    fewer = replace(events, faults=events.faults[rows], point=events.point[rows], during=events.during[rows])
    problem = replace(whole, candidates=whole.candidates[:: 132 // candidates], draw=lambda *_: fewer)
    problem.features(problem.candidates)
    placement, _ = versus(
        f"SVM selector, IEEE 123: {candidates} candidates, {len(rows)} samples, {budget} PMUs",
        # Unit columns shrink as samples are added, so gamma grows with them to keep the same kernel.
        lambda: pb.place(problem, "fsnr-svm", budget, C=500, gamma=500 * hours / 6),
    )
    assert len(placement.buses) == budget


@full
def test_svm_selector_on_a_second_core(versus):
    problem = ready("ieee34", "utility")

    def search(count):
        with using_cores(count):
            return pb.place(problem, "fsnr-svm", C=1000, gamma=24.5)

    two, one = versus(
        "SVM selector loop, IEEE 34, utility, two cores",
        lambda: search(2),
        lambda: search(1),
        "one core",
        baseline_kind="ours",
    )
    assert two == one


@full
def test_first_use_compilation(versus, tmp_path):
    code = (
        "import numpy as np; from pmubench.svm.score import CrossValidation;"
        "a, b = np.arange(8).reshape(2, 4);"
        "validation = CrossValidation(np.arange(8) % 2, [(a, b), (b, a)], overlapping=True);"
        "print(validation.score(np.arange(8.)[:, None] % 2, 1, 1))"
    )

    def start():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.run(
            [sys.executable, "-c", code], env=environment, capture_output=True, check=True
        ).stdout

    printed, _ = versus("First use of the SVM score in a new process, which compiles it", start)
    assert float(printed) == 1
