"""Metrics, against scikit-learn and hand values."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

import pmubench as pb
from cases.study.outsiders import Nearest
from pmubench.evaluation import metrics
from pmubench.evaluation.answers import score
from pmubench.evaluation.records import UNANSWERED, Pairing
from pmubench.locators import Verdict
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


@given(st.lists(st.booleans(), max_size=70))
def test_pairing_keeps_every_bit(flags):
    flags = np.array(flags, bool)
    pairing = Pairing.of("faults", flags, ~flags)
    assert (pairing.correct("line", len(flags)) == flags).all()
    assert (pairing.correct("fault_type", len(flags)) == ~flags).all()


@pytest.fixture
def scored(star):
    """Four faults in the middle of a1: right, next door, far off, and a poor fit with the right line."""
    label = star.lines.index
    ohms, grounded = np.array([0.5, 0.5, 7, 7]), np.array([0, 3, 0, 3])
    faults = Faults(np.full(4, label("a1")), grounded, np.full(4, 0.5), ohms, np.full(4, 4.0))
    stated = [{"a1": 1}, {"a2": 0.98, "a1": 0.02}, {"c2": 0.3, "c1": 0.28, "b1": 0.22, "a1": 0.2}, {"a1": 1}]
    probabilities = np.array([[row.get(line, 0.0) for line in star.lines] for row in stated])
    positions = np.full(probabilities.shape, 0.5)
    positions[0] = 0.6
    verdicts = np.array([Verdict.LOCATED] * 3 + [Verdict.DOES_NOT_FIT])
    batches = [
        pb.Predictions(probabilities[rows], grounded[rows], positions[rows], verdicts=verdicts[rows])
        for rows in (slice(1), slice(1, 4))
    ]
    return faults, score(star, batches, faults)


def test_crew_metrics_have_hand_values(star, scored):
    crew = metrics.crew(star, *scored)
    assert (crew.top_3, crew.within_one_hop, crew.shortlist_coverage, crew.unanswered) == (0.5, 0.5, 0.5, 1)
    assert (crew.median_metres, crew.p95_metres) == pytest.approx((2000, 3800))  # of 200, 2000 and 4000
    assert (crew.confident, crew.wrong_when_confident) == (3, 1 / 3)


def test_patrol_counts_every_fault_and_follows_a_poor_fit(star, scored):
    # A bell with a spread of 200 m is above the peak of one r times lower for 400 sqrt(2 (r^0.4 - 1)) m.
    ratios = [[0.98 / 0.02], [0.3 / 0.2, 0.28 / 0.2, 0.22 / 0.2]]
    by_hand = [400, *(400 * np.sqrt(2 * (np.power(likelier, 0.4) - 1)).sum() for likelier in ratios), 0]
    crew = metrics.crew(star, *scored)
    assert crew.patrol_mean_metres == pytest.approx(np.mean(by_hand), abs=0.1)
    assert crew.patrol_p90_metres == pytest.approx(np.percentile(by_hand, 90), abs=0.1)


def figures(bands):
    return {
        name: (it.total, it.accuracy, it.shortlist_coverage, it.median_metres) for name, it in bands.items()
    }


def test_bands_of_duration_and_resistance_have_hand_values(scored):
    faults, answers = scored
    assert figures(metrics.by_duration(np.array([2.9, 3, 6, 30]), *scored)) == {
        "0 to 3 cycles": (1, 1, 1, 200),
        "3 to 6 cycles": (1, 0, 0, 2000),
        "from 6 cycles": (2, 0, 0.5, 4000),
    }
    assert metrics.by_duration(None, *scored) == {}
    assert figures(metrics.by_resistance_decade(*scored)) == {  # 4.5, 0.5, 11 and 7 ohms
        "0.1 to 1 ohm": (1, 0, 0, 2000),
        "1 to 10 ohm": (2, 0.5, 0.5, 200),
        "10 to 100 ohm": (1, 0, 1, 4000),
    }
    by_ohms = metrics.by_resistance(faults, answers.line == faults.line)
    assert {name: rate.accuracy for name, rate in by_ohms.items()} == {"0 to 1 ohm": 0.5, "5 to 10 ohm": 0}


def test_a_pairing_counts_the_faults_of_each_operating_point(scored):
    faults, answers = scored
    pairing = metrics.pairing("digest", faults, np.array([7, 2, 7, 7]), answers)
    assert (pairing.point_faults, pairing.point_right) == ([1, 3], [0, 1])
    assert pairing.batches["median_metres"] == [200, 2000, 4000, *[None] * 7]


def test_an_evaluation_names_both_conditions_and_bands_the_faults_of_its_test(star, few):
    short = few.changed(name="short", cycles=(2, 18))
    found = pb.evaluate(star, ["a2", "b2"], Nearest, few, test_conditions=short)
    assert (found.conditions, found.trained_under) == ("short", "field")
    shares = [band.total / found.location.total for band in found.by_duration.values()]
    assert shares == pytest.approx(np.log([3 / 2, 6 / 3, 18 / 6]) / np.log(9), abs=0.07)
    assert sum(band.right for band in found.by_duration.values()) == found.location.right
