"""A trained locator, measured on held-out faults."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from math import ceil
from typing import Any

from pmubench.evaluation import metrics
from pmubench.evaluation.answers import ScoredAnswers, score
from pmubench.evaluation.records import Evaluation
from pmubench.locators import Predictions, checked_predictions
from pmubench.locators.model import Model
from pmubench.progress import bar
from pmubench.sensors import Measurements
from pmubench.sensors.instruments import Reports
from pmubench.simulation import FAULT_TYPES, Events, Faults
from pmubench.study.algorithms import Algorithm
from pmubench.study.simulating import faults_digest

_BATCH_ENTRIES = 2**22  # of a (records, lines) table
_BATCH_RECORDS = 8192


def assess(model: Model, locator: Algorithm, scored: Events, taught: Mapping[str, Events]) -> Evaluation:
    """Measure a trained model on the `scored` faults, whose conditions need not be those of its training.

    The parts that it was `taught` with are only counted.
    """
    answers, seconds = answers_of(model, scored.reports(model.buses), scored.faults)
    parts = {**taught, scored.part: scored}
    return evaluation_of(
        scored,
        model.buses,
        answers,
        locator=locator.label,
        trained_under=None if model.conditions.name == scored.conditions.name else model.conditions.name,
        history=[dict(row) for row in model.history],
        faults={part: len(events) for part, events in parts.items()},
        unsolved={part: len(events.unsolved) for part, events in parts.items()},
        seconds={"train": model.seconds, "predict": round(seconds, 3)},
    )


def evaluation_of(scored: Events, sensors: Sequence[str], answers: ScoredAnswers, **rest: Any) -> Evaluation:
    """Every figure of these answers. `rest` are the fields that tell of the locator and its training."""
    feeder, faults = scored.feeder, scored.faults
    correct = answers.line == faults.line
    return Evaluation(
        feeder=feeder.name,
        conditions=scored.conditions.name,
        split="validation" if scored.part == "validation" else "test",
        seed=scored.seed,
        buses=list(sensors),
        location=metrics.classification(faults.line, answers.line, len(feeder.lines)),
        fault_type=metrics.classification(faults.fault_type, answers.fault_type, len(FAULT_TYPES)),
        crew=metrics.crew(feeder, faults, answers),
        by_type=metrics.by_type(faults, correct),
        by_resistance=metrics.by_resistance(faults, correct),
        by_duration=metrics.by_duration(scored.reports(sensors).cycles, faults, answers),
        by_resistance_decade=metrics.by_resistance_decade(faults, answers),
        pairing=metrics.pairing(faults_digest(scored), faults, scored.point, answers),
        **rest,
    )


def answers_of(model: Model, seen: Measurements | Reports, faults: Faults) -> tuple[ScoredAnswers, float]:
    """The locator's answers beside the truth, and the seconds that it took."""
    seconds = []

    def batches() -> Iterator[Predictions]:
        for predictions, took in predictions_of(model, seen, len(faults)):
            seconds.append(took)
            yield predictions

    return score(model.feeder, batches(), faults), sum(seconds)


def predictions_of(
    model: Model, seen: Measurements | Reports, count: int
) -> Iterator[tuple[Predictions, float]]:
    """The locator is shown the `count` records a batch at a time. Each batch comes with its seconds."""
    lines = len(model.feeder.lines)
    size = min(_BATCH_ENTRIES // lines + 1, _BATCH_RECORDS)
    shown = bar(f"Locating {count:,} faults", ceil(count / size))
    with shown if count > size else nullcontext(lambda amount: None) as advance:
        for batch in seen.batches(size):
            began = time.perf_counter()
            yield checked_predictions(model.locator, batch, lines), time.perf_counter() - began
            advance(1)
