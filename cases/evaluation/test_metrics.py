"""Metrics and statistics, against scikit-learn, scipy and hand values."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, bootstrap
from sklearn import metrics as reference

from pmubench.evaluation import metrics
from pmubench.evaluation.answers import Answers
from pmubench.evaluation.records import UNANSWERED, Pairing
from pmubench.evaluation.statistics import holm, paired, wilson
from pmubench.simulation import Faults


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(UNANSWERED, 6)), min_size=2, max_size=60))
def test_classification_metrics_equal_scikit_learns(pairs):
    true, predicted = np.array(pairs).T
    ours, labels = metrics.classification(true, predicted, 7), np.unique(true)
    precision, recall, _, _ = reference.precision_recall_fscore_support(
        true, predicted, labels=labels, average="macro", zero_division=0
    )
    assert ours.accuracy == pytest.approx(reference.accuracy_score(true, predicted))
    assert (ours.precision, ours.recall) == pytest.approx((precision, recall))
    assert ours.f1 * (precision + recall) == pytest.approx(2 * precision * recall)
    matrix = reference.confusion_matrix(true, predicted, labels=[*range(7), UNANSWERED])
    assert (ours.confusion.matrix() == matrix[:7]).all()
    if len(labels) > 1:
        negatives = reference.multilabel_confusion_matrix(true, predicted, labels=labels)[:, 0]
        assert ours.specificity == pytest.approx(np.mean(negatives[:, 0] / negatives.sum(axis=1)))


@pytest.mark.parametrize(("right", "total"), [(0, 10), (10, 10), (3, 7), (8677, 9000)])
def test_interval_is_wilsons(right, total):
    assert wilson(right, total) == pytest.approx(
        tuple(binomtest(right, total).proportion_ci(method="wilson"))
    )


@pytest.mark.parametrize(("gained", "lost"), [(1, 0), (5, 5), (12, 30), (400, 300)])
def test_paired_test_is_exact_mcnemar(gained, lost):
    first = np.repeat([True, False, True], [gained, lost, 500])
    second = np.repeat([False, True, True], [gained, lost, 500])
    assert paired([first], [second]).p_value == pytest.approx(binomtest(gained, gained + lost).pvalue)


def test_paired_interval_agrees_with_a_paired_bootstrap():
    rng = np.random.default_rng(0)
    first = rng.random(3000) < 0.9
    second = first ^ (rng.random(3000) < 0.05)
    drawn = bootstrap((first * 1.0 - second,), np.mean, n_resamples=2000, method="percentile", rng=rng)
    assert paired([first], [second]).interval == pytest.approx(tuple(drawn.confidence_interval), abs=1e-3)


def test_identical_answers_do_not_differ():
    same = [np.arange(50) % 3 > 0]
    assert (paired(same, same).p_value, paired(same, same).interval) == (1, (0, 0))


def test_a_win_at_one_seed_of_three_is_not_significant():
    right, worse = np.ones(1000, bool), np.arange(1000) >= 100
    assert paired([right], [worse]).p_value < 1e-9
    assert paired([right] * 3, [worse, right, right]).p_value > 0.05
    assert paired([right] * 3, [worse] * 3).p_value < 1e-9


def test_a_win_at_every_seed_is_significant_however_much_its_size_varies():
    right = np.ones(1000, bool)
    assert paired([right] * 3, [np.arange(1000) >= wrong for wrong in (40, 50, 600)]).p_value < 1e-9


def test_holm_correction_has_hand_values():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


@given(st.lists(st.booleans(), max_size=70))
def test_pairing_keeps_every_bit(flags):
    flags = np.array(flags, bool)
    pairing = Pairing.of("faults", flags, ~flags)
    assert (pairing.correct("line", len(flags)) == flags).all()
    assert (pairing.correct("fault_type", len(flags)) == ~flags).all()


def test_crew_metrics_have_hand_values(star):
    label = star.lines.index
    true = np.array([label("a1")] * 4)
    faults = Faults(true, np.zeros(4, int), np.full(4, 0.5), np.array([0.5, 0.5, 7, 7]), np.ones(4))
    answers = Answers(
        line=np.array([label("a1"), label("a2"), label("c2"), UNANSWERED]),
        fault_type=np.zeros(4, int),
        position=np.array([0.6, 0.5, 0.5, 0.5]),
        place=np.array([0, 1, 3, 99]),
        shortlist_length=np.array([1, 1, 4, 2]),
    )
    crew = metrics.crew(star, faults, answers)
    assert (crew.top_3, crew.within_one_hop, crew.shortlist_coverage, crew.unanswered) == (0.5, 0.5, 0.5, 1)
    assert (crew.median_metres, crew.p95_metres) == pytest.approx((2000, 3800))  # of 200, 2000 and 4000
    by_ohms = metrics.by_resistance(faults, answers.line == true)
    assert {name: rate.accuracy for name, rate in by_ohms.items()} == {"0 to 1 ohm": 0.5, "5 to 10 ohm": 0}
