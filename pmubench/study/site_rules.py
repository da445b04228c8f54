"""Where sensors may not go, from the words of `--only` and `--forbid`."""

import re
from collections.abc import Sequence
from fnmatch import translate

from pmubench.errors import InputError, known, listed
from pmubench.feeder import GROUND, Feeder
from pmubench.feeder.topology import upstream_bus
from pmubench.name_lists import split_names
from pmubench.sensors import Sensor, sensor_named
from pmubench.sensors.kinds import KINDS

THREE_PHASE = "three-phase"


def forbidden_sensors(
    feeder: Feeder, only: Sequence[str] = (), forbid: Sequence[str] = (), owned: Sequence[str] = ()
) -> tuple[str, ...]:
    """The sensors that the rules bar, as users write them.

    The rules spare what is `owned`, unless `forbid` names that very sensor: the caller then refuses it.
    """
    if not (only or forbid):
        return ()
    sites, names = _Sites(feeder), (*feeder.buses, *feeder.lines)
    allowing, barring = split_names(only, names), split_names(forbid, names)
    if only and not allowing:
        raise InputError(f"--only was given an empty list. Name some sites, or write --only {THREE_PHASE}.")
    if indicators := [word for word in allowing if word.startswith("fci@")]:
        raise InputError(
            f"--only cannot take {listed(indicators)}: an indicator may go on any line. "
            "Bar some with --forbid fci@NAME."
        )
    barred: set[Sensor] = set().union(*map(sites.matching, barring))
    if THREE_PHASE in allowing:
        barred |= sites.bound - sites.matching(THREE_PHASE)
    if listed_sites := [word for word in allowing if word != THREE_PHASE]:
        barred |= sites.bound.difference(*map(sites.matching, listed_sites))
    barred -= {sensor_named(feeder, name) for name in owned}
    named = {sensor_named(feeder, word) for word in barring if sites.is_one_sensor(word)}
    return tuple(sorted(sensor.name for sensor in barred | named))


class _Sites:
    """Every sensor that the feeder has room for."""

    def __init__(self, feeder: Feeder) -> None:
        self._feeder = feeder
        self._at: dict[str, list[Sensor]] = {bus: [] for bus in feeder.buses}
        for bus in feeder.candidates:
            self._at[bus] += [Sensor("pmu", bus), Sensor("meter", bus)]
        self._on: dict[str, list[Sensor]] = {}
        for name, line in feeder.line_models.items():
            bus = upstream_bus(feeder, line)
            self._on[name] = [Sensor("recloser", bus, name), Sensor("fci", bus, name)]
            self._at[bus].append(self._on[name][0])
        self.bound = {sensor for sensors in self._at.values() for sensor in sensors}  # all but indicators

    def matching(self, word: str) -> set[Sensor]:
        """A bus stands for the PMU, meter and reclosers at it, and a line for its recloser."""
        if word == THREE_PHASE:
            return set(filter(self._has_three_phases, self.bound))
        if self._feeder.has_bus(word):
            return set(self._at[word])
        if word in self._on:
            return self.bound.intersection(self._on[word])
        if self.is_one_sensor(word):
            return {sensor_named(self._feeder, word)}
        if not (found := self._by_pattern(word)):
            raise InputError(
                f"The pattern {word!r} matches no site of {self._feeder.name}. "
                "`pmubench inspect --json` lists its buses and lines."
            )
        return found

    def is_one_sensor(self, word: str) -> bool:
        """Whether it is written as a sensor is. A mistyped name is too, so that it gets that error."""
        place = word.partition("@")[2]
        if self._feeder.has_bus(word) or self._feeder.has_bus(place) or place in self._on:
            return True
        return not (word == THREE_PHASE or word in self._on or "*" in word or "?" in word)

    def _by_pattern(self, word: str) -> set[Sensor]:
        kind, _, pattern = word.rpartition("@")
        matches = re.compile(translate(pattern.replace("[", "[[]"))).match
        at_buses = {sensor for bus in filter(matches, self._at) for sensor in self._at[bus]}
        on_lines = {sensor for line in filter(matches, self._on) for sensor in self._on[line]}
        if not kind:
            return (at_buses | on_lines) & self.bound
        kind = known("kind of sensor", kind, list(KINDS)[1:])
        return {sensor for sensor in (on_lines if KINDS[kind].on_line else at_buses) if sensor.kind == kind}

    def _has_three_phases(self, sensor: Sensor) -> bool:
        return sensor_phases(self._feeder, sensor) == "ABC"


def sensor_phases(feeder: Feeder, sensor: Sensor) -> str:
    """Those of its line if it is on one, and otherwise of its bus: "ABC", "B"."""
    if sensor.line:
        return "".join(phase for phase in "ABC" if phase in feeder.line_models[sensor.line].conductors)
    nodes = feeder.network.phase_nodes(sensor.bus)
    return "".join(phase for phase, node in zip("ABC", nodes, strict=True) if node != GROUND)
