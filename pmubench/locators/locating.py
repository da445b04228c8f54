"""Locating the faults in recordings with a trained model."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from os import PathLike

import numpy as np

from pmubench import progress
from pmubench.errors import InputError, expect
from pmubench.locators import Predictions, checked_predictions
from pmubench.locators.combining import StageAnswer, faults_among, leading
from pmubench.locators.describing import described, no_fault
from pmubench.locators.located import Located, LocatedEvent
from pmubench.locators.model import Model
from pmubench.locators.spots import Surveyor
from pmubench.locators.states import chosen_states, likeliest_state
from pmubench.name_lists import split_names
from pmubench.recorders import read_channel_map
from pmubench.recorders.files import Paths, file_names
from pmubench.sensors import Measurements
from pmubench.sensors.measurements import mean_frame
from pmubench.simulation.recording import RecordedStage, Recording, read_recording

_BATCH = 256  # recordings whose records go through the locator together


def locate(
    model: Model,
    recording: Paths,
    *,
    channels: str | PathLike[str] | None = None,
    open: Sequence[str] = (),
    close: Sequence[str] = (),
    crs: str | None = None,
) -> Located:
    """Find the faults in one file, or in the files that several devices wrote of one event.

    `channels` is a channel map, `open` and `close` name the switching state, and `crs` the system of the
    feeder's coordinates. The answer is of the first fault, and holds the others.
    """
    (event,) = Locating(model, channels=channels, open=open, close=close, crs=crs).events([recording])
    if event.located is None:
        raise InputError(event.error)
    return event.located


@dataclass(frozen=True, eq=False)
class _Reading:
    """A recording as one switching state's sensors see it, without its frames, which may be large."""

    stages: tuple[RecordedStage, ...]
    if_no_fault: Located


class Locating:
    """Locates any number of recordings with one model. The options are those of `locate`."""

    def __init__(
        self,
        model: Model,
        *,
        channels: str | PathLike[str] | None = None,
        open: Sequence[str] = (),
        close: Sequence[str] = (),
        crs: str | None = None,
    ) -> None:
        expect(model, Model, "pb.read_model or pb.train")
        switches = [
            name for state in chosen_states(model) for name in (*state.feeder.opened, *state.feeder.closed)
        ]
        named = (
            split_names([names] if isinstance(names, str) else names, switches) for names in (open, close)
        )
        self.states, self._names_state = chosen_states(model, *named), bool(model.other_states)
        self._known_ties = set(switches)
        self._surveyors = {state: Surveyor(state.feeder, crs) for state in self.states}
        self._makes_map = crs is not None
        self.channel_map = None if channels is None else read_channel_map(channels)

    def events(self, events: Sequence[Paths]) -> list[LocatedEvent]:
        """Each event is a file, or the files of several devices. A bad one does not stop the others."""
        located = []
        with progress.bar(
            f"Locating in {len(events):,} recording{'s' * (len(events) != 1)}", len(events)
        ) as advance:
            for start in range(0, len(events), _BATCH):
                batch, readings = events[start : start + _BATCH], []
                for paths in batch:
                    readings.append(self._readings(paths))
                    advance(1)
                located += self._answered(batch, readings)
        return located

    def recording(self, paths: Paths, state: Model) -> Recording:
        return read_recording(paths, state.feeder, state.buses, self.channel_map)

    def _readings(self, paths: Paths) -> dict[Model, _Reading] | str:
        """By switching state, without those that refuse the recording. If all do, the first one's reason."""
        readings, reasons = {}, []
        for state in self.states:
            try:
                read = self.recording(paths, state)
            except (InputError, OSError) as error:
                reasons.append(str(error))
                continue
            readings[state] = _Reading(
                read.stages, no_fault(state, read.onset, list(read.dark), list(read.notes))
            )
        if not readings:
            return reasons[0]
        # States are weighed on the same data, so one that has to leave more of it out does not fit.
        best = min(map(_shortfall, readings.values()))
        return {state: reading for state, reading in readings.items() if _shortfall(reading) == best}

    def _answered(
        self, events: Sequence[Paths], readings: list[dict[Model, _Reading] | str]
    ) -> list[LocatedEvent]:
        predictions: dict[RecordedStage, Predictions] = {}
        for state in self.states:
            own = [each[state] for each in readings if isinstance(each, dict) and state in each]
            predictions |= _predicted(state, [stage for reading in own for stage in reading.stages])
        answered = []
        for paths, reading in zip(events, readings, strict=True):
            files = file_names(paths)
            if isinstance(reading, str):
                answered.append(LocatedEvent(files=files, error=reading))
            else:
                answered.append(LocatedEvent(files=files, located=self._located(reading, predictions)))
        return answered

    def _located(
        self, readings: dict[Model, _Reading], predictions: dict[RecordedStage, Predictions]
    ) -> Located:
        states, answers = list(readings), []
        for by_state in zip(*(reading.stages for reading in readings.values()), strict=True):
            best, probability, answer = likeliest_state(states, [predictions[each] for each in by_state], 0)
            weighed = len(states) > 1 and answer.log_evidence is not None
            answers.append(
                StageAnswer(by_state[best], states[best], probability if weighed else None, answer)
            )
        faults = [self._described(stages) for stages in faults_among(answers)]
        if not faults:
            return readings[states[0]].if_no_fault
        return faults[0].model_copy(update={"further_faults": faults[1:]})

    def _described(self, stages: list[StageAnswer]) -> Located:
        surveyor = self._surveyors[leading(stages).model]
        return described(stages, surveyor, self._known_ties, self._names_state, self._makes_map)


def _shortfall(reading: _Reading) -> tuple[int, int]:
    """How many channels of sensors with data it leaves out, and then how few stages it has."""
    left_out = 0
    for stage in reading.stages:
        record = stage.measurements
        dark = sum(record.layout.of_sensor(name).sum() for name in stage.dark)
        left_out = max(left_out, int(np.isnan(record.phasors[0, 1]).sum() - dark))
    return left_out, -len(reading.stages)


def _predicted(model: Model, stages: list[RecordedStage]) -> dict[RecordedStage, Predictions]:
    if not stages:
        return {}
    records = _stacked([stage.measurements for stage in stages])
    answers = checked_predictions(model.locator, records, len(model.feeder.lines))
    return {stage: _of_record(answers, record) for record, stage in enumerate(stages)}


def _stacked(records: list[Measurements]) -> Measurements:
    """Single records as one batch."""
    before, before_weights = _padded([(record.before, record.before_weights) for record in records])
    during, during_weights = _padded([(record.during, record.during_weights) for record in records])
    size_error = np.concatenate([record.size_error for record in records])
    return Measurements(records[0].layout, before, during, before_weights, during_weights, size_error)


def _padded(halves: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Frames and weights of one length. A row that is no frame repeats the mean, and weighs nothing."""
    longest = max(weights.shape[1] for _, weights in halves)
    all_frames = np.stack([mean_frame(*half) for half in halves]).repeat(longest, axis=1)
    all_weights = np.zeros((len(halves), longest), np.float32)
    for record, (frames, weights) in enumerate(halves):
        all_frames[record, : weights.size], all_weights[record, : weights.size] = frames[0], weights[0]
    return all_frames, all_weights


def _of_record(answers: Predictions, record: int) -> Predictions:
    values = {field.name: getattr(answers, field.name) for field in fields(answers)}
    arrays = {
        name: value[record : record + 1] for name, value in values.items() if isinstance(value, np.ndarray)
    }
    suspects = {0: answers.suspects[record]} if record in answers.suspects else {}
    return replace(answers, **arrays, suspects=suspects)  # type: ignore[arg-type]
