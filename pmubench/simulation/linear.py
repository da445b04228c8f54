"""The feeder's nominal linear model: what a fault does when loads and DERs are fixed impedances."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import splu

from pmubench.feeder import GROUND, Feeder
from pmubench.simulation.faults import Faults
from pmubench.simulation.lines import LineArrays, star_admittance
from pmubench.simulation.measurements import CURRENTS

_COLUMNS_A_SOLVE = 96


def channel_nodes(feeder: Feeder, buses: Sequence[str]) -> np.ndarray:
    """The network node of each channel of `Measurements`; GROUND for an absent phase."""
    return np.concatenate([feeder.network.phase_nodes(bus) for bus in (buses[0], *buses)])


class LinearModel:
    """Quantities along a line are polynomials in the position: axis 1 holds the powers 0, 1, ..."""

    def __init__(self, feeder: Feeder) -> None:
        self.feeder = feeder
        lines = LineArrays.of(feeder)
        self.ends = lines.nodes[:, :, :3]  # (lines, bus1/bus2, ABC) network nodes
        self._factors = splu(feeder.network.admittance.tocsc(), permc_spec="MMD_AT_PLUS_A")
        self._series = lines.impedance[:, :3, :3]

    def transfer(self, rows: np.ndarray) -> np.ndarray:
        """(nodes + 1, rows): each row's combination of volts, for an ampere into a node or GROUND."""
        return np.vstack(
            [self._factors.solve(np.ascontiguousarray(rows.T, complex), "T"), np.zeros(len(rows))]
        )

    def responses(self, buses: Sequence[str]) -> np.ndarray:
        """(lines, 2, ABC, channels): the change of these PMUs' channels per ampere that a fault draws."""
        network = self.feeder.network
        nodes = channel_nodes(self.feeder, buses)
        rows = (np.arange(len(network.nodes)) == nodes[:, None]).astype(complex)
        rows[CURRENTS] = network.feed.toarray()
        at_ends = -self.transfer(rows)[self.ends]
        # What is drawn at the substation's end of a line passes through its PMU.
        at_ends[..., CURRENTS] += (self.ends[..., None] == nodes[:3]) & (nodes[:3] != GROUND)
        return _along(at_ends)

    def sources(self) -> "Sources":
        """The Thevenin equivalent anywhere along each line."""
        ports = self.ends.reshape(-1, 6)
        between = np.zeros((len(ports), 6, 6), complex)
        used = np.unique(ports[ports != GROUND])
        for block in np.split(used, range(_COLUMNS_A_SOLVE, len(used), _COLUMNS_A_SOLVE)):
            ohms = self.transfer(np.arange(self._factors.shape[0]) == block[:, None])
            line, port = np.nonzero(np.isin(ports, block))
            between[line, port] = ohms[ports[line], np.searchsorted(block, ports[line, port])[:, None]]
        near, far, across = between[:, :3, :3], between[:, 3:, 3:], between[:, :3, 3:] + between[:, 3:, :3]
        impedance = [near, across - 2 * near + self._series, near + far - across - self._series]
        return Sources(
            _along(np.append(self.feeder.network.voltages, 0)[self.ends]), np.stack(impedance, axis=1)
        )


@dataclass(frozen=True, eq=False)
class Sources:
    volts: np.ndarray  # (lines, 2, ABC)
    ohms: np.ndarray  # (lines, 3, ABC, ABC)

    def currents(self, faults: Faults) -> np.ndarray:
        """(faults, ABC) amperes that each fault draws."""
        powers = faults.position[:, None] ** np.arange(3)
        volts = np.einsum("fk,fkp->fp", powers[:, :2], self.volts[faults.line])
        ohms = np.einsum("fk,fkpq->fpq", powers, self.ohms[faults.line])
        fault = star_admittance(faults)
        return np.linalg.solve(np.eye(3) + fault @ ohms, fault @ volts[..., None])[..., 0]


def _along(at_ends: np.ndarray) -> np.ndarray:
    return np.stack([at_ends[:, 0], at_ends[:, 1] - at_ends[:, 0]], axis=1)
