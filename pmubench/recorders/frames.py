"""The record that every kind of file is read into: phasors with their times."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np


@dataclass(frozen=True)
class Channel:
    heading: str  # as the file writes it
    place: str  # in lower case: a bus as the file spells it, `line.l16`, or "" for the substation
    quantity: str  # "v" for a voltage to ground, "i" for a current, "f" for a fault indicator
    phase: str  # "a", "b" or "c"
    per_unit: bool = False  # the values are shares of the bus's base voltage, and not volts
    has_angle: bool = True  # False where the file gives a magnitude alone, as a meter's does
    problem: str | None = None  # why its values are all NaN; an error only for whoever needs the channel

    @property
    def name(self) -> str:
        """As in `848.va`, or `va` at the substation."""
        return f"{self.place}.{self.quantity}{self.phase}".removeprefix(".")


@dataclass(frozen=True, eq=False)
class Frames:
    """One event's phasors, from one file or from several devices' files.

    A frame's time is the middle of the window that made it. All angles share one reference, which may drift.
    """

    seconds: np.ndarray  # (frames,) ascending, from the first sample; the stamps' rounding is taken out
    values: np.ndarray  # (frames, channels) complex rms volts or amperes, primary; NaN where there is none
    channels: tuple[Channel, ...]
    start: datetime | None = None  # the clock at second 0, if the file tells it
    dated: bool = True  # False where the file gives the time of day, but no date that is beyond doubt
    hertz: float | None = None  # the nominal frequency, if it is known
    window_seconds: float | None = None  # of phasors made here from waveforms; None for a device's own
    overlap: int = 1  # this many frames in a row hold as much as one independent frame
    notes: tuple[str, ...] = ()  # sentences for the user

    def clock(self, second: float) -> str | None:
        """The clock at a time in `seconds`, in ISO 8601 to the millisecond, as far as the file tells it."""
        if self.start is None:
            return None
        moment = self.start + timedelta(seconds=second + 0.0005)  # isoformat rounds down
        return (moment if self.dated else moment.timetz()).isoformat(timespec="milliseconds")
