"""Each shot's stages: the frames before the fault and in it, on a reference that stands still."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pmubench.simulation.recording.drift import drift
from pmubench.simulation.recording.phasor_series import FEWEST_STEADY, PhasorSeries
from pmubench.simulation.recording.plateaus import ShotFrames
from pmubench.simulation.recording.shots import Shot
from pmubench.simulation.recording.window_fit import Excerpt, WholeFault, fit_shares, fit_waveform

_BEFORE_SECONDS, _BEFORE_FRAMES = 1.0, 15  # whichever is more
_LEAD_IN = 6  # frames by which a long window may show a fault early
_MARGIN = 4  # steady frames either side of a short fault that join its fit
_SHORT_FRAMES, _SHORT_CYCLES = 12, 4  # whichever is more
_LONGER_CYCLES = 0.4  # by which a P-class window reaches further than ours
_WORST_FIT = 0.05  # of the change; a fault that leaves more is no single steady one
_CUT_SHORT_ERROR = 0.1  # of the size of a fault that shows in no steady frame and does not fit a window


@dataclass(frozen=True, eq=False)
class SteadyFrames:
    """Frames of one steady state."""

    frames: np.ndarray  # (frames, channels); NaN in a channel that has none
    weights: np.ndarray  # (frames,) as in `Measurements`
    rows: np.ndarray  # of the series, from which they were made

    @property
    def mean(self) -> np.ndarray:
        return self.weights @ self.frames / self.weights.sum()


@dataclass(frozen=True, eq=False)
class Stage:
    """A time in which a fault kept its type and its resistance."""

    before: SteadyFrames
    during: SteadyFrames
    after: SteadyFrames | None  # the state that followed its shot
    size_error: float  # as in `Measurements`
    onset: float  # seconds
    duration: float  # seconds, as far as the frames go
    opens_shot: bool = True  # False if it grew out of the stage before
    repeats: bool = False  # whether the frames suggest that it is the same fault as the stage before

    @property
    def change(self) -> np.ndarray:
        return self.during.mean - self.before.mean


def stages_of(series: PhasorSeries, shot: Shot) -> list[Stage]:
    seen, before = ShotFrames(series, shot), _before(series, shot)
    plateaus = seen.plateaus()[: 1 if shot.is_faint else None]
    abrupt = _is_abrupt(seen, shot, plateaus)
    if _is_short(series, shot) and not abrupt:
        fitted = _fitted_stage(series, shot, seen, plateaus, before)
        if fitted is not None:
            return [fitted]
    reference = drift(series, before, plateaus)(series.seconds)
    early, late = _steady_frames(series, before, reference), _after(series, shot, reference)
    stages = []
    for number, (rows, (onset, stop)) in enumerate(
        zip(plateaus, _times(series, shot, plateaus), strict=True)
    ):
        size_error = (
            _CUT_SHORT_ERROR if len(rows) < FEWEST_STEADY and not (abrupt or seen.is_flat(rows, 2)) else 0.0
        )
        during = _steady_frames(series, rows, reference)
        stages.append(Stage(early, during, late, size_error, onset, stop - onset, not number, bool(number)))
    return stages


def quiet_frames(series: PhasorSeries) -> SteadyFrames:
    """Steady frames of a recording in which nothing happens."""
    rows = _last_second(series, max(series.steady_states, key=len, default=range(len(series))))
    return _steady_frames(series, rows, drift(series, rows, [])(series.seconds))


def _last_second(series: PhasorSeries, state: range) -> np.ndarray:
    return np.array(state[-max(round(_BEFORE_SECONDS / series.period), _BEFORE_FRAMES) :])


def _before(series: PhasorSeries, shot: Shot) -> np.ndarray:
    """The rows before the shot, without those that already show a trace of it."""
    rows = _last_second(series, shot.before)
    lead_in = series.overlap if series.from_waveforms else _LEAD_IN
    doubtful = min(lead_in, len(rows) // 2, len(rows) - FEWEST_STEADY)
    if doubtful <= 0:
        return rows
    level = series.still[rows[:-doubtful]].mean(axis=0)
    errors = series.usual * (series.noise + series.least_step / 1000)
    direction = (series.still[shot.frames[int(shot.heights.argmax())]] - level) / errors
    deviations = (series.still[rows[-doubtful:]] - level) / errors
    shown = abs(deviations @ direction.conj()) / np.linalg.norm(direction)
    return rows[: len(rows) - doubtful + int(np.append(shown > 3.5, True).argmax())]


def _after(series: PhasorSeries, shot: Shot, reference: np.ndarray) -> SteadyFrames | None:
    return (
        _steady_frames(series, np.array(shot.after[: 5 * series.overlap]), reference) if shot.after else None
    )


def _steady_frames(series: PhasorSeries, rows: np.ndarray, reference: np.ndarray) -> SteadyFrames:
    """Frames that overlap are averaged into about as many as are independent, but at least a few."""
    frames = series.turned_back(series.values[rows], reference[rows])
    if series.is_slow.any():  # a PMU's window is longer than that of our own phasors
        stamps = series.seconds[rows]
        near_edge = np.minimum(stamps - stamps[0], stamps[-1] - stamps) * series.hertz < _LONGER_CYCLES
        frames[np.ix_(near_edge, series.is_slow)] = np.nan
    present = np.isfinite(frames)
    with np.errstate(invalid="ignore"):
        frames = np.where(present, frames, np.nansum(frames, axis=0) / present.sum(axis=0))
    worth = 1 + (len(rows) - 1) / series.overlap
    if series.overlap > 1:
        parts = np.array_split(frames, min(max(int(worth), FEWEST_STEADY), len(rows)))
        frames = np.array([part.mean(axis=0) for part in parts])
    # A frame with a gap is worth less.
    counted = present.any(axis=0) & ~series.is_slow
    filled = present[:, counted].mean() if counted.any() else 1
    return SteadyFrames(frames, np.full(len(frames), min(filled * worth / len(frames), 1.0)), rows)


def _is_abrupt(seen: ShotFrames, shot: Shot, plateaus: list[np.ndarray]) -> bool:
    """Whether the frames step into the fault and out of it at once, as through no window."""
    whole = len(plateaus) == 1 and len(plateaus[0]) == len(shot.frames)
    return whole and seen.is_flat(plateaus[0], max(len(shot.frames), 2))


def _is_short(series: PhasorSeries, shot: Shot) -> bool:
    frames = np.sum(shot.heights >= shot.heights.max() / 2)
    short = frames <= _SHORT_FRAMES or frames * series.period * series.hertz <= _SHORT_CYCLES
    return bool(short and shot.after and series.has_angle.any() and not series.from_waveforms)


def _fitted_stage(
    series: PhasorSeries, shot: Shot, seen: ShotFrames, plateaus: list[np.ndarray], before: np.ndarray
) -> Stage | None:
    """None if the plateaus give the fault better than a fit of its edges does."""
    reference = drift(series, before, [])(series.seconds)
    early = _steady_frames(series, before, reference)
    rows = np.arange(max(before[-1] + 1 - _MARGIN, shot.before.start), shot.after[:_MARGIN].stop)
    high = series.seconds[shot.frames.start + np.flatnonzero(shot.heights >= shot.heights.max() / 2)]
    origin, half_a_frame = high[0], series.period * series.hertz / 2
    excerpt = Excerpt(
        cycles=(series.seconds[rows] - origin) * series.hertz,
        cycles_a_frame=2 * half_a_frame,
        changes=(series.turned_back(series.values[rows], reference[rows]) - early.mean) / seen.scale,
        has_angle=series.has_angle,
        noise=float(np.sqrt(np.mean(series.noise**2) * (1 + 1 / len(before)))),
        edges=(-half_a_frame, (high[-1] - origin) * series.hertz + half_a_frame),
    )
    fault = _best_fit(excerpt, has_plateau=any(seen.is_flat(rows, FEWEST_STEADY) for rows in plateaus))
    if fault is None:
        return None
    frame = early.mean + fault.change * seen.scale
    during = SteadyFrames(frame[None], np.array([fault.weight]), np.array(shot.frames))
    onset, duration = origin + fault.start / series.hertz, (fault.stop - fault.start) / series.hertz
    return Stage(early, during, _after(series, shot, reference), fault.size_error, float(onset), duration)


def _best_fit(excerpt: Excerpt, has_plateau: bool) -> WholeFault | None:
    rows, channels = excerpt.complete
    if not channels.any() or not np.abs(excerpt.changes[np.ix_(rows, channels)]).any():
        return None
    fault = fit_shares(excerpt)
    if not fault.misfit:
        return fault
    if has_plateau:
        return None
    fault = min(fault, fit_waveform(excerpt, fault), key=lambda fit: fit.misfit)
    return fault if fault.misfit < _WORST_FIT else None


def _times(series: PhasorSeries, shot: Shot, plateaus: list[np.ndarray]) -> list[tuple[float, float]]:
    """Each stage begins at the first frame that shows half of it, and the last ends after the last such."""
    seconds, heights = series.seconds[shot.frames.start : shot.frames.stop], shot.heights
    first, last = (heights[rows - shot.frames.start].mean() for rows in (plateaus[0], plateaus[-1]))
    onset = seconds[np.argmax(heights >= first / 2)]
    stop = seconds[len(heights) - 1 - np.argmax(heights[::-1] >= last / 2)] + series.period
    if series.window_seconds:  # the frames at an edge may be missing, but they start and end a window apart
        onset = min(onset, seconds[0] + series.window_seconds / 2)
        stop = min(stop, seconds[-1] - series.window_seconds / 2 + series.period) if shot.after else stop
    changes = [series.seconds[(a[-1] + b[0] + 1) // 2] for a, b in pairwise(plateaus)]
    return list(pairwise(map(float, [onset, *changes, stop])))
