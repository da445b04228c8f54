"""The tie rule: of buses that score the same, prefer the one that brackets the most new conductor."""

from collections.abc import Iterable

import networkx as nx

from pmubench.feeder.record import GROUND, Feeder
from pmubench.feeder.topology import bus_graph


class Coverage:
    """A PMU sees best along its path to the substation, and its coverage is the part that no other covers."""

    def __init__(self, feeder: Feeder) -> None:
        graph = bus_graph(feeder)
        self._substation = feeder.substation
        # In breadth-first order, so a parent comes before its children.
        self._parents = dict(nx.bfs_predecessors(graph, feeder.substation, sort_neighbors=sorted))
        self._is_line = {bus: bool(graph[bus][parent]["lines"]) for bus, parent in self._parents.items()}
        self._phases = {bus: int((feeder.network.phase_nodes(bus) != GROUND).sum()) for bus in feeder.buses}

    def ranked(self, held: Iterable[str], options: Iterable[str]) -> list[str]:
        """`options` by (lines from the bus to the paths of the PMUs `held`) x its phases, then by name."""
        lines = {self._substation: 0}
        for bus in held:
            while bus not in lines:
                lines[bus] = 0
                bus = self._parents.get(bus, bus)
        for bus, parent in self._parents.items():
            lines.setdefault(bus, lines[parent] + self._is_line[bus])
        return sorted(options, key=lambda bus: (-lines.get(bus, 0) * self._phases[bus], bus))
