"""Khattak and Choudhry's claims, on their feeders and at their size."""

import pytest

import pmubench as pb
from pmubench.papers import CHECKS, Experiments
from pmubench.papers.fsnr.printed import FEEDERS, TABLE_V
from pmubench.placement.published import PAPER_BUDGETS, TABLE_IV
from pmubench.simulation import IDEAL
from pmubench.study.cells import run


@pytest.fixture(scope="module")
def experiments():
    return Experiments()


def marked(check):
    marks = [pytest.mark.full] if check.long else []
    if check.claim.known_gap:
        marks.append(pytest.mark.xfail(reason=check.claim.known_gap, raises=AssertionError, strict=True))
    return pytest.param(check, id=check.claim.id, marks=marks)


@pytest.mark.parametrize("check", [marked(check) for check in CHECKS])
def test_claim(experiments, check):
    finding = check.finding(experiments)
    assert finding.verdict == "holds", str(finding)


@pytest.mark.parametrize("feeder", FEEDERS)
def test_fsnr_svm_cross_validates_at_99_5_percent_with_the_papers_pmu_count(experiments, feeder):
    placement = experiments.placement(feeder, "fsnr-svm")
    assert len(placement.buses) == PAPER_BUDGETS[feeder]
    assert placement.steps[-1].score >= 0.995


@pytest.mark.parametrize(("feeder", "method"), TABLE_V)
def test_our_model_based_locator_reaches_the_cnns_printed_line_accuracy(experiments, feeder, method):
    """A result of this project's own locator on the printed buses, and no reproduction of the CNN."""
    found = run(experiments.feeders[feeder], f"published-{method}", "model-based", IDEAL)
    assert found.location.accuracy >= TABLE_V[feeder, method][0].accuracy


def test_the_cnn_learns_ieee34_in_one_epoch_on_a_third_of_the_faults(ieee34):
    """A reduced run. Guessing gets 4% of the lines and 10% of the types."""
    found = pb.evaluate(ieee34, TABLE_IV["ieee34"]["fsnr-svm"], "cnn", IDEAL.changed(faults=20_000), epochs=1)
    assert found.location.accuracy > 0.85
    assert found.fault_type.accuracy > 0.95
