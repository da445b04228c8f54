"""The feeder's nominal linear model: what a fault does when loads and DERs are fixed impedances."""

from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from pmubench.feeder import GROUND, Feeder
from pmubench.sensors import Layout
from pmubench.simulation.faults import Faults
from pmubench.simulation.lines import LineArrays, star_admittance

_COLUMNS_A_SOLVE = 96


def channel_rows(feeder: Feeder, layout: Layout) -> sparse.csr_array:
    """(channels, nodes): times the network's volts, the phasor behind each channel, a fault aside."""
    voltages = np.flatnonzero(layout.present & ~layout.following_currents)
    shape = len(layout.nodes), len(feeder.network.nodes)
    currents = current_rows(feeder, layout, LineArrays.of(feeder), feeder.network.feed).tocoo()
    channels = np.append(voltages, np.flatnonzero(layout.following_currents)[currents.row])
    nodes = np.append(layout.nodes[voltages], currents.col)
    return sparse.csr_array((np.append(np.ones(len(voltages)), currents.data), (channels, nodes)), shape)


def current_rows(
    feeder: Feeder, layout: Layout, lines: LineArrays, feed: sparse.csr_array
) -> sparse.csr_array:
    """The same for the current channels alone, with the substation's `feed` and these line impedances."""
    labels = _metered_lines(feeder, layout)[3:]
    if not len(labels):
        return feed
    ports = lines.nodes[labels].reshape(len(labels), -1)
    at_sensor = (ports == layout.nodes[layout.following_currents][3:, None]) & (ports != GROUND)
    siemens = np.einsum("cp,cpq->cq", at_sensor, lines.primitives(labels))
    channel, port = np.nonzero((ports != GROUND) & (siemens != 0))
    entries = siemens[channel, port], (channel, ports[channel, port])
    return sparse.vstack([feed, sparse.csr_array(entries, (len(labels), feed.shape[1]))], "csr")


def metered(feeder: Feeder, layout: Layout, lines: np.ndarray, ports: np.ndarray) -> np.ndarray:
    """(lines, ports, current channels) whether what a fault draws at a port passes straight through a sensor.

    `ports` are the nodes at the ends of the `lines`. The substation's sensor is on every line that leaves it.
    """
    labels, nodes = _metered_lines(feeder, layout), layout.nodes[layout.following_currents]
    on_line = (labels == -1) | (labels == lines[:, None])
    return (ports[..., None] == nodes) & (nodes != GROUND) & on_line[:, None]


def _metered_lines(feeder: Feeder, layout: Layout) -> np.ndarray:
    """(current channels,) the label of each one's line; -1 for the substation's three, which come first."""
    sensed = [group.line for group in layout.groups if group.line]
    labels = dict(zip(feeder.lines, count())) if sensed else {}
    return np.repeat([-1, *(labels[line] for line in sensed)], 3)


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

    def responses(self, layout: Layout) -> np.ndarray:
        """(lines, 2, ABC, channels): the change of the phasor behind each channel, per ampere of a fault."""
        at_ends = -self.transfer(channel_rows(self.feeder, layout).toarray())[self.ends]
        direct = metered(self.feeder, layout, np.arange(len(self.ends)), self.ends.reshape(-1, 6))
        at_ends[..., layout.following_currents] += direct.reshape(len(self.ends), 2, 3, -1)
        return along_line(at_ends)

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
            along_line(np.append(self.feeder.network.voltages, 0)[self.ends]), np.stack(impedance, axis=1)
        )


@dataclass(frozen=True, eq=False)
class Sources:
    volts: np.ndarray  # (lines, 2, ABC)
    ohms: np.ndarray  # (lines, 3, ABC, ABC)

    def currents(self, faults: Faults) -> np.ndarray:
        """(faults, ABC) amperes that each fault draws."""
        powers = faults.position[:, None] ** np.arange(3)
        return self.driven_by(np.einsum("fk,fkp->fp", powers[:, :2], self.volts[faults.line]), faults)

    def driven_by(self, volts: np.ndarray, faults: Faults) -> np.ndarray:
        """The same, where the open-circuit `volts` at each fault, (faults, ABC), are given."""
        powers = faults.position[:, None] ** np.arange(3)
        ohms = np.einsum("fk,fkpq->fpq", powers, self.ohms[faults.line])
        fault = star_admittance(faults)
        return np.linalg.solve(np.eye(3) + fault @ ohms, fault @ volts[..., None])[..., 0]


def along_line(at_ends: np.ndarray) -> np.ndarray:
    """From values at bus1 and bus2, on axis 1, to the powers 0 and 1 of the position."""
    return np.stack([at_ends[:, 0], at_ends[:, 1] - at_ends[:, 0]], axis=1)
