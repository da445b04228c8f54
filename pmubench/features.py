"""Symmetrical components and the fault differences of the FSNR paper's equations 1 to 3."""

import numpy as np

_A = np.exp(2j * np.pi / 3)
_TO_PHASES = np.array([[1, 1, 1], [1, _A**2, _A], [1, _A, _A**2]])
_TO_SEQUENCES = _TO_PHASES.conj() / 3

# A column this small beside its quantity's size holds only round-off, which scaling would blow up.
_ROUND_OFF = 1e-11


def to_sequences(phases: np.ndarray) -> np.ndarray:
    """Zero, positive and negative sequence of phasors whose last axis is ABC."""
    return phases @ _TO_SEQUENCES


def to_phases(sequences: np.ndarray) -> np.ndarray:
    """The inverse of `to_sequences`."""
    return sequences @ _TO_PHASES


def fault_difference(phasors: np.ndarray) -> np.ndarray:
    """Equations 1 to 3: complex (faults, before/during, ABC) to real (faults, 6).

    The columns are the real and imaginary parts of the zero, positive and negative sequence.
    """
    return to_sequences(phasors[:, 0] - phasors[:, 1]).view(np.float64)


def unit_columns(matrix: np.ndarray, size: float) -> np.ndarray:
    """Equation 5: each column scaled to unit length, or zero if it is round-off of phasors of this `size`."""
    lengths = np.linalg.norm(matrix, axis=0)
    real = lengths > _ROUND_OFF * size * np.sqrt(len(matrix))
    return np.divide(matrix, lengths, out=np.zeros_like(matrix), where=real)
