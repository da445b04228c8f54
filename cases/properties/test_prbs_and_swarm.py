"""What holds for every maximal-length sequence, and for the swarm on any fitness."""

import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pmubench.papers.pso_svm.prbs import BITS_PER_S, SAMPLES_PER_S, correlation, prbs, stimulus
from pmubench.svm.race import CrossValidated
from pmubench.svm.swarm import SearchSpace, fly, move
from pmubench.workers import using_cores

SAMPLES = 60
stages = st.integers(2, 11)
seeds = st.integers(0, 2**32 - 1)
unit = st.floats(0, 1)


@given(stages)
def test_the_sequence_has_maximal_length(stages):
    bits = prbs(stages)
    windows = {tuple(np.roll(bits, -start)[:stages]) for start in range(len(bits))}
    assert len(bits) == len(windows) == 2**stages - 1


@given(stages)
def test_the_sequence_has_one_more_high_bit_than_low(stages):
    assert set(prbs(stages)) == {-1, 1}
    assert prbs(stages).sum() == 1


@given(stages, st.integers(0, 5000))
def test_the_autocorrelation_has_two_values_and_peaks_at_the_delay(stages, delay):
    bits = prbs(stages)
    expected = np.where(np.arange(len(bits)) == delay % len(bits), 1, -1 / len(bits))
    assert correlation(bits, np.roll(bits, delay)) == pytest.approx(expected)


def test_the_stimulus_is_127_bits_at_1_mhz():
    assert (len(prbs()), BITS_PER_S) == (127, 1e6)
    assert len(stimulus()) / SAMPLES_PER_S == pytest.approx(127e-6)


@st.composite
def spaces(draw):
    items, low = draw(st.integers(1, 12)), draw(st.floats(1e-3, 10))
    size = draw(st.none() | st.integers(1, items))
    return SearchSpace(items, (low, low * draw(st.floats(1, 1e4))), (low / 7, low), size)


class Rugged:
    """A fitness with no structure, which favours small subsets and so tempts the swarm to an empty one."""

    def __init__(self, raced):
        self.raced, self.seen = raced, {}

    def __call__(self, choice, most_errors, suspects):
        errors = self.seen[choice] = zlib.crc32(repr(choice).encode()) % 20 + 3 * (len(choice.subset) - 1)
        return CrossValidated(
            np.arange(SAMPLES) < (min(errors, most_errors + 1) if self.raced else errors), models=1
        )


def flown(space, seed, raced=True, **options):
    fitness = Rugged(raced)
    return fly(
        fitness, SAMPLES, space, np.random.default_rng(seed), **{"patience": 4, **options}
    ), fitness.seen


@given(spaces(), seeds)
def test_the_best_fitness_never_worsens_and_is_the_best_seen(space, seed):
    flight, seen = flown(space, seed)
    assert np.all(np.diff(flight.errors) <= 0)
    assert flight.errors[-1] == seen[flight.best]
    assert (seen[flight.best], len(flight.best.subset)) == min((n, len(c.subset)) for c, n in seen.items())


@given(spaces(), seeds)
def test_every_choice_tried_is_within_the_ranges_and_never_empty(space, seed):
    for subset, C, gamma in flown(space, seed)[1]:
        assert subset
        assert set(subset) <= set(range(space.items))
        assert len(set(subset)) == (space.size or len(subset))
        assert space.C[0] <= C <= space.C[1]
        assert space.gamma[0] <= gamma <= space.gamma[1]


@given(arrays(float, 7, elements=st.floats(0, 0.5)))
def test_a_particle_with_every_bit_off_keeps_its_strongest(position):
    assert SearchSpace(5, (1, 2), (1, 2)).choice(position).subset == (position[:5].argmax(),)


@given(arrays(float, (3, 4, 5), elements=unit), arrays(float, (4, 5), elements=st.floats(-1e6, 1e6)), seeds)
def test_particles_stay_in_bounds_at_any_speed(places, velocity, seed):
    position, velocity = move(places[0], velocity, places[1], places[2, 0], np.random.default_rng(seed))
    assert np.all((position >= 0) & (position <= 1))
    assert np.all(np.abs(velocity) <= 1)


def test_a_move_has_the_papers_inertia_and_accelerations():
    rng, here = np.random.default_rng(0), np.full((2000, 1), 0.4)
    inertia = [move(here, here, here, here[0], rng)[1][0, 0] / 0.4 for _ in range(500)]
    assert (min(inertia), max(inertia)) == pytest.approx((0.1, 0.5), abs=0.01)
    for own, best in ((here + 0.1, here[0]), (here, here[0] + 0.1)):
        pull = move(here, 0 * here, own, best, rng)[1] / 0.1
        assert (pull.min(), pull.max()) == pytest.approx((0, 2), abs=0.01)


@given(spaces(), seeds)
def test_neither_racing_nor_the_cores_change_the_flight(space, seed):
    with using_cores(1):
        unraced, _ = flown(space, seed, raced=False)
    with using_cores(3):
        assert flown(space, seed)[0] == unraced


@given(st.integers(0, 30), st.integers(1, 10), seeds)
def test_the_swarm_stops_when_it_stalls_or_at_its_last_iteration(max_iter, patience, seed):
    def flat(choice, most_errors, suspects):
        return CrossValidated(np.ones(1, bool), models=1)

    space = SearchSpace(6, (1, 10), (1, 10), size=2)
    flight = fly(flat, 1, space, np.random.default_rng(seed), max_iter=max_iter, patience=patience)
    assert len(flight.errors) - 1 == min(max_iter, patience)
    assert flight.settled == (patience <= max_iter)
