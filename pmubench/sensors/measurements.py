"""What a set of sensors reports around a fault."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from pmubench.features import fault_difference
from pmubench.sensors.layout import Layout

FRAMES = 15  # that a simulated record has before the fault, and at most during it


@dataclass(frozen=True, eq=False)
class Measurements:
    """Complex volts and amperes. An absent phase reads 0, and a missing channel NaN.

    Angles are on the feeder model's reference. Each record has its own number of frames, which the weights
    tell: a whole frame weighs 1, and a row that is no frame weighs 0 and repeats the record's mean. A frame
    whose window was only partly in the fault is scaled up to the whole fault, and weighs less for it.
    """

    layout: Layout
    before: np.ndarray  # (records, frames, channels)
    during: np.ndarray  # (records, frames, channels)
    before_weights: np.ndarray  # (records, frames)
    during_weights: np.ndarray  # (records, frames)
    # (records,) the standard deviation of the factor, common to all channels, by which a fault too short
    # for the sensors' window was scaled up; 0 where a frame lay wholly in the fault
    size_error: np.ndarray

    @classmethod
    def of(cls, layout: Layout, before: np.ndarray, during: np.ndarray) -> "Measurements":
        """Records in which every row is a whole frame."""
        early, late = (np.ones(frames.shape[:2], np.float32) for frames in (before, during))
        return cls(layout, before, during, early, late, np.zeros(len(before)))

    def __len__(self) -> int:
        return len(self.size_error)

    def __getitem__(self, records: np.ndarray | slice) -> "Measurements":
        return Measurements(self.layout, *(getattr(self, array.name)[records] for array in fields(self)[1:]))

    def batches(self, size: int) -> Iterator["Measurements"]:
        """The records in order, `size` at a time."""
        return (self[start : start + size] for start in range(0, len(self) or 1, size))

    @property
    def buses(self) -> tuple[str, ...]:
        """The sensors as `--buses` names them, the substation first."""
        return self.layout.names

    @property
    def channels(self) -> list[str]:
        return self.layout.channels

    @property
    def frame_counts(self) -> np.ndarray:
        """(records, before/during): how many whole frames each mean is worth."""
        return np.stack([self.before_weights.sum(axis=1), self.during_weights.sum(axis=1)], axis=1)

    @cached_property
    def phasors(self) -> np.ndarray:
        """(records, before/during, channels): the mean of the frames."""
        halves = (self.before, self.before_weights), (self.during, self.during_weights)
        return np.stack([mean_frame(*half) for half in halves], axis=1)

    @cached_property
    def without_indicators(self) -> "Measurements":
        """The same records of the other sensors alone."""
        layout = self.layout.without_indicators
        before, during = (frames[..., : len(layout.nodes)] for frames in (self.before, self.during))
        return Measurements(layout, before, during, self.before_weights, self.during_weights, self.size_error)

    @cached_property
    def indications(self) -> np.ndarray:
        """(records, the indicators' channels) 1 where one is set, 0 where not, and NaN if it is missing."""
        frames = self.during[..., len(self.layout.without_indicators.nodes) :]
        return mean_frame(frames, self.during_weights).real

    def differences(self) -> np.ndarray:
        """(records, 2 x channels) real features of the FSNR paper's equations 1 to 3."""
        groups = np.split(self.phasors, len(self.layout.groups), axis=2)
        return np.hstack([fault_difference(group) for group in groups])

    def without(self, sensor: str) -> "Measurements":
        """The same records with one sensor missing."""
        return self.without_channels(self.layout.of_sensor(sensor))

    def without_channels(self, gone: np.ndarray) -> "Measurements":
        """The same records with NaN wherever `gone`, (channels,), is true."""
        before, during = (np.where(gone, np.nan, frames) for frames in (self.before, self.during))
        return replace(self, before=before, during=during)


def mean_frame(frames: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(records, channels) in double precision, from (records, frames, channels) and (records, frames)."""
    if (weights == 1).all():
        return frames.mean(axis=1, dtype=complex)
    shares = weights / weights.sum(axis=1, keepdims=True, dtype=float)
    return np.einsum("rf,rfc->rc", shares, frames, dtype=complex, casting="safe")
