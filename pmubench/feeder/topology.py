"""The feeder as a graph: neighbouring buses, and distances between points on lines."""

from functools import lru_cache
from itertools import chain, pairwise

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from pmubench.feeder.record import UPSTREAM, Feeder, Line, ProtectiveDevice

_BLOCK_ENTRIES = 2**22  # of a (start buses, all buses) table of distances


def bus_graph(feeder: Feeder) -> nx.Graph:
    """Every live bus. An edge has `lines`, the faultable lines between its buses, and `metres`.

    A switch or transformer has no lines and 0 metres. A line of unknown length has NaN.
    """
    graph = nx.Graph()
    graph.add_nodes_from(feeder.buses)
    for line in feeder.line_models.values():
        metres = np.nan if line.metres is None else line.metres
        edge = graph.get_edge_data(line.bus1, line.bus2, {"lines": (), "metres": metres})
        shortest = float(np.fmin(edge["metres"], metres))
        graph.add_edge(line.bus1, line.bus2, lines=(*edge["lines"], line.name), metres=shortest)
    for ends in feeder.links:
        graph.add_edge(*ends, lines=graph.get_edge_data(*ends, {"lines": ()})["lines"], metres=0.0)
    return graph


def loop_count(feeder: Feeder) -> int:
    """The independent loops that faultable lines form, on the phase that has the most. 0 if it is radial."""
    joined = nx.utils.UnionFind(feeder.buses)
    for ends in feeder.links:
        joined.union(*ends)
    counts = []
    for phase in "ABC":
        lines = (line for line in feeder.line_models.values() if phase in line.conductors)
        graph = nx.MultiGraph([(joined[line.bus1], joined[line.bus2]) for line in lines])
        counts.append(graph.number_of_edges() - len(graph) + nx.number_connected_components(graph))
    return max(counts)


@lru_cache(maxsize=4)
def _levels(feeder: Feeder) -> tuple[nx.Graph, dict[str, int], frozenset[str]]:
    graph = bus_graph(feeder)
    return (
        graph,
        nx.single_source_shortest_path_length(graph, feeder.substation),
        frozenset(feeder.candidates),
    )


def upstream_bus(feeder: Feeder, line: Line) -> str:
    """The end of the line that is fewer hops from the substation."""
    return min((line.bus1, line.bus2), key=_levels(feeder)[1].__getitem__)


def lines_beside(feeder: Feeder, switch: str) -> list[str]:
    """The faultable lines at a closed switch's downstream end or, if there are none, at its upstream end."""
    live = filter(feeder.has_bus, feeder.switch_buses.get(switch, ()))
    for bus in sorted(live, key=_levels(feeder)[1].__getitem__, reverse=True):
        if lines := [name for name, line in feeder.line_models.items() if bus in (line.bus1, line.bus2)]:
            return lines
    return []


def upstream_protection(feeder: Feeder, line: Line | str) -> ProtectiveDevice | None:
    """The first fuse, recloser or relay on the way from a line to the source, on one of the line's phases.

    One at the line's own upstream end counts. In a meshed feeder the way is the one with the fewest hops.
    """
    line = feeder.line(line) if isinstance(line, str) else line
    devices = [
        device
        for device in feeder.protection
        if feeder.switches.get(device.line or "", True) and set(device.phases) & set(line.conductors)
    ]
    start = upstream_bus(feeder, line)
    own = [device for device in devices if device.line == line.name and device.buses[0] == start]
    if own or not devices:
        return own[0] if own else None
    for near, far in _hops_to_source(feeder, start):
        between = [device for device in devices if near in device.buses and far in device.buses]
        if between:
            return min(between, key=lambda device: device.buses[0] != near)
    return None


def _hops_to_source(feeder: Feeder, bus: str) -> list[tuple[str, str]]:
    """From a bus to the substation, and on through the station as far as the way does not fork."""
    graph = _levels(feeder)[0]
    way = nx.shortest_path(graph, bus, feeder.substation)
    while True:
        upstream = [far for far in graph[way[-1]] if feeder.left_out.get(f"bus.{far}") == UPSTREAM]
        onward = [far for far in upstream if far not in way]
        if len(onward) != 1:
            return list(pairwise(way))
        way += onward


def neighbours(feeder: Feeder, bus: str, count: int = 4) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Up to `count` candidate buses upstream of `bus`, and as many downstream, each nearest first.

    Upstream is toward the substation. Every line, switch and transformer is a hop; ties go by name.
    """
    graph, depth, candidates = _levels(feeder)

    def walk(step: int) -> tuple[str, ...]:
        found: list[str] = []
        level = [bus] if bus in depth else []
        while level and len(found) < count:
            level = sorted({far for near in level for far in graph[near] if depth[far] == depth[near] + step})
            found += [far for far in level if far in candidates]
        return tuple(found[:count])

    return walk(-1), walk(+1)


def nearest_lines(feeder: Feeder, count: int) -> np.ndarray:
    """(lines, count or fewer) labels: each line itself, then the others in breadth-first order from it."""
    graph, labels = _levels(feeder)[0], {name: label for label, name in enumerate(feeder.lines)}
    nearest = np.empty((len(labels), min(count, len(labels))), np.int64)
    for label, line in enumerate(feeder.line_models.values()):
        found = {label: None}
        for bus in chain.from_iterable(nx.bfs_layers(graph, line.bus1)):
            found |= {labels[name]: None for edge in graph[bus].values() for name in edge["lines"]}
            if len(found) >= count:
                break
        nearest[label] = list(found)[:count]
    return nearest


def line_hops(feeder: Feeder, first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Hops between lines, given by label: 0 for the same line, 1 for lines that meet, 2 with one between.

    Switches and transformers do not count. The arguments broadcast against each other.
    """
    return np.rint(_between(feeder, np.ones(len(feeder.lines)), first, 0.5, second, 0.5)).astype(int)


def metres_between(
    feeder: Feeder, first: ArrayLike, first_position: ArrayLike, second: ArrayLike, second_position: ArrayLike
) -> np.ndarray:
    """The shortest way along the feeder between points given by line label and position (0..1 from bus1).

    NaN where every way crosses a line of unknown length. The arguments broadcast against each other.
    """
    lengths = np.array([line.metres for line in feeder.line_models.values()], dtype=float)
    return _between(feeder, lengths, first, first_position, second, second_position)


def gaps_to_lines(feeder: Feeder, lengths: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(labels, lines) the way from the nearer end of each of these lines to the nearer end of every line."""
    ends, graph = _weighted(feeder, lengths)
    to_buses = np.minimum(*(dijkstra(graph, directed=False, indices=buses) for buses in ends[labels].T))
    return np.minimum(*(to_buses[:, buses] for buses in ends.T))


def _between(feeder: Feeder, lengths: np.ndarray, *points: ArrayLike) -> np.ndarray:
    arrays = np.broadcast_arrays(*points)
    first, here, second, there = (array.ravel() for array in arrays)
    ends, graph = _weighted(feeder, lengths)
    # (pairs, 2, 2): leave the first line by either end, and enter the second by either end.
    leave = np.stack([here, 1 - here], axis=1) * lengths[first, None]
    enter = np.stack([there, 1 - there], axis=1) * lengths[second, None]
    across = _bus_distances(graph, ends[first][:, :, None], ends[second][:, None, :])
    shortest = (leave[:, :, None] + across + enter[:, None, :]).min(axis=(1, 2))
    shortest = np.where(first == second, np.fmin(shortest, abs(here - there) * lengths[first]), shortest)
    return np.where(np.isfinite(shortest), shortest, np.nan).reshape(arrays[0].shape)


def _weighted(feeder: Feeder, lengths: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
    """The (lines, 2) bus indices of each line's ends, and the graph. Its stored zeros are edges."""
    index = {bus: number for number, bus in enumerate(feeder.buses)}
    ends = [(index[line.bus1], index[line.bus2]) for line in feeder.line_models.values()]
    weights: dict[tuple[int, int], float] = {}
    for pair, length in zip(ends, np.nan_to_num(lengths, nan=np.inf), strict=True):
        weights[pair] = min(length, weights.get(pair, np.inf))
    weights |= {(index[a], index[b]): 0.0 for a, b in feeder.links}
    rows, columns = np.array(list(weights), dtype=np.int32).T
    return np.array(ends), sparse.csr_array(
        (list(weights.values()), (rows, columns)), shape=(len(index),) * 2
    )


def _bus_distances(graph: sparse.csr_array, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """One search per distinct start, a block at a time, so that memory does not grow with buses squared."""
    starts, stops = np.broadcast_arrays(starts, stops)
    distinct, row = np.unique(starts, return_inverse=True)
    row = row.reshape(starts.shape)
    distances = np.empty(starts.shape)
    size = max(1, _BLOCK_ENTRIES // graph.shape[0])
    for top in range(0, len(distinct), size):
        table = dijkstra(graph, directed=False, indices=distinct[top : top + size])
        inside = (row >= top) & (row < top + size)
        distances[inside] = table[row[inside] - top, stops[inside]]
    return distances
