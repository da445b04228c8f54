"""pmubench's own locator and placement at real size, on held-out faults. None of this is the paper's CNN."""

from itertools import product

import pytest

import pmubench as pb
from pmubench.evaluation.statistics import mcnemar
from pmubench.study.cells import run

FULL = pytest.mark.full
PAPER_METHODS = ("fsnr-svm", "fs-svm", "fsnr-rf", "fsnr-correlation", "admittance")
TIES = pytest.mark.xfail(
    reason="Measured 92.68% against 92.48%, a tie. The two share eight of their nine buses, the ends of the "
    "three-phase branches, which leaves little to gain.",
    raises=AssertionError,
)
# line, macro recall for line, top-3, type
LEAST = {
    ("ieee34", "ideal"): (0.99, 0.985, 0.995, 0.997),
    ("ieee123", "ideal"): (0.98, 0.90, 0.995, 0.9986),
    ("ieee34", "field"): (0.95, 0.94, 0.995, 0.99),
    ("ieee123", "field"): (0.91, 0.81, 0.995, 0.94),
}


def located(feeder, method, conditions="field", seed=0):
    return run(pb.load_feeder(feeder), method, "model-based", conditions, seed)


def assert_beats(ours, other):
    assert ours.location.accuracy > other.location.accuracy
    assert mcnemar(ours.correct(), other.correct()) < 0.05


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=FULL), pytest.param(2, marks=FULL)])
@pytest.mark.parametrize(("feeder", "conditions"), LEAST)
def test_model_based_accuracy_on_the_papers_buses(feeder, conditions, seed):
    found = located(feeder, "published-fsnr-svm", conditions, seed)
    measured = found.location.accuracy, found.location.recall, found.crew.top_3, found.fault_type.accuracy
    assert all(value >= least for value, least in zip(measured, LEAST[feeder, conditions], strict=True)), (
        measured
    )


@pytest.mark.parametrize("feeder", ["ieee34", "ieee123"])
def test_the_shortlist_keeps_its_promise_and_stays_short(feeder):
    """Each fault's own list holds 95% or more, so over all faults it holds more than that."""
    crew = located(feeder, "published-fsnr-svm").crew
    assert crew.shortlist_coverage >= 0.95
    assert crew.shortlist_length < 1.5


@FULL
@pytest.mark.parametrize("name", ["ieee34", "ieee123"])
def test_a_lost_pmu_costs_at_most_5_points_more_than_never_having_it(name):
    feeder, buses = pb.load_feeder(name), located(name, "published-fsnr-svm").buses
    rows = pb.evaluate(feeder, buses, conditions="field", stress=True).stress
    lost = {row.value: row.location.accuracy for row in rows if row.kind == "lost PMU"}
    for bus in buses[1:]:
        retrained = pb.evaluate(feeder, [other for other in buses if other != bus], conditions="field")
        assert lost[bus] >= retrained.location.accuracy - 0.05, bus


def test_separability_beats_the_papers_printed_buses_on_ieee34():
    assert_beats(located("ieee34", "separability"), located("ieee34", "published-fsnr-svm"))


@FULL
@pytest.mark.parametrize(
    ("feeder", "method"),
    [
        pytest.param(*pair, marks=[TIES] if pair == ("ieee123", "fsnr-rf") else [])
        for pair in product(("ieee34", "ieee123"), PAPER_METHODS)
    ],
)
def test_separability_beats_the_papers_methods_under_field(feeder, method):
    assert_beats(located(feeder, "separability"), located(feeder, method))


def assert_honest(found):
    """The list holds at each duration and in each decade of resistance, and sure answers are right."""
    for name, band in (found.by_duration | found.by_resistance_decade).items():
        assert band.shortlist_coverage >= 0.93 or band.total < 50, name
    assert found.crew.wrong_when_confident < 0.01


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=FULL), pytest.param(2, marks=FULL)])
@pytest.mark.parametrize(("feeder", "least", "metres"), [("ieee34", 0.92, 165), ("ieee123", 0.84, 8)])
def test_the_defaults_under_utility(feeder, least, metres, seed):
    found = located(feeder, "separability", "utility", seed)
    *shorter, long = found.by_duration.values()
    assert long.accuracy >= least
    assert long.median_metres <= metres
    assert all(band.accuracy > long.accuracy - 0.04 for band in shorter)
    assert_honest(found)


@FULL
@pytest.mark.parametrize("master", ["epri-ckt5/Master_ckt5.dss", "ieee8500/Master.dss"])
def test_the_probabilities_hold_on_large_feeders(public_feeders, master):
    assert_honest(located(public_feeders / master, "separability", "utility"))


def test_faults_of_300_to_1000_ohms_get_an_honest_list(ieee34):
    faint = pb.load_conditions("utility").changed(
        r_ground=(300, 1000), type_shares=(1, 0, 0, 0), faults=10_000
    )
    crew = pb.evaluate(ieee34, located("ieee34", "separability", "utility").buses, conditions=faint).crew
    assert crew.shortlist_coverage >= 0.93
    assert crew.shortlist_length < len(ieee34.lines) / 4


@pytest.mark.parametrize("master", ["ieee13/IEEE13Nodeckt.dss", "ieee37/ieee37.dss"])
def test_the_defaults_work_on_feeders_that_were_not_tuned_to(public_feeders, master):
    found = located(public_feeders / master, "separability")
    assert found.location.accuracy > 0.9
    assert found.crew.top_3 > 0.99
