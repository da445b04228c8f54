"""What can be wrong with a base case that converges, in words that name the cause."""

from collections import defaultdict
from itertools import pairwise

import networkx as nx
import numpy as np

from pmubench.errors import listed
from pmubench.feeder.opendss.circuit import Branch, Circuit, read_load_watts
from pmubench.feeder.opendss.engine import Engine
from pmubench.feeder.opendss.load_ratings import LoadRating, rating_problem
from pmubench.feeder.opendss.roles import Roles
from pmubench.feeder.opendss.supply import Supply
from pmubench.feeder.record import GROUND

_COLLAPSED_PER_UNIT = 0.7
_DISPLACED_PER_UNIT = 1.3  # on another phase, it shows a floating neutral rather than a collapse
_MOST_UNACCOUNTED = 0.05  # of the substation's volt-amperes
_LEAST_WATTS = 100.0


def base_case_problem(
    dss: Engine, circuit: Circuit, supply: Supply, roles: Roles, ratings: list[LoadRating]
) -> str | None:
    return (
        _dead_source(circuit)
        or rating_problem(ratings)
        or _collapse(circuit, supply, roles)
        or _lost_load(dss, circuit, roles)
    )


def _dead_source(circuit: Circuit) -> str | None:
    for source in circuit.sources:
        if abs(source.frequency - circuit.frequency) > 1e-3:
            return (
                f"The source at bus {source.bus} is at {source.frequency:g} Hz and the solution at "
                f"{circuit.frequency:g} Hz, so it gives 0 V. Put `set defaultbasefrequency` before "
                "`new circuit`, and give every source that frequency."
            )
        if source.per_unit < _COLLAPSED_PER_UNIT:
            return f"The source at bus {source.bus} is set to {source.per_unit:g} pu. Set its pu near 1."
    return None


def _collapse(circuit: Circuit, supply: Supply, roles: Roles) -> str | None:
    per_unit: dict[str, dict[int, float]] = defaultdict(dict)  # by bus and node
    for line in roles.faultable:
        for node in supply.live.intersection(line.nodes.ravel().tolist()):
            bus = circuit.nodes[node][0]
            per_unit[bus][node] = abs(circuit.voltages[node]) / roles.base_volts[bus]
    sagging = [
        (level, bus)
        for bus, levels in per_unit.items()
        if max(levels.values()) < _DISPLACED_PER_UNIT
        for node, level in levels.items()
        if abs(circuit.voltages[node]) < _COLLAPSED_PER_UNIT * min(supply.volts[node], roles.base_volts[bus])
    ]
    if sagging:
        level, bus = min(sagging)
        return (
            f"The base case has collapsed: bus {bus} is at {level:.3f} pu. The lines' lengths may be in "
            "other units than their impedances (give each line `units=`), or the loads may be in watts."
        )
    level, bus = min((max(levels.values()), bus) for bus, levels in per_unit.items())
    if level < _COLLAPSED_PER_UNIT:
        return (
            f"The base case has collapsed: bus {bus} is at {level:.3f} pu, and is low even with no load. "
            "Check the source's basekv, and the kV, taps and connections of the transformers that feed it."
        )
    return None


def _lost_load(dss: Engine, circuit: Circuit, roles: Roles) -> str | None:
    """The lines that were kept, and the substation's three phases, must account for what it feeds."""
    power = _power_out(circuit, roles)
    allowed = max(_MOST_UNACCOUNTED * sum(map(abs, power.values())), _LEAST_WATTS)
    unmetered = {number: value.real for number, value in power.items() if number > 3}
    if abs(sum(unmetered.values())) > allowed:
        return (
            f"Bus {roles.substation} feeds {sum(unmetered.values()) / 1000:,.0f} kW from its nodes "
            f"{listed([str(number) for number in unmetered])}, and a substation measures only 1, 2 and 3. "
            "Name another bus as the substation."
        )
    dead = {bus for bus, _ in circuit.nodes}.difference(roles.live_buses)
    watts = read_load_watts(dss, circuit.nodes, dead) if dead else {}
    if sum(watts.values()) > allowed:
        return (
            f"{sum(watts.values()) / 1000:,.0f} kW is drawn at buses that no line, transformer or other "
            f"branch connects to a source, most of it at {max(watts, key=watts.__getitem__)}. "
            "Check for a converter or current source in series with the lines."
        )
    return None


def _power_out(circuit: Circuit, roles: Roles) -> dict[int, complex]:
    """The volt-amperes from the substation into the feeder, by node number."""
    volts = np.append(circuit.voltages, 0)
    power: dict[int, complex] = defaultdict(complex)
    for branch in (branch for branch in circuit.branches if branch.name in roles.outgoing):
        ends = branch.nodes.ravel()
        for node, amperes in zip(ends, branch.admittance @ volts[ends], strict=True):
            if node != GROUND and circuit.nodes[node][0] == roles.substation:
                power[circuit.nodes[node][1]] += volts[node] * amperes.conjugate()
    return power


def bypass_notes(circuit: Circuit, supply: Supply) -> list[str]:
    """A sentence for each regulator whose two sides are also joined by wire."""
    bypassed = [branch for branch in circuit.branches if _is_bypassed(branch, supply)]
    if not bypassed:
        return []
    wires = nx.Graph()
    for branch in (branch for branch in circuit.branches if branch.is_wire):
        wires.add_edges_from(branch.conductors(), name=branch.name)
    notes = []
    for regulator in bypassed:
        way = nx.shortest_path(wires, *regulator.nodes[:2, 0].tolist())
        first, *others = (wires.edges[step]["name"] for step in pairwise(way))
        loop = f"{first}, with {len(others)} more in series," if others else first
        notes.append(
            f"The {loop.replace('.', ' ', 1)} shorts the regulator {regulator.name.partition('.')[2]}, so "
            "any tap drives a current round the two. If that is a bypass, open it."
        )
    return notes


def _is_bypassed(branch: Branch, supply: Supply) -> bool:
    if not branch.name.startswith("transformer.") or not branch.closed.all():
        return False
    first, second = (
        [supply.conductor[node] if node in supply.live else None for node in winding]
        for winding in branch.nodes[:2].tolist()
    )
    return first == second and first[0] is not None and branch.buses[0] != branch.buses[1]
