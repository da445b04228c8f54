"""Where to look once every line that fits has been searched: outward from the answer."""

import numpy as np

from pmubench.feeder import Feeder
from pmubench.feeder.topology import gaps_to_lines
from pmubench.simulation.prior import line_lengths

_SHARE = 1e-4  # of the probability


class Surroundings:
    """A fault on a line that the fit ruled out is rare, and then nearly always lies close to the answer."""

    def __init__(self, feeder: Feeder) -> None:
        self._feeder, self._lengths = feeder, line_lengths(feeder)

    def added_to(self, probabilities: np.ndarray) -> np.ndarray:
        """(records, lines). A metre's share falls with the square of its way from the likeliest line."""
        if not len(probabilities):
            return probabilities
        likeliest, rows = np.unique(probabilities.argmax(axis=1), return_inverse=True)
        gaps = gaps_to_lines(self._feeder, self._lengths, likeliest)
        nearby = self._lengths / (gaps + self._lengths.mean()) ** 2
        nearby *= _SHARE / nearby.sum(axis=1, keepdims=True)
        return (1 - _SHARE) * probabilities + nearby[rows]
