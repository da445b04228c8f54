"""Two placements that look at no fault. A method that cannot beat them is not worth its cost."""

import numpy as np

from pmubench.placement.coverage import Coverage
from pmubench.placement.problem import PlacementProblem


def random_buses(problem: PlacementProblem, budget: int, rng: np.random.Generator) -> list[str]:
    """Uniform over the candidates. A larger budget extends a smaller one's set."""
    shuffled = [problem.candidates[index] for index in rng.permutation(len(problem.candidates))]
    return [*problem.required, *shuffled][:budget]


def feeder_ends(problem: PlacementProblem, budget: int, rng: np.random.Generator) -> list[str]:
    """The far end of the longest branch that no PMU covers yet, again and again."""
    coverage, buses = Coverage(problem.feeder), list(problem.required)
    while len(buses) < budget:
        buses.append(coverage.ranked(buses, set(problem.candidates) - set(buses))[0])
    return buses
