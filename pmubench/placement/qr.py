"""`qr`: the sensors from which all voltages are best reconstructed, by pivoted QR as in PySensors."""

from numbers import Integral

import numpy as np
from scipy.linalg import eigh, orth, qr
from threadpoolctl import threadpool_limits

from pmubench.errors import InputError
from pmubench.placement.limits import check_size
from pmubench.placement.problem import PlacementProblem


def pivoted_qr(
    problem: PlacementProblem, budget: int, rng: np.random.Generator, *, extra_modes: int = 0
) -> list[str]:
    """The basis has one mode for each phase of each PMU, and `extra_modes` more."""
    if not isinstance(extra_modes, Integral) or extra_modes < 0:
        raise InputError(f"The extra_modes of qr must be a whole number, 0 or more, not {extra_modes!r}.")
    check_size(problem, "qr")
    buses = (*problem.required, *problem.candidates)
    with threadpool_limits(1):  # so that sums, and with them near ties, do not depend on the cores
        basis = leading_modes(sags(problem, buses), 3 * budget + extra_modes)
        return [buses[index] for index in pivot_buses(basis, len(problem.required), budget)]


def sags(problem: PlacementProblem, buses: tuple[str, ...]) -> np.ndarray:
    """(samples, buses x ABC) each fault's changes of voltage per unit, scaled to length 1."""
    volts = problem.feeder.network.bus_volts
    changes = np.hstack([np.diff(problem.events.voltages(bus), axis=1)[:, 0] / volts[bus] for bus in buses])
    return changes / np.linalg.norm(changes, axis=1, keepdims=True).clip(1e-12)


def leading_modes(snapshots: np.ndarray, count: int) -> np.ndarray:
    """(modes, channels) the snapshots' first right singular vectors."""
    _, vectors = eigh(snapshots.conj().T @ snapshots)
    return vectors[:, -count:].conj().T


def pivot_buses(basis: np.ndarray, required: int, budget: int) -> list[int]:
    """The first `required` buses, and then the bus of each next pivot. A bus is three columns of the basis.

    A PMU measures all three, so the pivoting starts again from what they leave unexplained.
    """
    chosen, bus_of = list(range(required)), np.arange(basis.shape[1]) // 3
    while len(chosen) < budget:
        held = np.isin(bus_of, chosen)
        known, others = orth(basis[:, held]), basis[:, ~held]
        _, pivots = qr(others - known @ (known.conj().T @ others), mode="r", pivoting=True)
        chosen.append(int(bus_of[~held][pivots[0]]))
    return chosen
