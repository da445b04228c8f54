"""Forward selection with neighbourhood refinement: the paper's Algorithm 1, for any score."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from pmubench.feeder.topology import neighbours
from pmubench.placement.coverage import Coverage
from pmubench.placement.outcome import Placement, Step, Swap
from pmubench.placement.problem import Buses, PlacementProblem
from pmubench.progress import bar

TIE = 1e-8  # scores this close, relative to their size, differ by round-off only
LOOK_AHEAD, FLAT = 2, 0.005  # a curve is flat where that many more PMUs together add less than this
MOST_PMUS = 20  # where a search for the count stops, unless a budget says otherwise


class Score(ABC):
    """What a set of buses is worth; higher is better. Override `values` or `best` to compare sets faster."""

    name = "score"

    @abstractmethod
    def __call__(self, buses: Buses) -> float: ...

    def values(self, kept: Buses, options: Sequence[str]) -> Sequence[float] | np.ndarray:
        """The score of `kept` with each option added."""
        return [self((*kept, bus)) for bus in options]

    def best(self, kept: Buses, options: Sequence[str], above: float = -np.inf) -> tuple[str, float] | None:
        """The best option to add and its score, the earliest of equals; None unless that exceeds `above`."""
        values = np.asarray(self.values(kept, options))
        index = int(np.argmax(~exceeds(values.max(), values)))
        return (options[index], float(values[index])) if exceeds(values[index], above) else None


@dataclass(frozen=True)
class Plain(Score):
    """Any function of the buses as a score."""

    function: Callable[[Buses], float]
    name: str = "score"

    def __call__(self, buses: Buses) -> float:
        return self.function(buses)


class Remembered(Score):
    """A costly score whose choices are kept, so that a stopped search resumes and two searches share steps.

    `settings` hold all that the score depends on besides the problem.
    """

    def __init__(self, problem: PlacementProblem, score: Score, settings: object) -> None:
        self._recall, self._score, self._settings, self.name = problem.recall, score, settings, score.name

    def __call__(self, buses: Buses) -> float:
        return self._score(buses)

    def best(self, kept: Buses, options: Sequence[str], above: float = -np.inf) -> tuple[str, float] | None:
        key = [self._settings, kept, options, repr(above)]
        found = self._recall(key, lambda: self._score.best(kept, options, above))
        return found and tuple(found)


def exceeds(score: float, other: float | np.ndarray) -> np.ndarray:
    return np.greater(score - TIE * abs(score), other)


def grow(problem: PlacementProblem, score: Score, refine: bool) -> Iterator[tuple[Step, Swap | None]]:
    """Algorithm 1, one PMU count at a time, for as long as the caller asks and candidates last."""
    coverage = Coverage(problem.feeder)
    step, previous = Step(problem.required, score(problem.required)), None
    yield step, None
    while available := [bus for bus in problem.candidates if bus not in step.buses]:
        best = score.best(step.buses, coverage.ranked(step.buses, available))
        assert best is not None
        base, step, swap = step.score, Step((*step.buses, best[0]), best[1]), None
        # Line 10's |Q| > 3 holds as soon as there is a previous bus: the substation is two members of Q.
        if refine and previous is not None and exceeds(step.score, base):
            kept = tuple(bus for bus in step.buses if bus != previous)
            nearby = set(chain(*neighbours(problem.feeder, previous))).intersection(available) - set(kept)
            if nearby and (better := score.best(kept, coverage.ranked(kept, nearby), above=step.score)):
                swap = Swap(len(step.buses), previous, better[0], better[1] - step.score)
                step = Step((*kept[:-1], better[0], kept[-1]), better[1])
        previous = best[0]
        yield step, swap


def fsnr(problem: PlacementProblem, score: Score, budget: int | None, refine: bool = True) -> Placement:
    """Search up to `budget` PMUs or, with None, to the count at which an accuracy from 0 to 1 flattens."""
    steps: list[Step] = []
    swaps: list[Swap] = []
    note, most = "", max(MOST_PMUS, len(problem.required))
    with bar("Placing PMUs", (budget or 12) - len(problem.required) + 1) as advance:
        for step, swap in grow(problem, score, refine):
            steps.append(step)
            swaps += [swap] if swap else []
            advance(1)
            if len(step.buses) == (budget or most + LOOK_AHEAD):
                break
            if budget is None and flattens_at([step.score for step in steps]) + LOOK_AHEAD < len(steps):
                break
    if budget is None:
        del steps[flattens_at([step.score for step in steps]) + 1 :]
        note = (
            f"The curve flattens at {len(steps[-1].buses)} PMUs: "
            f"the next {LOOK_AHEAD} add less than {100 * FLAT:g} points."
        )
        if len(steps) > len(problem.candidates):
            note = "Every allowed bus has a PMU."
        if len(steps[-1].buses) > most:
            steps = [step for step in steps if len(step.buses) <= most]
            note = (
                f"The search stops at {most} PMUs, where the score is still rising. Give a --budget for more."
            )
    buses = steps[-1].buses
    made = tuple(swap for swap in swaps if swap.count <= len(buses))
    return Placement(buses, tuple(steps), made, score_name=score.name, note=note)


def flattens_at(scores: Sequence[float]) -> int:
    """The index of the first score that the next LOOK_AHEAD, or all that are left, do not raise by FLAT."""
    return next(
        index
        for index, score in enumerate(scores)
        if exceeds(score + FLAT, max(scores[index : index + 1 + LOOK_AHEAD]))
    )
