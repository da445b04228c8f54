"""Finds each of a layout's channels among a recording's, and blanks the values that are no measurement."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pmubench.errors import InputError, listed
from pmubench.feeder import Feeder
from pmubench.recorders import EXAMPLE, USE_A_MAP, Channel, Frames, bus_named
from pmubench.sensors import SUBSTATION_CURRENTS, SUBSTATION_VOLTAGES, Layout, Quantity

_STUCK_FRAMES = 8  # with one magnitude, to the end of the recording


@dataclass(frozen=True, eq=False)
class Expected:
    """What the model says of a layout's channels. Every array is (channels,)."""

    feeder: Feeder
    layout: Layout
    live: np.ndarray  # whether the bus or line has that phase, with a voltage on it
    is_voltage: np.ndarray  # a phasor or a meter's magnitude
    volts: np.ndarray  # complex, in the snapshot, at the node where each is measured
    base_volts: np.ndarray

    @classmethod
    def of(cls, feeder: Feeder, layout: Layout) -> Self:
        network, nodes = feeder.network, layout.nodes
        base_volts = network.base_volts[nodes.reshape(-1, 3).max(axis=1)].repeat(3)
        live = layout.present & (abs(network.voltages[nodes]) > 1e-3 * base_volts)
        volts = np.where(live, network.voltages[nodes], 0)
        return cls(feeder, layout, live, ~layout.following_currents, volts, base_volts)

    @property
    def substation_amperes(self) -> np.ndarray:
        """(ABC,) complex, in the snapshot."""
        return self.feeder.network.feed @ self.feeder.network.voltages

    def names(self, chosen: np.ndarray) -> list[str]:
        return [self.layout.channels[index] for index in np.flatnonzero(chosen)]


def matched_values(frames: Frames, expected: Expected) -> tuple[np.ndarray, list[str]]:
    """(frames, the layout's channels), with NaN for all that is missing or absent, and notes for the user."""
    layout = expected.layout
    found, unused = _columns(frames, expected)
    _require_own_feeder(expected, found, unused)
    values = np.full((len(frames.seconds), len(layout.channels)), np.nan, complex)
    needs_angle, meters = layout.giving(Quantity.VOLTAGE, Quantity.CURRENT), layout.giving(Quantity.MAGNITUDE)
    for index, column in found.items():
        channel, name, base = frames.channels[column], layout.channels[index], expected.base_volts[index]
        given = frames.values[:, column] * (base if channel.per_unit else 1)
        if expected.live[index]:
            _require_usable(channel, name, needs_angle[index])
            values[:, index] = abs(given) if meters[index] else given
        elif expected.is_voltage[index] and np.mean(abs(given) > 0.5 * base) > 0.5:
            raise InputError(
                f"{name} has a voltage, but that bus of {expected.feeder.name} lacks the phase. "
                "Check the phase letters, and that the recording is this feeder's."
            )
    values[_lost(values, expected) | _stuck(values, layout)] = np.nan
    return values, _unused_notes(unused, expected)


def _unused_notes(unused: list[Channel], expected: Expected) -> list[str]:
    """Channels at the feeder's other buses are only counted. Any other may be misnamed, and is listed."""
    feeder, sensed = expected.feeder, {sensor.bus for sensor in expected.layout.sensors}
    places = {channel: _place(channel, feeder) for channel in unused}
    buses = {place for place in places.values() if feeder.has_bus(place)} - sensed
    notes = []
    if buses:
        where = f"bus {min(buses)}" if len(buses) == 1 else f"{len(buses):,} other buses"
        notes.append(f"The model does not use the channels at {where}.")
    if headings := [channel.heading for channel, place in places.items() if place not in buses]:
        notes.append(f"These channels are no sensor of the model, and are not used: {listed(headings)}.")
    return notes


def _columns(frames: Frames, expected: Expected) -> tuple[dict[int, int], list[Channel]]:
    """The recording's column for each channel of the layout that it has, and its other channels."""
    feeder, layout = expected.feeder, expected.layout
    indices = {name: index for index, name in enumerate(layout.channels)}
    # A recloser's voltages may be headed by its line as well as by its bus.
    buses = {f"line.{sensor.line}": sensor.bus for sensor in layout.sensors if sensor.line}
    found: dict[int, int] = {}
    unused = []
    for column, channel in enumerate(frames.channels):
        place = _place(channel, feeder)
        place = buses.get(place, place) if channel.quantity == "v" else place
        index = indices.get(name := f"{place}.{channel.quantity}{channel.phase}")
        if index is None:
            unused.append(channel)
        elif index not in found:
            found[index] = column
        elif not np.array_equal(frames.values[:, column], frames.values[:, found[index]], equal_nan=True):
            other = frames.channels[found[index]].heading
            raise InputError(f"Two columns give {name}: {other!r} and {channel.heading!r}. Keep one.")
    return found, unused


def _place(channel: Channel, feeder: Feeder) -> str:
    if feeder.has_bus(channel.place):
        return channel.place
    return bus_named(channel.place, feeder.buses) if channel.place else feeder.substation


def _require_own_feeder(expected: Expected, found: dict[int, int], unused: list[Channel]) -> None:
    """A sensor may be missing, unless the recording has places that the feeder lacks instead."""
    feeder, layout = expected.feeder, expected.layout
    seen = {layout.groups[index // 3].sensor for index in found}
    unseen = [name for name in dict.fromkeys(group.sensor for group in layout.groups) if name not in seen]
    places = dict.fromkeys(_place(channel, feeder) for channel in unused)
    strangers = [
        at for at in places if not feeder.has_bus(at) and at.removeprefix("line.") not in feeder.line_models
    ]
    if unseen and (strangers or not seen):
        hint = f" It has {listed(strangers)}, which {feeder.name} lacks: is it another feeder's?"
        raise InputError(
            f"It has no columns for the sensors at {listed(unseen)}.{hint * bool(strangers)} "
            f"Head them as {EXAMPLE}. {USE_A_MAP}"
        )


def _require_usable(channel: Channel, name: str, needs_angle: bool) -> None:
    if channel.problem:
        raise InputError(channel.problem)
    if needs_angle and not channel.has_angle:
        raise InputError(
            f"Channel {name} has only its magnitude column. "
            "It needs magnitude and angle, or real and imaginary."
        )


def _lost(values: np.ndarray, expected: Expected) -> np.ndarray:
    """(frames, channels) the zeros with which a data concentrator fills lost frames.

    A voltage of exactly 0 is believed only while the substation shows that load has been cut off.
    """
    zeros = (values == 0) & expected.is_voltage
    if not zeros.any():
        return zeros
    amperes = abs(values[:, SUBSTATION_CURRENTS])
    fed = np.nan_to_num(values[:, SUBSTATION_VOLTAGES]).any(axis=1)
    load = amperes[fed.argmax()]
    zeros[fed & (amperes < 0.9 * load).any(axis=1) & ~(amperes > 1.5 * load + 1).any(axis=1)] = False
    for sensor in expected.layout.names:
        own = expected.layout.of_sensor(sensor)
        voltages = own & expected.is_voltage & expected.live
        if voltages.any():
            zeros[:, own] |= zeros[:, voltages].all(axis=1, keepdims=True) & (values[:, own] == 0)
    return zeros


def _stuck(values: np.ndarray, layout: Layout) -> np.ndarray:
    """(frames, channels) the repeats of a last value, in a recording whose other channels have noise."""
    sizes, stuck = abs(values), np.zeros(values.shape, bool)
    varies = abs(np.diff(sizes, axis=0)) > 1e-12 * sizes[1:]
    measured = (sizes[-1] > 0) & ~layout.giving(Quantity.INDICATION)
    for channel in np.flatnonzero(measured & ~varies[-_STUCK_FRAMES:].any(axis=0)):
        since = np.append(0, np.flatnonzero(varies[:, channel]) + 1)[-1]
        if len(varies) - since >= _STUCK_FRAMES and np.median(varies[since:, measured].mean(axis=0)) > 0.6:
            stuck[since:, channel] = True
    return stuck
