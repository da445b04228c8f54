"""Works out the part that each bus and line plays: substation, feeder, switch, secondary or dead."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import sqrt

import networkx as nx
import numpy as np

from pmubench.errors import InputError, known
from pmubench.feeder.opendss.circuit import Branch, Circuit
from pmubench.feeder.record import GROUND, UPSTREAM

_LOW_VOLTS = 1000 / sqrt(3) * 1.001  # to ground; up to 1 kV between phases is low voltage
_TRANSMISSION_VOLTS = 50_000 / sqrt(3)

_DEAD = "not connected to a source"
_SECONDARY = "low-voltage secondary"


@dataclass(frozen=True)
class Roles:
    substation: str
    live_buses: tuple[str, ...]
    live_nodes: frozenset[int]
    candidates: tuple[str, ...]
    faultable: tuple[Branch, ...]
    links: tuple[tuple[str, str], ...]
    outgoing: tuple[str, ...]  # what leaves the substation for the feeder
    left_out: dict[str, str]
    base_volts: dict[str, float]


def assign_roles(circuit: Circuit, substation: str | None, secondaries: bool) -> Roles:
    live_nodes = find_live_nodes(circuit)
    every_bus = dict.fromkeys(bus for bus, _ in circuit.nodes)
    live = dict.fromkeys(circuit.nodes[node][0] for node in sorted(live_nodes))
    closed = [branch for branch in circuit.branches if _conducts(branch, live_nodes)]
    graph = _graph(live, closed)
    volts = _base_volts(circuit, closed)
    switches = {branch: reason for branch in circuit.branches if (reason := branch.switch_reason())}
    lines = [branch for branch in closed if branch.span and branch not in switches]
    if not lines:
        raise InputError(
            "The circuit has no line in service, other than switches, so nothing can be faulted."
        )

    if substation is None:
        substation = _guess_substation(circuit, graph, closed, lines, volts)
    else:
        substation = known("live bus for the substation", substation, live)
    feeder = _downstream(circuit, graph, substation)
    unused = {bus: UPSTREAM if bus in live else _DEAD for bus in every_bus if bus not in feeder}
    if not secondaries and volts[substation] > _LOW_VOLTS:
        unused |= dict.fromkeys(_secondaries(graph, feeder, volts), _SECONDARY)

    reasons = {
        branch: _line_reason(circuit, branch, switches.get(branch), unused, live_nodes)
        for branch in circuit.branches
        if branch.span
    }
    faultable = dict.fromkeys(branch for branch, reason in reasons.items() if not reason)
    if not faultable:
        raise InputError(
            f"No line downstream of bus {substation} can be faulted. Name a substation nearer the source, or "
            "include the low-voltage secondaries."
        )
    needed = {bus for branch in closed if branch not in switches for bus in branch.buses} | circuit.occupied
    for bus in _dead_ends(graph, needed | {substation}):
        unused.setdefault(bus, "dummy bus behind a switch")
    phased = {circuit.nodes[node][0] for node in live_nodes if circuit.nodes[node][1] <= 3}
    unused = dict.fromkeys(feeder - phased, "has no phase A, B or C") | unused

    return Roles(
        substation=substation,
        live_buses=tuple(live),
        live_nodes=live_nodes,
        candidates=tuple(bus for bus in live if bus not in unused and bus != substation),
        faultable=tuple(faultable),
        links=tuple(dict.fromkeys(pair for b in closed if b not in faultable for pair in _pairs(b))),
        outgoing=tuple(b.name for b in closed if substation in b.buses and feeder.issuperset(b.buses)),
        left_out=dict.fromkeys(circuit.disabled_lines, "disabled")
        | {branch.name: reason for branch, reason in reasons.items() if reason}
        | {f"bus.{bus}": unused[bus] for bus in every_bus if bus in unused},
        base_volts={bus: volts.get(bus, circuit.sources[0].volts) for bus in every_bus},
    )


def _paths(branch: Branch) -> list[tuple[int, int]]:
    """The node pairs between which the branch carries power."""
    nodes = np.where(branch.closed, branch.nodes, GROUND).tolist()
    if branch.rated_volts:
        # An opened winding keeps its neutral closed.
        ends = [node for row in nodes if max(row[:-1]) != GROUND or row[0] != row[-1] for node in row]
        ends = [node for node in ends if node != GROUND]
        return [(ends[0], node) for node in ends[1:]]
    return [pair for pair in zip(nodes[0], nodes[1], strict=True) if GROUND not in pair]


def find_live_nodes(circuit: Circuit) -> frozenset[int]:
    supply = len(circuit.nodes)
    graph = nx.Graph([(supply, int(node)) for source in circuit.sources for node in source.nodes])
    graph.add_node(supply)
    graph.add_edges_from(pair for branch in circuit.branches for pair in _paths(branch))
    return frozenset(nx.node_connected_component(graph, supply) - {supply})


def _conducts(branch: Branch, live_nodes: frozenset[int]) -> bool:
    if branch.rated_volts and branch.closed[:, :-1].any(axis=1).sum() < 2:
        return False
    return any(node in live_nodes for node, _ in _paths(branch))


def _pairs(branch: Branch) -> list[tuple[str, str]]:
    fed = [bus for bus, row in zip(branch.buses, branch.closed.tolist(), strict=True) if any(row)]
    return [(fed[0], bus) for bus in fed[1:] if bus != fed[0]]


def _graph(buses: Iterable[str], branches: Iterable[Branch]) -> nx.Graph:
    graph = nx.Graph()
    graph.add_nodes_from(buses)
    graph.add_edges_from(pair for branch in branches for pair in _pairs(branch))
    return graph


def _base_volts(circuit: Circuit, closed: list[Branch]) -> dict[str, float]:
    """Nominal volts to ground, carried outward from the sources, since many files set no bases or too few."""
    at_bus = defaultdict(list)
    for branch in closed:
        for terminal, bus in enumerate(branch.buses):
            at_bus[bus].append((branch, terminal))
    volts = {source.bus: source.volts for source in circuit.sources}
    reached = list(volts)
    for bus in reached:
        for branch, near in at_bus[bus]:
            for far, other in enumerate(branch.buses):
                if other not in volts:
                    rated = branch.rated_volts
                    volts[other] = rated[far] if rated and rated[far] != rated[near] else volts[bus]
                    reached.append(other)
    return volts


def _line_reason(
    circuit: Circuit, line: Branch, switch: str | None, unused: dict[str, str], live_nodes: frozenset[int]
) -> str | None:
    """Why the line is not faulted, if it is not."""
    if not line.closed.all():
        return "a conductor is open" if _paths(line) else "open"
    if reason := switch or unused.get(line.buses[0]) or unused.get(line.buses[1]):
        return reason
    if line.buses[0] == line.buses[1]:
        return "both ends are on one bus"
    if not conductor_letters(circuit, line, live_nodes).strip("N"):
        return "carries no live phase"
    return None


def conductor_letters(circuit: Circuit, line: Branch, live_nodes: frozenset[int]) -> str:
    """A, B or C by the node number at the line's first bus; N for a neutral, dead or repeated conductor."""
    letters = ""
    for node in line.nodes[0].tolist():
        letter = {1: "A", 2: "B", 3: "C"}.get(circuit.nodes[node][1], "N") if node in live_nodes else "N"
        letters += "N" if letter in letters else letter
    return letters


def _guess_substation(
    circuit: Circuit, graph: nx.Graph, closed: list[Branch], lines: list[Branch], volts: dict[str, float]
) -> str:
    """The bus from which the first lines leave, secondaries and incoming transmission lines aside."""

    def head(counts: Callable[[float], bool]) -> str | None:
        counted = {line for line in lines if counts(volts[line.buses[0]])}
        ends = {bus for line in counted for bus in line.buses}
        station = _graph(graph, (branch for branch in closed if branch not in counted))
        for source in circuit.sources:
            routes = nx.single_source_shortest_path(station, source.bus)
            if exits := [route for bus, route in routes.items() if bus in ends]:
                shared = [stop[0] for stop in zip(*exits, strict=False) if len(set(stop)) == 1]
                # With a second way round, as in a ring bus, only an earlier bus has them all downstream.
                targets = {route[-1] for route in exits}
                return next(bus for bus in reversed(shared) if targets <= _downstream(circuit, graph, bus))
        return None

    bus = head(lambda level: _LOW_VOLTS < level < _TRANSMISSION_VOLTS)
    if bus is not None and volts[bus] < _TRANSMISSION_VOLTS:
        return bus
    return head(lambda level: level > _LOW_VOLTS) or head(lambda _: True) or circuit.sources[0].bus


def _downstream(circuit: Circuit, graph: nx.Graph, substation: str) -> set[str]:
    """The substation, and the buses that its source reaches only through it."""
    connected = nx.node_connected_component(graph, substation)
    source = next((source.bus for source in circuit.sources if source.bus in connected), substation)
    if source == substation:
        return connected
    return connected - nx.node_connected_component(nx.restricted_view(graph, [substation], []), source)


def _secondaries(graph: nx.Graph, feeder: set[str], volts: dict[str, float]) -> set[str]:
    """Low-voltage areas fed from one primary bus. One fed from several is part of the feeder."""
    low = {bus for bus in feeder if volts[bus] <= _LOW_VOLTS}
    areas = nx.Graph([(a, b) for a, b in graph.edges if a in low and b in low])
    areas.add_nodes_from(low)
    found: set[str] = set()
    for area in nx.connected_components(areas):
        if len({other for bus in area for other in graph[bus]} - area) == 1:
            found |= area
    return found


def _dead_ends(graph: nx.Graph, needed: set[str]) -> set[str]:
    """Buses that lead to nothing that is `needed`."""
    found: set[str] = set()
    waiting = [bus for bus in graph if bus not in needed]
    while waiting:
        bus = waiting.pop()
        onward = [other for other in graph[bus] if other not in found]
        if bus not in found and bus not in needed and len(onward) <= 1:
            found.add(bus)
            waiting += onward
    return found
