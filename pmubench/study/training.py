"""Training a locator, through the cache."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pmubench.cache import cached_file
from pmubench.evaluation.records import Split
from pmubench.feeder import Feeder
from pmubench.locators import DEFAULT_LOCATOR, LOCATORS, Examples, Training, build_locator
from pmubench.locators.model import Model, read_model, write_model
from pmubench.seeds import stream
from pmubench.sensors import Layout
from pmubench.simulation import DEFAULT_CONDITIONS, Conditions, Events, load_conditions
from pmubench.study.algorithms import Algorithm
from pmubench.study.other_states import switched_feeders, working_sensors
from pmubench.study.simulating import cached_events, contents_digest

_USUAL_FAULTS, _USUAL_VALUES = 2**16, 2**21  # the second counts each channel of each fault


def train(
    feeder: Feeder,
    buses: Sequence[str],
    locator: Any = DEFAULT_LOCATOR,
    conditions: str | Path | Conditions = DEFAULT_CONDITIONS,
    seed: int = 0,
    *,
    states: str | Iterable[str] = (),
    **options: Any,
) -> Model:
    """Train a locator on simulated faults, for the substation and these sensors.

    The model also covers each of the `states`, which are written as "open sw3 close sw7".
    """
    algorithm, sensors = Algorithm.of(LOCATORS, locator, **options), Layout.installed(feeder, buses).names
    others = switched_feeders(feeder, states)
    model = _trained(algorithm, feeder, sensors, load_conditions(conditions), seed)
    return with_states(model, algorithm, others)


def with_states(model: Model, locator: Algorithm, feeders: Sequence[Feeder]) -> Model:
    """The model with a further one like it for each of these switched feeders."""
    layout = Layout.of(model.feeder, model.buses)
    others = (
        _trained(locator, feeder, working_sensors(layout, feeder), model.conditions, model.seed)
        for feeder in feeders
    )
    return replace(model, other_states=tuple(others))


def _trained(
    locator: Algorithm, feeder: Feeder, sensors: Sequence[str], conditions: Conditions, seed: int
) -> Model:
    return train_on(locator, *taught_events(locator, feeder, sensors, conditions, seed).values())


def taught_events(
    locator: Algorithm,
    feeder: Feeder,
    sensors: Sequence[str],
    conditions: Conditions,
    seed: int,
    split: Split = "test",
    training_size: int | None = None,
) -> dict[str, Events]:
    """The faults that a locator learns from, and then those on which it stops early or calibrates itself.

    The second are the validation part, unless that is to be scored. Then they are a further draw like it.
    """
    build_locator(locator.load(LOCATORS), **locator.options)  # refuses a mistyped option before any work
    training = cached_events(feeder, conditions, seed, "train", sensors)
    taught = {"train": training if training_size is None else _rows_of(training, slice(training_size))}
    if split == "test":
        return taught | {"validation": cached_events(feeder, conditions, seed, "validation", sensors)}
    further = int(stream(seed, "calibration").integers(2**32))
    return taught | {"calibration": cached_events(feeder, conditions, further, "validation", sensors)}


def taught_among(parts: Mapping[str, Events], split: Split) -> dict[str, Events]:
    """As `taught_events`, where nothing can be simulated: the last training faults serve to calibrate."""
    training, validation = parts["train"], parts["validation"]
    if split == "test":
        return {"train": training, "validation": validation}
    kept = len(training) - len(validation)
    return {"train": _rows_of(training, slice(kept)), "calibration": _rows_of(training, slice(kept, None))}


def _rows_of(events: Events, rows: slice) -> Events:
    """Faults are drawn independently, so any run of them is a fair sample."""
    return replace(events, faults=events.faults[rows], point=events.point[rows], during=events.during[rows])


def train_on(algorithm: Algorithm, training: Events, validation: Events) -> Model:
    """Train for the sensors that the events hold."""
    feeder, buses = training.feeder, training.buses

    def fit(scratch: Path | None) -> Model:
        locator = build_locator(algorithm.load(LOCATORS), **algorithm.options)
        taught, held_out = _examples(training), _examples(validation)
        start = time.perf_counter()
        locator.fit(
            Training(feeder, taught, held_out, training.seed, scratch=scratch, conditions=training.conditions)
        )
        seconds = round(time.perf_counter() - start, 3)
        history = [
            {key: float(value) for key, value in row.items()} for row in getattr(locator, "history", ())
        ]
        return Model(
            feeder, buses, training.conditions, training.seed, algorithm.name, locator, history, seconds
        )

    if not algorithm.cacheable:
        return fit(None)
    key = [algorithm.label, feeder.digest, contents_digest(training), contents_digest(validation)]
    model = cached_file("models", key, make=fit, write=write_model, read=read_model)
    return replace(model, feeder=feeder, conditions=training.conditions)


def _examples(events: Events) -> Examples:
    """A set of the usual size is measured now, so that the time of training is the locator's own.

    A larger one is measured when the locator reads it, which it may do a batch at a time.
    """
    reports, channels = events.reports(events.buses), len(events.layout.without_indicators.nodes)
    usual = len(events) <= _USUAL_FAULTS and len(events) * channels <= _USUAL_VALUES
    return Examples(reports.measurements() if usual else reports, events.faults)
