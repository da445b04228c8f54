"""The directions among the features that best tell faults in different places apart."""

import numpy as np
from scipy.linalg import eigh

_RIDGE = 1e-4


def discriminant_axes(features: np.ndarray, label: np.ndarray, place: np.ndarray, count: int) -> np.ndarray:
    """(features, count or fewer) Fisher's discriminants, where a class is a label and a place within it.

    A fault is compared with the next one along of the same label. What differs between the two, such as their
    resistances and the sensors' errors, has size 1 on every axis.
    """
    order = np.lexsort((place, label))
    differences = np.diff(features[order], axis=0)[np.diff(label[order]) == 0].astype(float)
    scatter = differences.T @ differences / max(len(differences), 1) + _RIDGE * np.eye(features.shape[1])
    return eigh(np.cov(features.T), scatter)[1][:, -count:]
