"""The sequence transform, the fault difference and the correlation score of equations 1 to 9."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pmubench.features import correlation_score, fault_difference, to_sequences, unit_columns

phasor = st.complex_numbers(max_magnitude=1e4)
three_phases = arrays(complex, (4, 3), elements=phasor)
seeds = st.integers(0, 2**32)


@st.composite
def matrices(draw, fewest=1):
    """(faults, 6 a block), with a shared part so that the blocks correlate."""
    rng, faults, blocks = (
        np.random.default_rng(draw(seeds)),
        draw(st.integers(2, 30)),
        draw(st.integers(fewest, 6)),
    )
    return rng.normal(size=(faults, 6 * blocks)) + draw(st.floats(0, 5)) * rng.normal(size=(faults, 1))


@given(three_phases)
def test_the_sequence_transform_inverts(phases):
    a = np.exp(2j * np.pi / 3)
    to_phases = np.array([[1, 1, 1], [1, a**2, a], [1, a, a**2]])
    assert to_sequences(phases) @ to_phases == pytest.approx(phases, abs=1e-9)


@given(three_phases, three_phases, phasor)
def test_the_sequence_transform_is_linear(first, second, factor):
    expected = to_sequences(first) + factor * to_sequences(second)
    assert to_sequences(first + factor * second) == pytest.approx(expected, abs=1e-6)


@given(phasor)
@pytest.mark.parametrize(("degrees", "sequence"), [((0, 0, 0), 0), ((0, -120, 120), 1), ((0, 120, -120), 2)])
def test_a_balanced_set_has_one_sequence_alone(degrees, sequence, phase_a):
    phases = phase_a * np.exp(1j * np.radians(degrees))
    assert to_sequences(phases) == pytest.approx(phase_a * np.eye(3)[sequence], abs=1e-9)


@given(three_phases)
def test_no_fault_gives_no_difference(phases):
    assert np.array_equal(fault_difference(np.stack([phases, phases], axis=1)), np.zeros((4, 6)))


def test_the_difference_is_before_minus_during_in_real_and_imaginary_parts():
    before = np.exp(1j * np.radians([0, -120, 120]))
    assert fault_difference(np.array([[before, before * (0.75 - 0.5j)]]))[0] == pytest.approx(
        [0, 0, 0.25, 0.5, 0, 0]
    )


def test_a_column_of_round_off_is_not_blown_up_into_noise():
    columns = unit_columns(np.random.default_rng(0).normal(size=(50, 2)) * [1e-3, 1e-11], size=7200)
    assert np.linalg.norm(columns, axis=0) == pytest.approx([1, 0])


def transcribed(x):
    q = x.shape[1] // 6
    x = x / np.sqrt((x**2).sum(axis=0))  # (5)
    parts = [
        [[np.hypot(row[2 * k + 6 * i], row[2 * k + 6 * i + 1]) for i in range(q)] for row in x]
        for k in range(3)
    ]  # (6)
    z = np.vstack(parts)  # (7)
    return sum(1 - abs(np.corrcoef(z[:, i], z[:, j])[0, 1]) for i, j in combinations(range(q), 2))  # (8), (9)


@given(matrices())
def test_the_correlation_score_agrees_with_the_printed_equations(matrix):
    assert correlation_score(matrix) == pytest.approx(transcribed(matrix), abs=1e-9)


@given(arrays(float, (5, 24), elements=st.floats(-1e6, 1e6)) | matrices())
def test_the_correlation_score_stays_within_its_bounds(matrix):
    q = matrix.shape[1] // 6
    assert 0 <= correlation_score(matrix) <= q * (q - 1) / 2


@given(matrices(), seeds)
def test_the_correlation_score_ignores_the_order_of_buses_and_the_scale_of_columns(matrix, seed):
    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(matrix.reshape(len(matrix), -1, 6), axis=1).reshape(matrix.shape)
    scales = rng.choice([-1, 1], matrix.shape[1]) * 10 ** rng.uniform(-9, 9, matrix.shape[1])
    assert correlation_score(shuffled * scales) == pytest.approx(correlation_score(matrix), abs=1e-9)


@given(matrices())
def test_a_bus_and_its_copy_are_at_no_correlation_distance(matrix):
    assert correlation_score(np.tile(matrix[:, :6], 2)) == pytest.approx(0, abs=1e-12)


@given(matrices(fewest=2))
def test_another_bus_never_lowers_the_correlation_score(matrix):
    assert correlation_score(matrix) >= correlation_score(matrix[:, :-6]) - 1e-12


@given(matrices(fewest=2), st.sampled_from([0.0, 0.1, -7200.0]), st.integers(0, 11))
def test_a_constant_or_absent_column_leaves_the_correlation_score_finite(matrix, value, column):
    matrix[:, column] = value
    assert np.isfinite(correlation_score(matrix))


@given(matrices(), st.sampled_from([0.0, 0.1, -7200.0]))
def test_a_constant_block_adds_nothing_to_the_correlation_score(matrix, value):
    wider = np.hstack([matrix, np.full((len(matrix), 6), value)])
    assert correlation_score(wider) == pytest.approx(correlation_score(matrix), abs=1e-12)
