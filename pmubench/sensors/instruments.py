"""How sensors err: from the exact phasors of simulated faults to what the sensors would report."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from pmubench.seeds import stream
from pmubench.sensors.kinds import Group, Quantity
from pmubench.sensors.layout import Layout
from pmubench.sensors.measurements import FRAMES, LatchedMeasurements, Measurements
from pmubench.sensors.short_faults import Shares, fault_shares, whole_frames
from pmubench.sensors.windows import Window
from pmubench.workers import in_threads

INDICATOR_AMPERES = 100.0  # the rise in a phase's current that sets a faulted-circuit indicator
_BLOCK = 4096  # records whose shares are fitted at once

Share = Annotated[float, Field(ge=0, lt=1)]
_Degrees = Annotated[float, Field(ge=0, le=90)]
_Cycles = Annotated[float, Field(ge=1, le=600)]


class Instruments(BaseModel):
    """The sensors' part of the conditions. The defaults are `field`. Shares are fractions: 0.001 is 0.1%."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    noise: Share = 0.001  # rms total vector error of each frame
    gain_error: Share = 0.003  # each channel's fixed magnitude error lies within this
    angle_error_degrees: _Degrees = 0.25  # and its fixed angle error within this
    fault_current_error: Share = 0  # in a fault, a current is off by up to this much more
    fault_current_error_degrees: _Degrees = 0
    change_error: Share = 0  # and every channel's change by up to this
    change_error_degrees: _Degrees = 0
    indicator_error: Share = 0  # how often an indicator's phase shows the wrong state
    # A fault's duration, log-uniform. None: FRAMES steady frames.
    cycles: tuple[_Cycles, _Cycles] | None = None
    window: Literal["P", "M"] = "P"  # the class of the sensors' window, where the fault has a duration
    frame_rate: Annotated[float, Field(ge=10, le=240)] = 60  # frames a second

    @property
    def exact(self) -> bool:
        """Whether the sensors make no error."""
        steady = self.noise, self.gain_error, self.angle_error_degrees, self.indicator_error
        currents = self.fault_current_error, self.fault_current_error_degrees
        return not any((*steady, *currents, self.change_error, self.change_error_degrees, self.cycles))


@dataclass(frozen=True, eq=False)
class Reports:
    """What a layout's sensors report of some faults.

    A group's errors depend on the seed, the part and its own place alone, so layouts that share a sensor
    share its frames.
    """

    layout: Layout
    exact: Callable[[Group], np.ndarray]  # (faults, before/during, ABC) the phasors behind a group
    instruments: Instruments
    hertz: float
    seed: int
    part: str

    def measurements(self) -> Measurements:
        """A record of each fault. For a fault that clears, the substation's frames tell the shares."""
        others = self.layout.without_indicators
        if not (indicators := self.layout.groups[len(others.groups) :]):
            return self._framed()
        states = [
            self._steady(group, self._stream(group))[:, 1].real.astype(np.float16) for group in indicators
        ]
        return LatchedMeasurements.joining(
            self.layout, replace(self, layout=others)._framed(), np.hstack(states)
        )

    def _framed(self) -> Measurements:
        """For a layout with no indicator."""
        groups, timed = self.layout.groups, self.instruments.cycles is not None
        if self.instruments.exact:
            steady = np.concatenate([self._steady(group, self._stream(group)) for group in groups], axis=2)
            frames = np.broadcast_to(steady[:, :, None], (self._count, 2, FRAMES, steady.shape[2]))
            return Measurements.of(self.layout, frames[:, 0], frames[:, 1])
        frames = np.empty((self._count, 2, FRAMES, 3 * len(groups)), self._precision)
        shares = self._estimated_shares() if timed else None

        def fill(index: int) -> np.ndarray | None:
            before, during = np.split(self._frames(groups[index], self._true_shares), [FRAMES], axis=1)
            weights = None
            if shares is not None:
                during, weights = whole_frames(before.mean(axis=1), during, shares.values, FRAMES)
            frames[..., 3 * index : 3 * index + 3] = np.stack([before, during], axis=1)
            return weights

        weights = in_threads(fill, range(len(groups)))[0]
        whole = Measurements.of(self.layout, frames[:, 0], frames[:, 1])
        if shares is None or weights is None:
            return whole
        return replace(whole, during_weights=weights, size_error=shares.size_error)

    def streams(self) -> np.ndarray:
        """(faults, frames, channels) every frame as the sensors send it, until well after a fault clears."""
        shares = self._shares_until(np.inf)
        return np.concatenate([self._frames(group, shares) for group in self.layout.groups], axis=2)

    @cached_property
    def cycles(self) -> np.ndarray | None:
        """(faults,) how long each lasts, if the faults have a duration."""
        if self.instruments.cycles is None:
            return None
        draws = stream(self.seed, self.part, "cycles").random(self._count)
        shortest, longest = self.instruments.cycles
        return shortest * (longest / shortest) ** draws

    @cached_property
    def _count(self) -> int:
        return len(self.exact(self.layout.groups[0]))

    @property
    def _precision(self) -> type:
        """Single precision lies far below any sensor's noise, and halves the largest array of a run."""
        return np.complex64 if self.instruments.noise >= 1e-5 else complex

    @cached_property
    def _window(self) -> Window:
        return Window.named(self.instruments.window, self.hertz / self.instruments.frame_rate)

    @cached_property
    def _true_shares(self) -> np.ndarray:
        return self._shares_until(FRAMES)

    def _shares_until(self, longest: float) -> np.ndarray:
        """(faults, frames) for the frames that follow the first FRAMES, up to `longest` in the fault."""
        if self.cycles is None or self.instruments.cycles is None:
            return np.ones((self._count, FRAMES), np.float32)
        a_cycle, reach = self.instruments.frame_rate / self.hertz, self._window.reach
        start = reach + stream(self.seed, self.part, "inception").random(self._count)
        lasting = self.instruments.cycles[1] * a_cycle + FRAMES // 3
        frames = max(ceil(min(lasting, longest) + 2 * reach + 1), FRAMES)
        return self._window.shares(start, start + self.cycles * a_cycle, frames).astype(np.float32)

    def _estimated_shares(self) -> Shares:
        own = [group for group in self.layout.groups if group.sensor == self.layout.names[0]]
        frames = np.concatenate(in_threads(lambda group: self._frames(group, self._true_shares), own), axis=2)
        blocks = np.split(frames, range(_BLOCK, len(frames), _BLOCK))
        found = in_threads(
            lambda block: fault_shares(block[:, :FRAMES], block[:, FRAMES:], self._window), blocks
        )
        return Shares(*map(np.concatenate, zip(*(vars(part).values() for part in found), strict=True)))

    def _stream(self, group: Group, *purpose: str) -> np.random.Generator:
        if group.quantity == Quantity.VOLTAGE:
            name = f"volts {group.bus}"
        else:
            name = "amperes" if group.sensor == self.layout.names[0] else f"{group.quantity} {group.sensor}"
        return stream(self.seed, self.part, name, *purpose)

    def _steady(self, group: Group, rng: np.random.Generator) -> np.ndarray:
        """(faults, before/during, ABC) with every error but noise. Each fault draws its own."""
        errors, exact = self.instruments, self.exact(group)
        if group.quantity == Quantity.INDICATION:
            return _indications(exact, errors.indicator_error, rng)
        seen = exact * _factors(rng, len(exact), errors.gain_error, errors.angle_error_degrees)[:, None]
        before, during, in_fault = seen[:, 0], seen[:, 1], self._stream(group, "in the fault")
        of_current = errors.fault_current_error, errors.fault_current_error_degrees
        if group.quantity == Quantity.CURRENT and any(of_current):
            during *= _factors(in_fault, len(seen), *of_current)
        if any(of_change := (errors.change_error, errors.change_error_degrees)):
            during[:] = before + (during - before) * _factors(in_fault, len(seen), *of_change)
        return np.abs(seen).astype(complex) if group.quantity == Quantity.MAGNITUDE else seen

    def _frames(self, group: Group, shares: np.ndarray) -> np.ndarray:
        """(faults, frames, ABC): FRAMES before the fault, and then one for each of the `shares`."""
        rng = self._stream(group)
        before, during = self._steady(group, rng).astype(self._precision)[:, :, None].swapaxes(0, 1)
        frames = np.empty((len(shares), FRAMES + shares.shape[1], 3), self._precision)
        frames[:, :FRAMES] = before
        if group.quantity == Quantity.INDICATION:  # it stays set, and has no noise
            frames[:, FRAMES:] = during * (np.maximum.accumulate(shares, axis=1) > 0.1)[..., None]
            return frames
        frames[:, FRAMES:] = during if self.cycles is None else before + shares[..., None] * (during - before)
        noise = rng.standard_normal((*frames.shape[:2], 6), np.float32).view(np.complex64)
        noise *= self.instruments.noise / 2**0.5
        return frames + frames * (noise.real if group.quantity == Quantity.MAGNITUDE else noise)


def _indications(amperes: np.ndarray, error: float, rng: np.random.Generator) -> np.ndarray:
    """(faults, before/during, ABC) an indicator's states, of which a share `error` is wrong."""
    is_set = np.abs(amperes[:, 1]) - np.abs(amperes[:, 0]) >= INDICATOR_AMPERES
    wrong = (rng.random(is_set.shape) < error) & amperes.any(axis=(0, 1))
    return np.stack([np.zeros_like(is_set), is_set ^ wrong], axis=1).astype(complex)


def _factors(rng: np.random.Generator, count: int, share: float, degrees: float) -> np.ndarray:
    """(count, ABC) complex errors, uniform within `share` in magnitude and `degrees` in angle."""
    gain, angle = rng.uniform(-1, 1, (2, count, 3))
    return (1 + share * gain) * np.exp(1j * np.radians(degrees) * angle)
