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
    with compiled(feeder.script) as dss:
        reuse_factors(dss)
        settle(dss)
        reader, setter = InjectionReader(dss, draw.conditions), PointSetter(dss, feeder, draw)
        solver = _PointSolver(dss, feeder, layout)
        for visit in visits:
            lines = setter.set(visit.point)
            if _steady(dss, least_volts, controls=draw.conditions.taps == "settled"):
                with reader.at_point(setter.stream(visit.point, "inverters")) as injections:
                    yield solver.solve(lines, injections, visit.faults)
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


class _PointSolver:
    """Solves faults at the operating point that the engine holds, for what a layout's sensors follow."""

    def __init__(self, dss: Engine, feeder: Feeder, layout: Layout) -> None:
        self._dss, self._feeder, self._layout = dss, feeder, layout
        self._earthing = _earthing(feeder.network)
        self._per_unit = np.append(0, 1 / feeder.network.base_volts)
        self._recorded = layout.nodes[layout.present & ~layout.following_currents]

    def solve(self, lines: LineArrays, injections: Injections, faults: Faults) -> Solved:
        feeder, layout, network = self._feeder, self._layout, self._feeder.network
        feed = read_feed(self._dss, network.nodes, feeder.substation, network.outgoing)
        meters = current_rows(feeder, layout, lines, feed)
        grid = self._grid(lines, injections, wanted=1 + np.concatenate([self._recorded, meters.indices]))
        cuts = Cuts.of(lines, faults, grid.before)
        volts, drawn, converged = _with_retries(grid, injections, cuts)

        volts, recorded = np.vstack([grid.before[grid.wanted], volts]), len(self._recorded)
        at_buses, currents = volts[:, :recorded], _row_sums(meters.data * volts[:, recorded:], meters.indptr)
        ports = cuts.ends.reshape(len(faults), -1) - 1
        currents[1:] += np.einsum("fp,fpc->fc", drawn, metered(feeder, layout, faults.line, ports))
        table, is_current = np.empty((len(volts), layout.present.sum()), complex), layout.following_currents
        table[:, is_current[layout.present]] = currents[:, layout.present[is_current]]
        table[:, ~is_current[layout.present]] = at_buses
        return Solved(table[0], table[1:], converged)

    def _grid(self, lines: LineArrays, injections: Injections, wanted: np.ndarray) -> Grid:
        admittance = sparse.csc_array(
            self._dss.YMatrix.getYsparse(False), self._feeder.network.admittance.shape
        )
        if self._earthing is not None:
            admittance += self._earthing
        ends, ports = injections.ends, lines.nodes[0].size
        at_ports = np.full(ports, self._per_unit[lines.nodes + 1].max())
        per_unit = np.append(self._per_unit[ends].max(axis=1), at_ports)
        return Grid(Factors.of(admittance), injections.engine.volts.copy(), ends, per_unit, wanted)


def _earthing(network: Network) -> sparse.dia_array | None:
    """A siemens to ground at each node that no source reaches, where the matrix may be singular."""
    if network.voltages.all():
        return None
    _, island = connected_components(network.admittance != 0, directed=False)
    return sparse.diags_array(1.0 * ~np.isin(island, island[network.voltages != 0]))


def _row_sums(terms: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(cases, rows) from the (cases, entries) of a matrix in compressed rows."""
    sums, filled = np.zeros((len(terms), len(starts) - 1), complex), starts[1:] > starts[:-1]
    sums[:, filled] = np.add.reduceat(terms, starts[:-1][filled], axis=1)
    return sums


def _with_retries(grid: Grid, injections: Injections, cuts: Cuts) -> Outcome:
    (first, _), *retries = _ATTEMPTS
    outcome = solve_faults(grid, injections, cuts, first)
    for attempt, lock_lost in retries:
        if outcome.converged.all():
            break
        rows = np.flatnonzero(~outcome.converged)
        legs = losing_lock_at(injections.legs, lock_lost) if lock_lost else injections.legs
        retried = solve_faults(grid, injections._replace(legs=legs), cuts.only(rows), attempt)
        for column, values in zip(outcome, retried, strict=True):
            column[rows] = values
    return outcome
