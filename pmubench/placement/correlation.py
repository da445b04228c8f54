"""`fsnr-correlation`: Algorithm 1 on the correlation distance of equations 5 to 9."""

from collections.abc import Sequence

import numpy as np

from pmubench.features import correlation_distances, magnitude_profiles
from pmubench.placement.limits import check_size
from pmubench.placement.outcome import Placement
from pmubench.placement.problem import Buses, PlacementProblem
from pmubench.placement.search import Score, fsnr


class Correlation(Score):
    """Equation 9 is a sum over pairs of blocks, so one table of their distances scores every set."""

    name = "correlation distance"

    def __init__(self, problem: PlacementProblem) -> None:
        buses = (*problem.required, *problem.candidates)
        self._row = {bus: row for row, bus in enumerate(buses, start=1)}  # the substation has row 0 as well
        profiles = np.vstack([magnitude_profiles(problem.block(bus)) for bus in buses])
        self._distances = correlation_distances(profiles, profiles)

    def __call__(self, buses: Buses) -> float:
        rows = self._rows(buses)
        return float(np.triu(self._distances[np.ix_(rows, rows)], 1).sum())

    def values(self, kept: Buses, options: Sequence[str]) -> np.ndarray:
        return self(kept) + self._distances[np.ix_(self._rows(kept), self._rows(options)[1:])].sum(axis=0)

    def _rows(self, buses: Sequence[str]) -> list[int]:
        return [0, *(self._row[bus] for bus in buses)]


def fsnr_correlation(problem: PlacementProblem, budget: int, rng: np.random.Generator) -> Placement:
    check_size(problem, "fsnr-correlation")
    return fsnr(problem, Correlation(problem), budget)
