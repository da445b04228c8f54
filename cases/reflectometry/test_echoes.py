"""Echo times and reflection coefficients, against values worked by hand."""

import numpy as np
import pytest

from pmubench.papers.pso_svm.dataset import draw_faults
from pmubench.papers.pso_svm.measure import Ranging, features
from pmubench.papers.pso_svm.prbs import SAMPLES_PER_S, correlation, stimulus
from pmubench.papers.pso_svm.table_2 import TEN_FAULT_TYPES
from pmubench.papers.pso_svm.tree import TreeFile, build_tree, load_tree
from pmubench.papers.pso_svm.waveforms import Reflectometer, TreeFaults

# Surge impedance is inductance times speed: 191 ohms between phases, 509 ohms to ground.
AERIAL = {"weights": (1, -1, 0), "ohms": 0.364 / (2 * np.pi * 60) * 198_000, "km_per_s": 198_000, "r": 0.131}
GROUND = {"weights": (1, 1, 1), "ohms": 1.2 / (2 * np.pi * 60) * 160_000, "km_per_s": 160_000, "r": 0.30}
RATE = 1e8


def faults(kind, section=0, position=1.0, r_fault=0.0, r_ground=0.0):
    return TreeFaults(*np.broadcast_arrays(np.atleast_1d(kind), section, position, r_fault, r_ground))


def tree(*lines, **keys):
    lines = [{"from": start, "to": end, "km": km} for start, end, km in lines]
    return build_tree("test", TreeFile(line=lines, **keys))


def echo(lines, mode, fault=None, before_s=np.inf):
    """The delay of the largest echo, and its volts and amperes as shares of the incident wave's."""
    u = np.arange(2**15) / RATE / 0.2e-6 - 8
    wavelet = (1 - u**2) * np.exp(-(u**2) / 2)
    matched = tree(*lines, injection={"bus_ohms": mode["ohms"], "generator_ohms": 1e-6})
    meter = Reflectometer(matched, np.outer(mode["weights"], wavelet)[None], RATE)
    reflected = (meter.healthy - meter.incident + (meter.change(fault)[0] if fault else 0))[0, :, 0]
    sent = wavelet.argmax()
    back = np.abs(reflected[0] * (np.arange(len(u)) - sent < before_s * RATE)).argmax()
    return (back - sent) / RATE, reflected[:, back] / meter.incident[0, :, 0, sent]


def loss(mode, km):
    return np.exp(-mode["r"] / (2 * mode["ohms"]) * 2 * km)


@pytest.mark.parametrize("mode", [AERIAL, GROUND], ids=["aerial", "ground"])
@pytest.mark.parametrize(("end", "coefficient"), [(None, 1), (0, -1), (3, 0.5)], ids=["open", "short", "3Z"])
def test_a_line_end_echoes_after_the_round_trip_as_equation_7_says(mode, end, coefficient):
    load = None if end is None else faults("ABCG", r_fault=end * mode["ohms"])
    delay, (volts, amperes) = echo([("substation", "end", 5)], mode, load)
    assert delay == pytest.approx(10 / mode["km_per_s"], abs=1 / RATE)
    assert volts == pytest.approx(coefficient * loss(mode, 5), abs=1e-3)
    assert amperes == pytest.approx(-volts, abs=1e-3)


@pytest.mark.parametrize("mode", [AERIAL, GROUND], ids=["aerial", "ground"])
def test_a_matched_line_returns_no_echo(mode):
    load = faults("ABCG", r_fault=AERIAL["ohms"], r_ground=(GROUND["ohms"] - AERIAL["ohms"]) / 3)
    _, shares = echo([("substation", "end", 5)], mode, load)
    assert np.abs(shares).max() < 1e-3


def test_a_tee_reflects_minus_a_third():
    lines = [("substation", "tee", 2), ("tee", "one", 4), ("tee", "two", 6)]
    delay, (volts, _) = echo(lines, AERIAL, before_s=30e-6)
    assert delay == pytest.approx(4 / 198_000, abs=1 / RATE)
    assert volts == pytest.approx(-loss(AERIAL, 2) / 3, abs=1e-3)


def test_a_resistance_along_a_line_reflects_as_a_shunt_does():
    fault = faults("AB", position=0.3, r_fault=20.0)
    delay, (volts, _) = echo([("substation", "end", 5)], AERIAL, fault)
    assert delay == pytest.approx(3 / 198_000, abs=1 / RATE)
    assert volts == pytest.approx(-AERIAL["ohms"] / (AERIAL["ohms"] + 40) * loss(AERIAL, 1.5), abs=1e-3)


def test_one_sequence_on_all_phases_cannot_see_a_fault_between_phases():
    meter = Reflectometer(load_tree(), np.tile(stimulus(), (1, 3, 1)), SAMPLES_PER_S)
    between, grounded = np.abs(meter.change(faults(["AB", "ABG"], 1, 0.5))).max(axis=(1, 2, 3, 4))
    assert between < 1e-9 < 0.1 < grounded


def test_the_correlation_is_equation_8():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 31))
    direct = [sum(x[i] * y[(i + lag) % 31] for i in range(31)) / sum(x**2) for lag in range(31)]
    assert correlation(x, y) == pytest.approx(direct)


def test_the_features_of_a_short_on_a_matched_line_are_its_hand_values():
    # The short turns the open end's echo of +1 into -1: a change of twice the incident wave, half of 10 V.
    line = tree(("substation", "end", 1.98), injection={"bus_ohms": AERIAL["ohms"], "generator_ohms": 1e-6})
    values = features(line, faults("AB"), [200], seed=0)[0, 0].reshape(4, 3)
    volts = 2 * 5 / 2  # and the mode between A and B carries half of a shot on either
    incident = 10 * (2 / 3 * 0.5 + 1 / 3 * GROUND["ohms"] / (GROUND["ohms"] + AERIAL["ohms"]))
    expected = np.outer(
        [volts, 1e3 * volts / AERIAL["ohms"], volts / incident, volts / (10 - incident)], [1, 1, 0]
    )
    assert values == pytest.approx(expected, rel=0.01, abs=1e-6)


def test_the_noise_lies_the_stated_decibels_below_the_incident_wave():
    paper = load_tree()
    incident = Reflectometer(paper, np.outer([0, 0, 1], stimulus())[None], SAMPLES_PER_S).incident[0, :, 2]
    unfaulted_phase = features(paper, faults(["AB"] * 100, 1), [30], seed=0)[:, 0, [2, 5]].mean(axis=0)
    assert 20 * np.log10(incident.std(axis=-1) * [1, 1e3] / unfaulted_phase) == pytest.approx(
        [30, 30], abs=0.1
    )


@pytest.mark.parametrize("position", [0.0, 0.37, 1.0])
@pytest.mark.parametrize("section", [0, 1, 2])
def test_the_distance_of_every_type_is_read_to_half_a_bit(section, position):
    paper = load_tree()
    batch = faults(np.repeat(TEN_FAULT_TYPES, 2), section, position, np.resize([0.1, 100.0], 20))
    assert Ranging(paper).distances(batch, seed=0) == pytest.approx(batch.km(paper), abs=0.05)


def test_the_distance_is_read_on_a_feeder_longer_than_one_sequence():
    long = tree(("substation", "a", 9), ("a", "b", 14), ("a", "c", 7), ("c", "d", 11), ("c", "e", 3))
    batch = draw_faults(long, seed=0)[:40]
    assert Ranging(long).distances(batch, seed=0) == pytest.approx(batch.km(long), abs=0.05)
