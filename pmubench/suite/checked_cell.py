"""One cell under test. Each costly step is done once, whichever check asks first."""

import shlex
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NoReturn

import numpy as np
import pytest
from scipy.sparse import issparse

from pmubench.evaluation.records import Failure, Run
from pmubench.locators.model import Model
from pmubench.placement import Declined
from pmubench.placement.outcome import Placement
from pmubench.placement.problem import PlacementProblem
from pmubench.simulation import PARTS, Events
from pmubench.study.baseline import Change
from pmubench.study.cells import Cell
from pmubench.study.choices import Choice
from pmubench.study.executors import explained
from pmubench.study.placing import run_method
from pmubench.study.simulating import cached_events
from pmubench.study.testing import assess
from pmubench.study.training import train

RANDOM_DRAWS = 3


@dataclass(frozen=True)
class Gate:
    """The baseline that runs are held to."""

    path: Path
    required: bool  # it was named, so its absence is a mistake and not a first run
    saving: bool
    minimum_drop: float


class CheckedCell:
    def __init__(self, cell: Cell, gate: Gate, options: list[str]) -> None:
        self.cell, self.gate = cell, gate
        self.options = options  # of pytest, that select this cell alone
        self.change: Change | None = None  # from the baseline
        self.failure: Failure | None = None
        self.measured: Run | None = None
        self.yardstick: Run | None = None  # `random` in the same cell

    def __str__(self) -> str:
        names = self.cell.names
        return "-".join(
            [*(names[key] for key in ("feeder", "method", "locator", "conditions")), f"seed{names['seed']}"]
        )

    def fail(self, message: str) -> NoReturn:
        """Fail the check in plain words, and say how to repeat it."""
        command = shlex.join(["pytest", "--pyargs", "pmubench.suite", *self.options])
        raise pytest.fail.Exception(f"{message}\nTo repeat it: {command}", pytrace=False) from None

    @cached_property
    def outcome(self) -> Placement | BaseException:
        """The method's placement, or what it raised."""
        try:
            return self.cell.place()
        except (Exception, SystemExit) as error:
            self.failure = self.cell.failure(explained(error), declined=isinstance(error, Declined))
            return error

    @property
    def placement(self) -> Placement:
        """Skips the check if there is none, so that one fault fails one check."""
        if isinstance(self.outcome, BaseException):
            pytest.skip(f"no placement to check: {self.outcome}")
        return self.outcome

    @cached_property
    def repeat(self) -> tuple[tuple[str, ...] | None, list[str]]:
        """A second call, past the cache: its buses (None if it raised), and what it changed."""
        budget = self.placement.target.pmus if self.placement.target else self.cell.budget
        given, fresh = replace(self.cell.problem(), feeder=deepcopy(self.cell.feeder)), self.cell.problem()
        try:
            buses = run_method(given, self.cell.method, budget).buses
        except Exception:
            buses = None
        return buses, _changed(given, fresh)

    def measure(self) -> Failure | None:
        """Train and test the locator, once. Returns what went wrong with it, if anything did."""
        placement = self.placement
        if self.measured is None and self.failure is None:
            try:
                self.measured = self._measure(placement)
            except Exception as error:
                self.failure = self.cell.failure(explained(error))
        return self.failure

    @property
    def run(self) -> Run:
        """Skips the check if there is none."""
        self.measure()
        return self.measured or pytest.skip("no predictions to check: the locator failed")

    @cached_property
    def model(self) -> Model:
        return train(
            self.cell.feeder, self.placement.buses, self.cell.locator, self.cell.conditions, self.cell.seed
        )

    def events(self, part: str) -> Events:
        return cached_events(self.cell.feeder, self.cell.conditions, self.cell.seed, part, self.model.buses)

    def random_runs(self) -> Iterator[Run]:
        """Random placements of as many PMUs as the method could have used, on the same faults."""
        budget = max(self.cell.budget or self.placement.budget or 0, len(self.placement.buses))
        cell = replace(self.cell, method=Choice("random"), budget=budget, target=None, stress=False)
        for draw in range(RANDOM_DRAWS):
            run = cell.run(replace(cell, seed=cell.seed + draw).place())
            self.yardstick = self.yardstick or run
            yield run

    def _measure(self, placement: Placement) -> Run:
        if self.cell.locator.cacheable:
            return self.cell.run(placement)
        # No cache holds an outside locator, so its checks share this one training.
        parts = {part: self.events(part) for part in PARTS}
        return self.cell.run(placement, assess(self.model, self.cell.locator, parts, stress=self.cell.stress))


def _changed(given: PlacementProblem, fresh: PlacementProblem) -> list[str]:
    """The names of the attributes in which a problem that a method has used differs from an unused one."""
    names = ["feeder", "conditions", "seed", "required", "candidates"]
    names += [name for name in ("events", "labels", "fault_types", "folds") if name in vars(given)]
    changed = [name for name in names if not _same(getattr(given, name), getattr(fresh, name))]
    if any(not _same(block, fresh.block(bus)) for bus, block in given._blocks.items()):
        changed.append("features")
    return changed


def _same(one: object, other: object) -> bool:
    if is_dataclass(one):
        return all(_same(getattr(one, f.name), getattr(other, f.name)) for f in fields(one))
    if isinstance(one, dict) and isinstance(other, dict):
        return _same(list(one.items()), list(other.items()))
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return np.array_equal(one, other, equal_nan=True)
    return not (one != other).nnz if issparse(one) else one == other  # type: ignore[attr-defined]
