"""Cho and Hoang's claims, on their feeder and at their size."""

import numpy as np
import pytest

from pmubench.papers.pso_svm.cached_run import reflectometry
from pmubench.papers.pso_svm.table_3 import REFLECTOMETRY_CLAIMS, findings

SEEDS = [pytest.param(seed, id=f"seed{seed}", marks=pytest.mark.full if seed else ()) for seed in range(5)]


@pytest.fixture(scope="module", params=SEEDS)
def outcome(request):
    return reflectometry(seed=request.param)


def marked(claim):
    gap = pytest.mark.xfail(reason=claim.known_gap, raises=AssertionError, strict=True)
    return pytest.param(claim, id=claim.id, marks=gap if claim.known_gap else ())


@pytest.mark.parametrize("claim", [marked(claim) for claim in REFLECTOMETRY_CLAIMS])
def test_claim(outcome, claim):
    (finding,) = (finding for finding in findings(outcome) if finding.claim == claim)
    assert finding.verdict == "holds", str(finding)


def test_4500_faults_train_and_1200_give_the_accuracy(outcome):
    assert (outcome.training_faults, outcome.test_faults) == (4500, 1200)
    for classifier in (outcome.pso, outcome.grid):
        assert np.sum(classifier.confusion) == 1200
        assert np.trace(classifier.confusion) / 1200 == classifier.accuracy
    assert len(outcome.grid.features) == 12


def test_the_sample_has_each_type_at_3_and_4_km_as_table_2_does(outcome):
    assert [row.km for row in outcome.sample] == [3, 4] * 10
    assert len({row.fault_type for row in outcome.sample}) == 10


def test_accuracy_falls_once_the_noise_drowns_the_sequence(outcome):
    by_level = {point.snr_db: point for point in outcome.noise}
    assert (by_level[30].pso, by_level[30].grid) == (outcome.pso.accuracy, outcome.grid.accuracy)
    assert max(by_level[-10].pso, by_level[-10].grid) < 0.9


def test_every_test_fault_is_ranged_to_within_one_bit(outcome):
    assert outcome.distance.worst_m < 99
    assert outcome.trace.read_km == pytest.approx(outcome.trace.fault_km, abs=0.025)


def test_another_feeder_measures_none_of_the_claims(outcome):
    other = outcome.model_copy(update={"paper_feeder": False})
    assert {finding.verdict for finding in findings(other)} == {"not run"}
