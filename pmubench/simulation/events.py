"""Simulated faults with their exact phasors, and what imperfect PMUs make of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pmubench.errors import InputError, listed
from pmubench.feeder import GROUND, Feeder
from pmubench.seeds import stream
from pmubench.simulation.conditions import Conditions
from pmubench.simulation.faults import Faults
from pmubench.simulation.measurements import FRAMES, Measurements
from pmubench.workers import in_threads


def pmu_buses(feeder: Feeder, buses: Sequence[str]) -> tuple[str, ...]:
    """The substation, then each of the other buses once, under the feeder's own names."""
    return tuple(dict.fromkeys([feeder.substation, *map(feeder.bus, buses)]))


def recorded_nodes(feeder: Feeder, buses: Sequence[str]) -> np.ndarray:
    """The network nodes of the buses' phases, in the order in which events store them."""
    nodes = np.concatenate([feeder.network.phase_nodes(bus) for bus in buses])
    return nodes[nodes != GROUND]


@dataclass(frozen=True, eq=False)
class Events:
    """Columns are the substation's ABC amperes, then the volts of `recorded_nodes(feeder, buses)`."""

    feeder: Feeder
    conditions: Conditions
    seed: int
    part: str  # "train", "validation", "test", "placement" or "given"
    buses: tuple[str, ...] = field(repr=False)
    faults: Faults = field(repr=False)
    point: np.ndarray = field(repr=False)  # (faults,) row of `before`
    before: np.ndarray = field(repr=False)  # (operating points, columns) complex
    during: np.ndarray = field(repr=False)  # (faults, columns) complex
    unsolved: Faults = field(repr=False)  # those that did not converge, even when retried; not among `faults`

    def __len__(self) -> int:
        return len(self.faults)

    def voltages(self, bus: str) -> np.ndarray:
        """(faults, before/during, ABC) complex volts; 0 on an absent phase."""
        name = self.feeder.bus(bus)
        volts = np.zeros((len(self), 2, 3), complex)
        volts[:, :, self.feeder.network.phase_nodes(name) != GROUND] = self._read(self._columns([name]))
        return volts

    def substation_currents(self) -> np.ndarray:
        """(faults, before/during, ABC) complex amperes from the substation into the feeder."""
        return self._read([0, 1, 2])

    def at_buses(self, buses: Sequence[str]) -> "Events":
        """The same events with only the substation's and these buses' columns."""
        buses = pmu_buses(self.feeder, buses)
        if buses == self.buses:
            return self
        kept = [0, 1, 2, *self._columns(buses)]
        return replace(self, buses=buses, before=self.before.take(kept, 1), during=self.during.take(kept, 1))

    def measure(self, buses: Sequence[str], conditions: Conditions | None = None) -> Measurements:
        """The frames of PMUs at the substation and these buses, with the errors of the conditions.

        A PMU's errors depend on its bus alone, so placements that share a bus share its frames.
        """
        errors = conditions or self.conditions
        pmus = pmu_buses(self.feeder, buses)
        exact = [self.voltages(bus) for bus in pmus]
        exact.insert(1, self.substation_currents())
        shape = (len(self), 2, FRAMES, 3 * len(exact))
        if errors.exact:
            frames = np.broadcast_to(np.concatenate(exact, axis=2)[:, :, None], shape)
        else:
            # Single precision lies far below any PMU's noise, and halves the largest array of a run.
            frames = np.empty(shape, np.complex64 if errors.noise >= 1e-5 else complex)
            names = [f"volts {pmus[0]}", "amperes", *(f"volts {bus}" for bus in pmus[1:])]

            def fill(group: int) -> None:
                rng = stream(self.seed, self.part, names[group])
                frames[..., 3 * group : 3 * group + 3] = _with_errors(exact[group], errors, rng, frames.dtype)

            in_threads(fill, range(len(exact)))
        return Measurements(pmus, frames[:, 0], frames[:, 1])

    def _columns(self, buses: Sequence[str]) -> list[int]:
        if absent := [bus for bus in buses if bus not in self.buses]:
            raise InputError(
                f"Bus {absent[0]} was not recorded in these events. Choose from: {listed(self.buses)}."
            )
        return [self._column_of_node[node] for node in recorded_nodes(self.feeder, buses)]

    @cached_property
    def _column_of_node(self) -> dict[int, int]:
        return {node: 3 + column for column, node in enumerate(recorded_nodes(self.feeder, self.buses))}

    def _read(self, columns: list[int]) -> np.ndarray:
        return np.stack([self.before[:, columns][self.point], self.during[:, columns]], axis=1)


def _with_errors(
    phasors: np.ndarray, errors: Conditions, rng: np.random.Generator, dtype: np.dtype
) -> np.ndarray:
    """Adds an axis of frames before ABC. Each fault draws its own channel errors."""
    gain, angle = rng.uniform(-1, 1, (2, len(phasors), 1, 3))
    turn = np.exp(1j * np.radians(errors.angle_error_degrees) * angle)
    seen = (phasors * (1 + errors.gain_error * gain) * turn).astype(dtype)[:, :, None]
    noise = rng.standard_normal((len(phasors), 2, FRAMES, 6), np.float32).view(np.complex64)
    noise *= errors.noise / 2**0.5
    return seen + seen * noise
