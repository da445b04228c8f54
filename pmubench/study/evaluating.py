"""One training of a locator, and its tests under any conditions, through the cache."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, cast, get_args

from pmubench.cache import cached
from pmubench.errors import InputError, known
from pmubench.evaluation.ranking import patrol_interval
from pmubench.evaluation.records import Evaluation, Rate, RelayMetrics, Split
from pmubench.feeder import Feeder
from pmubench.locators import DEFAULT_LOCATOR, LOCATORS
from pmubench.locators.model import Model
from pmubench.sensors import Layout
from pmubench.simulation import DEFAULT_CONDITIONS, PARTS, Conditions, Events, fault_count, load_conditions
from pmubench.study.algorithms import Algorithm
from pmubench.study.placing import indistinguishable
from pmubench.study.simulating import cached_events
from pmubench.study.stress import stress_table
from pmubench.study.testing import assess
from pmubench.study.training import taught_events, train_on

RELAY = Algorithm("takagi")  # what a substation can do today, which every gain is measured from
_FEWEST_TRAINING_FAULTS = 10


def evaluate(
    feeder: Feeder,
    buses: Sequence[str],
    locator: Any = DEFAULT_LOCATOR,
    conditions: str | Path | Conditions = DEFAULT_CONDITIONS,
    seed: int = 0,
    *,
    test_conditions: str | Path | Conditions | None = None,
    stress: bool = False,
    split: str = "test",
    training_size: int | None = None,
    **options: Any,
) -> Evaluation:
    """Train a locator for the substation and these sensors, and measure it on the faults of `split`.

    `locator` is a name, "module:name", a class, or a scikit-learn classifier; `options` go to it.
    Those faults follow `test_conditions`, or else the `conditions` of the training.
    With `split="validation"`, which is the one to tune on, no test fault is simulated.
    """
    algorithm, sensors = Algorithm.of(LOCATORS, locator, **options), Layout.installed(feeder, buses).names
    trained_under = load_conditions(conditions)
    limit = training_limit(training_size, feeder, trained_under)
    evaluator = Evaluator(feeder, sensors, algorithm, trained_under, seed, split_named(split), limit)
    return evaluator.evaluation(None if test_conditions is None else load_conditions(test_conditions), stress)


def split_named(name: object) -> Split:
    return cast(Split, known("split", name, get_args(Split)))


def training_limit(size: int | None, feeder: Feeder, conditions: Conditions) -> int | None:
    """The whole training part is no limit, so such a run is ranked with those that were given no size."""
    most = round(PARTS["train"] * fault_count(feeder, conditions))
    if size is not None and not (isinstance(size, Integral) and _FEWEST_TRAINING_FAULTS <= int(size) <= most):
        raise InputError(
            f"A training size of {size!r} is impossible on {feeder.name}. Give a whole number from "
            f"{_FEWEST_TRAINING_FAULTS} to {most} (all the training faults), or raise the number of faults."
        )
    return None if size == most else size


@dataclass(frozen=True, eq=False)
class Evaluator:
    """A locator on one set of sensors. It is trained once, for the first test that is not in the cache."""

    feeder: Feeder
    sensors: tuple[str, ...]  # in their layout's order
    locator: Algorithm
    conditions: Conditions  # of the training
    seed: int
    split: Split = "test"
    training_size: int | None = None

    @cached_property
    def model(self) -> Model:
        return train_on(self.locator, *self.taught.values())

    @cached_property
    def taught(self) -> dict[str, Events]:
        training = self.conditions, self.seed, self.split, self.training_size
        return taught_events(self.locator, self.feeder, self.sensors, *training)

    def scored(self, conditions: Conditions) -> Events:
        return cached_events(self.feeder, conditions, self.seed, self.split, self.sensors)

    def evaluation(self, test_conditions: Conditions | None = None, stress: bool = False) -> Evaluation:
        conditions = test_conditions or self.conditions

        def measure() -> Evaluation:
            found = evaluate_model(self.model, self.locator, self.scored(conditions), self.taught)
            rows = stress_table(self.model, conditions, self.split) if stress else []
            return found.model_copy(update={"training_size": self.training_size, "stress": rows})

        if not self.locator.cacheable:
            return measure()
        key = [self._training_key, self.sensors, self.locator.label, self.training_size, conditions, stress]
        return cached("evaluations", key, Evaluation, measure)

    def relay(self, test_conditions: Conditions | None = None) -> RelayMetrics | None:
        """The substation's relay alone on the same faults, if it can locate any on this feeder."""
        conditions = test_conditions or self.conditions

        def measure() -> RelayMetrics | None:
            # Through these sensors' events, which are at hand where those of the substation alone may not be
            taught = [events.at_buses(()) for events in self.taught.values()]
            try:
                model = train_on(RELAY, *taught)
                found = assess(model, RELAY, self.scored(conditions), {})
            except InputError:
                return None
            return RelayMetrics(
                location=Rate(**found.location.model_dump(include=set(Rate.model_fields))),
                patrol_mean_metres=found.crew.patrol_mean_metres,
                patrol_p90_metres=found.crew.patrol_p90_metres,
                patrol_interval=patrol_interval([found]),
            )

        record: Any = RelayMetrics | None
        return cached("evaluations", ["relay", self._training_key, conditions], record, measure)

    @property
    def _training_key(self) -> object:
        feeder = [self.feeder.digest, self.feeder.name, self.feeder.default_faults]
        return [feeder, self.conditions, self.seed, self.split]


def evaluate_model(
    model: Model, locator: Algorithm, scored: Events, taught: Mapping[str, Events]
) -> Evaluation:
    """`assess`, with the lines that cannot be told apart."""
    evaluation = assess(model, locator, scored, taught)
    groups = indistinguishable(model.feeder, model.buses, scored.conditions)
    return evaluation.model_copy(update={"indistinguishable": groups})
