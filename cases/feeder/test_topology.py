"""Neighbours and distances along the feeder."""

import networkx as nx
import numpy as np
import pytest

from pmubench.feeder import topology
from pmubench.feeder.topology import bus_graph, line_hops, metres_between, neighbours


def test_neighbours_are_the_nearest_candidates_each_way(ieee34):
    assert neighbours(ieee34, "834") == (("858", "832", "852r", "852"), ("842", "860", "836", "844"))
    assert neighbours(ieee34, "806", count=2) == (("802",), ("808", "810"))
    assert neighbours(ieee34, "848")[1] == ()


def test_hops_count_lines_but_not_regulators(ieee34):
    first, *others = map(ieee34.lines.index, ("l6", "l6", "l5", "l7", "l24", "l1"))
    assert line_hops(ieee34, first, others).tolist() == [0, 1, 1, 2, 4]


def test_distances_on_a_mesh_match_a_graph_cut_at_both_points(load, monkeypatch):
    monkeypatch.setattr(topology, "_BLOCK_ENTRIES", 12)
    spans = [("fork", "a", 1), ("a", "b", 2), ("b", "fork", 9), ("fork", "a", 4), ("c", "d", 3)]
    text = "".join(
        f"new line.m{n} bus1={a} bus2={b} length={km} units=km\n" for n, (a, b, km) in enumerate(spans)
    )
    feeder = load(text + "new line.switch bus1=b bus2=c switch=yes")
    rng = np.random.default_rng(0)
    labels, positions = rng.integers(6, size=(2, 60)), rng.random((2, 60))

    def reference(labels, positions):
        graph = nx.MultiGraph([("b", "c", {"weight": 0})])
        for label, line in enumerate(feeder.line_models.values()):
            cuts = sorted((at, point) for point, at in enumerate(positions) if labels[point] == label)
            stops = [(0, line.bus1), *cuts, (1, line.bus2)]
            for (start, a), (end, b) in nx.utils.pairwise(stops):
                graph.add_edge(a, b, weight=(end - start) * line.metres)
        return nx.shortest_path_length(graph, 0, 1, "weight")

    expected = list(map(reference, labels.T, positions.T))
    assert metres_between(feeder, labels[0], positions[0], labels[1], positions[1]) == pytest.approx(expected)
    assert bus_graph(feeder).edges["fork", "a"] == {"lines": ("m0", "m3"), "metres": 1000}


def test_a_way_across_a_line_of_unknown_length_is_unknown(load):
    feeder = load("new line.bare bus1=fork bus2=a\nnew line.far bus1=a bus2=b linecode=wire")
    distances = metres_between(feeder, 0, 0.25, [0, 1, 2], 0.5)
    assert np.array_equal(distances, [500, np.nan, np.nan], equal_nan=True)
