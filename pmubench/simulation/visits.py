"""On one engine context: settles each operating point, and solves its faults with its one factorisation."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pmubench.feeder import Feeder
from pmubench.feeder.opendss.circuit import read_feed
from pmubench.feeder.opendss.engine import (
    Engine,
    NotConvergedError,
    compiled,
    node_volts,
    reuse_factors,
    settle,
)
from pmubench.feeder.record import Network
from pmubench.sensors import Layout
from pmubench.simulation.factors import Factors
from pmubench.simulation.faults import Faults
from pmubench.simulation.injections import InjectionReader, Injections
from pmubench.simulation.inverters import losing_lock_at
from pmubench.simulation.iteration import Attempt, Grid, Outcome, solve_faults
from pmubench.simulation.linear import current_rows, metered
from pmubench.simulation.lines import Cuts, LineArrays
from pmubench.simulation.points import Draw, PointSetter, Solved, Visit

# Accelerated first, then ever more cautious. Inverters too large for their feeder lose their lock sooner:
# the second figure is the share of its rated voltage below which none holds its current.
_ATTEMPTS = (
    (Attempt(6, 0.0, 60), 0),
    (Attempt(0, 0.5, 150), 0),
    (Attempt(6, 0.0, 60), 0.4),
    (Attempt(6, 0.0, 60), 0.8),
    (Attempt(0, 0.9, 600), 0.8),
)
_COLLAPSED = 0.5  # of a live node's voltage in the snapshot


def solve_visits(
    feeder: Feeder, layout: Layout, draw: Draw, visits: Sequence[Visit]
) -> Iterator[Solved | None]:
    """None for a visit whose operating point has no steady state."""
    network = feeder.network
    nominal = np.abs(network.voltages)
    least_volts = np.where(nominal > _COLLAPSED * network.base_volts, _COLLAPSED * nominal, 0)
    earthing = _earthing(network)
    with compiled(feeder.script) as dss:
        reuse_factors(dss)
        settle(dss)
        reader, setter = InjectionReader(dss, draw.conditions), PointSetter(dss, feeder, draw)
        for visit in visits:
            lines = setter.set(visit.point)
            if _steady(dss, least_volts, controls=draw.conditions.taps == "settled"):
                feed = read_feed(dss, network.nodes, feeder.substation, network.outgoing)
                factors = Factors.of(_admittance(dss, earthing))
                with reader.at_point(setter.stream(visit.point, "inverters")) as injections:
                    yield _solve(feeder, layout, feed, lines, factors, injections, visit.faults)
            else:
                dss.YMatrix.SolutionInitialized(False)  # the next point needs a sound start
                yield None


def _earthing(network: Network) -> sparse.dia_array | None:
    """A siemens to ground at each node that no source reaches, where the matrix may be singular."""
    if network.voltages.all():
        return None
    _, island = connected_components(network.admittance != 0, directed=False)
    return sparse.diags_array(1.0 * ~np.isin(island, island[network.voltages != 0]))


def _admittance(dss: Engine, earthing: sparse.dia_array | None) -> sparse.csc_array:
    admittance = sparse.csc_array(dss.YMatrix.getYsparse(False), shape=(dss.Circuit.NumNodes(),) * 2)
    return admittance if earthing is None else admittance + earthing


def _steady(dss: Engine, least_volts: np.ndarray, controls: bool) -> bool:
    """Settle the operating point. Controls that hunt stay where they stopped, as a fault might find them."""
    for acting in (controls, False):
        with suppress(NotConvergedError):
            settle(dss, acting)
            return bool(np.all(np.abs(node_volts(dss)) >= least_volts))
        dss.YMatrix.SolutionInitialized(False)
    return False


def _solve(
    feeder: Feeder,
    layout: Layout,
    feed: sparse.csr_array,
    lines: LineArrays,
    factors: Factors,
    injections: Injections,
    faults: Faults,
) -> Solved:
    is_current = layout.following_currents
    meters = current_rows(feeder, layout, lines, feed)
    fed = np.unique(meters.indices)
    recorded = layout.nodes[layout.present & ~is_current]
    wanted = 1 + np.concatenate([recorded, fed])
    before = injections.engine.volts.copy()
    cuts = Cuts.of(lines, faults, before)
    nodes = injections.engine.nodes
    ends = np.vstack([injections.legs["ends"], np.column_stack([nodes, 0 * nodes])])
    per_unit = np.append(0, 1 / feeder.network.base_volts)
    per_unit = np.append(
        per_unit[ends].max(axis=1), np.full(cuts.idle.shape[1], per_unit[lines.nodes + 1].max())
    )
    volts, drawn, converged = _with_retries(Grid(factors, before, ends, per_unit, wanted), injections, cuts)

    at_buses, near = np.split(np.vstack([before[wanted], volts]), [len(recorded)], axis=1)
    at_nodes = np.zeros((meters.shape[1], len(near)), complex)
    at_nodes[fed] = near.T
    currents = (meters @ at_nodes).T
    ports = cuts.ends.reshape(len(faults), -1) - 1
    currents[1:] += np.einsum("fp,fpc->fc", drawn, metered(feeder, layout, faults.line, ports))
    table = np.empty((len(currents), layout.present.sum()), complex)
    table[:, is_current[layout.present]] = currents[:, layout.present[is_current]]
    table[:, ~is_current[layout.present]] = at_buses
    return Solved(table[0], table[1:], converged)


def _with_retries(grid: Grid, injections: Injections, cuts: Cuts) -> Outcome:
    (first, _), *retries = _ATTEMPTS
    outcome = solve_faults(grid, injections, cuts, first)
    for attempt, lock_lost in retries:
        if len(rows := np.flatnonzero(~outcome.converged)):
            legs = losing_lock_at(injections.legs, lock_lost) if lock_lost else injections.legs
            retried = solve_faults(grid, injections._replace(legs=legs), cuts.only(rows), attempt)
            for column, values in zip(outcome, retried, strict=True):
                column[rows] = values
    return outcome
