"""Every stage in a recording, and which of them look like one fault: its recloser shots and its growth."""

from dataclasses import dataclass, replace

import numpy as np

from pmubench.recorders import Frames
from pmubench.simulation.recording.phasor_series import FEWEST_STEADY, PhasorSeries, slow_channels
from pmubench.simulation.recording.plateaus import SAME_STAGE
from pmubench.simulation.recording.shots import (
    COMPARABLE_SHARE,
    RECLOSE_SECONDS,
    find_shots,
    with_steady_start,
)
from pmubench.simulation.recording.stages import Stage, SteadyFrames, stages_of

_SAME_STATE = 0.01  # of the change: shots that differ by less, besides noise, are samples of one state
_LOST_LOAD = 0.05  # of a current


@dataclass(frozen=True)
class SeenFault:
    """What the frames alone tell of a fault."""

    onset: float  # seconds from the file's first sample
    duration: float  # seconds of fault current, over all its shots
    shots: int
    phases: str  # those whose currents changed most, or failing currents whose voltages did: "BC"
    amperes: float | None  # the largest current in it; None without currents


def find_faults(frames: Frames) -> list[SeenFault]:
    """Every fault in a recording, with no feeder. Its recloser shots and its stages count as one."""
    kept = [
        index
        for index, channel in enumerate(frames.channels)
        if channel.quantity != "f" and np.isfinite(frames.values[:, index]).any()
    ]
    if not kept or len(frames.seconds) < FEWEST_STEADY:
        return []
    channels = [frames.channels[index] for index in kept]
    is_current = np.array([channel.quantity == "i" for channel in channels])
    has_angle = np.array([channel.has_angle for channel in channels])
    series = series_of(frames, frames.values[:, kept], is_current, has_angle, frames.hertz or 60.0)
    sequences: list[list[Stage]] = []
    for stage in find_stages(series):
        sequences.append([*sequences.pop(), stage] if stage.repeats else [stage])
    return [_seen(stages, series, [channel.phase for channel in channels]) for stages in sequences]


def series_of(
    frames: Frames, values: np.ndarray, is_current: np.ndarray, has_angle: np.ndarray, hertz: float
) -> PhasorSeries:
    """These `values`, (frames, channels), at the times of `frames`.

    Frames that hold none are left out, and so are a PMU's beyond the waveforms that they are joined with.
    """
    present = np.isfinite(values)
    window_seconds, overlap = None, 1
    if (
        frames.window_seconds
        and not (slow := slow_channels(frames.seconds, values, hertz * frames.overlap)).all()
    ):
        present, window_seconds, overlap = present & ~slow, frames.window_seconds, frames.overlap
    rows = present.any(axis=1)
    seconds, values = frames.seconds[rows], values[rows].astype(complex)
    series = PhasorSeries(seconds, values, is_current, has_angle, hertz, window_seconds, overlap)
    return with_steady_start(series.without_glitches()) if len(series) >= FEWEST_STEADY else series


def find_stages(series: PhasorSeries) -> list[Stage]:
    """In order of time. Each has the healthy feeder before it, and the frames of all shots that match it."""
    stages: list[Stage] = []
    for shot in find_shots(series) if len(series) >= FEWEST_STEADY else []:
        own = stages_of(series, shot)
        if stages and own[0].onset - stages[-1].onset - stages[-1].duration < RECLOSE_SECONDS:
            own = _following(series, stages[-1], own)
        stages += own
    return [_pooled(series, stage, stages) for stage in stages]


def _following(series: PhasorSeries, last: Stage, shot: list[Stage]) -> list[Stage]:
    """A shot's stages, marked if it repeats the `last`. A reclosing starts from a dead feeder."""
    healthy, level = abs(last.before.mean), abs(shot[0].before.mean)
    dead = ((level < healthy / 2) & (healthy >= series.usual / 2)).any()
    turn = _turn(series, shot[0].during.mean, last.during.mean)
    alike = _distance(series, last, shot[0].during.mean * turn - last.during.mean) < SAME_STAGE
    if not dead and not alike:
        return shot
    if dead or (level < (1 - _LOST_LOAD) * healthy)[series.is_current].any():
        # The state between the two shots carries the reference across, where it has a voltage.
        if last.after is not None and (level > healthy / 2)[series.anchors].any():
            turn = _turn(series, shot[0].before.mean, last.after.mean)
        shot = [_on_reference(stage, last.before, turn) for stage in shot]
    return [replace(shot[0], repeats=True), *shot[1:]]


def _on_reference(stage: Stage, before: SteadyFrames, turn: np.ndarray) -> Stage:
    during = replace(stage.during, frames=stage.during.frames * turn)
    after = stage.after and replace(stage.after, frames=stage.after.frames * turn)
    return replace(stage, before=before, during=during, after=after)


def _pooled(series: PhasorSeries, stage: Stage, stages: list[Stage]) -> Stage:
    """Shots that show one state are more frames of it. That lessens noise, and no error that they share."""
    frames, weights, size_errors = [], [], []
    for other in stages:
        if abs(other.onset - stage.onset) > 3 * RECLOSE_SECONDS:
            continue
        turn = _turn(series, other.before.mean, stage.before.mean)
        worth = sum(
            1 / sample.weights.sum() for each in (stage, other) for sample in (each.before, each.during)
        )
        noise = 1.5 * np.linalg.norm(series.noise) * worth**0.5
        same_gaps = np.array_equal(np.isnan(stage.change), np.isnan(other.change))
        distance = _distance(series, stage, other.change * turn - stage.change, noise)
        if other is stage or (same_gaps and distance < _SAME_STATE):
            moved = stage.before.mean + (other.during.frames - other.before.mean) * turn
            frames.append(stage.during.frames if other is stage else moved)
            weights.append(other.during.weights)
            size_errors.append(other.size_error * other.during.weights)
    during = SteadyFrames(np.vstack(frames), np.concatenate(weights), stage.during.rows)
    return replace(
        stage, during=during, size_error=float(np.concatenate(size_errors).sum() / during.weights.sum())
    )


def _turn(series: PhasorSeries, state: np.ndarray, target: np.ndarray) -> np.ndarray:
    """(channels,) the factors that put `state` on the reference of `target`."""
    angle = np.angle(np.nansum((target * state.conj() / series.usual**2)[series.anchors]))
    return np.where(series.has_angle, np.exp(1j * angle), 1)


def _distance(series: PhasorSeries, stage: Stage, difference: np.ndarray, noise: float = 0.0) -> float:
    """The size of a difference beyond `noise`, as a share of the stage's change."""
    scale = np.fmax(abs(stage.during.mean), series.usual)
    apart, size = (np.linalg.norm(np.nan_to_num(values) / scale) for values in (difference, stage.change))
    return float((apart - noise) / (size + 1e-30))


def _seen(stages: list[Stage], series: PhasorSeries, letters: list[str]) -> SeenFault:
    has_currents = series.is_current.any()
    telling = series.is_current if has_currents else ~series.is_current
    changes = np.nan_to_num([abs(stage.change) for stage in stages]) * telling
    least = (1 if has_currents else 3) * COMPARABLE_SHARE * changes.max(axis=1, keepdims=True)
    phases = {letters[channel].upper() for channel in np.flatnonzero((changes >= least).any(axis=0))}
    amperes = max(np.nan_to_num(abs(stage.during.mean))[telling].max() for stage in stages)
    return SeenFault(
        onset=stages[0].onset,
        duration=sum(stage.duration for stage in stages),
        shots=sum(stage.opens_shot for stage in stages),
        phases="".join(sorted(phases)),
        amperes=float(amperes) if has_currents else None,
    )
