"""A locator on one set of PMUs, measured on held-out faults."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pmubench.evaluation import metrics
from pmubench.evaluation.answers import answer
from pmubench.evaluation.records import Evaluation, Pairing, Rate
from pmubench.feeder import Feeder
from pmubench.json_record import Record
from pmubench.locators import DEFAULT_LOCATOR, LOCATORS
from pmubench.locators.model import Model
from pmubench.sensors import Layout
from pmubench.simulation import (
    DEFAULT_CONDITIONS,
    FAULT_TYPES,
    Conditions,
    Events,
    fault_count,
    load_conditions,
)
from pmubench.study.cache import cached
from pmubench.study.choices import Choice, choose
from pmubench.study.placing import PLACEMENT_CODE, indistinguishable
from pmubench.study.simulating import cached_events, faults_digest
from pmubench.study.stress import stress_table
from pmubench.study.training import events_for, locator_code, train, train_on

Measured = TypeVar("Measured", bound=Record)

_OWN_CODE = ("testing", "simulating", "stress", "training")
_CODE = (*PLACEMENT_CODE, "locators/__init__", "evaluation/", *(f"study/{name}" for name in _OWN_CODE))


def evaluate(
    feeder: Feeder,
    buses: Sequence[str],
    locator: Any = DEFAULT_LOCATOR,
    conditions: str | Path | Conditions = DEFAULT_CONDITIONS,
    seed: int = 0,
    *,
    stress: bool = False,
    **options: Any,
) -> Evaluation:
    """Train a locator for PMUs at the substation and these buses, and test it.

    `locator` is a name, "module:name", a class, or a scikit-learn classifier; `options` go to it.
    """
    choice, pmus = choose(LOCATORS, locator, **options), Layout.installed(feeder, buses).names
    drawn = load_conditions(conditions)

    def measure() -> Evaluation:
        parts = events_for(choice, feeder, pmus, drawn, seed)
        return assess(train_on(choice, parts["train"], parts["validation"]), choice, parts, stress=stress)

    found = _once("evaluations", [feeder, drawn, seed, pmus, stress], choice, Evaluation, measure)
    return found.model_copy(update={"feeder": feeder.name, "buses": list(pmus)})


def validation_accuracy(
    feeder: Feeder, buses: Sequence[str], locator: Choice, conditions: Conditions, seed: int
) -> float:
    """Location accuracy on the validation faults, which leaves the test faults unspent."""
    pmus = Layout.installed(feeder, buses).names

    def measure() -> Rate:
        events = cached_events(feeder, conditions, seed, "validation", pmus)
        answers = answer(train(feeder, pmus, locator, conditions, seed), events.measure(pmus), events.faults)
        return metrics.rate(answers.line == events.faults.line)

    return _once("validations", [feeder, conditions, seed, pmus], locator, Rate, measure).accuracy


def assess(model: Model, locator: Choice, parts: Mapping[str, Events], *, stress: bool = False) -> Evaluation:
    """Measure a model that was trained on the "train" and "validation" parts, on the "test" part."""
    feeder, test = model.feeder, parts["test"]
    faults, seen = test.faults, test.measure(model.buses)
    start = time.perf_counter()
    answers = answer(model, seen, faults)
    seconds = round(time.perf_counter() - start, 3)
    correct = answers.line == faults.line
    return Evaluation(
        feeder=feeder.name,
        locator=locator.label,
        conditions=test.conditions.name,
        seed=test.seed,
        buses=list(model.buses),
        location=metrics.classification(faults.line, answers.line, len(feeder.lines)),
        fault_type=metrics.classification(faults.fault_type, answers.fault_type, len(FAULT_TYPES)),
        crew=metrics.crew(feeder, faults, answers),
        by_type=metrics.by_type(faults, correct),
        by_resistance=metrics.by_resistance(faults, correct),
        indistinguishable=indistinguishable(feeder, model.buses, test.conditions),
        stress=stress_table(model) if stress else [],
        history=[dict(row) for row in model.history],
        faults={part: len(events) for part, events in parts.items()},
        unsolved={part: len(events.unsolved) for part, events in parts.items()},
        seconds={"train": model.seconds, "predict": seconds},
        pairing=Pairing.of(faults_digest(test), correct, answers.fault_type == faults.fault_type),
    )


def _once(
    kind: str, key: list[Any], locator: Choice, record: type[Measured], measure: Callable[[], Measured]
) -> Measured:
    """`key` starts with the feeder and the conditions."""
    if not locator.cacheable:
        return measure()
    feeder, conditions, *rest = key
    named = [feeder.digest, conditions, fault_count(feeder, conditions), locator.label, *rest]
    return cached(kind, named, (*_CODE, *locator_code(locator.name)), record, measure)
