"""Sets of sensors, measured on validation faults: on more and more of them where a decision is close.

These faults are drawn apart from those that train, calibrate and test a locator. They do not change with
the number of training faults, so neither does the luck of the draw.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from pmubench.cache import cached_file
from pmubench.errors import InputError
from pmubench.evaluation.records import UNANSWERED
from pmubench.evaluation.statistics import SIGNIFICANCE, MeanWithInterval, t_test, wilson
from pmubench.feeder import Feeder
from pmubench.feeder.topology import loop_count
from pmubench.locators.model import Model
from pmubench.seeds import stream
from pmubench.simulation import PARTS, Conditions, Events
from pmubench.study.algorithms import Algorithm
from pmubench.study.simulating import cached_events
from pmubench.study.testing import answers_of
from pmubench.study.training import train_on

_BATCHES = (1, 1, 2, 4, 8)  # in multiples of the first, so that each doubles the faults so far
_EARLY_MISS = 0.005  # stricter while more batches may follow, since each look is a chance to be fooled
_FIRST_BATCH = (400, 2000)  # faults, at least and at most
_FAULTS_TIMES_LINES = 2_000_000  # of a first batch
_MESH_COST = 4  # in a mesh few lines can be ruled out early, so a fault takes longer to locate

# A row for each fault. `point` is its operating point, and `metres` the error of the position.
_OUTCOME = np.dtype(
    [("line", int), ("point", int), ("right", bool), ("answered", bool), ("patrol", float), ("metres", float)]
)


def first_batch(feeder: Feeder) -> int:
    """How many faults every set of sensors is measured on: fewer where each costs more."""
    cost = len(feeder.lines) * (_MESH_COST if loop_count(feeder) else 1)
    return int(np.clip(round(_FAULTS_TIMES_LINES // cost, -2), *_FIRST_BATCH))


def mean_of(values: np.ndarray, points: np.ndarray, miss: float = SIGNIFICANCE) -> MeanWithInterval:
    """Of a value for each fault. Faults of one operating point are alike, so the wider of two t-tests."""
    values, point = values.astype(float), np.unique(points, return_inverse=True)[1]
    sums, counts = np.bincount(point, values), np.bincount(point)
    by_point = values.mean() + (sums - values.mean() * counts) / counts.mean()
    tests = t_test(values, miss), t_test(by_point, miss)
    return max(tests, key=lambda test: test.interval[1] - test.interval[0])


def accuracy_of(outcomes: np.ndarray, miss: float = SIGNIFICANCE) -> tuple[float, float]:
    """The interval of the line accuracy. Wilson's keeps it open where nearly every fault is right."""
    right = outcomes["right"]
    ends = *mean_of(right, outcomes["point"], miss).interval, *wilson(int(right.sum()), len(right))
    return max(min(ends), 0), min(max(ends), 1)


@dataclass(frozen=True)
class Goal:
    """A share of faults on the right line, or else a mean patrol."""

    accuracy: float | None = None
    patrol_metres: float | None = None

    @classmethod
    def of(cls, written: str | float) -> Self:
        """From 0.95, "95%", "300m" or "1.5 km"."""
        text = str(written).strip().lower()
        number = text.rstrip("km% ")
        unit = text[len(number) :].strip()
        try:
            value = float(number) * {"": 1, "%": 0.01, "m": 1, "km": 1000}[unit]
        except (ValueError, KeyError):
            value = 0
        if unit.endswith("m") and 0 < value < np.inf:
            return cls(patrol_metres=value)
        if not unit.endswith("m") and 0 < value <= 1:
            return cls(accuracy=round(value, 12))
        raise InputError(
            f"Cannot read the target {written!r}. Give a share, such as 0.95, or a mean patrol, such as 300m."
        )

    def reached(self, outcomes: np.ndarray, miss: float = SIGNIFICANCE) -> bool | None:
        """None if the interval holds the goal, so that these faults cannot tell."""
        if self.accuracy is not None:
            low, high = accuracy_of(outcomes, miss)
            margins = low - self.accuracy, high - self.accuracy
        else:
            low, high = mean_of(outcomes["patrol"], outcomes["point"], miss).interval
            margins = (self.patrol_metres or 0) - high, (self.patrol_metres or 0) - low
        return True if margins[0] >= 0 else False if margins[1] < 0 else None

    def shortfall(self, outcomes: np.ndarray) -> float:
        """Smaller is nearer to the goal."""
        return float(outcomes["patrol"].mean() if self.accuracy is None else -outcomes["right"].mean())


def tied(one: np.ndarray, other: np.ndarray, goal: Goal | None = None) -> bool:
    """Whether paired tests on their common faults fail to part them: in the goal's figure, or in either."""
    figures = ["right", "patrol"] if goal is None else ["right" if goal.accuracy else "patrol"]
    one, other = one[: len(other)], other[: len(one)]
    differences = (np.nan_to_num(one[figure].astype(float) - other[figure]) for figure in figures)
    return all(mean_of(each, one["point"]).p_value > SIGNIFICANCE for each in differences)


@dataclass(frozen=True, eq=False)
class Validator:
    """Trains and measures sets of sensors on the same faults. One simulation serves all that are `shared`."""

    feeder: Feeder
    conditions: Conditions
    seed: int
    shared: Sequence[str] = field(default=(), repr=False)

    def outcomes(
        self, locator: Algorithm, sensors: Sequence[str], goal: Goal | None = None, lost: str | None = None
    ) -> np.ndarray:
        """A row for each fault of the first batch, or of as many batches as it takes to settle the goal.

        `lost` names a sensor that reports nothing.
        """
        trained: list[Model] = []  # only if a batch is not in the cache

        def model() -> Model:
            if not trained:
                parts = (
                    self._events(self.conditions, self.seed, it, sensors) for it in ("train", "validation")
                )
                trained.append(train_on(locator, *parts))
            return trained[0]

        batches = []
        for batch in range(len(_BATCHES)):
            batches.append(self._batch(batch, locator, sensors, lost, model))
            if goal is None or goal.reached(np.concatenate(batches), _EARLY_MISS) is not None:
                break
        return np.concatenate(batches)

    def _batch(
        self,
        batch: int,
        locator: Algorithm,
        sensors: Sequence[str],
        lost: str | None,
        model: Callable[[], Model],
    ) -> np.ndarray:
        def measure(scratch: object) -> np.ndarray:
            conditions = self.conditions.changed(
                faults=round(_BATCHES[batch] * self._first_batch / PARTS["validation"])
            )
            seed = int(stream(self.seed, "validation batch", batch).integers(2**32))
            events = self._events(conditions, seed, "validation", sensors)
            seen, faults = events.measure(sensors), events.faults
            answers, _ = answers_of(model(), seen if lost is None else seen.without(lost), faults)
            point = events.point * len(_BATCHES) + batch
            right, answered = answers.line == faults.line, answers.line != UNANSWERED
            columns = faults.line, point, right, answered, answers.patrol, answers.metres
            return np.array(list(zip(*columns, strict=True)), _OUTCOME)

        if not locator.cacheable:
            return measure(None)
        training = [self.feeder.digest, self.feeder.default_faults, self.conditions, self.seed]
        return cached_file(
            "evaluations",
            ["validation", training, locator.label, sensors, lost, batch],
            make=measure,
            write=lambda path, outcomes: path.write_bytes(outcomes.tobytes()),
            read=lambda path: np.fromfile(path, _OUTCOME),
        )

    def _events(self, conditions: Conditions, seed: int, part: str, sensors: Sequence[str]) -> Events:
        recorded = self.shared if set(sensors) <= set(self.shared) else sensors
        return cached_events(self.feeder, conditions, seed, part, recorded).at_buses(sensors)

    @cached_property
    def _first_batch(self) -> int:
        return first_batch(self.feeder)
