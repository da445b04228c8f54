"""A set of sensors on a feeder, and the one order of their channels."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pmubench.errors import InputError, expect, known
from pmubench.feeder import GROUND, Feeder
from pmubench.sensors.kinds import KINDS, Group, Quantity, Sensor, sensor_named

# Every layout starts with these channels.
SUBSTATION_VOLTAGES, SUBSTATION_CURRENTS = slice(0, 3), slice(3, 6)


@dataclass(frozen=True)
class Layout:
    """The substation comes first, then the sensors by kind, and each kind in the feeder's order.

    Channels come in groups of three, ABC. A bus's voltage is given once, by the first sensor that has it.
    """

    sensors: tuple[Sensor, ...]
    groups: tuple[Group, ...] = field(repr=False)
    # (channels,) the network node at which each is measured; GROUND on an absent phase
    nodes: np.ndarray = field(repr=False, compare=False)

    @classmethod
    def of(cls, feeder: Feeder, written: Iterable[str]) -> "Layout":
        """The substation and these sensors, however they are ordered, spelt or repeated."""
        expect(feeder, Feeder, "pb.load_feeder")
        if isinstance(written, str):
            example = list(feeder.candidates[:2])
            raise InputError(f"Give the buses as a list, such as {example}, not as one string.")
        sensors = _in_order(feeder, {sensor_named(feeder, name) for name in (feeder.substation, *written)})
        groups: dict[tuple[str, ...], Group] = {}
        for sensor in sensors:
            for group in sensor.groups:
                groups.setdefault(group.channels, group)
        nodes = np.concatenate([_nodes(feeder, group) for group in groups.values()])
        return cls(sensors, tuple(groups.values()), nodes)

    @classmethod
    def installed(cls, feeder: Feeder, written: Iterable[str]) -> "Layout":
        """As `of`, but refuses a bus that cannot hold a sensor, such as one upstream of the substation."""
        layout = cls.of(feeder, written)
        for sensor in layout.sensors:
            if sensor.line is None:
                feeder.site(sensor.bus)
        return layout

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The sensors, as users write them."""
        return tuple(sensor.name for sensor in self.sensors)

    @cached_property
    def channels(self) -> list[str]:
        return [name for group in self.groups for name in group.channels]

    @property
    def present(self) -> np.ndarray:
        """(channels,) whether the bus or line has that phase."""
        return self.nodes != GROUND

    @cached_property
    def following_currents(self) -> np.ndarray:
        """(channels,) whether a current lies behind each, and not a voltage."""
        return np.repeat([group.follows_current for group in self.groups], 3)

    @cached_property
    def without_indicators(self) -> "Layout":
        """Indicators come last, so every other channel keeps its place."""
        groups = tuple(group for group in self.groups if group.quantity != Quantity.INDICATION)
        sensors = tuple(sensor for sensor in self.sensors if sensor.kind != "fci")
        return Layout(sensors, groups, self.nodes[: 3 * len(groups)])

    def giving(self, *quantities: Quantity) -> np.ndarray:
        """(channels,) whether each is of one of these quantities."""
        return np.repeat([group.quantity in quantities for group in self.groups], 3)

    def of_sensor(self, name: str) -> np.ndarray:
        """(channels,) whether each belongs to that sensor."""
        sensor = known("sensor", name, self.names)
        return np.repeat([group.sensor == sensor for group in self.groups], 3)


def _in_order(feeder: Feeder, sensors: Iterable[Sensor]) -> tuple[Sensor, ...]:
    buses, lines = ({name: rank for rank, name in enumerate(names)} for names in (feeder.buses, feeder.lines))

    def rank(sensor: Sensor) -> tuple[int, int]:
        return list(KINDS).index(sensor.kind), lines[sensor.line] if sensor.line else buses[sensor.bus]

    return tuple(sorted(sensors, key=rank))


def _nodes(feeder: Feeder, group: Group) -> np.ndarray:
    nodes = feeder.network.phase_nodes(group.bus)
    if group.line is None:
        return nodes
    nodes = np.where(np.isin(nodes, feeder.line_models[group.line].nodes), nodes, GROUND)
    if (nodes == GROUND).all():
        raise InputError(
            f"{group.sensor} cannot be placed: the line does not leave nodes 1 to 3 of bus {group.bus}. "
            "Choose the next line downstream."
        )
    return nodes
