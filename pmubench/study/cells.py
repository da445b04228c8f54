"""One cell of a study: place the PMUs, train the locator, test it."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from pmubench.errors import Declined
from pmubench.evaluation.records import Failure, Run, Split, TaskStamp
from pmubench.feeder import Feeder
from pmubench.locators import DEFAULT_LOCATOR, LOCATORS
from pmubench.placement import METHODS, check_budget
from pmubench.placement.methods import default_budget
from pmubench.placement.outcome import Placement, Target
from pmubench.placement.problem import PlacementProblem
from pmubench.placement.search import MOST_PMUS
from pmubench.sensors import Layout
from pmubench.simulation import DEFAULT_CONDITIONS, Conditions, load_conditions
from pmubench.study.algorithms import Algorithm
from pmubench.study.evaluating import Evaluator
from pmubench.study.placing import placed, placement_problem
from pmubench.study.validating import Goal, Validator, accuracy_of, tied

_SEPARABILITY = Algorithm("separability")


@dataclass(frozen=True)
class Cell:
    feeder: Feeder = field(repr=False)
    method: Algorithm | None  # None where `sensors` are fixed
    locator: Algorithm
    conditions: Conditions = field(repr=False)  # of the placement and the training
    seed: int
    budget: int | None = None
    require: tuple[str, ...] = ()
    forbid: tuple[str, ...] = ()
    target: float | None = None
    stress: bool = False
    test_conditions: Conditions | None = field(default=None, repr=False)  # None: as `conditions`
    sensors: tuple[str, ...] = ()  # in their layout's order
    split: Split = "test"
    training_size: int | None = None
    task: TaskStamp | None = None
    common_count: bool = False  # without a budget, take the count that separability chooses, as its rivals do
    declined: str = ""  # why the study leaves this cell's method out, if it does
    relay: bool = False  # also measure the substation's relay alone

    @property
    def names(self) -> dict[str, Any]:
        """The fields that tell this cell's run from the others in a results file."""
        names = {
            "feeder": self.feeder.name,
            "method": self.method and self.method.label,
            "locator": self.locator.label,
            "conditions": (self.test_conditions or self.conditions).name,
            "seed": self.seed,
        }
        unusual = {
            "trained_under": self.test_conditions and self.conditions.name,
            "split": self.split != "test" and self.split,
            "budget": self._stated_budget(),
            "training_size": self.training_size,
            "task": self.task,
        }
        return names | {key: value for key, value in unusual.items() if value}

    @property
    def algorithms(self) -> list[Algorithm]:
        return [self.method, self.locator] if self.method else [self.locator]

    def shares_training_with(self, other: "Cell") -> bool:
        return self == replace(other, test_conditions=self.test_conditions)

    def runs_with(self, other: "Cell") -> bool:
        """Whether they share work that no cache would keep for the second of them."""
        if self.method and not self.method.cacheable and self.target is None:
            other = replace(other, locator=self.locator, training_size=self.training_size)
        return self.shares_training_with(other)

    def problem(self) -> PlacementProblem:
        return placement_problem(
            self.feeder, self.conditions, self.seed, require=self.require, forbid=self.forbid
        )

    def place(self) -> Placement:
        if self.method is None:
            return Placement(self.sensors, budget=len(self.sensors))
        if self.declined:
            raise Declined(self.declined)
        if self.target is not None:
            return self._fewest(self.target)
        if self.common_count and self.method != _SEPARABILITY:
            return self._place(len(replace(self, method=_SEPARABILITY).place().buses))
        return self._place(self.budget)

    def evaluator(self, placement: Placement) -> Evaluator:
        sensors = Layout.installed(self.feeder, placement.buses).names
        training = self.conditions, self.seed, self.split, self.training_size
        return Evaluator(self.feeder, sensors, self.locator, *training)

    def run(self, placement: Placement | None = None, evaluator: Evaluator | None = None) -> Run:
        """A placement or a training that is given is not done again."""
        placement = placement or self.place()
        evaluator = evaluator or self.evaluator(placement)
        # The relay comes first, so that its memory is free again before the locator is trained.
        relay = evaluator.relay(self.test_conditions) if self.relay else None
        found = evaluator.evaluation(self.test_conditions, self.stress)
        own = {
            "placement": placement,
            "buses": list(placement.buses),
            "seconds": {"place": placement.seconds} | found.seconds,
            "relay": relay,
        }
        return Run.model_validate(dict(found) | self.names | own)

    def failure(self, message: str, declined: bool = False) -> Failure:
        return Failure(**self.names, message=message, declined=declined)

    def _stated_budget(self) -> int | None:
        """So that a budget that was typed and the same one by default are ranked together."""
        if self.budget is not None or self.target is not None:
            return self.budget
        return default_budget(self.problem())

    def _place(self, budget: int | None) -> Placement:
        return placed(self.feeder, self.method, self.conditions, self.seed, budget, self.require, self.forbid)

    def _fewest(self, target: float) -> Placement:
        """Bisect on the PMU count, since each count costs a training. This takes it that more never hurts."""
        problem = self.problem()
        fewest = len(problem.required)
        usual = min(max(MOST_PMUS, fewest), fewest + len(problem.candidates))
        most = usual if self.budget is None else check_budget(problem, self.budget)
        goal, validator = Goal(accuracy=target), Validator(self.feeder, self.conditions, self.seed)
        placements: dict[int, Placement] = {}
        outcomes: dict[int, np.ndarray] = {}

        def reaches(count: int) -> bool:
            placements[count] = placement = self._place(count)
            sensors = Layout.installed(self.feeder, placement.buses).names
            outcomes[count] = validator.outcomes(self.locator, sensors, goal)
            return bool(goal.reached(outcomes[count]))

        count = fewest + bisect_left(range(fewest, most + 1), True, key=reaches)
        curve = {pmus: float(outcomes[pmus]["right"].mean()) for pmus in sorted(outcomes)}
        reached = count <= most
        if not reached:
            count = max(curve, key=curve.__getitem__)
        best = placements[count]
        found = Target(accuracy=target, reached=reached, pmus=count, curve=curve)
        return replace(best, target=found, note=f"{best.note} {_doubts(goal, outcomes, count)}".strip())


def _doubts(goal: Goal, outcomes: dict[int, np.ndarray], chosen: int) -> str:
    """In sentences: how sure the chosen count's accuracy is, and what the faults could not settle."""
    sentences = []
    for count, own in sorted(outcomes.items()):
        low, high = accuracy_of(own)
        measured = f"{count} PMUs locate {low:.1%} to {high:.1%} (95% interval, {len(own):,} faults)"
        if goal.reached(own) is None:
            sentences.append(f"{measured}, which cannot be told apart from the target.")
        elif count == chosen:
            sentences.append(f"{measured}.")
        if count < chosen and tied(own, outcomes[chosen], goal):
            sentences.append(f"The plans with {count} and {chosen} PMUs cannot be told apart.")
    return " ".join(sentences)


def run(
    feeder: Feeder,
    method: Any,
    locator: Any = DEFAULT_LOCATOR,
    conditions: str | Path | Conditions = DEFAULT_CONDITIONS,
    seed: int = 0,
    budget: int | None = None,
) -> Run:
    """One cell from plain arguments. An error is raised, not recorded."""
    algorithms = Algorithm.of(METHODS, method), Algorithm.of(LOCATORS, locator)
    return Cell(feeder, *algorithms, load_conditions(conditions), seed, budget).run()
