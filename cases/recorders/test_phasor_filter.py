"""Phasors from waveforms whose true phasors are known. Errors are total vector errors."""

import numpy as np
import pytest

from pmubench.recorders.phasor_filter import WINDOW_CYCLES, estimate_phasors

ONSET = 0.1021
LOAD, VOLTS = 200 * np.exp(-0.4j), 7200
SOME_HARMONICS = {2: 0.02, 3: 0.1, 5: 0.06, 7: 0.04}


class Fault:
    """One phase's voltage and current. The current is continuous at the onset, as an inductance makes it."""

    def __init__(self, samples=32, x_over_r=10, cycles=12, hertz=60.0, ramp=0.0, harmonics=(), angle=0.0):
        self.seconds = np.arange(int(0.4 * 60 * samples)) / (60 * samples)
        self.hertz, self.ramp, self.angle, self.end = hertz, ramp, angle, ONSET + cycles / hertz
        self.faulted = [0.6 * VOLTS * np.exp(-0.1j), 5000 * np.exp(-1j * np.arctan(x_over_r))]
        during = (self.seconds >= ONSET) & (self.seconds < self.end)
        phasors = np.where(during[:, None], self.faulted, [VOLTS, LOAD]).T
        turning = np.exp(1j * self.phase(self.seconds))
        waves = phasors * (turning + sum(share * turning**order for order, share in dict(harmonics).items()))
        jump = ((self.faulted[1] - LOAD) * np.exp(1j * self.phase(ONSET))).real
        decay = np.exp(-2 * np.pi * hertz * abs(self.seconds - ONSET) / x_over_r)
        self.voltage, self.current = 2**0.5 * waves[0].real, 2**0.5 * (waves[1].real - during * jump * decay)

    def phase(self, seconds):
        return (
            2 * np.pi * (self.hertz * (seconds - ONSET) + self.ramp * (seconds - ONSET) ** 2 / 2) + self.angle
        )

    def errors(self):
        """(frames, voltage and current), of the frames wholly before the fault and of those wholly in it."""
        self.found = estimate_phasors(
            self.seconds, [self.voltage, self.current], np.array([False, True]), 60.0
        )
        times, reach = self.found.seconds, WINDOW_CYCLES / 2 / self.hertz + 2 * self.seconds[1]
        still = self.found.phasors / np.exp(1j * (self.phase(times) - 2 * np.pi * 60 * times))[:, None]
        before = still[times < ONSET - reach - 4 * self.seconds[1]] / [VOLTS, LOAD]
        during = still[(times > ONSET + reach) & (times < self.end - reach)] / self.faulted
        assert len(during) >= 3
        return abs(before - 1), abs(during - 1)


@pytest.mark.parametrize("x_over_r", [0.7, 3, 10, 60])
@pytest.mark.parametrize("samples", [16, 32, 83.3, 256])
def test_a_two_cycle_fault_comes_out_right_from_its_first_whole_window(samples, x_over_r):
    for angle in (0, 0.8, 1.6, 2.4):
        errors = np.vstack(Fault(samples, x_over_r, cycles=2, angle=angle).errors())
        assert errors.max() < (1e-3 if samples > 16 else 2e-3)  # few samples blur the fault's edges


@pytest.mark.parametrize(
    ("hertz", "ramp", "most"), [(60, 0, 1e-3), (59.5, 0, 1e-3), (62, 0, 2e-3), (60.2, -1, 3e-3)]
)
@pytest.mark.parametrize("samples", [20, 64])
def test_harmonics_cancel_at_whatever_frequency(samples, hertz, ramp, most):
    for cycles in (2, 12):
        fault = Fault(samples, cycles=cycles, hertz=hertz, ramp=ramp, harmonics=SOME_HARMONICS)
        assert np.vstack(fault.errors()).max() < most
        assert not fault.found.distorted.any()


@pytest.mark.parametrize("samples", [4, 8, 12])
def test_a_relays_few_samples_a_cycle_are_within_one_percent(samples):
    errors = np.vstack(Fault(samples, hertz=59.9).errors())
    assert (np.nanmax(errors) < 0.01, np.isnan(errors).mean() < 0.05) == (True, True)


def test_noise_and_a_converters_offset_stay_within_one_percent():
    fault, rng = Fault(cycles=3, hertz=59.8, harmonics=SOME_HARMONICS), np.random.default_rng(0)
    for signal in (fault.voltage, fault.current):
        signal += 30 + 0.005 * abs(signal) * rng.standard_normal(len(signal))
    assert np.vstack(fault.errors()).max() < 0.01


def through_a_core(fault, knee, remanence):
    """The current as a transformer with a resistive burden passes it on, after IEEE C37.110's model.

    `knee` is the flux at which it saturates, in units of the symmetrical current's peak flux.
    """
    peak = 2**0.5 * abs(fault.faulted[1])
    step, flux, passed = 2 * np.pi * 60 * fault.seconds[1] / peak / knee, remanence, []
    levels = np.linspace(-2, 2, 40_001)
    magnetising = 0.1 * peak * np.sign(levels) * abs(levels) ** 21
    for current in fault.current:
        flux = np.interp(flux + step * current, levels + step * magnetising, levels)  # a backward Euler step
        passed.append(current - np.interp(flux, levels, magnetising))
    return np.array(passed)


@pytest.mark.parametrize("samples", [16, 64])
@pytest.mark.parametrize(("knee", "remanence"), [(1.5, 0), (3, 0), (6, 0), (6, -0.6), (0.9, 0), (0.5, 0)])
def test_saturated_cycles_are_left_out(samples, knee, remanence):
    fault = Fault(samples, x_over_r=8, cycles=16, angle=np.pi / 2)
    fault.current = through_a_core(fault, knee, remanence)
    _, during = fault.errors()
    assert fault.found.distorted.tolist() == [False, True]
    assert not np.isnan(during[:, 0]).any()
    assert np.isnan(during[:, 1]).all() if knee < 1 else np.isfinite(during[:, 1]).any()
    assert np.nan_to_num(during[:, 1]).max() < 0.01


@pytest.mark.parametrize("samples", [16, 64])
@pytest.mark.parametrize("knee", [1.0, 1.03, 1.1])
def test_slight_steady_saturation_is_put_right(samples, knee):
    fault = Fault(samples, x_over_r=3, cycles=16, angle=np.arctan(3) + np.pi / 2)  # with no offset
    fault.current = through_a_core(fault, knee, 0)
    _, during = fault.errors()
    assert np.nanmax(during[:, 1]) < 0.002  # as recorded, it is up to 3% off


def test_an_arcs_notch_shows_in_the_voltage_and_is_not_put_right():
    """The arc's square voltage drives harmonics through the source, which has 0.4 of the loop's reactance."""
    fault = Fault()
    turning = np.exp(1j * (fault.phase(fault.seconds) + np.angle(fault.faulted[1])))
    during = (fault.seconds >= ONSET) & (fault.seconds < fault.end)
    for order, sign in ((3, -1), (5, 1), (7, -1)):
        volts = 2**0.5 * 0.2 * VOLTS * sign / order * turning**order * during
        fault.current -= (volts / (1j * order * VOLTS / 5000)).real
        fault.voltage += 0.4 * volts.real
    assert fault.errors()[1].max() < 1e-3


def test_harmonics_that_come_with_the_fault_are_not_saturation():
    fault = Fault()
    fault.current = np.where(fault.seconds < ONSET, fault.current, Fault(harmonics={3: 0.1, 5: 0.05}).current)
    assert fault.errors()[1].max() < 1e-3


@pytest.mark.parametrize("samples", [16, 64])
def test_clipped_cycles_are_left_out(samples):
    fault = Fault(samples, angle=np.pi / 2, hertz=59.9)
    fault.current = fault.current.clip(-7500, 7500)
    _, during = fault.errors()
    assert fault.found.distorted.tolist() == [False, True]
    assert 0 < np.isnan(during[:, 1]).mean() < 0.7
    assert np.nanmax(during) < 0.01


def test_a_coarse_converters_flat_peaks_are_not_clipping():
    fault = Fault(256)
    fault.voltage, fault.current = (np.rint(signal / 50) * 50 for signal in (fault.voltage, fault.current))
    assert not np.isnan(np.vstack(fault.errors())).any()


def test_a_missing_sample_costs_only_the_frames_around_it():
    fault = Fault()
    fault.voltage[400] = np.nan
    _, during = fault.errors()
    assert np.isnan(during).sum(axis=0).tolist() == [pytest.approx(11, abs=1), 0]
    assert np.nanmax(during) < 1e-3
