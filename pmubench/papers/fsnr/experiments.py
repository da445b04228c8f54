"""The measurements behind the FSNR paper's claims: made on request, cached, and kept for the tables."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pmubench.cache import cached
from pmubench.evaluation.records import Run
from pmubench.feeder import Feeder, load_feeder
from pmubench.papers.fsnr.known_gaps import KNOWN_GAPS
from pmubench.papers.fsnr.printed import FEEDERS
from pmubench.placement.outcome import Placement
from pmubench.placement.published import PAPER_BUDGETS, TABLE_IV
from pmubench.placement.search import FLAT, LOOK_AHEAD
from pmubench.simulation import FAULT_TYPES, IDEAL, PARTS
from pmubench.study import cells
from pmubench.study.claims import Claim, Finding
from pmubench.study.placing import placed, placement_problem
from pmubench.study.simulating import cached_events

Measured = tuple[float, str]  # a figure, and a sentence to go with it


@dataclass
class Experiments:
    """Everything is under `ideal`, the paper's conditions. The dicts hold what has been measured so far."""

    seed: int = 0
    layer_sizes: dict[str, list[list[int]]] = field(default_factory=dict)
    type_counts: dict[str, np.ndarray] = field(default_factory=dict)
    placements: dict[tuple[str, str], Placement] = field(default_factory=dict)
    curves: dict[tuple[str, str], list[float]] = field(default_factory=dict)
    runs: dict[tuple[str, str], Run] = field(default_factory=dict)

    @cached_property
    def feeders(self) -> dict[str, Feeder]:
        return {name: load_feeder(name) for name in FEEDERS}

    def layers(self, feeder: str) -> list[list[int]]:
        """The length of the output and the parameter count, for each row of Table II."""
        size = PAPER_BUDGETS[feeder], len(self.feeders[feeder].lines)

        def count() -> list[list[int]]:
            from pmubench.locators.cnn.layers import summary

            return summary(*size)

        self.layer_sizes[feeder] = cached("papers", ["layers", size], list[list[int]], count)
        return self.layer_sizes[feeder]

    def types(self, feeder: str) -> np.ndarray:
        """(fault types, train/validation/test) counts of the CNN's faults."""
        model = self.feeders[feeder]

        def count() -> list[list[int]]:
            parts = (cached_events(model, IDEAL, self.seed, part, ()) for part in PARTS)
            counts = [np.bincount(part.faults.fault_type, minlength=len(FAULT_TYPES)) for part in parts]
            return np.transpose(counts).tolist()

        found = cached("papers", ["types", model.digest, self.seed], list[list[int]], count)
        self.type_counts[feeder] = np.array(found)
        return self.type_counts[feeder]

    def placement(self, feeder: str, method: str) -> Placement:
        if (feeder, method) not in self.placements:
            self.placements[feeder, method] = placed(self.feeders[feeder], method, IDEAL, self.seed)
        return self.placements[feeder, method]

    def curve(self, feeder: str, method: str) -> list[float]:
        """The score with 1, 2, ... PMUs. It runs past the paper's budget if the score could still rise."""
        search = self.placement(feeder, method)
        if (search.steps[-1].score or 0) + FLAT <= 1:
            tuned = [f"{key}={search.settings[key]}" for key in ("C", "gamma") if key in search.settings]
            budget = PAPER_BUDGETS[feeder] + LOOK_AHEAD + 1
            search = placed(self.feeders[feeder], ",".join([method, *tuned]), IDEAL, self.seed, budget)
        self.curves[feeder, method] = [step.score or 0 for step in search.steps]
        return self.curves[feeder, method]

    def printed_score(self, feeder: str, C: float, gamma: float) -> float:
        """The SVM's cross-validated accuracy on Table IV's FSNR-SVM buses."""
        model = self.feeders[feeder]

        def score() -> float:
            from pmubench.placement.svm import SvmAccuracy

            problem = placement_problem(model, IDEAL, self.seed)
            return SvmAccuracy(problem, C, gamma)(TABLE_IV[feeder]["fsnr-svm"])

        return cached("papers", ["score", model.digest, self.seed, C, gamma], float, score)

    def cnn(self, feeder: str, method: str) -> Run:
        """The CNN with its default recipe, trained on the method's buses and tested."""
        if (feeder, method) not in self.runs:
            self.runs[feeder, method] = cells.run(self.feeders[feeder], method, "cnn", IDEAL, self.seed)
        return self.runs[feeder, method]


@dataclass(frozen=True)
class Check:
    """A claim, and how to measure it."""

    claim: Claim
    measure: Callable[[Experiments], Measured]
    long: bool = False  # it trains the CNN, or runs a search that takes minutes

    def finding(self, experiments: Experiments) -> Finding:
        measured, detail = self.measure(experiments)
        return Finding(claim=self.claim, measured=measured, detail=detail)


def claim(id: str, source: str, statement: str, value: float, **rest: Any) -> Claim:
    """A claim of the FSNR paper. Its statement starts with the feeder and the method that it is about."""
    about = ", ".join(filter(None, [FEEDERS.get(rest.get("feeder", "")), rest.get("method")]))
    return Claim(
        id=id,
        paper="fsnr",
        source=source,
        statement=f"{about}: {statement}" if about else statement,
        value=value,
        known_gap=KNOWN_GAPS.get(id),
        **rest,
    )
