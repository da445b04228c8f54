"""All that a placement method sees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pmubench.errors import InputError, listed
from pmubench.features import fault_difference, unit_columns
from pmubench.feeder import Feeder
from pmubench.seeds import stream
from pmubench.sensors import Sensor, sensor_named
from pmubench.simulation import Conditions, Events, draw_events, possible_pairs
from pmubench.simulation.datasets import placement_repeats

Buses = tuple[str, ...]

FOLDS = 5


@dataclass(frozen=True, eq=False)
class PlacementProblem:
    """The samples are simulated on first use, so a method that needs none pays for none."""

    feeder: Feeder
    conditions: Conditions
    seed: int
    required: tuple[str, ...]  # the substation first
    candidates: tuple[str, ...] = field(repr=False)  # holds no required bus
    draw: Callable[[Feeder, Conditions, int, str], Events] = field(default=draw_events, repr=False)
    # (key, make): what `make` returns, or else what it returned before on this problem. Both are plain data.
    recall: Callable[[object, Callable[[], Any]], Any] = field(default=lambda key, make: make(), repr=False)
    _blocks: dict[str, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @property
    def sample_count(self) -> int:
        """How many samples will be simulated; known without simulating them."""
        return len(possible_pairs(self.feeder)) * placement_repeats(self.feeder, self.conditions)

    @cached_property
    def events(self) -> Events:
        return self.draw(self.feeder, self.conditions, self.seed, "placement")

    @cached_property
    def labels(self) -> np.ndarray:
        """(samples,) the faulted line's index in `feeder.lines`."""
        return _read_only(self.events.faults.line.copy())

    @cached_property
    def fault_types(self) -> np.ndarray:
        """(samples,) index into FAULT_TYPES."""
        return _read_only(self.events.faults.fault_type.copy())

    @cached_property
    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Five (train, test) index pairs. Each (line, type)'s samples are shuffled, then dealt in turn."""
        shuffle = stream(self.seed, "folds").random(len(self.labels))
        fold = np.argsort(np.lexsort((shuffle, self.fault_types, self.labels))) % FOLDS
        return [(np.flatnonzero(fold != test), np.flatnonzero(fold == test)) for test in range(FOLDS)]

    def features(self, buses: Sequence[str]) -> np.ndarray:
        """(samples, columns) of unit length: the substation's 12, named or not, then 6 for each bus."""
        return np.hstack([self.block(bus) for bus in _with_substation(self.feeder, buses)])

    def block(self, bus: str) -> np.ndarray:
        """One PMU's columns of `features`: 12 for the substation, 6 for any other."""
        if bus not in self._blocks:
            seen = self.events.measure([bus])
            phasors = seen.phasors[:, :, seen.layout.of_sensor(bus)]
            own = np.split(phasors, phasors.shape[2] // 3, axis=2)
            columns = [unit_columns(fault_difference(group), np.abs(group).max()) for group in own]
            self._blocks[bus] = _read_only(np.hstack(columns))
        return self._blocks[bus]


def feature_count(pmus: int) -> int:
    """The columns of `PlacementProblem.features` for this many PMUs, the substation's included."""
    return 6 * pmus + 6


def allowed_buses(feeder: Feeder, require: Sequence[str], forbid: Sequence[str]) -> tuple[Buses, Buses]:
    """A problem's `required` and `candidates`, from sensors as users write them."""
    wanted, barred = ([sensor_named(feeder, name) for name in names] for names in (require, forbid))
    if others := [sensor.name for sensor in wanted if not _is_pmu(sensor)]:
        raise InputError(
            f"Placement methods place PMUs only, so {listed(others)} cannot be required. "
            "Add it to the chosen buses when you train."
        )
    required = _with_substation(feeder, [feeder.site(sensor.bus) for sensor in wanted])
    forbidden = {sensor.bus for sensor in barred if _is_pmu(sensor)}
    if feeder.substation in forbidden:
        raise InputError(f"The substation {feeder.substation} always has a PMU, so it cannot be forbidden.")
    if both := [bus for bus in required if bus in forbidden]:
        raise InputError(f"Bus {listed(both)} is both required and forbidden. Keep it in one of the two.")
    return required, tuple(bus for bus in feeder.candidates if bus not in forbidden and bus not in required)


def _is_pmu(sensor: Sensor) -> bool:
    return sensor.kind in ("substation", "pmu")


def _with_substation(feeder: Feeder, buses: Sequence[str]) -> Buses:
    return tuple(dict.fromkeys([feeder.substation, *map(feeder.bus, buses)]))


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
