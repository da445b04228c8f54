"""From a recording's frames to the records that a locator takes: one for each stage of each fault."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pmubench.errors import InputError, listed
from pmubench.feeder import Feeder
from pmubench.recorders import ChannelMap, Frames, read_frames
from pmubench.recorders.files import Paths, file_names
from pmubench.sensors import SUBSTATION_CURRENTS, Layout, Measurements, Quantity
from pmubench.simulation.recording.contradictions import contradictions, reference_turn
from pmubench.simulation.recording.matching import Expected, matched_values
from pmubench.simulation.recording.phasor_series import FEWEST_STEADY, PhasorSeries
from pmubench.simulation.recording.sequences import find_stages, series_of
from pmubench.simulation.recording.stages import Stage, quiet_frames

_LOAD_LIKE = 0.1  # a rise in current under this share of the load
_INDICATOR_SECONDS = 0.5  # after a fault, by which an indicator has reported it


@dataclass(frozen=True, eq=False)
class RecordedStage:
    measurements: Measurements  # one record
    stage: Stage = field(repr=False)  # its times, and the frames behind the record
    clock: str | None  # at its onset, as far as the file tells it
    dark: tuple[str, ...]  # sensors that gave no data around it; their channels are NaN
    amperes: float | None  # the largest current from the substation in it
    notes: tuple[str, ...]  # sentences for the user


@dataclass(frozen=True, eq=False)
class Recording:
    """The first four fields are of the first stage of the first fault."""

    measurements: Measurements  # one record; one with no change if nothing happens
    dark: tuple[str, ...]
    onset: float | None  # seconds from the file's first sample; None if nothing happens
    notes: tuple[str, ...]
    stages: tuple[RecordedStage, ...] = field(repr=False)  # of every fault, in order of time
    series: PhasorSeries = field(repr=False)
    series_names: list[str] = field(repr=False)  # the names of the series's channels


def read_recording(
    path: Paths, feeder: Feeder, buses: Sequence[str], channel_map: ChannelMap | None = None
) -> Recording:
    """The faults in one file, or in several devices' files of one event, as the sensors `buses` saw them."""
    expected = Expected.of(feeder, Layout.of(feeder, buses))
    frames = read_frames(path, channel_map, feeder.frequency)
    try:
        return _RecordMaker(frames, expected).recording()
    except InputError as error:
        raise InputError(f"{listed(file_names(path))}: {error}") from None


class _RecordMaker:
    def __init__(self, frames: Frames, expected: Expected) -> None:
        layout = expected.layout
        self._frames, self._expected = frames, expected
        self._require_frames(len(frames.seconds))
        self._values, unused = matched_values(frames, expected)
        self._notes = (*frames.notes, *unused)
        self._indicators = layout.giving(Quantity.INDICATION) & expected.live
        self._in_series = np.isfinite(self._values).any(axis=0) & ~self._indicators
        is_current, has_angle = layout.following_currents, ~layout.giving(Quantity.MAGNITUDE)
        self._series = series_of(
            frames,
            self._values[:, self._in_series],
            is_current[self._in_series],
            has_angle[self._in_series],
            expected.feeder.frequency,
        )
        self._require_frames(len(self._series))

    def recording(self) -> Recording:
        series, names = self._series, self._expected.names(self._in_series)
        stages = find_stages(series)
        if stages:
            recorded = tuple(map(self._recorded, stages))
            first = recorded[0]
            return Recording(
                first.measurements, first.dark, stages[0].onset, first.notes, recorded, series, names
            )
        calm = quiet_frames(series)
        quiet = self._recorded(Stage(calm, calm, None, 0.0, 0.0, 0.0))
        note = (
            f"Its {len(series):,} whole frames, over {np.ptp(series.seconds):.3f} s, show no abrupt change."
        )
        return Recording(quiet.measurements, quiet.dark, None, (note, *quiet.notes), (), series, names)

    @staticmethod
    def _require_frames(count: int) -> None:
        if count < FEWEST_STEADY:
            raise InputError(
                f"It has {count} frames with data. Export a second before the fault, and the fault."
            )

    def _recorded(self, stage: Stage) -> RecordedStage:
        expected, layout = self._expected, self._expected.layout
        before, during = self._in_layout(stage.before.frames), self._in_layout(stage.during.frames)
        before[:, self._indicators], during[:, self._indicators] = 0, self._indications(stage)
        empty = self._empty(before, during)
        level, faulted = (np.where(empty, np.nan, frames.mean(axis=0)) for frames in (before, during))
        turn = np.where(layout.giving(Quantity.VOLTAGE, Quantity.CURRENT), reference_turn(level, expected), 1)
        wrong = contradictions(level * turn, faulted * turn, expected)
        dark, unlit = self._dark(empty)
        gone = np.any([empty, unlit, *(each.channels for each in wrong)], axis=0)
        record = Measurements(
            layout,
            (before * turn)[None],
            (during * turn)[None],
            stage.before.weights[None].astype(np.float32),
            stage.during.weights[None].astype(np.float32),
            np.array([stage.size_error]),
        ).without_channels(gone)
        notes = [*self._notes, *self._gap_notes(empty & ~unlit)]
        for each in wrong:
            names = listed(expected.names(each.channels & expected.live))
            notes.append(f"{each.cause} Left out: {names}." if names else each.cause)
        load, amperes = abs(record.phasors[0][:, SUBSTATION_CURRENTS])
        if stage.duration and (amperes - load).max() < _LOAD_LIKE * load.max():
            notes.append(
                "The substation's current hardly rises, so this may be switching rather than a fault."
            )
        largest = float(np.nanmax(amperes)) if (amperes > 0).any() else None
        return RecordedStage(record, stage, self._frames.clock(stage.onset), dark, largest, tuple(notes))

    def _in_layout(self, frames: np.ndarray) -> np.ndarray:
        """From the series's channels to the layout's."""
        whole = np.tile(np.where(self._expected.live, np.nan, 0j), (len(frames), 1))
        whole[:, self._in_series] = frames
        return whole

    def _indications(self, stage: Stage) -> np.ndarray:
        """(indicators,) 1 or 0. One that an earlier fault left set tells nothing, and reads NaN."""
        seconds, states = self._frames.seconds, abs(self._values[:, self._indicators])
        last_healthy = self._series.seconds[stage.before.rows[0]]
        around = (seconds >= stage.onset) & (seconds <= stage.onset + stage.duration + _INDICATOR_SECONDS)
        shown = np.fmax.reduce(states[around], axis=0, initial=np.nan)
        return np.where(
            states[np.searchsorted(seconds, last_healthy)] > 0.5, np.nan, np.rint(shown.clip(0, 1))
        )

    def _empty(self, before: np.ndarray, during: np.ndarray) -> np.ndarray:
        """(channels,) those with no values, and those that read nothing where the model has something."""
        expected, sizes = self._expected, np.maximum(abs(before.mean(axis=0)), abs(during.mean(axis=0)))
        model = np.where(expected.is_voltage, abs(expected.volts), 0)
        model[SUBSTATION_CURRENTS] = abs(expected.substation_amperes) * (abs(expected.substation_amperes) > 1)
        faint = sizes < 0.01 * model
        # A whole sensor that reads so little has the wrong unit, unless it reads exactly 0.
        for group in np.split(np.arange(len(model)), len(expected.layout.groups)):
            if faint[group][model[group] > 0].all():
                faint[group] &= sizes[group] == 0
        return np.isnan(sizes) | faint

    def _dark(self, empty: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
        """The sensors that have no data, and their channels."""
        layout, live = self._expected.layout, self._expected.live
        own = {name: layout.of_sensor(name) for name in layout.names}
        dark = tuple(name for name, has in own.items() if (has & live).any() and empty[has & live].all())
        if empty[live].all():
            raise InputError("No sensor has data both before and during the fault.")
        return dark, np.any([np.zeros_like(live), *(own[name] for name in dark)], axis=0)

    def _gap_notes(self, empty: np.ndarray) -> list[str]:
        names = listed(self._expected.names(empty))
        return [f"Left out as missing, empty, zero or stuck around the fault: {names}."] if names else []
