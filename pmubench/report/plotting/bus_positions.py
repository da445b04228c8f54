"""Where buses and sensors go on a map: at the file's coordinates, or in a tree drawn from the topology."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pmubench.report.wording import kind_and_place
from pmubench.sensors.kinds import KINDS
from pmubench.study.drawing import Drawing

if TYPE_CHECKING:
    import networkx as nx

Point = tuple[float, float]

_ENOUGH_COORDINATES = 0.6  # distinct points for each bus at the end of a line
_ALONG = 0.25  # how far down its line a sensor is drawn, so that it shows which branch it is on
_NUDGE = 0.02  # of the map's size: how far a bus without coordinates sits from its neighbour
_TREE_ASPECT = 0.9  # height over width, at most


def has_geography(drawing: Drawing) -> bool:
    ends = _line_ends(drawing)
    points = {drawing.coordinates[bus] for bus in ends if bus in drawing.coordinates}
    return len(points) >= max(2, _ENOUGH_COORDINATES * len(ends))


def sensor_positions(drawing: Drawing, sensors: Sequence[str], at: dict[str, Point]) -> dict[str, Point]:
    """`at` holds the buses' positions. A sensor on a line that the drawing lacks is left out."""
    import networkx as nx

    hops = nx.single_source_shortest_path_length(_graph(drawing, set(at)), drawing.substation)
    lines, points = {line.name: line for line in drawing.lines}, {}
    for sensor in sensors:
        kind, place = kind_and_place(sensor)
        if not KINDS[kind].on_line:
            points[sensor] = at[place]
        elif line := lines.get(place):
            near, far = sorted((line.bus1, line.bus2), key=lambda bus: hops.get(bus, 0))
            (x, y), (far_x, far_y) = at[near], at[far]
            points[sensor] = (x + _ALONG * (far_x - x), y + _ALONG * (far_y - y))
    return points


def positions(drawing: Drawing, sensors: Sequence[str]) -> dict[str, Point]:
    """Of the lines' ends, the sensors' buses, the substation and the buses between them."""
    buses = (place for kind, place in map(kind_and_place, sensors) if not KINDS[kind].on_line)
    graph = _graph(drawing, {*_line_ends(drawing), *buses, drawing.substation})
    if has_geography(drawing):
        return _filled(graph, {bus: drawing.coordinates[bus] for bus in graph if bus in drawing.coordinates})
    return _tree(graph, drawing.substation)


def _line_ends(drawing: Drawing) -> set[str]:
    return {bus for line in drawing.lines for bus in (line.bus1, line.bus2)}


def _graph(drawing: Drawing, wanted: set[str]) -> "nx.Graph":
    """Without the dead ends behind service transformers and switches, which would bury the lines."""
    import networkx as nx

    graph = nx.Graph()
    graph.add_nodes_from(sorted(wanted))
    graph.add_edges_from([*((line.bus1, line.bus2) for line in drawing.lines), *drawing.links])
    while spare := [bus for bus, degree in graph.degree if degree <= 1 and bus not in wanted]:
        graph.remove_nodes_from(spare)
    return graph


def _filled(graph: "nx.Graph", known: dict[str, Point]) -> dict[str, Point]:
    """A bus without coordinates goes between its placed neighbours, or beside its only one."""
    import networkx as nx

    xs, ys = zip(*known.values(), strict=True)
    nudge = _NUDGE * max(max(xs) - min(xs), max(ys) - min(ys))
    placed = dict(known)
    for layer in list(nx.bfs_layers(graph, list(known)))[1:]:
        for bus in sorted(layer):
            near = [placed[other] for other in graph[bus] if other in placed]
            x, y = (sum(axis) / len(near) for axis in zip(*near, strict=True))
            angle = 2.4 * len(placed)  # the golden angle, so that siblings fan out
            away = nudge if len(near) == 1 else 0
            placed[bus] = (x + away * math.cos(angle), y + away * math.sin(angle))
    return {bus: placed.get(bus, (min(xs), min(ys))) for bus in graph}


def _tree(graph: "nx.Graph", substation: str) -> dict[str, Point]:
    """Hops run left to right. Each end of the feeder has a row, and the largest branch runs straight on."""
    import networkx as nx

    depth: dict[str, int] = {}
    row: dict[str, int] = {}
    rows = 0
    for root in (substation, *graph):
        if root in depth:
            continue
        tree = nx.bfs_tree(graph, root)
        depth |= nx.single_source_shortest_path_length(tree, root)
        size: dict[str, int] = {}
        for bus in reversed(list(tree)):
            size[bus] = 1 + sum(size[child] for child in tree[bus])
        # Entries are (bus, whether its branches are already stacked). Side branches go above and below.
        stack = [(root, False)]
        trunk: dict[str, str] = {}
        while stack:
            bus, finished = stack.pop()
            children = sorted(tree[bus], key=lambda child: (-size[child], child))
            if finished:
                row[bus] = row[trunk[bus]]
            elif not children:
                row[bus], rows = rows, rows + 1
            else:
                trunk[bus] = children[0]
                above, below = children[1::2], children[2::2]
                order = [*above, children[0], *below][:: 1 if depth[bus] % 2 else -1]
                stack += [(bus, True), *((child, False) for child in order)]
    spacing = min(1.0, _TREE_ASPECT * max(1, *depth.values()) / rows)
    return {bus: (float(depth[bus]), row[bus] * spacing) for bus in graph}
