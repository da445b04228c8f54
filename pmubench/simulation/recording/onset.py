"""Finds the fault in a stream of frames, and takes out the drift of their common angle reference."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial

from pmubench.errors import InputError
from pmubench.sensors import FRAMES, SUBSTATION_CURRENTS

FEWEST_BEFORE = 3

_NOISE_MULTIPLE = 8  # of a channel's median change from frame to frame
_LEAST_STEP = 0.002  # of a channel's size; rounding in a file stays under it
_LEAST_EXACT_STEP = 1e-8  # where no channel has any noise, as in a simulated file
_LEAST_AMPERES = 1.0
_RIVAL_SHARE = 0.25  # an earlier disturbance this large beside the largest is the fault's first stage
_DRIFT_SECONDS = 1.0
_FAULT_SECONDS = 0.4
_LONGEST_GAP = 10  # frames of one PMU, across which a change still counts as one disturbance


@dataclass(frozen=True, eq=False)
class Window:
    """The steady frames either side of the onset, on a reference that stands still."""

    before: np.ndarray  # (frames, channels); NaN where a frame was dropped
    during: np.ndarray
    onset: float | None  # seconds


def find_window(seconds: np.ndarray, frames: np.ndarray, base_volts: np.ndarray) -> Window:
    """`frames` is (frames, channels), and `base_volts` (channels,) is 0 for currents."""
    floor = np.where(base_volts > 0, base_volts, _LEAST_AMPERES)
    per_unit = np.nan_to_num(frames[:, base_volts > 0] / floor[base_volts > 0])
    turns = np.angle(np.sum(per_unit[1:] * per_unit[:-1].conj(), axis=1))
    held, age = _held(frames * np.exp(-1j * np.append(0, np.cumsum(turns)))[:, None])
    steps = abs(np.diff(held, axis=0)) / np.maximum(np.maximum(abs(held[1:]), abs(held[:-1])), floor)
    noise = np.array([_noise(step[fresh]) for step, fresh in zip(steps.T, age[1:].T == 0, strict=True)])
    least = _LEAST_STEP if noise.max() > _LEAST_EXACT_STEP / 100 else _LEAST_EXACT_STEP
    moved = steps > np.maximum(_NOISE_MULTIPLE * noise, least)
    runs = _runs(moved, age)
    run = _fault_run(runs, abs(held), moved, base_volts, least)

    start = len(frames) if run is None else run[0]
    calm = max((stop - 1 for first, stop in runs if first < start), default=0)
    typical = float(np.linalg.norm(noise))
    # A PMU's filter lets a fault show faintly a few frames early.
    earliest = max(calm + FEWEST_BEFORE, start - FRAMES)
    while run and start > earliest and np.linalg.norm(steps[start - 2]) > 3 * typical + 1e-6:
        start -= 1
    if start - calm < FEWEST_BEFORE:
        calm = 0 if run is None else calm
        if run or len(frames) < FEWEST_BEFORE:
            raise InputError(
                f"It has only {start - calm} steady frames before the fault; {FEWEST_BEFORE} are the least, "
                f"and {FRAMES} are best. Export a longer stretch."
            )
    reach = np.searchsorted(seconds, seconds[start - 1] - _DRIFT_SECONDS)
    first = max(calm, min(int(reach), start - FRAMES))
    stop = max(int(np.searchsorted(seconds, seconds[start - 1] + _FAULT_SECONDS)), start + 2 * FRAMES)
    drift = _drift(seconds[first:start], per_unit[first:start])
    still = frames[first:stop] * np.exp(-1j * drift(seconds[first:stop]))[:, None]
    before = still[: start - first]
    if run is None:
        return Window(before, before[:0], None)
    plateau = _plateau(held[start - 1], held[start:stop], floor, typical)
    return Window(before, still[start - first :][plateau], float(seconds[run[0]]))


def _noise(steps: np.ndarray) -> float:
    """A channel's usual step. One that collapses is quieter from then on, so the opening frames count too."""
    opening = steps[: min(4 * FRAMES, len(steps) // 2 + 1)]
    return float(max(np.median(opening), np.median(steps))) if len(steps) else 0.0


def _held(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each gap filled with the channel's last value, and how many frames old each value is."""
    rows, present = np.arange(len(frames))[:, None], np.isfinite(frames)
    latest = np.maximum.accumulate(np.where(present, rows, present.argmax(axis=0)), axis=0)
    return np.nan_to_num(np.take_along_axis(frames, latest, axis=0)), np.where(
        present, 0, abs(rows - latest) + 1
    )


def _runs(moved: np.ndarray, age: np.ndarray) -> list[tuple[int, int]]:
    """(first, stop) of each run of frames that differ from the frame before."""
    moving = np.append(False, moved.any(axis=1))
    for step, channel in zip(*np.nonzero(moved & (age[:-1] > 0) & (age[:-1] <= _LONGEST_GAP)), strict=True):
        moving[max(1, step + 2 - age[step, channel]) : step + 1] = True
    edges = np.flatnonzero(np.diff(np.append(moving, False))) + 1
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))


def _fault_run(
    runs: list[tuple[int, int]], sizes: np.ndarray, moved: np.ndarray, base_volts: np.ndarray, least: float
) -> tuple[int, int] | None:
    """The first run that raises the substation's current nearly as much as any does.

    Clearing and tripping lower it. Where no run raises it, the lasting change in voltage decides.
    """
    volts = base_volts > 0
    rises, changes = np.zeros((2, len(runs)))
    for index, (first, stop) in enumerate(runs):
        change = sizes[first : stop + 1] - sizes[first - 1]
        stirred = moved[first - 1 : stop - 1].max(axis=0)
        rise = np.sort(
            (
                change[:, SUBSTATION_CURRENTS].max(axis=1)
                + change[:, SUBSTATION_CURRENTS].min(axis=1).clip(max=0)
            ).clip(0)
        )
        # One frame of current with no stir in any voltage is bad data.
        lasting = rise[-2] if len(rise) > 1 and rise[-2] > 0.1 * rise[-1] else 0
        rises[index] = (rise[-1] if stirred[volts].any() else lasting) * stirred[SUBSTATION_CURRENTS].any()
        shift = np.sort(abs(change[:, volts] / base_volts[volts]).max(axis=1))
        if len(shift) > 1 and shift[-2] > max(0.1 * shift[-1], least):
            changes[index] = min(shift[-2], 0.1)  # capped, so that a trip does not outweigh its fault
    for scores in (rises, changes):
        if scores.any():
            return runs[int(np.argmax(scores >= _RIVAL_SHARE * scores.max()))]
    return None


def _drift(seconds: np.ndarray, per_unit: np.ndarray) -> Polynomial:
    """The reference's angle, from pre-fault voltages alone: a fault moves every bus's own angle."""
    products = np.sum(per_unit[1:] * per_unit[:-1].conj(), axis=1)
    # The rough rate carries the angle across dropped frames, where it may pass half a turn.
    rough = np.median(np.angle(products) / np.diff(seconds)) * np.diff(seconds)
    angles = np.append(0, np.cumsum(rough + np.angle(products * np.exp(-1j * rough))))

    def misfit(curve: Polynomial) -> float:
        return float(np.sum((curve(seconds) - angles) ** 2))

    # Extrapolating a term that is only noise would do harm, so each must stand out by five sigma.
    best = Polynomial.fit(seconds, angles, 0)
    for degree in (1, 2) if len(seconds) >= 2 * FRAMES else (1,):
        curve = Polynomial.fit(seconds, angles, degree)
        if misfit(best) - misfit(curve) > 25 * misfit(curve) / (len(seconds) - degree - 1):
            best = curve
    return best


def _plateau(before: np.ndarray, after: np.ndarray, floor: np.ndarray, typical: float) -> np.ndarray:
    """The rows of `after` that show the fault itself: not its rise, its clearing, or a later stage."""
    scale = np.maximum(np.maximum(abs(after).max(axis=0), abs(before)), floor)
    after, before = after / scale, before / scale
    # A trip is further from the start than the fault is, so go by the current where it rises.
    size = (abs(after[:, SUBSTATION_CURRENTS]) - abs(before[SUBSTATION_CURRENTS])).dot(
        scale[SUBSTATION_CURRENTS]
    )
    if np.max(size) <= _LEAST_STEP * scale[SUBSTATION_CURRENTS].max():
        size = np.linalg.norm(after - before, axis=1).clip(max=0.2)
    faulted = np.flatnonzero(size >= _RIVAL_SHARE * np.max(size))
    faulted = faulted[faulted - faulted[0] == np.arange(len(faulted))]
    steps = np.linalg.norm(np.diff(after[faulted], axis=0), axis=1)
    if (
        not len(steps)
        or steps.min() > 0.1 * np.linalg.norm(after[faulted] - before, axis=1).max() + 3 * typical
    ):
        return faulted[[np.argmax(size[faulted])]]
    tolerance = 3 * max(typical, steps.min(), 1e-7)
    centre = after[faulted[np.argmax(steps <= tolerance) + 1]]
    return faulted[np.linalg.norm(after[faulted] - centre, axis=1) <= tolerance]
