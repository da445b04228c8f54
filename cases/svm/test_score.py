"""The lazy score against scikit-learn's `SVC`, sample by sample."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.svm import SVC

import pmubench as pb
from pmubench.placement.published import TABLE_IV
from pmubench.placement.svm import cross_validation
from pmubench.svm.grid import grid_search
from pmubench.svm.score import CrossValidation
from pmubench.workers import using_cores


def blobs(sizes, columns=5, spread=1.0, twins=1, seed=0):
    """Gaussian classes. With `twins`, each sample comes that many times, nearly the same, as hours do."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    features = rng.normal(size=(len(sizes), columns))[labels] + spread * rng.normal(
        size=(len(labels), columns)
    )
    order = rng.permutation(np.repeat(np.arange(len(labels)), twins))
    features = features[order] + 3e-3 * rng.normal(size=(len(order), columns))
    return features, labels[order], list(KFold(5).split(features))


def reference(features, labels, folds, C, gamma):
    return cross_val_predict(SVC(C=C, gamma=gamma), features, labels, cv=folds) != labels


PROBLEMS = {
    "overlapping": (blobs([100] * 10), 10, 0.2),
    "two-classes": (blobs([300, 200]), 1, 0.5),
    "classes-missing-from-folds": (blobs([200, 1, 2, 1, 3, 300]), 100, 0.1),
    "every-weight-at-its-limit": (blobs([100] * 6), 1e-3, 0.1),
    "ill-conditioned": (blobs([150] * 4, spread=2), 3000, 0.02),
    "more-free-vectors-than-a-newton-step-takes": (blobs([400, 400], columns=13, spread=5), 100, 0.003),
    "near-twins": (blobs([8] * 20, columns=3, twins=6), 500, 0.3),
    "near-twins-soft-margin": (blobs([8] * 20, columns=3, twins=6), 0.5, 0.3),
    "kernel-of-zeros": (blobs([100, 150, 250]), 1, 1e6),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_same_samples_are_wrong_as_in_scikit_learn(name):
    (features, labels, folds), C, gamma = PROBLEMS[name]
    wrong = CrossValidation(labels, folds).cross_validate(features, C, gamma).wrong
    assert (wrong != reference(features, labels, folds, C, gamma)).mean() <= 0.002


@pytest.mark.parametrize("name", PROBLEMS)
def test_training_all_pairs_at_once_changes_no_verdict_whatever_was_scored_before(name):
    (features, labels, folds), C, gamma = PROBLEMS[name]
    expected = CrossValidation(labels, folds).cross_validate(features, C, gamma).wrong
    at_once = CrossValidation(labels, folds, overlapping=True)
    assert np.array_equal(at_once.cross_validate(features, C, gamma).wrong, expected)
    for earlier_C in (C, 10 * C):
        at_once.cross_validate(features[:, 1:], earlier_C, gamma, most_errors=0)
        assert np.array_equal(at_once.cross_validate(features, C, gamma).wrong, expected)


def test_training_all_pairs_at_once_leaves_few_to_train_again():
    features, labels, folds = blobs([20] * 30)
    at_once, machines = CrossValidation(labels, folds, overlapping=True), 5 * 30 * 29 // 2
    whole = at_once.cross_validate(features, 100, 0.1)
    assert machines <= whole.models < 1.03 * machines
    cut = at_once.cross_validate(features, 100, 0.1, most_errors=3)
    assert cut.errors > 3
    assert whole.wrong[cut.wrong].all()


@pytest.mark.parametrize(
    ("feeder", "conditions", "pmus", "C", "gamma"),
    [
        ("ieee34", "ideal", 5, 1500, 500),
        ("ieee34", "ideal", 2, 30000, 3000),
        ("ieee34", "utility", 3, 1000, 25),
        ("ieee123", "ideal", 1, 500, 500),
        ("ieee123", "ideal", 9, 500, 500),
        pytest.param("ieee34", "field", 5, 1000, 50, marks=pytest.mark.full),
        pytest.param("ieee34", "field", 2, 30000, 50, marks=pytest.mark.full),
        pytest.param("ieee123", "field", 9, 30000, 36, marks=pytest.mark.full),
    ],
)
def test_the_score_of_real_faults_is_scikit_learns_to_a_fifth_of_a_point(
    request, feeder, conditions, pmus, C, gamma
):
    problem = pb.placement_problem(request.getfixturevalue(feeder), conditions)
    features = problem.features(TABLE_IV[feeder]["fsnr-svm"][:pmus])
    expected = 1 - reference(features, problem.labels, problem.folds, C, gamma).mean()
    assert cross_validation(problem).score(features, C, gamma) == pytest.approx(expected, abs=0.002)


def test_labels_may_be_words_and_training_parts_may_leave_samples_out():
    features, labels, folds = blobs([100] * 3)
    words, folds = np.array(["pear", "fig", "apple"])[labels], [(train[::2], test) for train, test in folds]
    wrong = CrossValidation(words, folds).cross_validate(features, 10, 0.2).wrong
    assert np.array_equal(wrong, reference(features, words, folds, 10, 0.2))


def test_a_table_of_distances_gives_the_same_verdicts_as_the_columns():
    features, labels, folds = blobs([60] * 6, columns=70, spread=4)
    validation = CrossValidation(labels, folds)
    by_table = validation.cross_validate(validation.distances(features), 10, 1e-3)
    assert by_table.errors > 0
    assert np.array_equal(by_table.wrong, validation.cross_validate(features, 10, 1e-3).wrong)


@pytest.mark.parametrize("C", [3, 500])
def test_proving_votes_saves_training_and_changes_no_verdict(C, monkeypatch):
    features, labels, folds = blobs([4] * 30, columns=3, spread=0.3, twins=5)
    validation = CrossValidation(labels, folds)
    proven = validation.cross_validate(features, C, 0.5)
    monkeypatch.setattr("pmubench.svm.votes.find_clusters", lambda *arguments: None)
    trained = validation.cross_validate(features, C, 0.5)
    assert trained.models == 5 * 30 * 29 // 2
    assert proven.models < trained.models / 2
    assert np.array_equal(proven.wrong, trained.wrong)


def test_a_trial_stops_one_error_past_its_limit_and_not_before():
    features, labels, folds = blobs([30] * 20)
    validation = CrossValidation(labels, folds)
    whole = validation.cross_validate(features, 10, 0.2)
    assert np.array_equal(
        validation.cross_validate(features, 10, 0.2, whole.errors, whole.wrong).wrong, whole.wrong
    )
    cut = validation.cross_validate(features, 10, 0.2, 3, whole.wrong)
    assert cut.errors == 4
    assert whole.wrong[cut.wrong].all()
    assert cut.models < whole.models / 4


@pytest.mark.parametrize("cores", [1, 3])
@pytest.mark.parametrize("spread", [1.0, 0.01], ids=["one-best", "ties"])
def test_the_grid_search_picks_what_gridsearchcv_picks(spread, cores):
    features, labels, folds = blobs([50] * 4, spread=spread)
    grid = {"C": [0.01, 1, 100], "gamma": [0.01, 0.1, 3]}
    expected = GridSearchCV(SVC(), grid, cv=folds, refit=False).fit(features, labels)
    with using_cores(cores):
        tuned = grid_search(CrossValidation(labels, folds), features, grid["C"], grid["gamma"])
    assert {"C": tuned.C, "gamma": tuned.gamma} == expected.best_params_
    assert tuned.accuracy == pytest.approx(expected.best_score_)


def test_the_grid_search_can_take_the_first_setting_within_a_standard_error():
    features, labels, folds = blobs([100] * 4)
    Cs = [1e-3, 0.03, 0.1, 0.3, 1, 3, 10]
    errors = np.array([reference(features, labels, folds, C, 0.02).sum() for C in Cs])
    expected = np.argmax(errors <= errors.min() + np.sqrt(errors.min()))
    assert 0 < expected < errors.argmin()
    assert (
        Cs[expected] == grid_search(CrossValidation(labels, folds), features, Cs, [0.02], standard_errors=1).C
    )


def test_bad_input_is_refused_before_it_reaches_compiled_code():
    features, labels, folds = blobs([10, 10])
    validation = CrossValidation(labels, folds)
    with pytest.raises(pb.InputError, match="every sample exactly once"):
        CrossValidation(labels, folds[1:])
    for bad in (features[1:], features * np.nan):
        with pytest.raises(pb.InputError, match="finite numbers"):
            validation.score(bad, 1, 1)
    for C in (0, -1, np.nan, np.inf, "big"):
        with pytest.raises(pb.InputError, match="C must be a positive number"):
            validation.score(features, C, 1)
    with pytest.raises(pb.InputError, match="Use fewer samples"):
        CrossValidation(np.arange(40_000) % 2, list(KFold(2).split(np.empty(40_000))))
