"""Which sensors on lines a fault's current must pass."""

from collections.abc import Iterable

import networkx as nx
import numpy as np

from pmubench.feeder import Feeder
from pmubench.feeder.topology import bus_graph
from pmubench.sensors.layout import Layout


class FaultPaths:
    """The buses as a tree from the substation, numbered so that those beyond any bus follow it directly.

    A line in a loop has no side of its own, since a fault's current may reach it from both ends. It counts
    as lying at its upstream bus, and no fault has to pass a sensor on it.
    """

    def __init__(self, feeder: Feeder) -> None:
        graph = bus_graph(feeder)
        tree = nx.bfs_tree(graph, feeder.substation)
        number = {bus: index for index, bus in enumerate(nx.dfs_preorder_nodes(tree, feeder.substation))}
        self.parent = np.zeros(len(number), np.int64)  # (buses,)
        for near, far in tree.edges:
            self.parent[number[far]] = number[near]
        self.stop = np.arange(len(number)) + 1  # (buses,) the first bus after each that is not beyond it
        for bus in range(len(number) - 1, 0, -1):
            self.stop[self.parent[bus]] = max(self.stop[self.parent[bus]], self.stop[bus])

        lines = feeder.line_models.values()
        ends = np.array([(number[line.bus1], number[line.bus2]) for line in lines])
        radial = _radial_lines(feeder, graph)
        self.radial = np.array([name in radial for name in feeder.lines])  # (lines,) whether it is in no loop
        self.bus = np.where(self.radial, ends.max(axis=1), self.fork(*ends.T))  # (lines,) where each counts
        self._labels = {name: label for label, name in enumerate(feeder.lines)}

    def sides(self, lines: Iterable[str | None]) -> tuple[np.ndarray, np.ndarray]:
        """The start and stop of the buses beyond each line; none for a line in a loop, or for None."""
        labels = np.array([self._labels[line] if line else -1 for line in lines], np.int64)
        start = self.bus[labels]
        return start, np.where(self.radial[labels] & (labels >= 0), self.stop[start], start)

    def fork(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The last bus that the ways from the substation to two buses share."""
        fork, later = np.minimum(first, second), np.maximum(first, second)
        while (short := self.stop[fork] <= later).any():
            fork[short] = self.parent[fork[short]]
        return fork


def passes(feeder: Feeder, layout: Layout) -> np.ndarray:
    """(lines, groups of channels) whether all the current of a fault on a line passes the group's line."""
    paths = FaultPaths(feeder)
    start, stop = paths.sides(group.line for group in layout.groups)
    return (start <= paths.bus[:, None]) & (paths.bus[:, None] < stop)


def sums_between(values: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """The sum of `values`, (buses,), from each `start` to its `stop`."""
    running = np.append(0, values.cumsum())
    return running[stop] - running[start]


def _radial_lines(feeder: Feeder, graph: nx.Graph) -> set[str]:
    """Lines between the same two buses make a loop only if they share a phase."""
    radial = set()
    for near, far in nx.bridges(graph):
        names = graph[near][far]["lines"]
        phases = "".join(feeder.line_models[name].conductors for name in names).replace("N", "")
        if len(set(phases)) == len(phases):
            radial.update(names)
    return radial
