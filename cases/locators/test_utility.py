"""The model-based locator on the feeder as it really is, with sensors that are mixed or miswired."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pmubench as pb
from pmubench.locators.interface import Verdict
from pmubench.locators.states import chosen_states, likeliest_state
from pmubench.simulation import UTILITY, draw_events

BUSES = ["808", "814", "852", "848"]
FEW = UTILITY.changed(faults=12_000)


@pytest.fixture(scope="module")
def model(ieee34):
    return pb.train(ieee34, BUSES, conditions=FEW)


@pytest.fixture(scope="module")
def events(ieee34):
    return draw_events(ieee34, FEW, 0, "test", BUSES)


def rewired(records, order=slice(None), factors=1):
    before, during = (frames[..., order] * factors for frames in (records.before, records.during))
    return replace(records, before=before, during=during)


def named(answers, *sensors):
    return np.array(
        [getattr(answers.suspects.get(row), "sensors", None) == sensors for row in range(len(answers))]
    )


def listed(answers, lines):
    return (answers.ranked == lines[:, None]).argmax(axis=1) < answers.shortlist_length


def test_sensors_that_are_set_up_well_are_seldom_suspected(model, events):
    assert len(model.locator.predict(events.measure(BUSES)).suspects) < 0.01 * len(events)


@pytest.mark.parametrize("ratio", [1.2, 1 / 1.2, 2, 0.5, -1])
def test_a_wrong_current_ratio_gets_the_right_line_or_is_named(model, events, ratio):
    records = events.measure(BUSES)[:150]
    answers = model.locator.predict(
        rewired(records, factors=np.where(records.layout.following_currents, ratio, 1))
    )
    right = answers.line == events.faults.line[:150]
    assert np.mean(right | named(answers, "800")) > 0.9
    assert np.mean(right) > 0.85
    assert np.mean(named(answers, "800")) > 0.6


def test_two_swapped_pmus_are_named_and_cost_nothing(model, events):
    records, order = events.measure(BUSES)[:150], np.arange(18)
    one, other = (records.layout.of_sensor(bus) for bus in ("814", "848"))
    order[one], order[other] = order[other], order[one]
    answers = model.locator.predict(rewired(records, order))
    assert np.mean(named(answers, "814", "848")) > 0.9
    assert np.mean(answers.line == model.locator.predict(records).line) > 0.95


@pytest.mark.full
def test_sound_pmus_on_twin_branches_are_not_taken_for_swapped(ieee123):
    """Buses 300 and 450 see nearly the same, so a swap would explain any loose fit between them."""
    buses = ["83", "151", "300", "95", "250", "66", "56", "450"]
    events = draw_events(ieee123, UTILITY, 1, "test", buses)
    answers = pb.train(ieee123, buses, seed=1).locator.predict(events.measure(buses))
    true_line = answers.line_probabilities[np.arange(len(events)), events.faults.line]
    swapped = named(answers, "300", "450") | named(answers, "450", "300")
    assert swapped.sum() <= len(events) / 2000
    assert (true_line[swapped] > 1e-4).all()


def test_a_pmu_that_misses_the_fault_is_named_and_left_out(model, events):
    records = events.measure(BUSES)[:150]
    frozen = np.where(records.layout.of_sensor("852"), records.before, records.during)
    answers = model.locator.predict(replace(records, during=frozen))
    assert np.mean(named(answers, "852")) > 0.7
    assert len(answers.suspects) > 0.9 * 150  # the rest are at least called poor fits
    assert np.mean(listed(answers, events.faults.line[:150])) > 0.93


@pytest.mark.parametrize("channel", ["800.vb", "800.ia", "814.vc"])
def test_one_dead_channel_costs_little(model, events, channel):
    records = events.measure(BUSES)
    answers = model.locator.predict(records.without_channels(np.array(records.channels) == channel))
    assert np.mean(answers.line == events.faults.line) > 0.88
    assert np.mean(listed(answers, events.faults.line)) > 0.95


def test_a_source_far_weaker_than_the_files_changes_little(model, ieee34):
    weak = draw_events(ieee34, FEW.changed(source_impedance=(3, 3), faults=2000), 0, "test", BUSES)
    answers = model.locator.predict(weak.measure(BUSES))
    assert np.mean(answers.line == weak.faults.line) > 0.88


def test_a_poor_fit_is_called_so_and_still_gets_an_answer(model, ieee34):
    """The lines are up to a third longer or shorter than the model's."""
    strange = draw_events(ieee34, FEW.changed(impedance_error=0.35, faults=2000), 0, "test", BUSES)
    answers = model.locator.predict(strange.measure(BUSES))
    doubted = np.isin(np.arange(len(answers)), list(answers.suspects))
    assert 0.1 < doubted.mean() < 0.95
    assert np.mean(answers.fault_type == strange.faults.fault_type) > 0.95
    assert np.mean(answers.line == strange.faults.line) > 0.6
    assert not (answers.verdicts == Verdict.NO_FAULT).any()


def test_a_fault_of_uncertain_size_gets_a_wider_answer_that_holds_it(model, events):
    records, lines = events.measure(BUSES)[:100], events.faults.line[:100]
    level = records.phasors[:, :1]
    off = replace(records, during=level + 1.1 * (records.during - level), size_error=np.full(100, 0.1))
    unsure, sure = model.locator.predict(off), model.locator.predict(records)
    assert np.mean(listed(unsure, lines)) > 0.93
    spreads = [answers.position_spreads[np.arange(100), lines].mean() for answers in (unsure, sure)]
    assert spreads[0] > 1.2 * spreads[1]


def test_positions_lie_within_their_stated_spread(model, events):
    answers, faults = model.locator.predict(events.measure(BUSES)), events.faults
    on_line = np.arange(len(faults)), faults.line
    deviations = (answers.positions[on_line] - faults.position) / answers.position_spreads[on_line]
    assert 1.2 < np.quantile(np.abs(deviations), 0.95) < 2.1  # 1.96 for a normal distribution


@pytest.mark.parametrize(
    "added", [["recloser@l13"], ["meter@822"], ["fci@l8", "fci@l12", "fci@l26", "fci@l4"]]
)
def test_every_kind_of_sensor_adds_to_the_substation(ieee34, added):
    few = UTILITY.changed(faults=5000)
    alone, helped = (pb.evaluate(ieee34, sensors, conditions=few) for sensors in ([], added))
    assert helped.location.accuracy > alone.location.accuracy + 0.01
    assert helped.crew.shortlist_coverage > 0.93


@pytest.mark.parametrize("conditions", ["field", "ideal", "utility"])
def test_faults_of_a_megohm_give_a_result_and_no_crash(star, conditions):
    faint = pb.load_conditions(conditions).changed(r_fault=(1e6, 1e6), faults=400)
    found = pb.evaluate(star, ["a2"], conditions=faint)
    assert found.location.total == 60
    assert found.location.accuracy < 0.5 or conditions == "ideal"  # any noise hides a few milliamperes


def test_answers_do_not_depend_on_the_order_of_records(ieee34):
    """With so few sensors, every line could explain a record if its currents were free."""
    few, buses = UTILITY.changed(faults=3000), ["848"]
    locator = pb.train(ieee34, buses, conditions=few).locator
    records = draw_events(ieee34, few, 0, "test", buses).measure(buses)
    order = np.random.default_rng(0).permutation(len(records))
    straight, shuffled = locator.predict(records), locator.predict(records[order])
    assert shuffled.line_probabilities == pytest.approx(straight.line_probabilities[order], abs=1e-6)


def test_lines_that_were_ruled_out_are_searched_outward_from_the_answer(model, ieee34):
    records = pb.simulate(ieee34, [pb.Fault("l2", "AG")], BUSES).measure(BUSES)
    (probabilities,) = model.locator.predict(records).line_probabilities
    a_metre = [probabilities[ieee34.lines.index(it)] / ieee34.line(it).metres for it in ("l9", "l16", "l23")]
    assert 1e-8 > a_metre[0] > 1.001 * a_metre[1] > 1.001**2 * a_metre[2]


def test_a_model_of_format_1_locates_as_well_as_it_did(star):
    """The sample was trained by version 0.1.0, which got all of the same faults right."""
    model = pb.read_model(Path(__file__).parents[1] / "cli" / "samples" / "model-based.h5")
    events = draw_events(star, model.conditions, model.seed, "test", model.buses)
    assert np.mean(model.locator.predict(events.measure(model.buses)).line == events.faults.line) == 1


def test_a_section_that_a_tie_switch_has_moved_gets_a_message_that_names_a_switch(ieee123):
    buses, few = ["83", "95", "151", "300", "450"], UTILITY.changed(faults=5000)
    switched = pb.load_feeder("ieee123", open="sw5", close="sw7")
    events = draw_events(switched, few.changed(faults=2000), 0, "test", buses)
    answers = pb.train(ieee123, buses, conditions=few).locator.predict(events.measure(buses))
    blamed = np.array(
        [row in answers.suspects and "switch" in answers.suspects[row].reason for row in range(len(events))]
    )
    moved = np.isin(events.faults.line, [switched.lines.index(f"l{number}") for number in range(100, 114)])
    wrong = answers.line != events.faults.line
    assert moved.sum() > 20
    assert np.mean((blamed | ~wrong)[moved]) > 0.9
    assert answers.line_probabilities[answers.verdicts == Verdict.DOES_NOT_FIT].max() < 0.9


def test_a_model_with_two_switching_states_says_which_fits(ieee123, tmp_path):
    buses, few = ["83", "95", "151", "300", "450"], UTILITY.changed(faults=5000)
    trained = pb.train(ieee123, buses, conditions=few, states=["open sw5 close sw7"])
    pb.write_model(tmp_path / "model.h5", trained)
    states = chosen_states(pb.read_model(tmp_path / "model.h5"))
    assert chosen_states(states[0], ["SW5"], ["line.sw7"])[0].feeder.opened == ("sw5",)
    with pytest.raises(pb.InputError, match="states are: the feeder file's own; open sw5, close sw7"):
        chosen_states(states[0], ["sw5"])
    for true, state in enumerate(states):
        events = draw_events(state.feeder, few.changed(faults=400), 0, "test", buses)
        answers = [each.locator.predict(events.measure(buses)) for each in states]
        found = [likeliest_state(states, answers, record)[0] for record in range(len(events))]
        assert np.mean(np.equal(found, true)) > 0.9
