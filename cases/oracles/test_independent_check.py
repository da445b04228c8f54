"""The promises under `utility`, on recordings that pmubench's simulator did not make.

A promise fails if a locator that kept it would do this badly less than once in a hundred samples.
"""

from functools import cache

import numpy as np
import pytest
from scipy.stats import binom, norm

import pmubench as pb
from cases.oracles.independent_faults import (
    ct_ratio,
    locate_all,
    reversed_polarity,
    swapped_phases,
    swapped_pmus,
    write_faults,
)
from cases.oracles.perturbed_feeder import PerturbedFeeder
from cases.oracles.pmu_frames import p_class_frames, synthesised
from pmubench.feeder import master_file

CHANCE = 0.01
RIGHT_LINE = {"ieee34": 0.92, "ieee123": 0.84}
MEDIAN_METRES = {"ieee34": 165, "ieee123": 8}
LONG = (6, 30)  # cycles
WRONG_SET_UPS = {
    "CT ratio 1.2": (ct_ratio(1.2), "ratio"),
    "CT ratio 2": (ct_ratio(2), "ratio"),
    "polarity": (reversed_polarity, "polarity"),
    "PMUs swapped": (swapped_pmus, "swap"),
    "phases swapped": (swapped_phases, "swap"),
}


def full(*values, **marks):
    return pytest.param(*values, marks=pytest.mark.full, **marks)


SAMPLES = [("ieee34", 150), full("ieee34", 1000), full("ieee123", 1000)]


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """The default locator's answers, from the default placement."""

    @cache
    def model(name):
        feeder = pb.load_feeder(name)
        placement = pb.place(pb.placement_problem(feeder, "utility"), "separability", feeder.default_budget)
        return pb.train(feeder, placement.buses, conditions="utility")

    @cache
    def answers(name, count, **kind):
        folder = tmp_path_factory.mktemp(name)
        return locate_all(model(name), write_faults(name, model(name).buses, folder, count, seed=0, **kind))

    return answers


def assert_share(outcomes, at_least, of=""):
    found, count = sum(outcomes), len(outcomes)
    assert binom.cdf(found, count, at_least) >= CHANCE, f"{found} of {count} {of}; promised {at_least:.0%}"


def test_with_nothing_perturbed_the_reference_is_the_feeder_itself(ieee34):
    real = PerturbedFeeder(master_file("ieee34"), ieee34.lines)
    real.cut("l1", 0.3)
    real.solve()
    amperes = list(real.currents("800", ["line.l1"]).values())
    assert amperes == pytest.approx(ieee34.network.feed @ ieee34.network.voltages, rel=1e-6)


def test_the_window_passes_a_steady_phasor_and_blurs_a_step():
    frames = p_class_frames(synthesised([[1j], [3j]], starts=[0, 4], cycles=8))[0]
    assert frames[[0, 1, 2, 4, 5]] == pytest.approx([1j, 1j, 1j, 3j, 3j])
    # Half the step, and the image at twice the frequency, which half a window does not cancel.
    assert frames[3] == pytest.approx(2j - 1 / (2 * np.pi), abs=0.005)


@pytest.mark.parametrize(("name", "count"), SAMPLES)
def test_a_long_fault_is_put_on_the_right_line(answers, name, count):
    assert_share([answer.right for answer in answers(name, count, cycles=LONG)], RIGHT_LINE[name])


@pytest.mark.parametrize(("name", "count"), SAMPLES)
def test_the_median_error_of_a_long_fault_is_as_promised(answers, name, count):
    metres, most = [answer.metres_off for answer in answers(name, count, cycles=LONG)], MEDIAN_METRES[name]
    assert_share([off <= most for off in metres], 0.5, f"within {most} m (median {np.median(metres):.0f} m)")


@pytest.mark.parametrize(("name", "count"), SAMPLES)
def test_a_fault_of_three_cycles_costs_at_most_four_points(answers, name, count):
    pairs = zip(answers(name, count, cycles=LONG), answers(name, count, cycles=3), strict=True)
    lost = np.array([long.right - short.right for long, short in pairs])
    assert lost.mean() <= 0.04 + norm.isf(CHANCE) * lost.std(ddof=1) / count**0.5


DURATIONS = [
    ("ieee34", 150, LONG),
    ("ieee34", 150, 3),
    *(full(name, 1000, cycles) for name in RIGHT_LINE for cycles in (LONG, 3, 2)),
]


@pytest.mark.parametrize(("name", "count", "cycles"), DURATIONS, ids=str)
def test_the_shortlist_holds_the_fault_in_each_decade_of_resistance(answers, name, count, cycles):
    found = answers(name, count, cycles=cycles)
    assert_share([answer.listed for answer in found], 0.93)
    for decade in range(-3, 2):
        within = [answer for answer in found if np.floor(np.log10(answer.fault.ohms)) == decade]
        assert_share([answer.listed for answer in within], 0.93, f"from {10.0**decade:g} ohms")


@pytest.mark.parametrize(("name", "count", "cycles"), DURATIONS, ids=str)
def test_a_sure_answer_is_seldom_wrong(answers, name, count, cycles):
    assert_share([not answer.confidently_wrong for answer in answers(name, count, cycles=cycles)], 0.99)


@pytest.mark.full
def test_a_fault_that_the_breaker_ends_is_located_as_well(answers):
    assert_share([answer.right for answer in answers("ieee34", 300, cycles=LONG, trips=True)], 0.92)


@pytest.mark.full
@pytest.mark.parametrize(("wrong", "cause"), WRONG_SET_UPS.values(), ids=WRONG_SET_UPS)
def test_a_wrong_set_up_gets_the_right_line_or_its_cause(answers, wrong, cause):
    def names_cause(answer):
        return cause in (answer.refusal or " ".join(answer.located.notes)).lower()

    found = answers("ieee34", 100, cycles=LONG, wrong=wrong)
    assert_share([answer.right or names_cause(answer) for answer in found], 0.9)
