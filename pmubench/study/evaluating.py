"""One training of a locator, and its tests under any conditions, through the cache."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pmubench.cache import cached
from pmubench.evaluation.records import Evaluation, Rate, Stress
from pmubench.feeder import Feeder
from pmubench.locators import DEFAULT_LOCATOR, LOCATORS
from pmubench.locators.model import Model
from pmubench.progress import bar
from pmubench.sensors import Layout
from pmubench.simulation import DEFAULT_CONDITIONS, Conditions, Events, load_conditions
from pmubench.study.algorithms import Algorithm
from pmubench.study.placing import indistinguishable
from pmubench.study.simulating import cached_events
from pmubench.study.stress import StressCase, stress_cases
from pmubench.study.testing import assess
from pmubench.study.training import TRAINING_PARTS, events_for, train_on

Result = TypeVar("Result")


def evaluate(
    feeder: Feeder,
    buses: Sequence[str],
    locator: Any = DEFAULT_LOCATOR,
    conditions: str | Path | Conditions = DEFAULT_CONDITIONS,
    seed: int = 0,
    *,
    test_conditions: str | Path | Conditions | None = None,
    stress: bool = False,
    **options: Any,
) -> Evaluation:
    """Train a locator for the substation and these sensors, and test it.

    `locator` is a name, "module:name", a class, or a scikit-learn classifier; `options` go to it.
    The test faults follow `test_conditions`, or else the `conditions` of the training.
    """
    algorithm, sensors = Algorithm.of(LOCATORS, locator, **options), Layout.installed(feeder, buses).names
    evaluator = Evaluator(feeder, sensors, algorithm, load_conditions(conditions), seed)
    return evaluator.evaluation(None if test_conditions is None else load_conditions(test_conditions), stress)


@dataclass(frozen=True, eq=False)
class Evaluator:
    """A locator on one set of sensors. It is trained once, for the first test that is not in the cache."""

    feeder: Feeder
    sensors: tuple[str, ...]  # in their layout's order
    locator: Algorithm
    conditions: Conditions  # of the training
    seed: int

    @cached_property
    def model(self) -> Model:
        return train_on(self.locator, self._parts["train"], self._parts["validation"])

    def evaluation(self, test_conditions: Conditions | None = None, stress: bool = False) -> Evaluation:
        conditions = test_conditions or self.conditions

        def measure() -> Evaluation:
            model, test = self.model, cached_events(self.feeder, conditions, self.seed, "test", self.sensors)
            return evaluate_model(model, self.locator, self._parts | {"test": test}, stress=stress)

        return self._once(["test", conditions, stress], Evaluation, measure)

    @cached_property
    def _parts(self) -> dict[str, Events]:
        return events_for(self.locator, self.feeder, self.sensors, self.conditions, self.seed, TRAINING_PARTS)

    def _once(self, test: object, record: type[Result], measure: Callable[[], Result]) -> Result:
        if not self.locator.cacheable:
            return measure()
        feeder = [self.feeder.digest, self.feeder.name, self.feeder.default_faults]
        training = [feeder, self.sensors, self.locator.label, self.conditions, self.seed]
        return cached("evaluations", [training, test], record, measure)


def evaluate_model(
    model: Model, locator: Algorithm, parts: Mapping[str, Events], *, stress: bool = False
) -> Evaluation:
    """`assess`, with the lines that cannot be told apart and, on request, the stress table."""
    conditions, rows = parts["test"].conditions, []
    evaluation = assess(model, locator, parts)
    if stress:
        cases = stress_cases(model.feeder, model.buses, conditions)
        with bar("Stress table", len(cases)) as advance:
            for case in cases:
                rows.append(_stress_row(model, locator, case))
                advance(1)
    groups = indistinguishable(model.feeder, model.buses, conditions)
    return evaluation.model_copy(update={"indistinguishable": groups, "stress": rows})


def _stress_row(model: Model, locator: Algorithm, case: StressCase) -> Stress:
    """A test like any other, of which the row keeps a few figures."""
    test = cached_events(model.feeder, case.conditions, model.seed, "test", model.buses)
    row = case.heading.model_copy(update={"unsolved": len(test.unsolved)})
    if not len(test):
        return row.model_copy(update={"note": "No fault converged."})
    try:
        found = assess(model, locator, {"test": test}, lost=case.lost)
    except Exception as error:  # a locator that cannot cope with a row, such as a lost PMU, keeps its others
        return row.model_copy(update={"note": f"{type(error).__name__}: {error}"})
    rates = {"location": _plain(found.location), "fault_type": _plain(found.fault_type)}
    return row.model_copy(update=rates | {"unanswered": found.crew.unanswered})


def _plain(rate: Rate) -> Rate:
    """Without a classification's further figures."""
    return Rate(**rate.model_dump(include=set(Rate.model_fields)))
