"""On one engine context: settles each operating point, and solves its faults with its one factorisation."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pmubench.feeder import Feeder
from pmubench.feeder.opendss.circuit import read_feed
from pmubench.feeder.opendss.engine import Engine, NotConvergedError, compiled, node_volts, settle
from pmubench.sensors import Layout
from pmubench.simulation.faults import Faults
from pmubench.simulation.inverters import InverterModels, Inverters
from pmubench.simulation.iteration import engine_access, solve_faults
from pmubench.simulation.linear import current_rows, metered
from pmubench.simulation.lines import Cuts, LineArrays
from pmubench.simulation.points import Draw, PointSetter, Solved, Visit


class _Attempt(NamedTuple):
    depth: int  # earlier steps used
    damping: float
    iterations: int
    lock_lost: float = 0  # of its rated voltage: below this no inverter holds its current


# Accelerated first, then ever more cautious. Inverters too large for their feeder lose their lock sooner.
_ATTEMPTS = (
    _Attempt(6, 0.0, 60),
    _Attempt(0, 0.5, 150),
    _Attempt(6, 0.0, 60, lock_lost=0.4),
    _Attempt(6, 0.0, 60, lock_lost=0.8),
    _Attempt(0, 0.9, 600, lock_lost=0.8),
)
_COLLAPSED = 0.5  # of a live node's voltage in the snapshot


def solve_visits(
    feeder: Feeder, layout: Layout, draw: Draw, visits: Sequence[Visit]
) -> Iterator[Solved | None]:
    """None for a visit whose operating point has no steady state."""
    network = feeder.network
    nominal = np.abs(network.voltages)
    least_volts = np.where(nominal > _COLLAPSED * network.base_volts, _COLLAPSED * nominal, 0)
    with compiled(feeder.script) as dss:
        settle(dss)
        inverters, setter = InverterModels(dss, draw.conditions), PointSetter(dss, feeder, draw)
        for visit in visits:
            lines = setter.set(visit.point)
            if _steady(dss, least_volts, controls=draw.conditions.taps == "settled"):
                feed = read_feed(dss, network.nodes, feeder.substation, network.outgoing)
                with inverters.taken_over(setter.stream(visit.point, "inverters")) as limited:
                    yield _solve(dss, feeder, layout, feed, lines, limited, visit.faults)
            else:
                dss.YMatrix.SolutionInitialized(False)  # the next point needs a sound start
                yield None


def _steady(dss: Engine, least_volts: np.ndarray, controls: bool) -> bool:
    """Settle the operating point. Controls that hunt stay where they stopped, as a fault might find them."""
    for acting in (controls, False):
        with suppress(NotConvergedError):
            settle(dss, acting)
            return bool(np.all(np.abs(node_volts(dss)) >= least_volts))
        dss.YMatrix.SolutionInitialized(False)
    return False


def _solve(
    dss: Engine,
    feeder: Feeder,
    layout: Layout,
    feed: sparse.csr_array,
    lines: LineArrays,
    inverters: Inverters,
    faults: Faults,
) -> Solved:
    is_current = layout.following_currents
    meters = current_rows(feeder, layout, lines, feed)
    fed = np.unique(meters.indices)
    recorded = layout.nodes[layout.present & ~is_current]
    wanted = 1 + np.concatenate([recorded, fed])
    buffers, inject, factorised = engine_access(dss)
    cuts = Cuts.of(lines, faults, buffers.volts)
    per_unit = np.append(0, 1 / feeder.network.base_volts)

    volts, drawn = np.empty((len(faults), len(wanted)), complex), np.empty_like(cuts.idle)
    converged = np.zeros(len(faults), bool)
    for depth, damping, iterations, lock_lost in _ATTEMPTS:
        if len(rows := np.flatnonzero(~converged)):
            limited = inverters.losing_lock_at(lock_lost)
            problem = buffers, inject, factorised, limited, per_unit, cuts.only(rows), wanted
            volts[rows], drawn[rows], converged[rows] = solve_faults(*problem, depth, damping, iterations)

    at_buses, near = np.split(np.vstack([buffers.volts[wanted], volts]), [len(recorded)], axis=1)
    at_nodes = np.zeros((meters.shape[1], len(near)), complex)
    at_nodes[fed] = near.T
    currents = (meters @ at_nodes).T
    ports = cuts.ends.reshape(len(faults), -1) - 1
    currents[1:] += np.einsum("fp,fpc->fc", drawn, metered(feeder, layout, faults.line, ports))
    table = np.empty((len(currents), layout.present.sum()), complex)
    table[:, is_current[layout.present]] = currents[:, layout.present[is_current]]
    table[:, ~is_current[layout.present]] = at_buses
    return Solved(table[0], table[1:], converged)
