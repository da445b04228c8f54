"""The impedance from the substation to each line, added up section by section as a relay engineer would."""

from typing import NamedTuple

import networkx as nx
import numpy as np

from pmubench.feeder import GROUND, Feeder, Line
from pmubench.feeder.topology import bus_graph, upstream_bus
from pmubench.simulation.lines import LineArrays


class _Way(NamedTuple):
    """From the substation to a bus."""

    ohms: np.ndarray  # (for the fault's current/for the load's, ABC, ABC), on the substation's side
    ratio: np.ndarray  # (ABC,) of the regulators and transformers on the way


def branch_impedances(feeder: Feeder) -> np.ndarray:
    """(lines, bus1/bus2, 18): the ABC x ABC ohms that the fault's current meets, and then the load's.

    The second matrix is smaller, since a section carries only its own share of the substation's load.
    In a meshed feeder, the way is the one with the fewest hops.
    """
    graph, walker = bus_graph(feeder), _Walker(feeder)
    ways = {feeder.substation: _Way(np.zeros((2, 3, 3), complex), np.ones(3))}
    for far, near in nx.bfs_predecessors(graph, feeder.substation):
        lines = [feeder.line_models[name] for name in graph[near][far]["lines"]]
        ways[far] = walker.along(ways[near], lines) if lines else walker.through(ways[near], near, far)
    ends = []
    for line in feeder.line_models.values():
        near = upstream_bus(feeder, line)
        outward = [ways[near].ohms, walker.along(ways[near], [line]).ohms]
        ends.append(outward if near == line.bus1 else outward[::-1])
    return np.reshape(ends, (-1, 2, 18))


class _Walker:
    """Takes a way one step further. Taps and loads are those of the feeder's own snapshot."""

    def __init__(self, feeder: Feeder) -> None:
        self._network, lines = feeder.network, LineArrays.of(feeder)
        self._volts = np.append(self._network.voltages, 0)  # the last is that of GROUND
        whole = lines.impedance  # any neutral is taken as grounded at both ends
        ohms = whole[:, :3, :3] - whole[:, :3, 3:] @ np.linalg.pinv(whole[:, 3:, 3:]) @ whole[:, 3:, :3]
        drops = self._volts[lines.nodes[:, 0, :3]] - self._volts[lines.nodes[:, 1, :3]]
        amperes = abs(np.linalg.pinv(ohms) @ drops[..., None])[..., 0]
        shares = amperes / (abs(self._network.feed @ self._network.voltages) + 1e-9)
        self._sections = dict(zip(feeder.lines, zip(ohms, shares, strict=True), strict=True))

    def along(self, way: _Way, lines: list[Line]) -> _Way:
        """Lines that join the same two buses may each bring their own phases."""
        added = np.zeros_like(way.ohms)
        for line in lines:
            ohms, share = self._sections[line.name]
            referred = ohms / np.outer(way.ratio, way.ratio)
            added = np.where(added == 0, [referred, referred * np.minimum(share * way.ratio, 1)], added)
        return _Way(way.ohms + added, way.ratio)

    def through(self, way: _Way, near: str, far: str) -> _Way:
        """A switch, regulator or transformer, phase by phase. Its ratio already holds the load's drop."""
        ohms, ratio = way.ohms.copy(), way.ratio.copy()
        ends = zip(self._network.phase_nodes(near), self._network.phase_nodes(far), strict=True)
        for phase, (before, after) in enumerate(ends):
            siemens = 0 if GROUND in (before, after) else -self._network.unloaded_admittance[before, after]
            if siemens and self._volts[before] and self._volts[after]:
                step = abs(self._volts[after] / self._volts[before])
                ohms[0, phase, phase] += 1 / (siemens * step * ratio[phase] ** 2)
                ratio[phase] *= step
        return _Way(ohms, ratio)
