"""From waveforms to phasors, free of harmonics and of a fault current's decaying offset.

A frame's window is one cycle and a quarter of the frequency that the signals have at that time. Its phasor is
the mean of the one-cycle Fourier transforms that fit in it, in which every harmonic cancels. What remains
of an exponential offset is known from two other things that no harmonic touches: the mean over a cycle,
and the change over a cycle. Their ratio is the rate of decay.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pmubench.errors import InputError
from pmubench.recorders.distortion import (
    carries_signal,
    clipped_samples,
    lost_in_notches,
    notched,
    runs_of,
    saturated,
)

FRAMES_A_CYCLE = 8
WINDOW_CYCLES = 1.25

_LONGEST_STEP = 0.27  # cycles between samples; slower sections of a file hold no waveform
_MOST_POINTS = 2048  # a cycle
_BLOCK_POINTS = 2**18  # of all windows that are worked on at once
_MARGIN = 12  # samples beyond a block's windows, after which its spline is as good as a longer one
_FASTEST_DECAY = 12.0  # a cycle, as in exp(-12): a ratio X/R of 0.5
_MOST_OFF_NOMINAL = 0.1
_MEDIAN_OF = 25  # readings of the frequency, half a cycle apart
_LIVE_SHARE = 0.1  # of the largest signal; what is left after a trip tells no frequency


@dataclass(frozen=True, eq=False)
class FilteredPhasors:
    seconds: np.ndarray  # (frames,) the middle of each window
    phasors: np.ndarray  # (frames, signals) rms; angle 0 is a nominal cosine that peaks at second 0
    distorted: np.ndarray  # (signals,) whether frames were left out for saturation or clipping


@dataclass(frozen=True, eq=False)
class _Filter:
    """Each of the first four is (points,) across a window."""

    cycles: np.ndarray  # from its middle
    fourier: np.ndarray
    mean: np.ndarray
    change: np.ndarray
    decays: np.ndarray  # -change / mean, of exponentials from the slowest to the fastest
    leaks: np.ndarray  # fourier / change, of the same

    def phasors(self, windows: np.ndarray) -> np.ndarray:
        """`windows` has the points on its last axis."""
        mean, change = windows @ self.mean, windows @ self.change
        decay = np.divide(-change, mean, out=np.zeros_like(mean), where=mean != 0)
        return self.plain_phasors(windows) - change * np.interp(decay, self.decays, self.leaks)

    def plain_phasors(self, windows: np.ndarray) -> np.ndarray:
        return windows @ self.fourier.real + 1j * (windows @ self.fourier.imag)


@cache
def _filter(points: int, harmonic: int = 1) -> _Filter:
    """For a number of points a cycle that 4 divides."""
    quarter = points // 4
    mean = np.convolve(np.ones(points) / points, np.ones(quarter + 1) / (quarter + 1))
    cycles = (np.arange(len(mean)) - (len(mean) - 1) / 2) / points
    fourier = 2**0.5 * mean * np.exp(-2j * np.pi * harmonic * cycles)
    change = np.repeat([-1, 0, 1], [quarter, points - quarter, quarter]) / quarter
    offsets = np.exp(-np.outer(np.linspace(1e-4, _FASTEST_DECAY, 200), cycles))
    changes = offsets @ change
    return _Filter(cycles, fourier, mean, change, -changes / (offsets @ mean), offsets @ fourier / changes)


def estimate_phasors(
    seconds: np.ndarray, signals: Sequence[np.ndarray], is_current: np.ndarray, hertz: float
) -> FilteredPhasors:
    """`hertz` is the nominal frequency. Frames fall on multiples of their period, so devices share them."""
    times = _frame_times(seconds, hertz)
    rate = 1 / np.quantile(np.diff(seconds), 0.02)  # the highest, but for jitter
    points = min(max(4 * ceil(rate / hertz / 4 - 0.01), 16), _MOST_POINTS)
    window = _filter(points)
    voltages = [signal for signal, current in zip(signals, is_current, strict=True) if not current]
    frequency = _frequency(seconds, voltages or signals, times, hertz, window)
    reach = window.cycles[-1] / frequency
    inside = (times - reach >= seconds[0]) & (times + reach <= seconds[-1])
    times, frequency, reach = times[inside], frequency[inside], reach[inside]
    if not len(times):
        raise InputError(f"Its waveforms last under {WINDOW_CYCLES} cycles, which one phasor needs.")

    currents = [index for index, signal in enumerate(signals) if is_current[index] and carries_signal(signal)]
    phasors = np.empty((len(times), len(signals)), np.complex64)
    harmonics = np.empty((2, len(times), len(currents)), np.float32)  # the sizes of the second and the third
    notches = np.empty((len(times), len(currents)), bool)
    for block, windows in _windows(seconds, signals, times, frequency, window):
        found = window.phasors(windows)
        if not block.start:
            at_start = abs(found[:, 0])
        second, third, fifth = (_filter(points, order).phasors(windows[currents]).T for order in (2, 3, 5))
        harmonics[:, block] = abs(second), abs(third)
        notches[block] = notched(found[currents].T, third, fifth)
        if voltages and notches[block].any():
            sag = (at_start - abs(found.T))[:, ~is_current].max(axis=1, keepdims=True)
            ripple = abs(_filter(points, 3).phasors(windows[~is_current]).T).max(axis=1, keepdims=True)
            lost = lost_in_notches((found[currents].T, third, fifth), at_start[currents], sag, ripple)
            found[currents] += lost.T
        phasors[block] = (found * np.exp(-2j * np.pi * hertz * times[block])).T
    left_out = np.zeros(phasors.shape, bool)
    if currents:
        left_out[:, currents] = saturated(abs(phasors[:, currents]), harmonics[0], harmonics[1], notches)

    distorted = np.zeros(len(signals), bool)
    for index, signal in enumerate(signals):
        clipped = _touching(seconds[clipped_samples(signal)], times, reach)
        missing = _touching(seconds[np.isnan(signal)], times, reach)
        phasors[left_out[:, index] | clipped | missing, index] = np.nan
        # The two ends of a fault look like saturation too, but only while one window passes over them.
        first, stop = runs_of(left_out[:, index] & ~missing)
        distorted[index] = clipped.any() or (stop - first > (WINDOW_CYCLES + 0.25) * FRAMES_A_CYCLE).any()
    return FilteredPhasors(times, phasors, distorted)


def first_cycle_rms(seconds: np.ndarray, signal: np.ndarray, hertz: float) -> float | None:
    """Of the fundamental. None where the first cycle has under four samples."""
    count = np.searchsorted(seconds, seconds[0] + 1 / hertz - (seconds[1] - seconds[0]) / 2)
    present = np.flatnonzero(np.isfinite(signal[:count]))
    if len(present) < 4:
        return None
    angles = 2 * np.pi * hertz * seconds[present]
    terms = np.transpose([np.cos(angles), np.sin(angles), np.ones(len(angles))])
    return float(np.hypot(*np.linalg.lstsq(terms, signal[present])[0][:2]) / 2**0.5)


def clear_line_frequency(seconds: np.ndarray, signals: Sequence[np.ndarray]) -> float | None:
    """50 or 60, if the first fifth of a second leaves no doubt."""
    count = np.searchsorted(seconds, seconds[0] + 0.2)
    tones = np.hanning(count) * np.exp(-2j * np.pi * np.outer([50, 60], seconds[:count]))
    shares = np.zeros(2)  # of each signal's power, so that noise and small signals count little
    for signal in signals:
        opening = np.nan_to_num(signal[:count]).astype(float)
        shares += (abs(tones @ opening) ** 2 / (count * opening @ opening + 1e-300)) ** 2
    return float([50, 60][shares.argmax()]) if shares.max() > max(16 * shares.min(), 1e-3) else None


def _frame_times(seconds: np.ndarray, hertz: float) -> np.ndarray:
    """Within each section whose samples are close enough together."""
    breaks = np.flatnonzero(np.diff(seconds) > _LONGEST_STEP / hertz)
    firsts, lasts = seconds[np.append(0, breaks + 1)], seconds[np.append(breaks, -1)]
    rate, reach = FRAMES_A_CYCLE * hertz, WINDOW_CYCLES / 2 / hertz
    long = lasts - firsts > 2 * reach
    ticks = [
        np.arange(ceil((first + reach) * rate), ceil((last - reach) * rate))
        for first, last in zip(firsts[long], lasts[long], strict=True)
    ]
    return np.concatenate([[], *ticks]) / rate


def _frequency(
    seconds: np.ndarray, signals: Sequence[np.ndarray], times: np.ndarray, hertz: float, window: _Filter
) -> np.ndarray:
    """(frames,) from how far the phasors turn in a cycle, wherever they do nothing else."""
    sparse = times[:: FRAMES_A_CYCLE // 2]
    nominal = np.full(len(times), hertz)
    if len(sparse) < 3:
        return nominal
    blocks = _windows(seconds, signals, sparse, nominal[: len(sparse)], window)
    phasors = np.hstack([window.plain_phasors(windows).astype(np.complex64) for _, windows in blocks])
    earlier, later = phasors[:, :-2], phasors[:, 2:]
    products = np.sum(later * earlier.conj(), axis=0, dtype=complex)
    size = np.sqrt(abs(products))
    live = (size > _LIVE_SHARE * size.max()) & np.isclose((sparse[2:] - sparse[:-2]) * hertz, 1)
    if not live.any():
        return nominal
    turn = np.exp(1j * np.angle(products)).astype(np.complex64)
    misfit = np.linalg.norm(later - earlier * turn, axis=0) / (size + 1e-300)
    steady = live & (misfit <= max(3 * np.quantile(misfit[live], 0.25), 1e-4))
    shares = np.pad(np.angle(products[steady]) / (2 * np.pi), _MEDIAN_OF // 2, mode="reflect")
    smooth = np.median(sliding_window_view(shares, _MEDIAN_OF), axis=1)
    return hertz * (
        1 + np.interp(times, sparse[1:-1][steady], smooth.clip(-_MOST_OFF_NOMINAL, _MOST_OFF_NOMINAL))
    )


def _windows(
    seconds: np.ndarray, signals: Sequence[np.ndarray], times: np.ndarray, hertz: np.ndarray, window: _Filter
) -> Iterator[tuple[slice, np.ndarray]]:
    """Blocks of frames, and (signals, frames, points) at even steps through each frame's window."""
    from scipy.interpolate import make_interp_spline

    frames = ceil(_BLOCK_POINTS / len(signals) / len(window.cycles))
    for start in range(0, len(times), frames):
        block = slice(start, start + frames)
        points = times[block, None] + window.cycles / hertz[block, None]
        first, stop = np.searchsorted(seconds, [points[0, 0], points[-1, -1]])
        near = slice(max(first - _MARGIN, 0), stop + _MARGIN)
        samples = np.transpose([_bridged(seconds[near], signal[near]) for signal in signals])
        spline = make_interp_spline(seconds[near], samples, k=min(5, len(samples) - 1), check_finite=False)
        yield block, np.moveaxis(spline(points), 2, 0)


def _bridged(seconds: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """With straight lines across missing samples, so that they spoil only their own windows."""
    present = np.isfinite(signal)
    if present.all():
        return signal
    return np.interp(seconds, seconds[present], signal[present]) if present.any() else np.zeros(len(signal))


def _touching(moments: np.ndarray, times: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """(frames,) whether any of the ascending moments is in a frame's window, or just beside it."""
    return np.searchsorted(moments, times + 1.2 * reach) > np.searchsorted(moments, times - 1.2 * reach)
