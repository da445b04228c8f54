"""Which sensors on lines a fault's current must pass."""

import networkx as nx
import numpy as np

from pmubench.feeder import Feeder
from pmubench.feeder.topology import bus_graph
from pmubench.sensors.layout import Layout


def passes(feeder: Feeder, layout: Layout) -> np.ndarray:
    """(lines, groups of channels) whether the shortest way from the substation to a line uses the group's."""
    graph = bus_graph(feeder)
    column = {
        name: [i for i, group in enumerate(layout.groups) if group.line == name] for name in feeder.lines
    }
    at_bus = {feeder.substation: np.zeros(len(layout.groups), bool)}
    for bus, parent in nx.bfs_predecessors(graph, feeder.substation):
        at_bus[bus] = at_bus[parent].copy()
        for name in graph[parent][bus]["lines"]:
            at_bus[bus][column[name]] = True
    passed = np.array([at_bus[line.bus1] & at_bus[line.bus2] for line in feeder.line_models.values()])
    for label, name in enumerate(feeder.lines):
        passed[label, column[name]] = True
    return passed
