"""How sensors err: from the exact phasors of simulated faults to what the sensors would report."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil
from operator import methodcaller
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from pmubench.seeds import stream
from pmubench.sensors.kinds import Group, Quantity
from pmubench.sensors.latched import latched
from pmubench.sensors.layout import SUBSTATION_CURRENTS, Layout
from pmubench.sensors.measurements import FRAMES, Measurements
from pmubench.sensors.short_faults import fault_shares, whole_frames
from pmubench.sensors.windows import Window
from pmubench.workers import in_threads

INDICATOR_AMPERES = 100.0  # the rise in a phase's current that sets a faulted-circuit indicator
_BLOCK = 4096  # faults whose frames are drawn at once, a group to a thread
_PIECE = 512  # of those, that one thread turns into records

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
        return next(self.batches(self._count or 1))

    def batches(self, size: int) -> Iterator[Measurements]:
        """The same records, `size` at a time. Each batch is made when it is asked for, and is not kept."""
        framed = self.layout.without_indicators.groups
        senders = in_threads(self._sender, framed)
        states = [
            self._sender(group).steady[:, 1].real.astype(np.float16)
            for group in self.layout.groups[len(framed) :]
        ]
        for rows in _pieces(slice(0, self._count), size):
            records = (
                self._steady_records(senders, rows)
                if self.instruments.exact
                else self._records(senders, rows)
            )
            yield (
                latched(self.layout, records, np.hstack([own[rows] for own in states])) if states else records
            )

    def streams(self) -> np.ndarray:
        """(faults, frames, channels) every frame as the sensors send it, until well after a fault clears."""
        every = slice(0, self._count)
        shares = self._true_shares(every, longest=np.inf)
        return np.concatenate(
            [self._sender(group).frames(every, shares) for group in self.layout.groups], axis=2
        )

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
    def _inceptions(self) -> np.ndarray:
        """(faults,) when each begins, in frames from the first that follows the first FRAMES."""
        return self._window.reach + stream(self.seed, self.part, "inception").random(self._count)

    def _true_shares(self, rows: slice, longest: float = FRAMES) -> np.ndarray | None:
        """(rows, frames) for the frames that follow the first FRAMES, up to `longest` in the fault.

        None if the faults have no duration.
        """
        if self.cycles is None or self.instruments.cycles is None:
            return None
        a_cycle, start = self.instruments.frame_rate / self.hertz, self._inceptions[rows]
        lasting = self.instruments.cycles[1] * a_cycle + FRAMES // 3
        frames = max(ceil(min(lasting, longest) + 2 * self._window.reach + 1), FRAMES)
        return self._window.shares(start, start + self.cycles[rows] * a_cycle, frames).astype(np.float32)

    def _steady_records(self, senders: list["_Sender"], rows: slice) -> Measurements:
        """From exact sensors, whose frames all repeat one and so take no memory."""
        steady = np.concatenate([sender.steady[rows] for sender in senders], axis=2)
        frames = np.broadcast_to(steady[:, :, None], (len(steady), 2, FRAMES, steady.shape[2]))
        return Measurements.of(self.layout.without_indicators, frames[:, 0], frames[:, 1])

    def _records(self, senders: list["_Sender"], rows: slice) -> Measurements:
        before, during = np.empty((2, rows.stop - rows.start, FRAMES, 3 * len(senders)), self._precision)
        records = Measurements.of(self.layout.without_indicators, before, during)
        for block in _pieces(rows, _BLOCK):
            sent = in_threads(methodcaller("frames", block, self._true_shares(block)), senders)
            part = records[block.start - rows.start : block.stop - rows.start]
            in_threads(partial(self._fill, part, sent), _pieces(slice(0, len(part)), _PIECE))
        return records

    def _fill(self, records: Measurements, sent: list[np.ndarray], rows: slice) -> None:
        """Write these rows of `records`, from the frames that each group sent for them."""
        before, during = np.split(np.concatenate([frames[rows] for frames in sent], axis=2), [FRAMES], axis=1)
        if self.instruments.cycles is not None:
            own = slice(SUBSTATION_CURRENTS.stop)
            shares = fault_shares(before[..., own], during[..., own], self._window)
            during, records.during_weights[rows] = whole_frames(
                before.mean(axis=1), during, shares.values, FRAMES
            )
            records.size_error[rows] = shares.size_error
        records.before[rows], records.during[rows] = before, during

    def _sender(self, group: Group) -> "_Sender":
        rng = self._stream(group)
        steady: np.ndarray = self._steady(group, rng).astype(self._precision, copy=False)
        return _Sender(group.quantity, steady, self.instruments.noise, rng)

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


@dataclass(frozen=True, eq=False)
class _Sender:
    """Makes the frames of one group of channels."""

    quantity: Quantity
    steady: np.ndarray  # (faults, before/during, ABC) with every error but noise
    noise: float
    rng: np.random.Generator  # draws the noise fault by fault, so ask for each row once, and in order

    def frames(self, rows: slice, shares: np.ndarray | None) -> np.ndarray:
        """(rows, frames, ABC): FRAMES before the fault, then one for each share, or FRAMES steady ones."""
        before, during = self.steady[rows, :, None].swapaxes(0, 1)
        following = FRAMES if shares is None else shares.shape[1]
        frames = np.empty((len(before), FRAMES + following, 3), self.steady.dtype)
        frames[:, :FRAMES] = before
        if shares is None:
            frames[:, FRAMES:] = during
        elif self.quantity == Quantity.INDICATION:  # it stays set
            frames[:, FRAMES:] = during * (np.maximum.accumulate(shares, axis=1) > 0.1)[..., None]
        else:
            frames[:, FRAMES:] = before + shares[..., None] * (during - before)
        if self.quantity == Quantity.INDICATION:
            return frames
        noise = self.rng.standard_normal((*frames.shape[:2], 6), np.float32).view(np.complex64)
        noise *= self.noise / 2**0.5
        return frames + frames * (noise.real if self.quantity == Quantity.MAGNITUDE else noise)


def _pieces(rows: slice, size: int) -> list[slice]:
    """The rows, `size` at a time. No rows give one empty piece."""
    starts = range(rows.start, rows.stop, size) or [rows.start]
    return [slice(start, min(start + size, rows.stop)) for start in starts]


def _indications(amperes: np.ndarray, error: float, rng: np.random.Generator) -> np.ndarray:
    """(faults, before/during, ABC) an indicator's states, of which a share `error` is wrong."""
    is_set = np.abs(amperes[:, 1]) - np.abs(amperes[:, 0]) >= INDICATOR_AMPERES
    wrong = (rng.random(is_set.shape) < error) & amperes.any(axis=(0, 1))
    return np.stack([np.zeros_like(is_set), is_set ^ wrong], axis=1).astype(complex)


def _factors(rng: np.random.Generator, count: int, share: float, degrees: float) -> np.ndarray:
    """(count, ABC) complex errors, uniform within `share` in magnitude and `degrees` in angle."""
    gain, angle = rng.uniform(-1, 1, (2, count, 3))
    return (1 + share * gain) * np.exp(1j * np.radians(degrees) * angle)
