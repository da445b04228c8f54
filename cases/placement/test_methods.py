"""The paper's methods and the baselines, each against a plain version of itself."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import pmubench as pb
from pmubench.errors import Declined
from pmubench.features import correlation_score
from pmubench.feeder.topology import bus_graph
from pmubench.placement import limits
from pmubench.placement.accuracy import Classifier
from pmubench.placement.admittance import Coupling
from pmubench.placement.forest import ForestAccuracy
from pmubench.placement.published import TABLE_IV
from pmubench.placement.search import Plain, fsnr
from pmubench.placement.svm import SvmAccuracy, tuned
from pmubench.simulation import draw_events
from pmubench.study.placing import placed
from pmubench.workers import using_cores

METHODS = ["fsnr-svm", "fs-svm", "fsnr-rf", "fsnr-correlation", "admittance", "feeder-ends", "random"]


@pytest.fixture(scope="module")
def small(star):
    """A quarter of the star's samples, with noise, so that the scores differ and take milliseconds."""

    def draw(*arguments):
        events = draw_events(*arguments)
        return replace(events, faults=events.faults[::4], point=events.point[::4], during=events.during[::4])

    return replace(pb.placement_problem(star, "field"), draw=draw)


def accuracy(problem, classifier, labels=None):
    labels = problem.labels if labels is None else labels

    def score(buses):
        return np.mean(
            cross_val_predict(classifier, problem.features(buses), labels, cv=problem.folds) == labels
        )

    return Plain(score)


def assert_same_search(found, expected, tolerance=1e-9):
    assert [step.buses for step in found.steps] == [step.buses for step in expected.steps]
    assert [step.score for step in found.steps] == pytest.approx(
        [step.score for step in expected.steps], abs=tolerance
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_method_honours_required_and_forbidden_buses(small, method):
    problem = replace(small, required=("sub", "t1"), candidates=("a1", "b1", "s1"))
    buses = pb.place(problem, method, 4).buses
    assert buses[:2] == ("sub", "t1")
    assert len(set(buses[2:]) & {"a1", "b1", "s1"}) == 2
    assert pb.place(problem, method, 2).buses == ("sub", "t1")
    assert len(pb.place(problem, method, 5).buses) == 5


@pytest.mark.parametrize("method", ["fsnr-svm", "fs-svm"])
def test_the_raced_svm_search_is_the_unraced_one_on_any_number_of_cores(small, method):
    expected = fsnr(small, Plain(SvmAccuracy(small, 100, 10)), 4, refine=method == "fsnr-svm")
    for cores in (1, 3):
        with using_cores(cores):
            assert_same_search(pb.place(small, method, 4, C=100, gamma=10), expected)


def test_the_svm_search_scores_as_the_same_search_on_scikit_learn_does(small):
    found, expected = (
        pb.place(small, "fsnr-svm", 4, C=100, gamma=10),
        fsnr(small, accuracy(small, SVC(C=100, gamma=10)), 4),
    )
    assert [step.score for step in found.steps] == pytest.approx(
        [step.score for step in expected.steps], abs=0.002
    )


def test_the_raced_svm_search_is_the_unraced_one_on_ieee123(ieee123):
    problem = pb.placement_problem(ieee123, "ideal")
    problem = replace(problem, candidates=("40", "44", "47", "83", "95", "101", "105", "250"))
    raced, whole = SvmAccuracy(problem, 500, 500), SvmAccuracy(problem, 500, 500)
    found = fsnr(problem, raced, 6)
    assert_same_search(found, fsnr(problem, Plain(whole), 6))
    assert found.swaps
    assert sum(raced.models) < sum(whole.models)


def test_the_search_on_ieee123_solves_under_a_twentieth_of_the_pairs_that_scikit_learn_would(ieee123):
    problem = pb.placement_problem(ieee123, "ideal")
    score = SvmAccuracy(replace(problem, candidates=problem.candidates[::3]), 500, 500)
    with using_cores(2):
        fsnr(score.problem, score, 9)
    assert np.mean(score.models) < 5 * (118 * 117 // 2) / 20


@pytest.mark.parametrize("feeder", ["ieee34", "ieee123"])
def test_fsnr_svm_reaches_995_in_1000_with_the_papers_number_of_pmus(request, feeder):
    placement = placed(request.getfixturevalue(feeder), "fsnr-svm", "ideal")
    assert len(placement.buses) == len(TABLE_IV[feeder]["fsnr-svm"])
    assert placement.steps[-1].score >= 0.995


def test_the_grid_search_fills_in_only_what_is_not_given_and_scales_gamma_to_the_budget(small):
    assert tuned(small, 3, C=7)[0] == 7
    assert tuned(small, 3, gamma=7)[1] == 7
    (C, narrow), (same_C, wide) = tuned(small, 3), tuned(small, 7)
    assert (C, narrow) == (same_C, pytest.approx(2 * wide, rel=0.01))
    assert pb.place(small, "fsnr-svm", 3).settings["gamma"] == narrow


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_the_svm_as_the_text_words_it_is_plain_scikit_learn(small):
    def first_score(**options):
        return pb.place(small, "fsnr-svm", 1, C=10, gamma=10, **options).steps[0].score

    machine, joint = SVC(C=10, gamma=10), small.labels * 11 + small.fault_types
    assert first_score(multiclass="one-vs-rest") == accuracy(small, OneVsRestClassifier(machine))(["sub"])
    assert first_score(label="line-and-type") == accuracy(small, machine, joint)(["sub"])


def test_any_scikit_learn_classifier_can_be_the_score(small):
    neighbour = KNeighborsClassifier(1)
    assert_same_search(
        fsnr(small, Classifier(small, neighbour), 3), fsnr(small, accuracy(small, neighbour), 3)
    )


def test_the_raced_forest_search_is_the_unraced_one(small):
    raced, whole = (ForestAccuracy(small, np.random.default_rng(0)) for _ in range(2))
    assert_same_search(fsnr(small, raced, 3), fsnr(small, Plain(whole), 3))


def test_a_forests_verdict_on_a_sample_does_not_depend_on_which_others_it_judges(ieee123):
    problem = pb.placement_problem(ieee123, "ideal")
    score, features = ForestAccuracy(problem, np.random.default_rng(0)), problem.features(["83", "151"])
    whole = score.cross_validate(features, len(features), np.zeros(len(features)))
    suspects_first = score.cross_validate(features, whole.errors, 1.0 * whole.wrong)
    assert suspects_first.models > whole.models
    assert np.array_equal(suspects_first.wrong, whole.wrong)
    assert score.cross_validate(features, 0, 1.0 * whole.wrong).models == 1


def test_the_forest_differs_from_scikit_learns_no_more_than_two_seeds_of_that_do(small):
    features = small.features(["a2", "b2"])
    theirs = [
        cross_val_predict(RandomForestClassifier(random_state=seed), features, small.labels, cv=small.folds)
        != small.labels
        for seed in (0, 1)
    ]
    ours = ForestAccuracy(small, np.random.default_rng(0)).cross_validate(
        features, len(features), np.zeros(len(features))
    )
    disagreements = np.sum(theirs[0] != theirs[1])
    assert np.sum(ours.wrong != theirs[0]) <= disagreements + 3 * np.sqrt(2 * disagreements)
    assert abs(ours.errors - theirs[0].sum()) <= 3 * np.sqrt(disagreements)


def test_the_correlation_search_is_equation_9_evaluated_afresh(ieee34):
    problem = pb.placement_problem(ieee34, "ideal")
    expected = fsnr(problem, Plain(lambda buses: correlation_score(problem.features(buses))), 5)
    assert_same_search(pb.place(problem, "fsnr-correlation"), expected)


@pytest.mark.parametrize("loads", [True, False])
def test_the_admittance_search_is_its_objective_evaluated_afresh(ieee34, loads):
    network, problem = ieee34.network, pb.placement_problem(ieee34, "ideal")
    y = (network.admittance if loads else network.unloaded_admittance).toarray()

    def objective(buses):
        a = np.array([bus in buses and phase <= 3 for bus, phase in network.nodes])
        return -np.linalg.svd(y[a][:, ~a] @ np.linalg.inv(y[~a][:, ~a]), compute_uv=False)[0]

    assert_same_search(
        pb.place(problem, "admittance", loads=loads), fsnr(problem, Plain(objective), 5, False), 1e-7
    )
    expected = [objective(("800", "822", bus)) for bus in ("810", "820", "890", "864")]
    assert Coupling(problem, loads).values(("800", "822"), ("810", "820", "890", "864")) == pytest.approx(
        expected
    )
    assert "events" not in vars(problem)


@pytest.mark.parametrize("name", ["ieee34", "ieee123"])
def test_admittance_lands_on_or_beside_three_quarters_of_table_iv(request, name):
    feeder = request.getfixturevalue(name)
    chosen = pb.place(pb.placement_problem(feeder), "admittance").buses
    near = set(chosen) | nx.node_boundary(bus_graph(feeder), chosen)
    assert np.mean([bus in near for bus in TABLE_IV[name]["admittance"][1:]]) >= 0.75


def test_feeder_ends_takes_the_longest_uncovered_branch_and_a_flat_score_does_the_same(star):
    problem = pb.placement_problem(star)
    assert pb.place(problem, "feeder-ends", 5).buses == ("sub", "a2", "b2", "c2", "s1")
    assert fsnr(problem, Plain(lambda buses: 1.0), 5).buses == ("sub", "a2", "b2", "c2", "s1")


def test_random_buses_follow_the_seed(ieee34):
    first, again, other = (
        pb.place(pb.placement_problem(ieee34, seed=seed), "random").buses for seed in (0, 0, 1)
    )
    assert first == again != other


@pytest.mark.parametrize("method", METHODS[:4])
def test_a_feeder_too_large_is_declined_before_anything_is_simulated(star, method, monkeypatch):
    monkeypatch.setattr(limits, "MOST_LINES", 8)
    problem = pb.placement_problem(star)
    with pytest.raises(Declined, match=f"too large for {method}.*separability"):
        pb.place(problem, method, 3)
    assert "events" not in vars(problem)


@pytest.mark.full
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("conditions", ["ideal", "field"])
@pytest.mark.parametrize("master", ["ieee13/IEEE13Nodeckt.dss", "ieee37/ieee37.dss"])
def test_a_method_works_on_a_public_feeder(public_feeders, master, conditions, method):
    placement = pb.place(pb.placement_problem(pb.load_feeder(public_feeders / master), conditions), method, 3)
    assert len(placement.buses) == 3
    assert not placement.steps or placement.steps[-1].score > placement.steps[0].score
