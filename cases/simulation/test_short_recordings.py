"""Faults of two or three cycles, through windows that pmubench did not make, against their known phasors."""

import numpy as np
import pytest

import pmubench as pb
from cases.simulation.devices import as_text, frames_of, noisy, polar, waveforms, write_comtrade
from pmubench.simulation import IDEAL
from pmubench.simulation.recording import read_recording

BUSES = ("800", "822", "848", "890")
NOISE = 0.001
DEVICES = {
    "P class": {},
    "off frequency": {"hertz": 0.2},
    "120 frames a second": {"rate": 120},
    "M class": {"window": "M"},
    "one cycle": {"window": "relay"},
    "leaking": {"decay": 0.4},
    "leaking, off frequency, slow decay": {"decay": 1.5, "hertz": -0.05},
    "leaking M class": {"window": "M", "decay": 0.3},
}


@pytest.fixture(scope="module")
def truths(ieee34):
    faults = [pb.Fault("l14", "BCG", 0.3, 2.0, 5.0), pb.Fault("l3", "AG", 0.5, 0.01, 0.01)]
    return pb.simulate(ieee34, faults).measure(BUSES, IDEAL)


@pytest.fixture
def errors(ieee34, truths, tmp_path):
    def errors(seed, cycles, trips=False, dropped=None, onset=None, **device):
        """The record, the error of its size, and that of the rest over what its weights promise."""
        rng, truth = np.random.default_rng(seed), truths[[seed % 2]]
        before, during = truth.phasors[0] * np.exp(2j * np.pi * rng.random())
        after = before * np.where(np.arange(len(before)) < 3, 1.002, 1e-4) if trips else before
        a_frame = 60 / device.get("rate", 60)
        start = (21 + (onset or rng.random())) * a_frame
        end = start + cycles + 12 * a_frame
        seconds, frames = frames_of([before, during, after], [start, start + cycles], end, **device)
        if dropped is not None:
            frames[21 + seed % 4, dropped] = np.nan
        (tmp_path / "event.csv").write_text(as_text(truth, seconds, noisy(frames, NOISE, seed)))
        record = read_recording(tmp_path / "event.csv", ieee34, BUSES).measurements
        kept = truth.layout.present & np.isfinite(record.phasors[0, 1])
        assert kept.sum() >= truth.layout.present.sum() - (3 if dropped == slice(9, 12) else 0)
        scale = abs(truth.phasors[0]).max(axis=0)[kept]
        got, known = (np.diff(each.phasors[0], axis=0)[0, kept] / scale for each in (record, truth))
        size = np.vdot(known, got).real / np.vdot(known, known).real
        promised = NOISE * np.sqrt(kept.sum() * (1 / record.frame_counts).sum())
        return record, abs(size - 1), np.linalg.norm(got / size - known) / promised

    return errors


@pytest.mark.parametrize("cycles", [2, 2.6, 3])
@pytest.mark.parametrize("device", DEVICES)
def test_a_short_fault_gives_its_true_change_and_honest_weights(errors, device, cycles):
    for seed, trips in enumerate([False, True]):
        record, size, rest = errors(seed, cycles, trips, **DEVICES[device])
        assert size < 0.002
        assert record.size_error[0] < 0.01
        assert 0.5 < rest < 1.5


@pytest.mark.parametrize("decay", [None, 0.3])
@pytest.mark.parametrize("dropped", [slice(None), slice(9, 12)], ids=["all sensors", "one PMU"])
def test_a_dropped_frame_in_a_short_fault_only_lessens_its_weight(errors, dropped, decay):
    for seed in range(4):
        record, size, rest = errors(seed, 3, dropped=dropped, decay=decay)
        assert size < 0.002 + 3 * record.size_error[0] < 0.03
        assert rest < 1.7


def test_at_30_frames_a_second_the_size_is_in_doubt_and_says_so(errors):
    records, sizes, rests = zip(*(errors(seed, 2 + seed / 8, rate=30) for seed in range(10)), strict=True)
    stated = np.array([record.size_error[0] for record in records])
    assert 0.3 < np.sqrt(np.mean(np.square(sizes / (stated + NOISE)))) < 1.5
    assert max(rests) < 1.5


def test_at_30_frames_a_second_the_leaks_cost_weight(errors):
    for seed in range(1, 5):
        record, size, rest = errors(seed, 2 + seed / 4, rate=30, decay=0.3)
        assert size < 3 * record.size_error[0] + 0.01
        assert rest < 2


@pytest.mark.parametrize(("window", "onset"), [("P", 0.5), ("relay", 0.4), ("relay", 0.65)])
def test_a_fault_that_lies_in_one_frame_allows_for_the_leak_that_nothing_shows(errors, window, onset):
    for seed in range(2):
        record, size, rest = errors(seed, 2, onset=onset, rate=30, window=window, decay=0.4)
        assert size < 3 * record.size_error[0] + 0.01
        assert rest < 2


def test_frames_that_step_at_once_are_taken_as_they_are(ieee34, truths, tmp_path):
    before, during = truths.phasors[0]
    frames = noisy(np.repeat([before, during, before], [20, 2, 10], axis=0))
    (tmp_path / "event.csv").write_text(as_text(truths, np.arange(32) / 30, frames))
    record = read_recording(tmp_path / "event.csv", ieee34, BUSES).measurements
    assert (record.frame_counts.tolist(), record.size_error.tolist()) == ([[20, 2]], [0])
    assert abs(record.during[0]) == pytest.approx(abs(frames[20:22]), abs=1e-5)


def relay_file(path, truth, cycles, channels, healthy=4.3, spoil=lambda waves, time: waves):
    """A relay's waveforms of a fault that its breaker clears, at 32 samples a cycle and 60.04 Hz."""
    before, during = truth.phasors[0]
    after = before * np.where(np.arange(len(before)) < 3, 1, 0)
    time = np.arange(int((healthy + cycles + 4) * 32)) / 32
    waves = spoil(waveforms([before, during, after], [healthy, healthy + cycles], time, 0.04), time)
    waves += 0.001 * abs(before) * np.random.default_rng(0).standard_normal(waves.shape)
    write_comtrade(path, np.array(truth.channels)[channels], waves[:, channels], 1920)
    return path


def change_error(recording, truth):
    """The worst channel's, as a share of its size."""
    got, known = (np.diff(each.phasors[0], axis=0) for each in (recording.measurements, truth))
    return np.nanmax(abs(got - known) / np.maximum(abs(truth.phasors[0]).max(axis=0), 1))


@pytest.mark.parametrize(("healthy", "cycles"), [(4.3, 2), (2.2, 3), (10.6, 6)])
@pytest.mark.parametrize("record", [0, 1])
def test_waveforms_give_the_change_from_their_steady_frames(
    ieee34, truths, tmp_path, record, healthy, cycles
):
    truth = truths[[record]]
    path = relay_file(tmp_path / "relay.cfg", truth, cycles, truth.layout.present, healthy)
    recording = read_recording(path, ieee34, BUSES)
    assert (len(recording.stages), recording.notes) == (1, ())
    assert change_error(recording, truth) < 0.004
    assert 1 <= recording.measurements.frame_counts[0, 1] <= cycles
    assert 60 * recording.stages[0].stage.duration == pytest.approx(cycles, abs=0.6)


@pytest.mark.parametrize("until", [7, 10.3])
def test_the_cycles_in_which_a_ct_saturates_are_passed_over(ieee34, truths, tmp_path, until):
    def saturated(waves, time):
        collapsed = (time > 4.3) & (time < until) & (waves[:, 3] > 0) & (np.gradient(waves[:, 3]) < 0)
        waves[collapsed, 3] = 0
        return waves

    path = relay_file(tmp_path / "relay.cfg", truths[[1]], 8, slice(6), spoil=saturated)
    recording = read_recording(path, ieee34, BUSES)
    assert np.isfinite(recording.measurements.phasors[0, :, :6]).all()
    assert change_error(recording, truths[[1]]) < 0.004


@pytest.mark.parametrize(("cycles", "dark"), [(8, ()), (2, BUSES[1:])])
def test_pmus_join_a_relay_where_a_whole_frame_of_theirs_lies_in_the_fault(
    ieee34, truths, tmp_path, cycles, dark
):
    truth = truths[[0]]
    relay = relay_file(tmp_path / "relay.cfg", truth, cycles, slice(6), healthy=6.5)
    before, during = truth.phasors[0]
    start = 60 + 6.5  # the PMUs' file begins a second earlier
    seconds, frames = frames_of([before, during, 1e-4 * before], [start, start + cycles], 120, hertz=0.04)
    text = as_text(
        truth,
        seconds,
        noisy(frames * np.exp(-2j * np.pi * 0.04)),
        lambda name, values: {} if name.startswith("800") else polar(name, values),
        stamp=lambda t: f"2025-03-01 14:04:{59 + t:09.6f}" if t < 1 else f"2025-03-01 14:05:{t - 1:09.6f}",
        heading="time",
    )
    (tmp_path / "pmus.csv").write_text(text)
    recording = read_recording([relay, tmp_path / "pmus.csv"], ieee34, BUSES)
    assert (len(recording.stages), recording.dark) == (1, dark)
    assert change_error(recording, truth) < 0.004
