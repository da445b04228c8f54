"""Works out the part that each bus and line plays: substation, feeder, switch, secondary or dead."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from math import sqrt

import networkx as nx

from pmubench.errors import InputError, known
from pmubench.feeder.opendss.circuit import Branch, Circuit
from pmubench.feeder.opendss.nominal import autotransformer_buses, nominal_volts
from pmubench.feeder.opendss.supply import LEAST_VOLTS, Supply
from pmubench.feeder.record import UPSTREAM

_LOW_VOLTS = 1000 / sqrt(3) * 1.001  # to ground; up to 1 kV between phases is low voltage
_TRANSMISSION_VOLTS = 50_000 / sqrt(3)

_DEAD = "not connected to a source"
_STRAY = "has a voltage, but no path to a voltage source"
_NO_PHASE = "has no phase A, B or C"
_SECONDARY = "low-voltage secondary"


@dataclass(frozen=True)
class Roles:
    substation: str
    live_buses: tuple[str, ...]
    candidates: tuple[str, ...]
    faultable: dict[Branch, str]  # with `Line.conductors`
    links: tuple[tuple[str, str], ...]
    outgoing: tuple[str, ...]  # what leaves the substation for the feeder
    left_out: dict[str, str]
    base_volts: dict[str, float]


def assign_roles(circuit: Circuit, supply: Supply, substation: str | None, secondaries: bool) -> Roles:
    every_bus = dict.fromkeys(bus for bus, _ in circuit.nodes)
    live = dict.fromkeys(circuit.nodes[node][0] for node in sorted(supply.live))
    closed = [branch for branch in circuit.branches if _conducts(branch, supply)]
    graph = _graph(live, closed)
    volts = nominal_volts(circuit, supply, closed)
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
    unused = _dead_buses(circuit, live) | {bus: UPSTREAM for bus in live if bus not in feeder}
    if not secondaries and volts[substation] > _LOW_VOLTS:
        unused |= dict.fromkeys(_secondaries(graph, feeder, volts), _SECONDARY)

    inside = _inside_regulators(circuit, supply, lines) - {substation}
    phases = _phase_letters(circuit, supply, inside)
    letters = {line: _conductor_letters(line, phases) for line in circuit.branches if line.span}
    reasons = {line: _line_reason(line, switches.get(line), unused, letters[line]) for line in letters}
    faultable = {line: letters[line] for line, reason in reasons.items() if not reason}
    if not faultable:
        raise InputError(
            f"No line downstream of bus {substation} can be faulted. Name a substation nearer the source, or "
            "include the low-voltage secondaries."
        )
    needed = {bus for branch in closed if branch not in switches for bus in branch.buses} | circuit.occupied
    for bus in _dead_ends(graph, needed | {substation}):
        unused.setdefault(bus, "dummy bus behind a switch")
    phased = {circuit.nodes[node][0] for node in supply.live if circuit.nodes[node][1] <= 3}
    unused = dict.fromkeys(inside, "inside a regulator") | dict.fromkeys(feeder - phased, _NO_PHASE) | unused

    return Roles(
        substation=substation,
        live_buses=tuple(live),
        candidates=tuple(bus for bus in live if bus not in unused and bus != substation),
        faultable=faultable,
        links=tuple(
            dict.fromkeys(
                pair for b in closed if b not in faultable for pair in _pairs(b) if live.keys() >= set(pair)
            )
        ),
        outgoing=tuple(b.name for b in closed if substation in b.buses and feeder.issuperset(b.buses)),
        left_out=dict.fromkeys(circuit.disabled_lines, "disabled")
        | {branch.name: reason for branch, reason in reasons.items() if reason}
        | {f"bus.{bus}": unused[bus] for bus in every_bus if bus in unused},
        base_volts={bus: volts.get(bus, circuit.sources[0].volts) for bus in every_bus},
    )


def _conducts(branch: Branch, supply: Supply) -> bool:
    """Whether it joins live buses, or is a live line."""
    terminals = supply.live_terminals(branch)
    return bool(branch.span and terminals) or len({branch.buses[terminal] for terminal in terminals}) > 1


def _inside_regulators(circuit: Circuit, supply: Supply, lines: list[Branch]) -> set[str]:
    """The buses that only serve to wire a transformer's windings in series."""
    whole = {branch.buses[0] for branch in circuit.branches if len(set(branch.buses)) == 1}
    in_use = circuit.occupied | {bus for line in lines for bus in line.buses}
    return (autotransformer_buses(circuit, supply) & whole) - in_use


def _pairs(branch: Branch) -> list[tuple[str, str]]:
    fed = [bus for bus, row in zip(branch.buses, branch.closed.tolist(), strict=True) if any(row)]
    return [(fed[0], bus) for bus in fed[1:] if bus != fed[0]]


def _graph(buses: Iterable[str], branches: Iterable[Branch]) -> nx.Graph:
    graph = nx.Graph()
    graph.add_nodes_from(buses)
    pairs = (pair for branch in branches for pair in _pairs(branch))
    graph.add_edges_from([(near, far) for near, far in pairs if near in graph and far in graph])
    return graph


def _dead_buses(circuit: Circuit, live: Collection[str]) -> dict[str, str]:
    """Each bus that is not live, and the reason to give."""
    dead = [
        (bus, number, volts)
        for (bus, number), volts in zip(circuit.nodes, circuit.voltages, strict=True)
        if bus not in live
    ]
    reasons = {bus: _NO_PHASE for bus, _, _ in dead}
    reasons |= {bus: _DEAD for bus, number, _ in dead if number <= 3}
    return reasons | {bus: _STRAY for bus, number, volts in dead if number <= 3 and abs(volts) > LEAST_VOLTS}


def _line_reason(line: Branch, switch: str | None, unused: dict[str, str], letters: str) -> str | None:
    """Why the line is not faulted, if it is not."""
    if not line.closed.all():
        return "a conductor is open" if line.conductors() else "open"
    if reason := switch or unused.get(line.buses[0]) or unused.get(line.buses[1]):
        return reason
    if line.buses[0] == line.buses[1]:
        return "both ends are on one bus"
    return None if letters.strip("N") else "carries no live phase"


def _phase_letters(circuit: Circuit, supply: Supply, inside: set[str]) -> dict[int, str]:
    """Of each live node: by its number, or else by that of the first node 1, 2 or 3 on its conductor.

    The nodes of the buses `inside` a regulator are numbered by terminal, and not by phase.
    """
    own = {
        node: "ABC"[number - 1]
        for node, (bus, number) in enumerate(circuit.nodes)
        if node in supply.live and number <= 3 and bus not in inside
    }
    of_conductor = {supply.conductor[node]: own[node] for node in reversed(own)}
    return {node: of_conductor.get(supply.conductor[node], "N") for node in supply.live} | own


def _conductor_letters(line: Branch, phases: dict[int, str]) -> str:
    """The phase of each conductor at the line's first bus; N for a neutral, dead or repeated one."""
    letters = ""
    for node in line.nodes[0].tolist():
        letter = phases.get(node, "N")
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
