"""Placement problems and placements, through the cache."""

import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pmubench.cache import cached
from pmubench.errors import expect
from pmubench.feeder import Feeder
from pmubench.placement import METHODS, Placement, place
from pmubench.placement.problem import PlacementProblem, allowed_buses
from pmubench.simulation import DEFAULT_CONDITIONS, Conditions, load_conditions
from pmubench.study.choices import Choice, choose
from pmubench.study.simulating import cached_events

PLACEMENT_CODE = ()


class _Outcome(BaseModel):
    value: Any
    seconds: float


class _Memory:
    """The steps of searches on one problem. A method is charged the time of those that it finds done."""

    def __init__(self, problem: object) -> None:
        self._problem, self.seconds_saved = problem, 0.0

    def recall(self, key: object, make: Callable[[], Any]) -> Any:
        def timed() -> _Outcome:
            return _Outcome(value=make(), seconds=time.perf_counter() - start)

        start = time.perf_counter()
        found = cached("placements", ["step", self._problem, key], _Outcome, timed)
        self.seconds_saved += found.seconds - (time.perf_counter() - start)
        return found.value


def placement_problem(
    feeder: Feeder,
    conditions: str | Path | Conditions = DEFAULT_CONDITIONS,
    seed: int = 0,
    *,
    require: Sequence[str] = (),
    forbid: Sequence[str] = (),
) -> PlacementProblem:
    """All that a placement method sees. Its samples are simulated on first use, and cached."""
    expect(feeder, Feeder, "pb.load_feeder")
    # The count of the locators' faults is none of a method's business, so it must not split the cache.
    conditions = load_conditions(conditions).changed(faults=None)
    return PlacementProblem(feeder, conditions, seed, *allowed_buses(feeder, require, forbid), cached_events)


def placed(
    feeder: Feeder,
    method: Any,
    conditions: str | Path | Conditions = DEFAULT_CONDITIONS,
    seed: int = 0,
    budget: int | None = None,
    require: Sequence[str] = (),
    forbid: Sequence[str] = (),
) -> Placement:
    choice = choose(METHODS, method)
    posed = placement_problem(feeder, conditions, seed, require=require, forbid=forbid)
    if not choice.cacheable:  # on its own copy, so that it cannot spoil the feeder for the next method
        return run_method(replace(posed, feeder=deepcopy(feeder)), choice, budget)
    if budget == feeder.default_budget and len(posed.required) <= (budget or 0) <= len(posed.candidates):
        budget = None  # one entry, whether or not the default was typed
    key = [feeder.digest, feeder.name, posed.conditions, seed, posed.required, posed.candidates]

    def search() -> Placement:
        memory = _Memory(key)
        found = run_method(replace(posed, recall=memory.recall), choice, budget)
        return replace(found, seconds=round(found.seconds + memory.seconds_saved, 3))

    whole = [*key, feeder.default_budget, choice.label, budget]
    return cached("placements", whole, Placement, search)


def indistinguishable(feeder: Feeder, buses: Sequence[str], conditions: Conditions) -> list[list[str]]:
    """The groups of lines that PMUs at these buses cannot tell apart."""
    conditions = conditions.changed(faults=None)

    def find() -> list[list[str]]:
        from pmubench.placement.separability import indistinguishable_lines

        return indistinguishable_lines(feeder, buses, conditions)

    return cached("placements", ["groups", feeder.digest, sorted(buses), conditions], list[list[str]], find)


def run_method(posed: PlacementProblem, method: Choice, budget: int | None) -> Placement:
    start = time.perf_counter()
    found = place(posed, method.outside or method.name, budget, **method.options)
    simulated = vars(posed).get("events")
    unsolved = 0 if simulated is None else len(simulated.unsolved)
    return replace(found, unsolved=unsolved, seconds=round(time.perf_counter() - start, 3))
