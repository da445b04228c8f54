"""One cell under test. Each costly step is done once, whichever check asks first."""

import shlex
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import fields, is_dataclass, replace
from functools import cached_property
from typing import NoReturn

import numpy as np
import pytest
from scipy.sparse import issparse

from pmubench.errors import Declined
from pmubench.evaluation.records import Failure, Run
from pmubench.placement.outcome import Placement
from pmubench.placement.problem import PlacementProblem
from pmubench.study.algorithms import Algorithm
from pmubench.study.baseline import Change
from pmubench.study.cells import Cell
from pmubench.study.definition import Study
from pmubench.study.evaluating import Evaluator
from pmubench.study.executors import explained
from pmubench.study.placing import run_method
from pmubench.suite.request import Request

RANDOM_DRAWS = 3


class CheckedCell:
    def __init__(self, cell: Cell, study: Study, request: Request, method_named: bool) -> None:
        self.cell, self.gate, self._budgets_swept = cell, request.gate, len(study.budgets) > 1
        self.options = request.options_for(study, cell)  # of pytest, that select this cell alone
        self.method_named = method_named  # and so under test; otherwise it only stands in
        self.same_locator: list[CheckedCell] = []  # cells that differ in their method or their test alone
        self.change: Change | None = None  # from the baseline
        self.failure: Failure | None = None
        self.measured: Run | None = None
        self.yardstick: Run | None = None  # `random` in the same cell
        self.rival: Run | None = None  # the locator that the gate sets this one against, on the same sensors

    @property
    def method(self) -> Algorithm:
        """Only cells that have one are put to a method's checks."""
        assert self.cell.method is not None
        return self.cell.method

    def __str__(self) -> str:
        names = self.cell.names
        words = ("feeder", "method", "locator", "trained_under", "conditions", "split")
        numbers = ("budget", "training_size", "seed") if self._budgets_swept else ("training_size", "seed")
        parts = [names[key] for key in words if names.get(key)]
        return "-".join(parts + [f"{key}{names[key]}" for key in numbers if key in names])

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
            buses = run_method(given, self.method, budget).buses
        except Exception:
            buses = None
        return buses, _changed(given, fresh)

    @cached_property
    def evaluator(self) -> Evaluator:
        """No cache holds an outside locator, so its checks share this one training."""
        return self.cell.evaluator(self.placement)

    def measure(self) -> Run | Failure:
        """Place, train and test, once."""
        if self.measured is None and isinstance(self.outcome, Placement) and self.failure is None:
            try:
                self.measured = self.cell.run(self.outcome, self.evaluator)
            except (Exception, SystemExit) as error:
                self.failure = self.cell.failure(explained(error), declined=isinstance(error, Declined))
        outcome = self.measured or self.failure
        assert outcome is not None
        return outcome

    @property
    def run(self) -> Run:
        """Skips the check if there is none."""
        outcome = self.measure()
        return outcome if isinstance(outcome, Run) else pytest.skip(f"no run to check: {outcome.message}")

    def with_a_trained_locator(self) -> "CheckedCell":
        """This cell, or the next with its locator if it has no placement. Skips the check without a run."""
        cells = (self, *self.same_locator)
        placed = next((checked for checked in cells if isinstance(checked.outcome, Placement)), self)
        _ = placed.run
        return placed

    def rival_run(self, locator: Algorithm) -> Run:
        """Another locator on the same sensors and faults."""
        try:
            self.rival = replace(self.cell, locator=locator, stress=False).run(self.placement)
        except (Exception, SystemExit) as error:
            self.fail(f"There is no run of {locator.label} to be held to. {explained(error)}")
        return self.rival

    def random_runs(self) -> Iterator[Run]:
        """Random placements of as many PMUs as the method could have used, on the same faults."""
        budget = max(self.cell.budget or self.placement.budget or 0, len(self.placement.buses))
        cell = replace(
            self.cell,
            method=Algorithm("random"),
            budget=budget,
            target=None,
            stress=False,
            common_count=False,
        )
        for draw in range(RANDOM_DRAWS):
            run = cell.run(replace(cell, seed=cell.seed + draw).place())
            if draw == 0 and not self.placement.over_budget:
                self.yardstick = run.model_copy(update={"budget": self.run.budget})
            yield run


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
