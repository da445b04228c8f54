"""Each error of the sensors is as its key says, and a short fault is recorded at its true size."""

import numpy as np
import pytest

from pmubench.sensors.windows import Window
from pmubench.simulation import FIELD, IDEAL, UTILITY, draw_events

SENSORS = ["848", "recloser@l16", "meter@822", "fci@l8", "fci@l5"]


@pytest.fixture(scope="module")
def events(ieee34):
    return draw_events(ieee34, IDEAL.changed(faults=10_000), 0, "test", SENSORS)


def phasors(events, channel, **errors):
    """(faults, before/during) of one channel."""
    records = events.measure(SENSORS, IDEAL.changed(**errors))
    return records.phasors[:, :, records.channels.index(channel)]


def assert_within(ratios, share, degrees):
    assert np.abs(np.abs(ratios) - 1).max() == pytest.approx(share, rel=0.02)
    assert np.abs(np.angle(ratios, deg=True)).max() == pytest.approx(degrees, rel=0.02)


@pytest.mark.parametrize("channel", ["800.ia", "line.l16.ib"])
def test_a_current_errs_further_in_a_fault_and_a_voltage_does_not(events, channel):
    errors = {"fault_current_error": 0.01, "fault_current_error_degrees": 1}
    ratios = phasors(events, channel, **errors) / phasors(events, channel)
    assert ratios[:, 0] == pytest.approx(1)
    assert_within(ratios[:, 1], 0.01, 1)
    assert phasors(events, "848.va", **errors) == pytest.approx(phasors(events, "848.va"))


@pytest.mark.parametrize("channel", ["800.ia", "848.vc"])
def test_every_change_errs_as_stated(events, channel):
    seen = np.diff(phasors(events, channel, change_error=0.005, change_error_degrees=0.3))
    assert_within(seen / np.diff(phasors(events, channel)), 0.005, 0.3)


def test_a_meter_gives_no_angle(events):
    assert not phasors(events, "822.va", noise=0.01, angle_error_degrees=5, cycles=(2, 9)).imag.any()


@pytest.mark.parametrize("cycles", [None, (2, 30)])
def test_indicators_are_wrong_as_often_as_stated(events, cycles):
    right, seen = (phasors(events, "line.l5.fa", indicator_error=share, cycles=cycles) for share in (0, 0.1))
    assert set(seen[:, 1].real.round(6)) == {0, 1}
    assert np.mean(np.abs(seen - right)[:, 1] > 0.5) == pytest.approx(0.1, abs=0.025)
    assert not phasors(events, "line.l8.fb", indicator_error=0.5).any()  # the lateral has no phase B


@pytest.mark.parametrize("window", ["P", "M"])
@pytest.mark.parametrize("cycles", [2, 3, 6, 30])
def test_a_short_fault_is_recorded_at_its_true_size(events, window, cycles):
    seen = phasors(events, "800.ia", noise=0.001, cycles=(cycles, cycles), window=window)
    exact = phasors(events, "800.ia")
    faulted = np.abs(exact[:, 1]) > 3 * np.abs(exact[:, 0])
    assert np.abs(np.diff(seen) / np.diff(exact) - 1)[faulted].max() < 0.01


@pytest.mark.parametrize("cycles", [2, 3, 8])
def test_a_record_is_as_noisy_as_its_count_of_frames_says(events, cycles):
    """On a phase that the fault hardly moves, the error of the mean is the noise alone."""
    records = events.measure(SENSORS, IDEAL.changed(noise=0.001, cycles=(cycles, cycles)))
    exact = events.voltages("800")[..., 0]
    healthy = np.abs(exact[:, 1] / exact[:, 0] - 1) < 0.02
    errors = np.abs(records.phasors[:, 1, 0] / exact[:, 1] - 1) * np.sqrt(records.frame_counts[:, 1])
    assert np.sqrt(np.mean(errors[healthy] ** 2)) == pytest.approx(0.001, rel=0.1)
    assert records.frame_counts[:, 1].mean() == pytest.approx(cycles - 0.5, abs=0.1)


def test_a_sensor_gives_the_same_record_beside_any_others(events):
    conditions = FIELD.changed(cycles=(2, 30))
    alone, together = (events.measure(sensors, conditions) for sensors in (["848"], SENSORS))
    assert np.array_equal(alone.during, together.during[..., :9])


def test_the_p_class_window_is_a_two_cycle_triangle_over_the_samples():
    samples = np.arange(-999, 1000) / 1000
    triangle = 1 - np.abs(samples)
    expected = [
        triangle[(frame + samples > 0.3) & (frame + samples < 2.9)].sum() / 1000 for frame in range(5)
    ]
    shares = Window.named("P", 1).shares(np.array([0.3]), np.array([2.9]), 5)
    assert shares[0] == pytest.approx(expected, abs=0.002)


def test_the_m_class_window_overshoots_within_the_standards_ten_percent():
    assert 1.01 < Window.named("M", 1).step(np.linspace(-6, 6, 500))[0].max() < 1.1


@pytest.mark.parametrize("conditions", [IDEAL, FIELD, UTILITY], ids=lambda conditions: conditions.name)
def test_the_size_of_a_batch_changes_no_record(events, conditions):
    whole, batches = (
        events.measure(SENSORS, conditions),
        list(events.reports(SENSORS, conditions).batches(700)),
    )
    assert [len(batch) for batch in batches] == [700, 700, 100]
    for name in ("before", "during", "during_weights", "size_error"):
        assert np.array_equal(
            np.concatenate([getattr(batch, name) for batch in batches]), getattr(whole, name)
        )
