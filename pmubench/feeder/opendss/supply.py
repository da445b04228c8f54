"""Which nodes the sources supply, found by solving the network with no load.

A solve needs no rule for each kind of element or winding. Loads, DERs and capacitance to ground are left
out of it, because they put a voltage on conductors that nothing supplies and hide it on overloaded ones.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from pmubench.errors import InputError
from pmubench.feeder.opendss.circuit import Branch, Circuit, assembled
from pmubench.feeder.record import GROUND

LEAST_VOLTS = 20.0  # below any supply, and above what an unloaded network induces

# A leak to ground at every node brings the floating ones to zero.
_LEAK_SIEMENS = 1e-8
_LEAK_SHARE = 1e-12  # of the node's own admittance, so that round-off beside a switch does not lose it
_NEUTRAL_SHARE = 0.1  # of the highest voltage at a bus
_BACKFED_SHARE = 0.6  # a delta winding holds an opened phase at half its voltage


@dataclass(frozen=True, eq=False)
class Supply:
    volts: np.ndarray  # (nodes,) magnitudes with no load
    live: frozenset[int]  # the nodes that a source holds at a phase's voltage
    conductor: np.ndarray  # (nodes,) one label for all nodes that lines, switches and reactors join

    def live_terminals(self, branch: Branch) -> list[int]:
        """The terminals through which the branch takes or gives power."""
        if not branch.winding_volts:
            return [0, 1] if any(self.live.issuperset(pair) for pair in branch.conductors()) else []
        closed = [any(row[: branch.phases]) for row in branch.closed.tolist()]  # a neutral is never opened
        return [n for n, nodes in enumerate(branch.nodes.tolist()) if closed[n] and self.live & set(nodes)]


def find_supply(circuit: Circuit) -> Supply:
    volts, conductor = _no_load_volts(circuit), _conductors(circuit)
    _, bus = np.unique([name for name, _ in circuit.nodes], return_inverse=True)
    highest = np.zeros(len(volts))
    np.maximum.at(highest, bus, volts)
    share = volts / np.maximum(highest[bus], LEAST_VOLTS)

    at_open_ends = [node for branch in circuit.branches for node in _open_ends(branch)]
    backfed = np.isin(conductor, [conductor[node] for node in at_open_ends if share[node] < _BACKFED_SHARE])
    live = (volts > LEAST_VOLTS) & (share > _NEUTRAL_SHARE) & ~backfed
    return Supply(volts, frozenset(np.flatnonzero(live).tolist()), conductor)


def _no_load_volts(circuit: Circuit) -> np.ndarray:
    size = len(circuit.nodes)
    admittance = assembled(_unloaded_elements(circuit), size)
    leak = np.maximum(_LEAK_SIEMENS, _LEAK_SHARE * abs(admittance.diagonal()))
    amperes = np.zeros(size + 1, complex)  # the last is GROUND
    for source in circuit.sources:
        np.add.at(amperes, source.nodes.ravel(), source.short_circuit_amperes())
    try:
        return abs(splu((admittance + sparse.diags_array(leak)).tocsc()).solve(amperes[:size]))
    except RuntimeError:
        raise InputError("The circuit has an element of zero or infinite impedance or rating.") from None


def _unloaded_elements(circuit: Circuit) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The nodes and admittance matrix of each element that can carry a supply."""
    for source in circuit.sources:
        yield source.nodes, source.admittance
    for branch in circuit.branches:
        if branch.span:
            count, closed = branch.nodes.shape[1], branch.closed[0] & branch.closed[1]
            across = branch.admittance[:count, count:] * closed * closed[:, None]
            near_end = np.hstack([-across, across])
            yield branch.nodes, np.vstack([near_end, -near_end])
        else:
            yield branch.nodes, branch.admittance


def _conductors(circuit: Circuit) -> np.ndarray:
    wires = (branch for branch in circuit.branches if branch.is_wire)
    pairs = np.array([pair for branch in wires for pair in branch.conductors()], int).reshape(-1, 2)
    joints = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(circuit.nodes),) * 2)
    return connected_components(joints, directed=False)[1]


def _open_ends(branch: Branch) -> list[int]:
    if not branch.is_wire or branch.closed.all():
        return []
    ends = branch.nodes[:, ~branch.closed.all(axis=0)]
    return ends[ends != GROUND].tolist()
