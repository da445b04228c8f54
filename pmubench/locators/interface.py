"""What a locator is given and what it returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Protocol, Self, runtime_checkable

import numpy as np

from pmubench.feeder import Feeder
from pmubench.sensors import Measurements
from pmubench.sensors.instruments import Reports
from pmubench.simulation import Conditions, Faults

SHORTLIST_COVERAGE = 0.95


@dataclass(frozen=True, eq=False)
class Examples:
    """Records and the faults behind them, row for row."""

    source: Measurements | Reports  # the records, or what makes them on request
    faults: Faults

    @cached_property
    def measurements(self) -> Measurements:
        return self.source.measurements() if isinstance(self.source, Reports) else self.source

    def batches(self, size: int) -> Iterator["Examples"]:
        """In order, `size` at a time. A locator that reads only these never holds a large set's frames."""
        for number, records in enumerate(self.source.batches(size)):
            yield Examples(records, self.faults[number * size : (number + 1) * size])


@dataclass(frozen=True, eq=False)
class Training:
    """All that `fit` sees. It holds no test fault."""

    feeder: Feeder
    train: Examples
    validation: Examples
    seed: int
    scratch: Path | None = None  # this training's own folder, which outlives an interruption
    conditions: Conditions = field(kw_only=True)  # under which the faults were drawn and measured


class Verdict(IntEnum):
    LOCATED = 0
    NO_FAULT = 1
    DOES_NOT_FIT = 2  # the best fit is poor; the answer is still the locator's best, and less sure


@dataclass(frozen=True)
class Suspect:
    sensors: tuple[str, ...]  # one, two whose columns look swapped, or none if the fit is just poor
    reason: str  # a sentence for the operator


@dataclass(frozen=True, eq=False)
class Predictions:
    """A locator's answers. Only the first two fields are required."""

    line_probabilities: np.ndarray  # (records, lines) in the order of `Feeder.lines`; each row sums to 1
    fault_type: np.ndarray  # (records,) index into FAULT_TYPES
    positions: np.ndarray | None = field(default=None, repr=False)  # (records, lines) 0 to 1 on each
    r_fault: np.ndarray | None = field(default=None, repr=False)  # (records,) ohms
    r_ground: np.ndarray | None = field(default=None, repr=False)  # (records,) ohms; NaN where not separable
    verdicts: np.ndarray | None = field(default=None, repr=False)  # (records,) Verdict; None: all LOCATED
    shortlist_floor: float | None = None  # a line this likely joins the shortlist; None: until they hold 95%
    # (records, lines) the standard deviation of each of the `positions`, as a share of its line
    position_spreads: np.ndarray | None = field(default=None, repr=False)
    # By record, for those that have one: what is doubted of its sensors, or of the fit
    suspects: Mapping[int, Suspect] = field(default_factory=dict, repr=False)
    # (records,) the log likelihood of each record, by which switching states are weighed against each other
    log_evidence: np.ndarray | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.fault_type)

    @cached_property
    def ranked(self) -> np.ndarray:
        """(records, lines) line labels, the likeliest first."""
        return np.argsort(-self.line_probabilities, axis=1, kind="stable").astype(np.int32)

    @property
    def line(self) -> np.ndarray:
        return self.ranked[:, 0]

    @property
    def position(self) -> np.ndarray:
        """(records,) on the likeliest line; its midpoint if the locator gives none."""
        if self.positions is None:
            return np.full(len(self), 0.5)
        return self.positions[np.arange(len(self)), self.line]

    @property
    def shortlist_length(self) -> np.ndarray:
        """(records,) how many of `ranked` make the shortest list that holds the fault 95% of the time."""
        so_far = np.take_along_axis(self.line_probabilities, self.ranked, axis=1).cumsum(axis=1)[:, :-1]
        if self.shortlist_floor is None:
            return 1 + (so_far < SHORTLIST_COVERAGE).sum(axis=1)
        # The floor is right on average. However doubtful a record, its list is likelier right than wrong.
        above_floor = (self.line_probabilities >= self.shortlist_floor).sum(axis=1)
        return np.maximum(above_floor, 1 + (so_far < 0.5).sum(axis=1))


class Locator(Protocol):
    """A class that is built without arguments; its options are keywords.

    After `fit` it may have `history`: a list with a dict of numbers for each epoch, for the report.
    """

    def fit(self, training: Training) -> object: ...

    def predict(self, measurements: Measurements) -> Predictions: ...


@runtime_checkable
class Storable(Protocol):
    """A locator that a model file can hold."""

    def state(self) -> dict[str, np.ndarray]: ...

    @classmethod
    def restore(cls, feeder: Feeder, state: Mapping[str, np.ndarray]) -> Self: ...
