"""A feeder's lines as padded arrays, and a fault on one as a small change of the admittance matrix."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np

from pmubench.feeder import GROUND, Feeder
from pmubench.simulation.faults import FAULTED_PHASES, GROUNDED, Faults

_LEAST_OHMS = 1e-6  # stands in for a resistance of zero
_LONE_EARTH_RETURN = 0.1 + 0.45j  # ohms for each ohm of reactance, as on a common overhead line


@dataclass(frozen=True, eq=False)
class LineArrays:
    """Conductors 0 to 2 are ABC, and any others follow. An absent one has no impedance and sits on GROUND."""

    nodes: np.ndarray  # (lines, bus1/bus2, conductors)
    impedance: np.ndarray  # (lines, conductors, conductors) ohms
    shunt: np.ndarray  # (lines, conductors, conductors) siemens
    # Where the entries of the lines' own matrices, one after another, lie in a flattened `impedance`.
    entries: np.ndarray

    @classmethod
    @lru_cache(maxsize=1)
    def of(cls, feeder: Feeder) -> "LineArrays":
        lines = feeder.line_models.values()
        size = 3 + max(line.conductors.count("N") for line in lines)
        slots = {names: _slots(names) for names in {line.conductors for line in lines}}
        at_ends = {
            names: [end * size + slot for end in (0, 1) for slot in own] for names, own in slots.items()
        }
        in_matrix = {
            names: [row * size + slot for row in own for slot in own] for names, own in slots.items()
        }
        ports = [2 * size * label + at for label, line in enumerate(lines) for at in at_ends[line.conductors]]
        entries = [
            size**2 * label + at for label, line in enumerate(lines) for at in in_matrix[line.conductors]
        ]

        nodes = np.full((len(lines), 2, size), GROUND)
        impedance, shunt = np.zeros((2, len(lines), size, size), complex)
        nodes.put(ports, np.concatenate([line.nodes for line in lines], axis=None))
        impedance.put(entries, np.concatenate([line.impedance for line in lines], axis=None))
        shunt.put(entries, np.concatenate([line.shunt for line in lines], axis=None))
        return cls(nodes, impedance, shunt, np.array(entries))

    def primitives(self, labels: np.ndarray) -> np.ndarray:
        """(labels, ports, ports) siemens of these lines. Ports are the conductors at bus1, then at bus2."""
        impedance = self.impedance[labels]
        absent = np.eye(impedance.shape[1]) * (impedance == 0)
        series = np.linalg.inv(impedance + absent) - absent
        own = series + self.shunt[labels] / 2
        return _by_ends(own, -series, own)

    @cached_property
    def earth_return(self) -> np.ndarray:
        """The part of `impedance` that a line's conductors share: their mean mutual impedance, (Z0 - Z1) / 3.

        A lone conductor has none to show, and gets as much for each ohm of its reactance as the other lines.
        """
        present = self.impedance.diagonal(axis1=1, axis2=2) != 0
        wires, own = present.sum(axis=1), np.trace(self.impedance, axis1=1, axis2=2)
        mutual = (self.impedance.sum(axis=(1, 2)) - own) / np.maximum(wires * (wires - 1), 1)
        lone, reactance = wires == 1, (own / wires).imag
        others = reactance[~lone].sum()
        guess = reactance * (mutual[~lone].sum() / others if others else _LONE_EARTH_RETURN)
        mutual[lone] = (np.minimum(guess.real, own.real / 2) + 1j * guess.imag)[lone]
        return mutual[:, None, None] * present[:, :, None] * present[:, None, :]

    @cached_property
    def conductor_resistance(self) -> np.ndarray:
        """The part of `impedance` that the conductors' temperature changes."""
        return np.maximum((self.impedance - self.earth_return).real, 0) * np.eye(self.impedance.shape[1])

    def varied(self, earth_return: float, conductor: float, stretch: np.ndarray) -> "LineArrays":
        """With those two parts larger by these shares, and each line `stretch` times as long."""
        impedance = self.impedance + earth_return * self.earth_return + conductor * self.conductor_resistance
        scale = stretch[:, None, None]
        return replace(self, impedance=scale * impedance, shunt=scale * self.shunt)


def _slots(conductors: str) -> list[int]:
    """The place of each of a line's conductors: A, B and C first, and then any others."""
    others = count(3)
    return [next(others) if name == "N" else "ABC".index(name) for name in conductors]


def _by_ends(near: np.ndarray, across: np.ndarray, far: np.ndarray) -> np.ndarray:
    """Stacks of [[near, across], [across, far]], several times faster than `np.block`."""
    return np.concatenate([np.concatenate(row, axis=2) for row in ((near, across), (across, far))], axis=1)


def star_admittance(faults: Faults) -> np.ndarray:
    """(faults, ABC, ABC) siemens of each fault's resistances, with their common point eliminated."""
    legs = FAULTED_PHASES[faults.fault_type] / np.maximum(faults.r_fault, _LEAST_OHMS)[:, None]
    star = legs.sum(axis=1) + GROUNDED[faults.fault_type] / np.maximum(faults.r_ground, _LEAST_OHMS)
    return legs[:, None] * (np.eye(3) - legs[:, :, None] / star[:, None, None])


class Cuts(NamedTuple):
    """What cutting each fault's line into two pi sections, and faulting the joint, adds to the network.

    A current drawn at share x of a series impedance Z acts as 1 - x of it at bus1 and x at bus2, and sees
    the voltage (1 - x) v1 + x v2 behind x (1 - x) Z. Ports are the conductors at bus1, then at bus2.
    """

    ends: np.ndarray  # (faults, bus1/bus2, conductors) in the engine's vectors: node + 1, or 0 for ground
    position: np.ndarray  # (faults,)
    fault: np.ndarray  # (faults, ABC, ABC) siemens of the fault, to that voltage
    rest: np.ndarray  # (faults, ports, ports) the tiny siemens from the shunt that moved to the joint
    idle: np.ndarray  # (faults, ports) amperes that the cut draws with no fault: no part of the event

    @classmethod
    def of(cls, lines: LineArrays, faults: Faults, before: np.ndarray) -> "Cuts":
        """`before` are the engine's pre-fault volts."""
        x = faults.position[:, None, None]
        behind = x * (1 - x) * lines.impedance[faults.line]
        half_shunt = lines.shunt[faults.line] / 2
        fault = np.zeros_like(behind)
        fault[:, :3, :3] = star_admittance(faults)

        identity = np.eye(behind.shape[1])
        passed = np.linalg.inv(identity + fault @ behind)
        # The difference that the shunt makes, in a form that does not subtract two large numbers.
        shunt = np.linalg.solve(identity + (fault + half_shunt) @ behind, half_shunt @ passed.mT)
        near, far = (share * (share * shunt - half_shunt) for share in (1 - x, x))
        rest = _by_ends(near, x * (1 - x) * shunt, far)

        ends, shares = lines.nodes[faults.line] + 1, np.concatenate([1 - x, x], axis=1)
        charging = before[ends] @ half_shunt.mT  # (faults, bus1/bus2, conductors) before the shunt moved
        moved = np.linalg.solve(identity + half_shunt @ behind, (shares * charging).sum(axis=1)[..., None])
        idle = (shares * (moved.mT - charging)).reshape(len(faults), -1)
        return cls(ends, faults.position, (passed @ fault)[:, :3, :3], rest, idle)

    def only(self, rows: np.ndarray) -> "Cuts":
        return Cuts(*(column[rows] for column in self))
