"""Turns records into the quantities that the locator compares with its model."""

from dataclasses import dataclass, fields

import numpy as np

from pmubench.feeder import Feeder
from pmubench.sensors import Layout, Measurements
from pmubench.workers import in_threads

_LIVE = 0.05  # of nominal volts; a phase below it carries no usable voltage
_QUIET = 4.0  # a change within this many standard deviations of a frame is no event
_ROUND_OFF = 1e-6
_BLOCK = 256  # records whose frames stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Signatures:
    """Complex arrays are (records, channels), with NaN where a channel is missing.

    A voltage is divided by its own pre-fault value, which cancels the channel's gain and angle error, the
    angle reference, and most of the effect of regulator taps.
    """

    change: np.ndarray  # during minus before, per unit
    context: np.ndarray  # before, per unit: tells of loads, DER output and taps
    noise: np.ndarray  # (records,) rms error of a change of 0, as the frames' scatter shows it
    quiet: np.ndarray  # (records,) whether no channel changed by more than its frames scatter

    def __getitem__(self, records: np.ndarray | slice) -> "Signatures":
        return Signatures(*(getattr(self, column.name)[records] for column in fields(self)))


class Channels:
    """The channels of a placement that exist on the feeder, and their nominal volts."""

    def __init__(self, feeder: Feeder, layout: Layout) -> None:
        nodes = layout.nodes
        volts, base = (
            np.append(values, 0)[nodes] for values in (feeder.network.voltages, feeder.network.base_volts)
        )
        self.live = np.flatnonzero(np.abs(volts) > _LIVE * base)
        self.volts = volts[self.live]  # for a current, those of its phase
        self.is_current = layout.following_currents[self.live]

    def signatures(self, measurements: Measurements) -> Signatures:
        """Currents come out in siemens: amperes for each volt of their phase."""
        before, during = measurements.phasors[:, :, self.live].transpose(1, 0, 2) / self.volts
        frames = measurements.before
        blocks = np.split(frames, range(_BLOCK, len(frames), _BLOCK))
        scatter = np.concatenate(in_threads(_scatter, blocks))[:, self.live] / np.abs(self.volts)
        usable = np.isfinite(before) & np.isfinite(during) & (self.is_current | (np.abs(before) > _LIVE))
        voltage = usable & ~self.is_current
        # The first PMU that reports gives the angle reference and the voltage behind the currents.
        group = self.live // 3
        first = voltage & (group == group[voltage.argmax(axis=1), None])
        with np.errstate(invalid="ignore", divide="ignore"):
            level = (before.sum(axis=1, where=first) / first.sum(axis=1))[:, None]
            before, during = np.where(usable, before, np.nan), np.where(usable, during, np.nan)
            variance = np.sum((scatter / np.abs(before)) ** 2, axis=1, where=voltage) / voltage.sum(axis=1)
            return Signatures(
                change=(during - before) / np.where(self.is_current, level, before),
                context=before * np.abs(level) / level,
                noise=np.sqrt(variance * (1 / frames.shape[1] + 1 / measurements.during.shape[1])),
                quiet=~np.any(np.abs(during - before) > _QUIET * scatter + _ROUND_OFF, axis=1),
            )


def _scatter(frames: np.ndarray) -> np.ndarray:
    """(records, channels) the standard deviation of the frames."""
    parts = np.ascontiguousarray(frames - frames.mean(axis=1, keepdims=True)).view(frames.real.dtype)
    squares = np.einsum("rfc,rfc->rc", parts, parts) / frames.shape[1]
    return np.sqrt(squares[:, ::2] + squares[:, 1::2])
