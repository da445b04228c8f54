"""Finds the shots in a recording: the spans of time in which fault current flows without a break."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pmubench.errors import InputError
from pmubench.simulation.recording.phasor_series import FEWEST_STEADY, PhasorSeries

RECLOSE_SECONDS = 60.0  # the longest that a recloser waits between two shots
COMPARABLE_SHARE = 0.25  # a change this large beside another counts with it
LEAST_STAGE = 0.1  # of a shot's height

_LONGEST_SECONDS = 10.0  # a rise that lasts longer is taken as a new state of the feeder
_LEVEL_FRAMES = 15  # that give a steady state's level
_CLEAR = 60  # times the noise: both edges of such a rise move a frame, even through a long window
_LEAST_PULSE = 0.1  # of the load: a rise that ends again is a fault from this size on
_BOXES = (2, 4, 8, 16)  # frames over which a faint change is averaged
_FAINT_SECONDS = 2.0  # a faint change that lasts longer is not known to end: the load wanders as much
_SIGNIFICANT = 22  # times the variance of noise, which passes it once in 10**9 tries
_COARSER = 5  # times the usual limit on a steady step, where the state before a large fault still settles
_DEAD = 0.05  # of its usual size
_LARGEST_SHIFT = 0.1  # of a channel's size; capped, so that a trip does not outweigh its fault


@dataclass(frozen=True, eq=False)
class Shot:
    before: range  # the steady frames that precede it
    after: range  # those that follow it; none if the frames or the search end first
    heights: np.ndarray  # for each frame between the two, how far into the fault it is, in any unit
    is_faint: bool = False  # then later changes in it may be the load's, and are no stages

    @property
    def frames(self) -> range:
        return range(self.before.stop, self.before.stop + len(self.heights))


def find_shots(series: PhasorSeries) -> list[Shot]:
    """Those that clearly raise a current, or else the first of the largest changes of any kind."""
    shots = list(_clear_shots(series)) if series.is_current.any() else []
    if not shots:
        _require_steady_start(series)
    return shots or list(_faint_shots(series))


def with_steady_start(series: PhasorSeries) -> PhasorSeries:
    """The same frames, judged more leniently if none are steady just before the current first doubles."""
    amperes = series.amperes.max(axis=1, initial=0)
    doubled = np.flatnonzero(amperes[1:] > 2 * np.minimum.accumulate(amperes)[:-1] + 1)
    if not len(doubled):
        return series
    soon = doubled[0] - 2 * series.overlap - _LEVEL_FRAMES // 2
    steady = any(state.start < doubled[0] and state.stop > soon for state in series.steady_states)
    return series if steady else replace(series, coarseness=_COARSER)


def _clear_shots(series: PhasorSeries) -> Iterator[Shot]:
    states, seconds = series.steady_states, series.seconds
    least = np.maximum(_CLEAR * series.noise, 2 * series.least_step)[series.is_current]
    recent: list[tuple[float, np.ndarray]] = []  # when each healthy state ended, and its amperes
    index, last_peak, last_end = 0, 0.0, -np.inf
    while index < len(states) and states[index].stop < len(series):
        now, level = seconds[states[index].stop], _level(series, states[index][-_LEVEL_FRAMES:])
        recent = [(end, amperes) for end, amperes in recent if end > now - RECLOSE_SECONDS] + [(now, level)]
        # Against the highest recent load, so that restoring the supply is no rise.
        load = np.max([amperes for _, amperes in recent], axis=0)
        shot, following = _rise_from(series, index, load)
        peak = shot.heights.max()
        inrush = (
            now < last_end + RECLOSE_SECONDS
            and (level < load / 2).any()
            and peak < COMPARABLE_SHARE * last_peak
        )
        large = peak > (_LEAST_PULSE if shot.after else 1) * load.max()
        if large and not inrush and peak > (least * series.usual[series.is_current]).max():
            yield shot
            index, last_peak, last_end = following, peak, seconds[shot.frames[-1]]
        else:
            index += 1


def _rise_from(series: PhasorSeries, index: int, load: np.ndarray) -> tuple[Shot, int]:
    """What follows one steady state, until the current falls back, and the state that the search reached."""
    states = series.steady_states
    before = states[index]

    def heights(frames: range) -> np.ndarray:
        return (series.amperes[frames.start : frames.stop] - load).max(axis=1)

    def until(stop: int, after: range = range(0)) -> Shot:
        return Shot(before, after, heights(range(before.stop, max(stop, before.stop + 1))))

    peak, reached = 0.0, before.stop
    for number in range(index + 1, len(states)):
        state = states[number]
        height = heights(state[:_LEVEL_FRAMES]).mean()
        latest = heights(range(reached, state.start + 1)).max()
        lasted = len(states[number - 1]) >= _LEVEL_FRAMES * series.overlap
        # A step in load, and only then a fault
        if number > index + 1 and peak < (COMPARABLE_SHARE if lasted else LEAST_STAGE) * latest:
            return until(reached), number - 1
        peak, reached = max(peak, latest), state.stop
        if height < COMPARABLE_SHARE * peak or peak <= 0:
            return until(state.start, state), number
        if series.seconds[state.stop - 1] - series.seconds[before.stop] > _LONGEST_SECONDS:
            return until(state.stop), number
    return until(len(series)), len(states)


def _level(series: PhasorSeries, frames: range) -> np.ndarray:
    return series.amperes[frames.start : frames.stop].mean(axis=0)


def _require_steady_start(series: PhasorSeries) -> None:
    """Refuse a recording whose currents rise to a fault's before any steady state."""
    opening = series.steady_states[0].start if series.steady_states else len(series) - 1
    if (
        opening
        and series.is_current.any()
        and series.amperes[opening].max() > 2 * series.amperes[0].max() + 1
    ):
        raise InputError(
            f"It has only {series.moved.any(axis=1).argmax() + 1} steady frames before the fault; "
            f"{FEWEST_STEADY} are the least, and a second's worth are best. Export a longer stretch."
        )


def _faint_shots(series: PhasorSeries) -> Iterator[Shot]:
    """Changes that only the mean of several frames shows, or that raise no current."""
    if not series.steady_states:
        return
    opening = series.steady_states[0].start
    shares = series.still[opening : _first_interruption(series, opening)] / series.usual
    scans = [_scan(series, shares, box * series.overlap) for box in _BOXES]
    significance, shifts = np.swapaxes(scans, 0, 1)
    largest, calm = shifts.max(axis=0), 0
    for first in np.flatnonzero(largest > COMPARABLE_SHARE * largest.max(initial=0)):
        if first < calm + (2 * _LEVEL_FRAMES * series.overlap if calm else 0):
            continue
        near = significance[:, first : first + _BOXES[-1] * series.overlap + 1]
        box, offset = np.unravel_index(near.argmax(), near.shape)
        start, stop, heights = _extent(shares, calm, int(first + offset), _BOXES[box] * series.overlap)
        ended = opening + stop < len(series) - FEWEST_STEADY and len(heights) * series.period < _FAINT_SECONDS
        after = range(opening + stop, min(opening + stop + _LEVEL_FRAMES, len(series)) if ended else 0)
        if not calm or ended:
            yield Shot(range(opening + calm, opening + start), after, heights, is_faint=True)
        if not ended:
            return
        calm = stop


def _first_interruption(series: PhasorSeries, opening: int) -> int:
    """The first frame in which the supply, or that of some sensor, is cut off."""
    sizes, level = abs(series.still[opening:]), abs(series.still[opening])
    dead, is_voltage = sizes < _DEAD * level, ~series.is_current
    # Where the neutral is not grounded, a fault to ground kills one voltage and raises the others.
    cut = dead[:, is_voltage].any(axis=1) & ~(sizes > 1.2 * level)[:, is_voltage].any(axis=1)
    cut = cut | dead[:, ~is_voltage].all(axis=1) if series.is_current.any() else dead.all(axis=1)
    if not cut.any():
        return len(series)
    # The frames that lead into it are no steady fault either.
    stops = [state.stop for state in series.steady_states if state.stop <= opening + cut.argmax()]
    return stops[-1] if stops else opening + int(cut.argmax())


def _scan(series: PhasorSeries, shares: np.ndarray, box: int) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, how far the mean of the next `box` stands out from those before, and by what share.

    Both are 0 where it does not stand out. `shares` is (frames, channels).
    """
    sums = np.vstack([np.zeros(shares.shape[1]), (shares - shares[:1]).cumsum(axis=0)])
    starts = np.arange(FEWEST_STEADY, len(shares) - box + 1)
    counts = np.minimum(starts, 2 * _LEVEL_FRAMES * series.overlap)[:, None]
    shift = abs(
        (sums[starts + box] - sums[starts]) / box - (sums[starts] - sums[starts - counts[:, 0]]) / counts
    )
    variance = (series.noise**2 + 1e-30) * series.overlap * (1 / box + 1 / counts)
    if len(starts) > 20 * box + 100:  # long enough to tell how much the load wanders
        variance = np.maximum(variance, np.median(shift, axis=0) ** 2 / np.log(2))
    stands_out = (shift**2 > _SIGNIFICANT * variance) & (shift > series.least_step)
    significance, shifts = np.zeros((2, len(shares)))
    significance[starts] = (stands_out * shift**2 / variance).max(axis=1)
    shifts[starts] = (stands_out * shift).max(axis=1).clip(max=_LARGEST_SHIFT)
    return significance, shifts


def _extent(shares: np.ndarray, calm: int, start: int, box: int) -> tuple[int, int, np.ndarray]:
    """The start, stop and heights of the change that the `box` frames from `start` show."""
    level = shares[max(calm, start - 4 * _LEVEL_FRAMES) : start].mean(axis=0)
    change = shares[start : start + box].mean(axis=0) - level
    heights = ((shares - level) @ change.conj()).real / np.vdot(change, change).real
    inside = np.minimum(heights - 0.5, 2.5 - heights).clip(-1, 0.5)
    votes = inside[start:].cumsum()
    lost = np.append(votes < np.maximum.accumulate(votes) - 3, True).argmax()
    stop = start + 1 + int(votes[:lost].argmax())
    while start > calm + FEWEST_STEADY and heights[start - 1] > 0.3:
        start -= 1
    while start < stop - 1 and heights[start] < 0.3:
        start += 1
    return start, stop, heights[start:stop]
