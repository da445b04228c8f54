"""Training a locator, through the cache."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pmubench.cache import cached_file
from pmubench.feeder import Feeder
from pmubench.locators import DEFAULT_LOCATOR, LOCATORS, Examples, Training, build_locator
from pmubench.locators.model import Model, read_model, write_model
from pmubench.sensors import Layout
from pmubench.simulation import DEFAULT_CONDITIONS, PARTS, Conditions, Events, load_conditions
from pmubench.study.choices import Choice, choose
from pmubench.study.simulating import cached_events, contents_digest


def locator_code(name: str) -> tuple[str, ...]:
    return ()


def train(
    feeder: Feeder,
    buses: Sequence[str],
    locator: Any = DEFAULT_LOCATOR,
    conditions: str | Path | Conditions = DEFAULT_CONDITIONS,
    seed: int = 0,
    **options: Any,
) -> Model:
    """Train a locator on simulated faults, for PMUs at the substation and these buses."""
    choice, buses = choose(LOCATORS, locator, **options), Layout.installed(feeder, buses).names
    parts = events_for(choice, feeder, buses, load_conditions(conditions), seed, ("train", "validation"))
    return train_on(choice, *parts.values())


def events_for(
    locator: Choice,
    feeder: Feeder,
    buses: Sequence[str],
    conditions: Conditions,
    seed: int,
    parts: Iterable[str] = PARTS,
) -> dict[str, Events]:
    """Each part's faults. A mistyped option of the locator is refused before any is simulated."""
    build_locator(locator.load(LOCATORS), **locator.options)
    return {part: cached_events(feeder, conditions, seed, part, buses) for part in parts}


def train_on(choice: Choice, training: Events, validation: Events) -> Model:
    """The PMUs are the buses that the events hold."""
    feeder, buses = training.feeder, training.buses

    def fit(scratch: Path | None) -> Model:
        locator = build_locator(choice.load(LOCATORS), **choice.options)
        examples = [Examples(events.measure(buses), events.faults) for events in (training, validation)]
        start = time.perf_counter()
        locator.fit(Training(feeder, examples[0], examples[1], training.seed, scratch))
        seconds = round(time.perf_counter() - start, 3)
        history = [
            {key: float(value) for key, value in row.items()} for row in getattr(locator, "history", ())
        ]
        return Model(
            feeder, buses, training.conditions, training.seed, choice.name, locator, history, seconds
        )

    if not choice.cacheable:
        return fit(None)
    key = [choice.label, contents_digest(training), contents_digest(validation)]
    model = cached_file("models", key, make=fit, write=write_model, read=read_model)
    return replace(model, feeder=feeder, conditions=training.conditions)
