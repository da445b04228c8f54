"""Tells where a waveform is not the primary signal: a current transformer saturates, or an input clips."""

import numpy as np

_FAULT_RISE = 1.5  # times the current at the start; load saturates no core, and may well be distorted
_FAULTED_SHARE = 0.25  # of the largest current; a healthy phase may ring
# What is left of a window without its fundamental and its offset, as shares of the fundamental:
_MOST_RMS = 0.25  # harmonics stay under this
_LEAST_NOTCH = 0.04  # of the peak
_MOST_CREST = 2.9  # peak over rms; a few harmonics, however large, stay under this, and a notch does not
# In steps of the recorder's converter:
_LEAST_SPAN = 40  # an input that swings less carries only noise
_LEAST_EDGE = 4  # by which a signal reaches a flat top


def carries_signal(signal: np.ndarray) -> bool:
    """Whether it swings by more than the last digits of an idle input do."""
    return bool(np.fmax.reduce(signal) - np.fmin.reduce(signal) > _LEAST_SPAN * _smallest_step(signal))


def saturated(windows: np.ndarray, cycles: np.ndarray, phasors: np.ndarray, first: np.ndarray) -> np.ndarray:
    """(currents, frames) whether part of a cycle has collapsed, as it does while a core is saturated.

    `windows` is (currents, frames, points), at `cycles`. `first` has each current's phasor at the start.
    """
    sizes = abs(phasors)
    faulted = (sizes > _FAULT_RISE * abs(first)[:, None]) & (sizes > _FAULTED_SHARE * sizes.max(axis=0))
    angles = 2 * np.pi * cycles
    smooth = np.linalg.qr(np.column_stack([np.cos(angles), np.sin(angles), np.vander(cycles, 4)]))[0]
    rest = windows[faulted] - windows[faulted] @ smooth @ smooth.T
    rms, peak, size = np.sqrt(np.mean(rest**2, axis=1)), abs(rest).max(axis=1), sizes[faulted]
    notched = (peak > _LEAST_NOTCH * 2**0.5 * size) & (peak > _MOST_CREST * rms)
    found = np.zeros_like(faulted)
    found[faulted] = notched | (rms > _MOST_RMS * size)
    return found


def clipped_samples(signal: np.ndarray) -> np.ndarray:
    """The indices of samples on a flat top: a run at the signal's limit, which it reaches abruptly.

    Two equal samples may also lie either side of a true peak, but then their neighbours are alike too.
    """
    at_limit = (signal == np.fmax.reduce(signal)) | (signal == np.fmin.reduce(signal))
    repeats = at_limit[1:] & (signal[1:] == signal[:-1])
    edges = np.flatnonzero(np.diff(repeats, prepend=False, append=False))
    first, last = edges[::2], edges[1::2]
    if not len(first) or not carries_signal(signal):
        return first[:0]
    into = abs(signal[first] - signal[np.maximum(first - 1, 0)])
    out = abs(signal[last] - signal[np.minimum(last + 1, len(signal) - 1)])
    gentler, steeper = np.minimum(into, out), np.maximum(into, out)
    abrupt = (gentler > 0) & (steeper > _LEAST_EDGE * _smallest_step(signal))
    flat = abrupt & ((last - first > 1) | (steeper > 2 * gentler))
    runs = [np.arange(start, stop + 1) for start, stop in zip(first[flat], last[flat], strict=True)]
    return np.concatenate([first[:0], *runs])


def _smallest_step(signal: np.ndarray) -> float:
    """Between any two of its values: a step of the converter, or more if the signal repeats exactly."""
    steps = np.diff(np.unique(signal[:: len(signal) // 2**16 + 1]))
    return float(np.min(steps, where=steps > 0, initial=np.inf))
