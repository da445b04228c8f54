"""A locator on one set of PMUs, measured on held-out faults."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pmubench.cache import cached
from pmubench.evaluation import metrics
from pmubench.evaluation.records import Evaluation, Rate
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
from pmubench.study.answering import answer, timed_answer
from pmubench.study.choices import Choice, choose
from pmubench.study.placing import indistinguishable
from pmubench.study.simulating import cached_events, faults_digest
from pmubench.study.stress import stress_table
from pmubench.study.training import events_for, train, train_on

Measured = TypeVar("Measured", bound=Record)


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


def assess(
    model: Model,
    locator: Choice,
    parts: Mapping[str, Events],
    *,
    lost: str | None = None,
    stress: bool = False,
) -> Evaluation:
    """Measure a trained model on the "test" part, whose conditions need not be those of its training.

    The other parts are only counted. `lost` names a sensor that reports nothing.
    """
    feeder, test = model.feeder, parts["test"]
    faults, reports = test.faults, test.reports(model.buses)
    seen = reports.measurements()
    answers, seconds = timed_answer(model, seen if lost is None else seen.without(lost), faults)
    correct = answers.line == faults.line
    return Evaluation(
        feeder=feeder.name,
        locator=locator.label,
        conditions=test.conditions.name,
        trained_under=None if model.conditions.name == test.conditions.name else model.conditions.name,
        seed=test.seed,
        buses=list(model.buses),
        location=metrics.classification(faults.line, answers.line, len(feeder.lines)),
        fault_type=metrics.classification(faults.fault_type, answers.fault_type, len(FAULT_TYPES)),
        crew=metrics.crew(feeder, faults, answers),
        by_type=metrics.by_type(faults, correct),
        by_resistance=metrics.by_resistance(faults, correct),
        by_duration=metrics.by_duration(reports.cycles, faults, answers),
        by_resistance_decade=metrics.by_resistance_decade(faults, answers),
        indistinguishable=indistinguishable(feeder, model.buses, test.conditions),
        stress=stress_table(model) if stress else [],
        history=[dict(row) for row in model.history],
        faults={part: len(events) for part, events in parts.items()},
        unsolved={part: len(events.unsolved) for part, events in parts.items()},
        seconds={"train": model.seconds, "predict": round(seconds, 3)},
        pairing=metrics.pairing(faults_digest(test), faults, test.point, answers),
    )


def _once(
    kind: str, key: list[Any], locator: Choice, record: type[Measured], measure: Callable[[], Measured]
) -> Measured:
    """`key` starts with the feeder and the conditions."""
    if not locator.cacheable:
        return measure()
    feeder, conditions, *rest = key
    named = [feeder.digest, conditions, fault_count(feeder, conditions), locator.label, *rest]
    return cached(kind, named, record, measure)
