"""Placement problems and placements, through the cache."""

import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from pmubench.cache import cached
from pmubench.errors import expect
from pmubench.feeder import Feeder
from pmubench.placement import METHODS, Placement, place
from pmubench.placement.problem import PlacementProblem, allowed_buses
from pmubench.simulation import DEFAULT_CONDITIONS, Conditions, load_conditions
from pmubench.study.algorithms import Algorithm
from pmubench.study.simulating import cached_events


class _StepCache:
    """The steps of searches on one problem. A method is charged the time of those that it finds done."""

    def __init__(self, problem_key: object) -> None:
        self._problem_key, self.seconds_saved = problem_key, 0.0

    def recall(self, key: object, make: Callable[[], Any]) -> Any:
        def timed() -> tuple[Any, float]:
            return make(), time.perf_counter() - start

        start = time.perf_counter()
        step, seconds = cached("placements", ["step", self._problem_key, key], tuple[Any, float], timed)
        self.seconds_saved += seconds - (time.perf_counter() - start)
        return step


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
    """As `pmubench.place`, through the cache and with the time that the method took."""
    algorithm = Algorithm.of(METHODS, method)
    problem = placement_problem(feeder, conditions, seed, require=require, forbid=forbid)
    if not algorithm.cacheable:  # on its own copy, so that it cannot spoil the feeder for the next method
        return run_method(replace(problem, feeder=deepcopy(feeder)), algorithm, budget)
    if budget == feeder.default_budget and len(problem.required) <= (budget or 0) <= len(problem.candidates):
        budget = None  # one entry, whether or not the default was typed
    problem_key = [feeder.digest, feeder.name, problem.conditions, seed, problem.required, problem.candidates]

    def search() -> Placement:
        steps = _StepCache(problem_key)
        found = run_method(replace(problem, recall=steps.recall), algorithm, budget)
        return replace(found, seconds=round(found.seconds + steps.seconds_saved, 3))

    key = ["placement", problem_key, feeder.default_budget, algorithm.label, budget]
    return cached("placements", key, Placement, search)


def indistinguishable(feeder: Feeder, buses: Sequence[str], conditions: Conditions) -> list[list[str]]:
    """The groups of lines that these sensors cannot tell apart."""
    conditions = conditions.changed(faults=None)

    def find() -> list[list[str]]:
        from pmubench.placement.separability import indistinguishable_lines

        return indistinguishable_lines(feeder, buses, conditions)

    return cached("placements", ["groups", feeder.digest, sorted(buses), conditions], list[list[str]], find)


def run_method(problem: PlacementProblem, method: Algorithm, budget: int | None) -> Placement:
    start = time.perf_counter()
    found = place(problem, method.outside or method.name, budget, **method.options)
    simulated = vars(problem).get("events")
    unsolved = 0 if simulated is None else len(simulated.unsolved)
    return replace(found, unsolved=unsolved, seconds=round(time.perf_counter() - start, 3))
