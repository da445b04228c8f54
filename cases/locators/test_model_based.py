"""The model-based locator's behaviour. cases/paper/test_beyond_the_paper.py holds its accuracy."""

from dataclasses import replace

import numpy as np
import pytest

import pmubench as pb
from pmubench.locators.interface import Examples, Training, Verdict
from pmubench.locators.model_based import ModelBased
from pmubench.sensors import Measurements
from pmubench.simulation import FAULT_TYPES, FIELD, draw_events, fault_prior
from pmubench.simulation.faults import FAULTED_PHASES
from pmubench.workers import using_cores

BUSES = ("800", "848", "buspv1", "850", "854")
CONDITIONS = FIELD.changed(faults=14_000)


@pytest.fixture(scope="module")
def events(ieee34):
    return {part: draw_events(ieee34, CONDITIONS, 1, part, BUSES) for part in ("train", "validation", "test")}


def trained(events, buses=BUSES):
    examples = (
        Examples(events[part].measure(buses), events[part].faults) for part in ("train", "validation")
    )
    return ModelBased().fit(
        Training(events["train"].feeder, *examples, seed=0, conditions=events["train"].conditions)
    )


@pytest.fixture(scope="module")
def locator(events):
    return trained(events)


@pytest.fixture(scope="module")
def records(events):
    return events["test"].measure(BUSES)


@pytest.fixture(scope="module")
def predictions(locator, records):
    return locator.predict(records)


def test_probabilities_are_calibrated(predictions, events):
    confidence, right = (
        predictions.line_probabilities.max(axis=1),
        predictions.line == events["test"].faults.line,
    )
    for band in (confidence < 0.8, confidence >= 0.8):
        assert (
            abs(confidence[band].mean() - right[band].mean())
            < 3 * np.sqrt(right[band].var() / band.sum()) + 0.01
        )


def test_position_type_and_resistances_of_a_given_fault(locator, ieee34):
    answer = locator.predict(pb.simulate(ieee34, [pb.Fault("l5", "BCG", 0.4, 3.0, 7.0)]).measure(BUSES))
    assert (ieee34.lines[answer.line[0]], FAULT_TYPES[answer.fault_type[0]]) == ("l5", "BCG")
    assert answer.position[0] == pytest.approx(0.4, abs=0.02)
    assert (answer.r_fault[0], answer.r_ground[0]) == pytest.approx((3, 7), abs=0.3)


def test_channel_errors_of_voltages_and_the_angle_reference_do_not_matter(locator, records, predictions):
    turn = np.exp(0.7j) * np.where(np.arange(18) == 7, 1.001, 1)
    turned = locator.predict(replace(records, before=records.before * turn, during=records.during * turn))
    assert np.mean(turned.line == predictions.line) > 0.99


def test_a_quiet_record_is_no_fault(locator, records, ieee34):
    quiet = locator.predict(Measurements.of(records.layout, records.before[:, :8], records.before[:, 8:]))
    assert np.mean(quiet.verdicts == Verdict.NO_FAULT) > 0.999
    assert quiet.line_probabilities[0] == pytest.approx(fault_prior(ieee34, FIELD).sum(axis=1), rel=1e-3)


def test_real_faults_are_located(predictions):
    assert np.mean(predictions.verdicts == Verdict.LOCATED) > 0.998


def test_a_record_that_nothing_explains_does_not_fit(locator, records, events):
    """Each PMU but the substation's saw a fault on other phases."""
    phases = FAULTED_PHASES[events["test"].faults.fault_type]
    at_odds = (phases[:200] != phases[200:400]).any(axis=1)
    during = records.during[:200].copy()
    during[..., 6:] = records.before[:200, :, 6:] * (records.during / records.before)[200:400, :, 6:]
    answers = locator.predict(replace(records[:200], during=during))
    assert np.mean(answers.verdicts[at_odds] == Verdict.DOES_NOT_FIT) > 0.95


@pytest.mark.parametrize("lost", BUSES[1:])
def test_losing_a_pmu_costs_no_more_than_never_having_it(locator, records, events, lost):
    remaining, truth = [bus for bus in BUSES if bus != lost], events["test"].faults.line
    without = np.mean(locator.predict(records.without(lost)).line == truth)
    retrained = np.mean(trained(events, remaining).predict(events["test"].measure(remaining)).line == truth)
    assert without > retrained - 0.02


def test_it_answers_without_the_substation(locator, records, events):
    assert np.mean(locator.predict(records.without("800")).line == events["test"].faults.line) > 0.75


def test_no_data_at_all_does_not_fit(locator, records):
    dark = replace(records[:2], before=records.before[:2] * np.nan)
    assert locator.predict(dark).verdicts.tolist() == [Verdict.DOES_NOT_FIT] * 2


def test_other_pmus_are_refused(locator, events):
    with pytest.raises(pb.InputError, match=r"trained on PMUs at 800, .*848"):
        locator.predict(events["test"].measure(["848"]))


def test_a_restored_locator_on_one_core_gives_the_same_answers(locator, records, predictions, ieee34):
    with using_cores(1):
        again = ModelBased.restore(ieee34, locator.state()).predict(records)
    assert np.array_equal(again.line_probabilities, predictions.line_probabilities)
    assert again.suspects == predictions.suspects


def test_the_shortlist_of_a_doubtful_record_holds_half_of_its_probability():
    doubtful = pb.Predictions(
        np.array([[0.2, 0.39, 0.36, 0.05], [0, 0, 0.1, 0.9]]), np.zeros(2), shortlist_floor=0.45
    )
    assert doubtful.shortlist_length.tolist() == [2, 1]
