"""`admittance`: greedily minimise the largest singular value of Y_au Y_uu^-1 (a: with a PMU, u: without)."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import SuperLU, splu
from threadpoolctl import threadpool_limits

from pmubench.feeder.record import GROUND
from pmubench.placement.outcome import Placement
from pmubench.placement.problem import Buses, PlacementProblem
from pmubench.placement.search import Score, fsnr

_BATCH_ENTRIES = 2**21  # of the rows of Y_uu^-1 held at once


class Coupling(Score):
    """One sparse factorisation of Y_uu serves every candidate, each of which changes it by rank 3 at most."""

    name = "minus the largest singular value of Y_au Y_uu^-1"

    def __init__(self, problem: PlacementProblem, loads: bool = True) -> None:
        network = problem.feeder.network
        self._admittance = (network.admittance if loads else network.unloaded_admittance).tocsr()
        _, island = connected_components(self._admittance != 0, directed=False)
        phases = {bus: network.phase_nodes(bus) for bus in (*problem.required, *problem.candidates)}
        fed = phases[problem.feeder.substation]
        self._live = np.isin(island, island[fed[fed != GROUND]])
        self.nodes = {bus: own[(own != GROUND) & self._live[own]] for bus, own in phases.items()}

    def __call__(self, buses: Buses) -> float:
        return -float(np.linalg.norm(self._coupling(buses)[0], 2))

    def values(self, kept: Buses, options: Sequence[str]) -> np.ndarray:
        coupling, unmonitored, factors = self._coupling(kept)
        values = np.empty(len(options))
        counts = np.array([len(self.nodes[bus]) for bus in options])
        size = max(1, _BATCH_ENTRIES // (3 * len(unmonitored)))
        for count in np.unique(counts):
            alike = np.flatnonzero(counts == count)
            for batch in np.split(alike, range(size, len(alike), size)):
                added = np.searchsorted(unmonitored, [self.nodes[options[index]] for index in batch])
                values[batch] = -_largest_singular_values(coupling, factors, added)
        return values

    def _coupling(self, buses: Buses) -> tuple[np.ndarray, np.ndarray, SuperLU]:
        """Y_au Y_uu^-1, the nodes u, and the factors of Y_uu's transpose."""
        monitored = np.concatenate([self.nodes[bus] for bus in buses])
        unmonitored = np.setdiff1d(np.flatnonzero(self._live), monitored)
        columns = self._admittance[:, unmonitored]
        factors = splu(columns[unmonitored].T)
        return factors.solve(columns[monitored].T.toarray()).T, unmonitored, factors


def _largest_singular_values(coupling: np.ndarray, factors: SuperLU, added: np.ndarray) -> np.ndarray:
    """For each row of `added` (options, phases), once those unmonitored nodes c are monitored too.

    With S = Y_uu^-1 and R = S_cc^-1 S_cu, the coupling M becomes the rows [M - M_c R; R], up to sign, without
    the columns c. Those columns hold [0; I]. The singular value comes from the rows' small Gram matrix.
    """
    options, phases = added.shape
    units = np.zeros((factors.shape[0], added.size), complex)
    units[added.ravel(), np.arange(added.size)] = 1
    rows = factors.solve(units).T.reshape(options, phases, -1)
    rows = np.linalg.inv(np.take_along_axis(rows, added[:, None, :], axis=2)) @ rows
    own = coupling[:, added].swapaxes(0, 1)
    cross, square = coupling @ _adjoint(rows), rows @ _adjoint(rows)
    corner = cross - own @ square
    old = coupling @ _adjoint(coupling) - own @ _adjoint(cross) - corner @ _adjoint(own)
    gram = np.block([[old, corner], [_adjoint(corner), square - np.eye(phases)]])
    return np.sqrt(np.maximum(np.linalg.eigvalsh(gram)[:, -1], 0))


def _adjoint(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().swapaxes(-1, -2)


def admittance(
    problem: PlacementProblem, budget: int, rng: np.random.Generator, *, loads: bool = True
) -> Placement:
    """With `loads`, Y is OpenDSS's system matrix, which holds the loads and DERs as admittances."""
    with threadpool_limits(1):  # on matrices this small, BLAS's threads only wait for each other
        return fsnr(problem, Coupling(problem, loads), budget, refine=False)
