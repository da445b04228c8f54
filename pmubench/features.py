"""Symmetrical components, and the FSNR paper's fault differences and correlation score."""

import numpy as np

_A = np.exp(2j * np.pi / 3)
_TO_SEQUENCES = np.array([[1, 1, 1], [1, _A**2, _A], [1, _A, _A**2]]).conj() / 3

# A column this small beside its quantity's size holds only round-off, which scaling would blow up.
_ROUND_OFF = 1e-11


def to_sequences(phases: np.ndarray) -> np.ndarray:
    """Zero, positive and negative sequence of phasors whose last axis is ABC."""
    return phases @ _TO_SEQUENCES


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


def magnitude_profiles(matrix: np.ndarray) -> np.ndarray:
    """Equations 6 and 7: unit columns, 6 a block, to (blocks, 3 x faults), centred and of unit length.

    The product of two rows is their correlation, equation 8. A constant block has none: its row is zero.
    """
    squares = matrix.T**2
    magnitudes = np.sqrt(squares[0::2] + squares[1::2]).reshape(-1, 3 * len(matrix))
    centred = magnitudes - magnitudes.mean(axis=1, keepdims=True)
    return unit_columns(centred.T, size=1 / np.sqrt(len(matrix))).T


def correlation_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """1 - |correlation| between each profile of `first` and each of `second`; 0 where either is constant."""
    return np.maximum(1 - np.abs(first @ second.T), 0) * np.outer(first.any(axis=1), second.any(axis=1))


def correlation_score(matrix: np.ndarray) -> float:
    """Equation 9: the sum of the correlation distances between the six-column blocks of `matrix`."""
    profiles = magnitude_profiles(unit_columns(matrix, size=0.0))
    return float(np.triu(correlation_distances(profiles, profiles), 1).sum())
