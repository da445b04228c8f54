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
    CrossValidation(problem.labels, problem.folds).cross_validate(problem.features([]), 1, 1, most_errors=0)
    return problem


class Unraced(Plain):
    """Every candidate in full, on all cores."""

    def values(self, kept, options):
        return in_threads(self, [(*kept, bus) for bus in options])


def plain_accuracy(problem, classifier):
    def score(buses):
        predicted = cross_val_predict(classifier, problem.features(buses), problem.labels, cv=problem.folds)
        return np.mean(predicted == problem.labels)

    return Unraced(score)


def beside_a_sample(versus, work, problem, score, plain, per_step, **labels):
    """Time the whole search, and `plain` on random candidates of each step. Returns both results."""
    budget, rng, found = problem.feeder.default_budget, np.random.default_rng(0), []
    sampled = -(-per_step * (budget - 1) // cores()) * cores()  # so that no core idles
    sets = sum(len(problem.candidates) - step for step in range(budget - 1))

    def sample():
        held = [found[0].steps[index % (budget - 1)].buses for index in range(sampled)]
        tried = [(*buses, str(rng.choice(sorted(set(problem.candidates) - set(buses))))) for buses in held]
        return dict(zip(tried, in_threads(plain, tried), strict=True))

    _, scores = versus(
        work,
        lambda: found.append(fsnr(problem, score, budget)),
        sample,
        baseline_scale=sets / sampled,
        baseline_kind="outside",
        note=f"the baseline scored {sampled} of the {sets} forward candidates, drawn evenly over the steps; "
        "its refinement is not counted",
        **labels,
    )
    return found[0], scores


@pytest.mark.parametrize(
    ("name", "conditions", "settings", "per_step", "target", "share"),
    [
        ("ieee123", "ideal", (500, 500), 1, 100, 0.05),
        ("ieee34", "ideal", (1500, 500), 1, 20, 0.5),
        pytest.param("ieee34", "ideal", (), 4, 20, 0.5, marks=full),
        pytest.param("ieee34", "field", (), 2, 20, 1, marks=full),
        pytest.param("ieee34", "utility", (), 2, 20, 1, marks=full),
    ],
    ids=["ieee123", "ieee34", "ieee34-tuned", "ieee34-field", "ieee34-utility"],
)
def test_svm_selector(versus, name, conditions, settings, per_step, target, share):
    problem = ready(name, conditions)
    C, gamma = tuned(problem, problem.feeder.default_budget, *settings)
    score, lines = SvmAccuracy(problem, C, gamma), len(problem.feeder.lines)
    placement, sample = beside_a_sample(
        versus,
        f"SVM selector loop, {TITLES[name]}, {conditions} (C {C:g}, gamma {gamma:g})",
        problem,
        score,
        plain_accuracy(problem, SVC(C=C, gamma=gamma)),
        per_step,
        baseline_name="the same search on scikit-learn's SVC",
        target=target,
    )
    assert np.mean(score.models) <= share * len(problem.folds) * lines * (lines - 1) / 2  # pairs solved
    for buses, expected in sample.items():
        assert score(buses) == pytest.approx(expected, abs=0.002)
        assert score(buses) <= placement.steps[len(buses) - 1].score


@full
def test_the_selectors_baseline_beside_mlxtend(versus):
    selection = pytest.importorskip("mlxtend.feature_selection")
    problem = ready("ieee34")
    problem, machine = replace(problem, candidates=problem.candidates[::5]), SVC(C=1500, gamma=500)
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
        baseline_kind="ours",  # it checks our baseline, and says nothing of pmubench's speed
        target=1,
    )
    theirs = [subset["avg_score"] for subset in selector.subsets_.values()]
    assert [step.score for step in placement.steps] == pytest.approx(theirs, abs=1e-4)  # a mean of folds
    ours = pb.place(problem, "fs-svm", 3, C=1500, gamma=500)
    assert [step.score for step in ours.steps] == pytest.approx(theirs, abs=0.002)


@full
@pytest.mark.parametrize("name", TITLES)
def test_grid_search(versus, name):
    problem = ready(name)
    features = problem.features(problem.candidates)
    gammas = [sharpness * features.shape[0] / features.shape[1] for sharpness in SHARPNESS_GRID]
    search = GridSearchCV(
        SVC(), {"C": C_GRID, "gamma": gammas}, cv=problem.folds, n_jobs=cores(), refit=False
    )
    with parallel_config("threading"):
        best, _ = versus(
            f"Grid search over C and gamma, {TITLES[name]}, all buses",
            lambda: grid_search(CrossValidation(problem.labels, problem.folds), features, C_GRID, gammas),
            lambda: search.fit(features, problem.labels),
            "GridSearchCV",
            baseline_kind="outside",
            target=5,
        )
    assert {"C": best.C, "gamma": best.gamma} == search.best_params_
    assert best.accuracy == pytest.approx(search.best_score_, abs=0.002)


def forest(problem):
    score = ForestAccuracy(problem, np.random.default_rng(0))
    score.cross_validate(problem.features([]), 0, np.zeros(len(problem.labels)))  # compiles
    return score


@full
@pytest.mark.parametrize(("name", "stride"), [("ieee34", 1), ("ieee123", 4)])
def test_forest_selector(versus, name, stride):
    problem = ready(name)
    problem, budget = replace(problem, candidates=problem.candidates[::stride]), problem.feeder.default_budget
    raced, whole = forest(problem), forest(problem)
    ours, theirs = versus(
        f"fsnr-rf, {TITLES[name]}, {len(problem.candidates)} candidates",
        lambda: fsnr(problem, raced, budget),
        lambda: fsnr(problem, Unraced(whole), budget),
        "the same search, scoring every candidate in full",
        baseline_kind="ours",
        target=1,
    )
    assert ours.steps == theirs.steps


@full
def test_forest_selector_beside_scikit_learn(versus):
    problem = ready("ieee123")
    score = forest(problem)
    _, sample = beside_a_sample(
        versus,
        "fsnr-rf, IEEE 123",
        problem,
        score,
        Classifier(problem, RandomForestClassifier(random_state=0)),
        per_step=1,
        baseline_name="the same search on scikit-learn's forest",
    )
    assert [score(buses) for buses in sample] == pytest.approx(list(sample.values()), abs=0.01)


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
    [(33, 6, 9), (66, 6, 9), (132, 2, 9), (132, 3, 9), (132, 6, 2), (132, 6, 5), (132, 6, 9), (132, 6, 20)],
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
    problem = ready("ieee123")

    def search(count):
        with using_cores(count):
            return pb.place(problem, "fsnr-svm", C=500, gamma=500)

    two, one = versus(
        "SVM selector loop, IEEE 123, two cores",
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
        "print(CrossValidation(np.arange(8) % 2, [(a, b), (b, a)]).score(np.arange(8.)[:, None] % 2, 1, 1))"
    )

    def start():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.run(
            [sys.executable, "-c", code], env=environment, capture_output=True, check=True
        ).stdout

    printed, _ = versus("First use of the SVM score in a new process, which compiles it", start)
    assert float(printed) == 1
