"""What is believed of a fault before its record is seen: where it falls, its type and its resistances."""

from typing import NamedTuple

import numpy as np

from pmubench.feeder import Feeder
from pmubench.seeds import stream
from pmubench.simulation import Conditions, draw_faults, fault_prior

GROUND_OFFSET = 0.05  # ohms; log(r_ground + this) is close to normal, and stays finite for a bolted fault
_DRAWS = 4000
_BANDS = 8  # of equally likely resistances, each of which becomes one Gaussian
_OVERLAP = 1.6  # widens those Gaussians, so that their sum has no ripple
_BEYOND = 4.0 ** np.arange(1, 5)  # further Gaussians lie at these multiples of the highest resistance
_BEYOND_SHARE = 0.002  # the weight of each, and of one for a bolted fault


class Prior(NamedTuple):
    pairs: np.ndarray  # (lines, types) probabilities
    # (one phase/several phases, weight/mean/standard deviation, Gaussians): a mixture for r_fault in ohms.
    # On one phase r_ground is in series with it, and their sum is what counts.
    resistance: np.ndarray
    ground: np.ndarray  # (mean/standard deviation,) of log(r_ground + GROUND_OFFSET)

    @property
    def lines(self) -> np.ndarray:
        """(lines,) probabilities, none of them quite zero."""
        return self.pairs.sum(axis=1) + 1e-9

    @classmethod
    def under(cls, feeder: Feeder, conditions: Conditions) -> "Prior":
        faults = draw_faults(feeder, conditions, _DRAWS, stream(0, "resistances"))
        mixtures = [_mixture(faults.r_fault + faults.r_ground), _mixture(faults.r_fault)]
        logarithms = np.log(faults.r_ground + GROUND_OFFSET)
        ground = np.array([logarithms.mean(), max(logarithms.std(), 1.2)])
        return cls(fault_prior(feeder, conditions), np.array(mixtures), ground)


def _mixture(ohms: np.ndarray) -> np.ndarray:
    """The drawn resistances, with a little weight outside their range: real faults do not keep to it."""
    bands = np.sort(ohms).reshape(_BANDS, -1)
    beyond = np.maximum(bands.max(), 1) * _BEYOND
    means = np.concatenate([bands.mean(axis=1), [0], beyond / 2])
    spreads = np.concatenate([_OVERLAP * bands.std(axis=1), [bands[0].mean() / 2], beyond / 3])
    weights = np.concatenate([np.full(_BANDS, 1 / _BANDS), np.full(1 + len(beyond), _BEYOND_SHARE)])
    return np.array([weights, means, np.maximum(spreads, 0.05 * means + 1e-6)])
