"""Tells where a waveform is not the primary signal: a current transformer saturates, or an input clips."""

import numpy as np

_FAULT_RISE = 1.5  # times the current at the start; load saturates no core, and may well be distorted
_FAULTED_SHARE = 0.2  # of the largest current in the file; a healthy phase may ring
# Harmonics, as shares of the fundamental. Saturation leaves about half of the error that it causes in each.
_HARMLESS_SECOND = 0.004
_MOST_STEADY_SECOND = 0.02  # beyond what the load had; an arc may give as much throughout a fault
_BEST_FRAMES = 4  # of a fault, which tell its steady second harmonic
_HARMLESS_NOTCH = 0.03  # the third harmonic beyond the load's, where it has the shape of a notch
_LEAST_NOTCH = 0.003  # between these two, what the notch took is put back
_MOST_THIRD = 0.2  # the third harmonic beyond the load's, where it has any shape
_NOTCH_PLACES = np.radians([40, 100])  # after the current's peak, as the core's flux reaches its own
_NOTCH_TOLERANCE = np.radians(40)  # of the fifth harmonic
# In steps of the recorder's converter:
_LEAST_SPAN = 40  # an input that swings less carries only noise
_LEAST_EDGE = 4  # by which a signal reaches a flat top


def carries_signal(signal: np.ndarray) -> bool:
    """Whether it swings by more than the last digits of an idle input do."""
    return bool(np.fmax.reduce(signal) - np.fmin.reduce(signal) > _LEAST_SPAN * _smallest_step(signal))


def notched(fundamental: np.ndarray, third: np.ndarray, fifth: np.ndarray) -> np.ndarray:
    """Whether the two harmonics are those of one notch in each half cycle, where a core would make it."""
    angle = np.angle(fundamental)
    place = _notch_place(fundamental, third)
    stray = np.angle(-fifth * np.exp(5j * (place - angle)))
    in_place = (place > _NOTCH_PLACES[0]) & (place < _NOTCH_PLACES[1])
    return in_place & (abs(stray) < _NOTCH_TOLERANCE) & (abs(fifth) > 0.2 * abs(third))


def _notch_place(fundamental: np.ndarray, third: np.ndarray) -> np.ndarray:
    """In radians after the current's peak."""
    return (np.pi + 3 * np.angle(fundamental) - np.angle(third)) % (2 * np.pi) / 3


def lost_in_notches(
    harmonics: tuple[np.ndarray, np.ndarray, np.ndarray],
    load: np.ndarray,
    sag: np.ndarray,
    ripple: np.ndarray,
) -> np.ndarray:
    """(frames, currents) what a core's slight, steady saturation takes from each current's phasor.

    `harmonics` are the currents' first, third and fifth, and `load` is their size at the start. `sag` and
    `ripple`, (frames, 1), are the largest fall and the largest third harmonic among the voltages. An arc
    makes the same notch as a core, but its harmonics flow through the source, and so show in the voltages.
    """
    fundamental, third, fifth = harmonics
    share = abs(third) / np.maximum(abs(fundamental), 1e-20)
    in_core = notched(*harmonics) & (abs(fundamental) > _FAULT_RISE * load) & (ripple < share * sag)
    # A notch's harmonics fall off as a bell does, so the third and the fifth tell the size of the first.
    size = abs(third) * np.sqrt(abs(third) / np.maximum(abs(fifth), 1e-20))
    angle = np.angle(fundamental) - _notch_place(fundamental, third)
    slight = (share > _LEAST_NOTCH) & (share <= _HARMLESS_NOTCH)
    return np.where(in_core & slight, size * np.exp(1j * angle), 0)


def saturated(sizes: np.ndarray, second: np.ndarray, third: np.ndarray, notches: np.ndarray) -> np.ndarray:
    """Whether each current's core is saturated, from the sizes of its harmonics. All are (frames, currents).

    A current too large for the core gets a notch in every half cycle. An offset saturates the core in one
    direction only, which gives a second harmonic that comes and goes.
    """
    faulted = (sizes > _FAULT_RISE * sizes[:1]) & (sizes > _FAULTED_SHARE * sizes.max())
    found = np.zeros_like(faulted)
    for current in range(sizes.shape[1]):
        seconds, thirds = (
            each[:, current] / np.maximum(sizes[:, current], 1e-20) for each in (second, third)
        )
        most_steady = _MOST_STEADY_SECOND + 1.5 * min(seconds[0], 0.1)
        most_third = np.where(notches[:, current], _HARMLESS_NOTCH, _MOST_THIRD) + min(thirds[0], 0.2)
        for fault in map(slice, *runs_of(faulted[:, current])):
            steady = 1.2 * np.sort(seconds[fault])[:_BEST_FRAMES].max()
            one_sided = seconds[fault] > np.clip(steady, _HARMLESS_SECOND, most_steady)
            found[fault, current] = one_sided | (thirds[fault] > most_third[fault])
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
