"""What a set of PMUs reports around a fault."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pmubench.errors import known
from pmubench.features import fault_difference

FRAMES = 15  # before the fault, and as many during it
CURRENTS = slice(3, 6)  # the substation's currents among the channels


def channel_names(buses: Sequence[str]) -> list[str]:
    """`800.va`, ..., `800.ia`, ..., then each other bus's voltages."""
    groups = [(buses[0], "v"), (buses[0], "i"), *((bus, "v") for bus in buses[1:])]
    return [f"{bus}.{quantity}{phase}" for bus, quantity in groups for phase in "abc"]


@dataclass(frozen=True, eq=False)
class Measurements:
    """Complex volts and amperes. An absent phase reads 0; a missing PMU reads NaN.

    The channels are ABC each: the substation's voltages, its currents, then the other buses' voltages.
    Angles are on the feeder model's reference.
    """

    buses: tuple[str, ...]  # the substation first
    before: np.ndarray  # (records, frames, channels)
    during: np.ndarray  # (records, frames, channels)

    def __len__(self) -> int:
        return len(self.before)

    def __getitem__(self, records: np.ndarray | slice) -> "Measurements":
        return replace(self, before=self.before[records], during=self.during[records])

    @property
    def channels(self) -> list[str]:
        return channel_names(self.buses)

    @cached_property
    def phasors(self) -> np.ndarray:
        """(records, before/during, channels): the mean of the frames."""
        return np.stack([frames.mean(axis=1, dtype=complex) for frames in (self.before, self.during)], axis=1)

    def differences(self) -> np.ndarray:
        """(records, 6 x (PMUs + 1)) real features of the FSNR paper's equations 1 to 3."""
        groups = np.split(self.phasors, len(self.buses) + 1, axis=2)
        return np.hstack([fault_difference(group) for group in groups])

    def without(self, bus: str) -> "Measurements":
        """The same records with one PMU missing."""
        lost = known("PMU", bus, self.buses)
        gone = np.array([name.rpartition(".")[0] == lost for name in self.channels])
        return replace(
            self, before=np.where(gone, np.nan, self.before), during=np.where(gone, np.nan, self.during)
        )
