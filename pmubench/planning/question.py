"""What a planner asks: the prices, the money, what is owned already, and where sensors may go."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pmubench.errors import InputError, known, listed
from pmubench.feeder import GROUND, Feeder
from pmubench.feeder.topology import upstream_bus
from pmubench.sensors import Layout, Sensor, sensor_named
from pmubench.sensors.kinds import KINDS
from pmubench.simulation import Conditions

FOR_SALE = tuple(KINDS)[1:]
DETOUR_METRES = 250.0


@dataclass(frozen=True, eq=False)
class PlanningProblem:
    """Sensors are written as users write them: `848`, `recloser@l16`, `meter@822`, `fci@l8`."""

    feeder: Feeder
    conditions: Conditions
    prices: Mapping[str, float]  # by kind; a kind without a price is not bought
    spend: float | None = None  # None: for as long as more sensors shorten the patrol
    seed: int = 0
    owned: Sequence[str] = ()  # these and the substation cost nothing
    # The buses that may get a PMU or a meter, and the lines that may get a recloser. None: all.
    buses: Sequence[str] | None = field(default=None, repr=False)
    lines: Sequence[str] | None = field(default=None, repr=False)
    forbidden: Sequence[str] = field(default=(), repr=False)
    survive: int = 0  # 1: judge a plan with its most useful sensor lost
    # What it costs, beyond the patrol, to send a crew to the wrong line first. 0 judges by the patrol alone.
    detour_metres: float = DETOUR_METRES

    def __post_init__(self) -> None:
        prices = {known("kind of sensor", kind, FOR_SALE): price for kind, price in self.prices.items()}
        object.__setattr__(self, "prices", prices)
        if not prices:
            raise InputError(f"Give a price for at least one kind of sensor: {listed(FOR_SALE)}.")
        for kind, price in prices.items():
            if not 0 < price < math.inf:
                raise InputError(f"The price of {kind} must be a number above 0, not {price:g}.")
        if self.spend is not None and not 0 <= self.spend < math.inf:
            raise InputError(f"The money to spend must be a number, 0 or more, not {self.spend:g}.")
        if not 0 <= self.detour_metres < math.inf:
            raise InputError(f"The detour must be a number of metres, 0 or more, not {self.detour_metres:g}.")
        if self.survive not in (0, 1):
            raise InputError(f"A plan can survive the loss of 0 sensors or 1, not {self.survive}.")
        if both := [sensor.name for sensor in self.installed.sensors if sensor in self._forbidden]:
            raise InputError(f"{listed(both)} is already installed, so it cannot be forbidden.")

    @cached_property
    def installed(self) -> Layout:
        """The substation and the sensors that are owned."""
        return Layout.installed(self.feeder, self.owned)

    @cached_property
    def offered(self) -> tuple[Sensor, ...]:
        """Every sensor that may be bought."""
        feeder = self.feeder
        buses = set(feeder.candidates if self.buses is None else map(feeder.bus, self.buses))
        lines = set(feeder.lines if self.lines is None else (feeder.line(name).name for name in self.lines))
        sensors = [
            Sensor(kind, bus) for kind in ("pmu", "meter") for bus in feeder.candidates if bus in buses
        ]
        for line in feeder.line_models.values():
            bus = upstream_bus(feeder, line)
            if np.isin(line.nodes[line.nodes != GROUND], feeder.network.phase_nodes(bus)).any():
                kinds = ("recloser", "fci") if line.name in lines else ("fci",)
                sensors += [Sensor(kind, bus, line.name) for kind in kinds]
        barred = self._forbidden | set(self.installed.sensors)
        return tuple(sensor for sensor in sensors if sensor.kind in self.prices and sensor not in barred)

    @cached_property
    def _forbidden(self) -> set[Sensor]:
        return {sensor_named(self.feeder, name) for name in self.forbidden}
