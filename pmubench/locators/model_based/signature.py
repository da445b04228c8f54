"""Turns records into the quantities that the locator compares with its model."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from pmubench.feeder import Feeder
from pmubench.sensors import Layout, Measurements, Quantity
from pmubench.sensors.measurements import mean_frame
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
    noise: np.ndarray  # (records,) rms error of a change of 0, from the frames' scatter and their number
    quiet: np.ndarray  # (records,) whether no channel changed by more than its frames scatter

    def __len__(self) -> int:
        return len(self.change)

    def __getitem__(self, records: np.ndarray | slice) -> "Signatures":
        return Signatures(*(getattr(self, column.name)[records] for column in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence["Signatures"]) -> "Signatures":
        return cls(
            *(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls))
        )

    def without(self, channels: np.ndarray) -> "Signatures":
        """With NaN wherever `channels` is true."""
        change, context = (np.where(channels, np.nan, values) for values in (self.change, self.context))
        return replace(self, change=change, context=context)


class LiveChannels:
    """The channels of a layout that exist on the feeder and give a voltage or a current."""

    def __init__(self, feeder: Feeder, layout: Layout) -> None:
        network = feeder.network
        volts, base = (
            np.append(values, 0)[layout.nodes] for values in (network.voltages, network.base_volts)
        )
        self.layout = layout
        self.live = np.flatnonzero((np.abs(volts) > _LIVE * base) & ~layout.giving(Quantity.INDICATION))
        self.volts = volts[self.live]  # nominal; for a current, those of its phase
        self.is_current = layout.following_currents[self.live]
        self.has_angle = ~layout.giving(Quantity.MAGNITUDE)[self.live]

    def of_sensor(self, name: str) -> np.ndarray:
        """(live channels,) whether each belongs to that sensor."""
        return self.layout.of_sensor(name)[self.live]

    def signatures(self, measurements: Measurements) -> Signatures:
        """Currents come out in siemens: amperes for each volt of their phase."""
        measurements = measurements.without_indicators
        nominal = np.where(self.has_angle, self.volts, np.abs(self.volts))
        before, during = measurements.phasors[:, :, self.live].transpose(1, 0, 2) / nominal
        blocks = (measurements[start : start + _BLOCK] for start in range(0, len(measurements) or 1, _BLOCK))
        scatter = np.concatenate(in_threads(_scatter, blocks))[:, self.live] / np.abs(nominal)
        usable = np.isfinite(before) & np.isfinite(during) & (self.is_current | (np.abs(before) > _LIVE))
        voltage = usable & ~self.is_current
        # The first sensor that reports gives the angle reference and the voltage behind the currents.
        group = self.live // 3
        first = voltage & (group == group[voltage.argmax(axis=1), None])
        with np.errstate(invalid="ignore", divide="ignore"):
            level = (before.sum(axis=1, where=first) / first.sum(axis=1))[:, None]
            before, during = np.where(usable, before, np.nan), np.where(usable, during, np.nan)
            variance = np.sum((scatter / np.abs(before)) ** 2, axis=1, where=voltage) / voltage.sum(axis=1)
            return Signatures(
                change=(during - before) / np.where(self.is_current, level, before),
                context=np.where(self.has_angle, before * np.abs(level) / level, before),
                noise=np.sqrt(variance * (1 / measurements.frame_counts).sum(axis=1)),
                quiet=~np.any(np.abs(during - before) > _QUIET * scatter + _ROUND_OFF, axis=1),
            )


def _scatter(records: Measurements) -> np.ndarray:
    """(records, channels) the standard deviation of the frames before the fault."""
    frames, weights = records.before, records.before_weights
    mean = mean_frame(frames, weights).astype(frames.dtype)
    parts = np.ascontiguousarray(frames - mean[:, None]).view(frames.real.dtype)
    squares = np.einsum("rfc,rfc->rc", parts, parts) / np.maximum(weights.sum(axis=1, keepdims=True) - 1, 1)
    return np.sqrt(squares[:, ::2] + squares[:, 1::2])
