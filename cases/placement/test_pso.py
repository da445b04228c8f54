"""The swarm as a placement method. The checks that every method meets are elsewhere."""

import pytest
from sklearn.model_selection import cross_val_predict
from sklearn.svm import SVC

import pmubench as pb


@pytest.fixture(scope="module")
def problem(ieee34):
    return pb.placement_problem(ieee34, conditions="ideal", seed=0, require=["848"], forbid=["810"])


def test_a_short_flight_fills_the_budget_reports_its_true_score_and_says_it_was_cut_short(problem):
    placement = pb.place(problem, "pso-svm", budget=4, particles=2, max_iter=1)
    assert placement.buses[:2] == ("800", "848")
    assert len(placement.buses) == 4
    assert "max_iter" in placement.note
    machine = SVC(C=placement.settings["C"], gamma=placement.settings["gamma"])
    predicted = cross_val_predict(
        machine, problem.features(placement.buses), problem.labels, cv=problem.folds
    )
    assert placement.settings["accuracy"] == pytest.approx((predicted == problem.labels).mean(), abs=0.002)


def test_a_budget_that_leaves_no_choice_needs_no_search(problem):
    everything = (*problem.required, *problem.candidates)
    assert pb.place(problem, "pso-svm", budget=2).buses == problem.required
    assert pb.place(problem, "pso-svm", budget=len(everything)).buses == everything
