"""Simulated faults with their exact phasors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pmubench.errors import InputError, listed
from pmubench.feeder import Feeder
from pmubench.sensors import Group, Layout, Measurements, sensor_named
from pmubench.sensors.instruments import Reports
from pmubench.simulation.conditions import Conditions
from pmubench.simulation.faults import Faults


@dataclass(frozen=True, eq=False)
class Events:
    """There is a column for each channel of the layout that is present, with the phasor behind it."""

    feeder: Feeder
    conditions: Conditions
    seed: int
    part: str  # "train", "validation", "test", "placement" or "given"
    layout: Layout = field(repr=False)
    faults: Faults = field(repr=False)
    point: np.ndarray = field(repr=False)  # (faults,) row of `before`
    before: np.ndarray = field(repr=False)  # (operating points, columns) complex
    during: np.ndarray = field(repr=False)  # (faults, columns) complex
    unsolved: Faults = field(repr=False)  # those that did not converge, even when retried; not among `faults`

    def __len__(self) -> int:
        return len(self.faults)

    @property
    def buses(self) -> tuple[str, ...]:
        """The recorded sensors as `--buses` names them, the substation first."""
        return self.layout.names

    def voltages(self, bus: str) -> np.ndarray:
        """(faults, before/during, ABC) complex volts; 0 on an absent phase."""
        return self.exact(sensor_named(self.feeder, self.feeder.bus(bus)).groups[0])

    def substation_currents(self) -> np.ndarray:
        """(faults, before/during, ABC) complex amperes from the substation into the feeder."""
        return self.exact(self.layout.sensors[0].groups[1])

    def line_currents(self, line: str) -> np.ndarray:
        """(faults, before/during, ABC) complex amperes into a line that has a recloser or an indicator."""
        return self.exact(sensor_named(self.feeder, f"fci@{line}").groups[0])

    def exact(self, group: Group) -> np.ndarray:
        """(faults, before/during, ABC) the phasors behind a group of channels; 0 on an absent phase."""
        columns = self._columns(group)
        phasors, kept = np.zeros((len(self), 2, 3), complex), columns[columns >= 0]
        phasors[:, 0, columns >= 0] = self.before[:, kept][self.point]
        phasors[:, 1, columns >= 0] = self.during[:, kept]
        return phasors

    def at_buses(self, buses: Sequence[str]) -> "Events":
        """The same events with only the substation's and these sensors' columns."""
        layout = Layout.of(self.feeder, buses)
        if layout == self.layout:
            return self
        kept = np.concatenate([self._columns(group) for group in layout.groups])[layout.present]
        return replace(
            self, layout=layout, before=self.before.take(kept, 1), during=self.during.take(kept, 1)
        )

    def measure(self, buses: Sequence[str], conditions: Conditions | None = None) -> Measurements:
        """The records of the substation and these sensors, with the errors of the conditions."""
        return self.reports(buses, conditions).measurements()

    def reports(self, buses: Sequence[str], conditions: Conditions | None = None) -> Reports:
        """As `measure`, with the faults' durations and the frames as the sensors send them."""
        layout, instruments = Layout.of(self.feeder, buses), conditions or self.conditions
        return Reports(layout, self.exact, instruments, self.feeder.frequency, self.seed, self.part)

    def _columns(self, group: Group) -> np.ndarray:
        """(ABC,) with -1 on an absent phase."""
        if group.signal not in self._signals:
            raise InputError(
                f"{group.sensor} was not recorded in these events. Choose from: {listed(self.buses)}."
            )
        return self._signals[group.signal]

    @cached_property
    def _signals(self) -> dict[object, np.ndarray]:
        present = self.layout.present
        columns = np.where(present, present.cumsum() - 1, -1).reshape(-1, 3)
        return {group.signal: own for group, own in zip(self.layout.groups, columns, strict=True)}
