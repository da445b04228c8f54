"""`pso-svm`: Cho and Hoang's swarm chooses the buses, C and gamma together."""

import numpy as np

from pmubench.placement.limits import check_size
from pmubench.placement.outcome import Placement
from pmubench.placement.problem import PlacementProblem, feature_count
from pmubench.placement.svm import C_GRID, SHARPNESS_GRID, cross_validation
from pmubench.svm.race import CrossValidated
from pmubench.svm.swarm import SearchSpace, SvmChoice, fly

# A score costs about samples x lines, and under noise few can be cut short. This bounds their sum.
_EFFORT = 4_000_000  # iterations x samples x lines
_ITERATIONS = (3, 1000)


def pso_svm(
    problem: PlacementProblem,
    budget: int,
    rng: np.random.Generator,
    *,
    particles: int = 10,
    max_iter: int | None = None,
    patience: int = 15,
) -> Placement:
    free = budget - len(problem.required)
    if free in (0, len(problem.candidates)):
        return Placement((*problem.required, *problem.candidates[:free]))
    check_size(problem, "pso-svm")
    samples, validation = len(problem.labels), cross_validation(problem)
    if max_iter is None:
        max_iter = int(np.clip(_EFFORT // (samples * len(problem.feeder.lines)), *_ITERATIONS))

    def buses(choice: SvmChoice) -> tuple[str, ...]:
        return (*problem.required, *(problem.candidates[item] for item in choice.subset))

    def attempt(choice: SvmChoice, most_errors: int, suspects: np.ndarray) -> CrossValidated:
        return validation.cross_validate(
            problem.features(buses(choice)), choice.C, choice.gamma, most_errors, suspects
        )

    scale = samples / feature_count(budget)  # as in the grid of `fsnr-svm`
    gamma = (min(SHARPNESS_GRID) * scale, max(SHARPNESS_GRID) * scale)
    space = SearchSpace(len(problem.candidates), (min(C_GRID), max(C_GRID)), gamma, size=free)
    flight = fly(attempt, samples, space, rng, particles=particles, max_iter=max_iter, patience=patience)
    best, accuracy = flight.best, 1 - flight.errors[-1] / samples
    cut_short = f"The swarm had not stalled after {max_iter} iterations. The option max_iter allows more."
    return Placement(
        buses(best),
        settings={
            "C": best.C,
            "gamma": best.gamma,
            "accuracy": accuracy,
            "iterations": len(flight.errors) - 1,
        },
        note="" if flight.settled else cut_short,
    )
