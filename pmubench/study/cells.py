"""One cell of a study: place the PMUs, train the locator, test it."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pmubench.evaluation.records import Evaluation, Failure, Run
from pmubench.feeder import Feeder
from pmubench.locators import DEFAULT_LOCATOR, LOCATORS
from pmubench.placement import METHODS, check_budget
from pmubench.placement.outcome import Placement, Target
from pmubench.placement.problem import PlacementProblem
from pmubench.simulation import DEFAULT_CONDITIONS, Conditions, load_conditions
from pmubench.study.choices import Choice, choose
from pmubench.study.placing import placed, placement_problem
from pmubench.study.testing import evaluate, validation_accuracy

MOST_PMUS = 20  # where the search for a target stops, unless a budget says otherwise


@dataclass(frozen=True)
class Cell:
    feeder: Feeder = field(repr=False)
    method: Choice
    locator: Choice
    conditions: Conditions = field(repr=False)
    seed: int
    budget: int | None = None
    require: tuple[str, ...] = ()
    forbid: tuple[str, ...] = ()
    target: float | None = None
    stress: bool = False

    @property
    def names(self) -> dict[str, Any]:
        """The fields that tell this cell's run from the others in a results file."""
        labels = {"method": self.method.label, "locator": self.locator.label}
        return {"feeder": self.feeder.name, **labels, "conditions": self.conditions.name, "seed": self.seed}

    def problem(self) -> PlacementProblem:
        return placement_problem(
            self.feeder, self.conditions, self.seed, require=self.require, forbid=self.forbid
        )

    def place(self) -> Placement:
        return self._place(self.budget) if self.target is None else self._fewest(self.target)

    def run(self, placement: Placement | None = None, found: Evaluation | None = None) -> Run:
        """The steps that are given are not done again."""
        placement = placement or self.place()
        found = found or evaluate(
            self.feeder, placement.buses, self.locator, self.conditions, self.seed, stress=self.stress
        )
        own = {"method": self.method.label, "placement": placement, "buses": list(placement.buses)}
        return Run.model_validate(
            dict(found) | own | {"seconds": {"place": placement.seconds} | found.seconds}
        )

    def failure(self, message: str, declined: bool = False) -> Failure:
        return Failure(**self.names, message=message, declined=declined)

    def _place(self, budget: int | None) -> Placement:
        return placed(self.feeder, self.method, self.conditions, self.seed, budget, self.require, self.forbid)

    def _fewest(self, target: float) -> Placement:
        """Bisect on the PMU count, since each count costs a training. This takes it that more never hurts."""
        problem = self.problem()
        fewest = len(problem.required)
        usual = min(max(MOST_PMUS, fewest), fewest + len(problem.candidates))
        most = usual if self.budget is None else check_budget(problem, self.budget)
        placements: dict[int, Placement] = {}
        curve: dict[int, float] = {}

        def reaches(count: int) -> bool:
            placements[count] = placement = self._place(count)
            curve[count] = validation_accuracy(
                self.feeder, placement.buses, self.locator, self.conditions, self.seed
            )
            return curve[count] >= target

        count = fewest + bisect_left(range(fewest, most + 1), True, key=reaches)
        reached = count <= most
        if not reached:
            count = max(sorted(curve), key=curve.__getitem__)
        best = placements[count]
        found = Target(accuracy=target, reached=reached, pmus=count, curve=dict(sorted(curve.items())))
        return replace(best, target=found)


def run(
    feeder: Feeder,
    method: Any,
    locator: Any = DEFAULT_LOCATOR,
    conditions: str | Path | Conditions = DEFAULT_CONDITIONS,
    seed: int = 0,
    budget: int | None = None,
) -> Run:
    """One cell from plain arguments. An error is raised, not recorded."""
    choices = choose(METHODS, method), choose(LOCATORS, locator)
    return Cell(feeder, *choices, load_conditions(conditions), seed, budget).run()
