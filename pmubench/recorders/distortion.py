"""Tells where a waveform is not the primary signal: a current transformer saturates, or an input clips."""

import numpy as np

_FAULT_RISE = 1.5  # times the current at the start; load saturates no core, and may well be distorted
_FAULTED_SHARE = 0.2  # of the largest current in the file; a healthy phase may ring
# What is left of a window without its fundamental and its offset, as shares of the fundamental:
_MOST_RMS = 0.25  # harmonics stay under this
_LEAST_NOTCH = 0.08  # of the peak
_MOST_CREST = 3.0  # peak over rms; a few harmonics, however large, stay under this, and a notch does not
# The second harmonic, as a share of the fundamental. Saturation leaves about half the error it causes.
_HARMLESS_SECOND = 0.004
_MOST_STEADY_SECOND = 0.02  # beyond what the load had; an arc may give as much throughout a fault
_BEST_FRAMES = 4  # of a fault, which tell its steady second harmonic
# In steps of the recorder's converter:
_LEAST_SPAN = 40  # an input that swings less carries only noise
_LEAST_EDGE = 4  # by which a signal reaches a flat top


def carries_signal(signal: np.ndarray) -> bool:
    """Whether it swings by more than the last digits of an idle input do."""
    return bool(np.fmax.reduce(signal) - np.fmin.reduce(signal) > _LEAST_SPAN * _smallest_step(signal))


def notched(windows: np.ndarray, cycles: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Whether part of a cycle has collapsed. `windows` is (..., points) at `cycles`, of rms `sizes`."""
    angles = 2 * np.pi * cycles
    smooth = np.linalg.qr(np.column_stack([np.cos(angles), np.sin(angles), np.vander(cycles, 4)]))[0]
    rest = windows - windows @ smooth @ smooth.T
    rms, peak = np.sqrt(np.mean(rest**2, axis=-1)), abs(rest).max(axis=-1)
    return (rms > _MOST_RMS * sizes) | ((peak > _LEAST_NOTCH * 2**0.5 * sizes) & (peak > _MOST_CREST * rms))


def saturated(sizes: np.ndarray, second_harmonics: np.ndarray, notches: np.ndarray) -> np.ndarray:
    """Whether each current's core is saturated. All are (frames, currents).

    A current too large for the core gets a notch in every half cycle. An offset saturates the core in one
    direction only, which gives a second harmonic that comes and goes.
    """
    faulted = (sizes > _FAULT_RISE * sizes[:1]) & (sizes > _FAULTED_SHARE * sizes.max())
    shares = second_harmonics / np.maximum(sizes, 1e-20)
    found = faulted & notches
    for current in range(sizes.shape[1]):
        most_steady = _MOST_STEADY_SECOND + 1.5 * min(shares[0, current], 0.1)
        for first, stop in zip(*runs_of(faulted[:, current]), strict=True):
            share = shares[first:stop, current]
            steady = 1.2 * np.sort(share)[:_BEST_FRAMES].max()
            found[first:stop, current] |= share > np.clip(steady, _HARMLESS_SECOND, most_steady)
    return found


def runs_of(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of true values starts, and where it has stopped."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]


def clipped_samples(signal: np.ndarray) -> np.ndarray:
    """The indices of samples on a flat top: a run at the signal's limit, which it reaches abruptly.

    Two equal samples may also lie either side of a true peak, but then their neighbours are alike too.
    """
    at_limit = (signal == np.fmax.reduce(signal)) | (signal == np.fmin.reduce(signal))
    first, last = runs_of(at_limit[1:] & (signal[1:] == signal[:-1]))
    if len(first) < 2 or not carries_signal(signal):
        return first[:0]
    into = abs(signal[first] - signal[np.maximum(first - 1, 0)])
    out = abs(signal[last] - signal[np.minimum(last + 1, len(signal) - 1)])
    gentler, steeper = np.minimum(into, out), np.maximum(into, out)
    abrupt = (gentler > 0) & (steeper > _LEAST_EDGE * _smallest_step(signal))
    flat = abrupt & ((last - first > 1) | (steeper > 2 * gentler))
    if flat.sum() < 2:  # a fault that strikes at a peak makes one
        return first[:0]
    return np.concatenate(
        [np.arange(start, end + 1) for start, end in zip(first[flat], last[flat], strict=True)]
    )


def _smallest_step(signal: np.ndarray) -> float:
    """Between any two of its values: a step of the converter, or more if the signal repeats exactly."""
    steps = np.diff(np.unique(signal[:: len(signal) // 2**16 + 1]))
    return float(np.min(steps, where=steps > 0, initial=np.inf))
