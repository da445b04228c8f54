"""On one engine context: settles each operating point, and solves its faults with its one factorisation."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from scipy import sparse

from pmubench.feeder import Feeder
from pmubench.feeder.opendss.engine import NotConvergedError, compiled
from pmubench.sensors import Layout
from pmubench.simulation.engine_flow import EngineFlow, SteadyState
from pmubench.simulation.faults import Faults
from pmubench.simulation.injections import Injections
from pmubench.simulation.inverters import losing_lock_at
from pmubench.simulation.iteration import Attempt, Grid, Outcome, solve_faults
from pmubench.simulation.linear import current_rows, metered
from pmubench.simulation.lines import Cuts, LineArrays
from pmubench.simulation.own_flow import take_over
from pmubench.simulation.points import Draw, OperatingPoint, Solved, Visit

# Accelerated first, then ever more cautious. Inverters too large for their feeder lose their lock sooner:
# the second figure is the share of its rated voltage below which none holds its current.
_ATTEMPTS = (
    (Attempt(6, 0.0, 60), 0),
    (Attempt(0, 0.5, 150), 0),
    (Attempt(6, 0.0, 60), 0.4),
    (Attempt(6, 0.0, 60), 0.8),
    (Attempt(0, 0.9, 600), 0.8),
)


def solve_visits(feeder: Feeder, layout: Layout, draw: Draw, visits: Sequence[Visit]) -> list[Solved | None]:
    """None for a visit whose operating point has no steady state.

    Where our own power flow finds none, the engine settles all the points afresh.
    """
    solver, points = _PointSolver(feeder, layout), [visit.point for visit in visits]
    faults = [visit.faults for visit in visits]
    with compiled(feeder.script) as dss, suppress(NotConvergedError):
        whole = EngineFlow(dss, feeder, draw)
        # The few points that the hours give would not pay for setting up our own power flow.
        own = None if draw.conditions.hourly else take_over(whole, points[0])
        return solver.solve(own.states(points), faults) if own else solver.solve_each(whole, points, faults)
    with compiled(feeder.script) as dss:
        return solver.solve_each(EngineFlow(dss, feeder, draw), points, faults)


class _PointSolver:
    """Solves faults at settled operating points, for what a layout's sensors follow."""

    def __init__(self, feeder: Feeder, layout: Layout) -> None:
        self._feeder, self._layout = feeder, layout
        self._per_unit = np.append(0, 1 / feeder.network.base_volts)
        ports = LineArrays.of(feeder).nodes + 1
        self._at_ports = np.full(ports[0].size, self._per_unit[ports].max())
        self._recorded = layout.nodes[layout.present & ~layout.following_currents]

    def solve_each(
        self, flow: EngineFlow, points: list[OperatingPoint], faults: list[Faults]
    ) -> list[Solved | None]:
        """The engine holds one point at a time."""
        pairs = zip(flow.states(points), faults, strict=True)
        return [None if state is None else self.solve([state], [own])[0] for state, own in pairs]

    def solve(self, states: list[SteadyState], faults: list[Faults]) -> list[Solved | None]:
        """Each step is taken for all points in turn. Its code then stays in the processor's cache."""
        meters = [current_rows(self._feeder, self._layout, state.lines, state.feed) for state in states]
        grids = list(map(self._grid, states, meters))
        cuts = [Cuts.of(state.lines, own, state.volts) for state, own in zip(states, faults, strict=True)]
        outcomes = list(map(_with_retries, grids, [state.injections for state in states], cuts))
        return list(map(self._phasors, faults, meters, grids, cuts, outcomes))

    def _grid(self, state: SteadyState, meters: sparse.csr_array) -> Grid:
        ends, wanted = state.injections.ends, 1 + np.concatenate([self._recorded, meters.indices])
        per_unit = np.append(self._per_unit[ends].max(axis=1), self._at_ports)
        return Grid(state.factors, state.volts, ends, per_unit, wanted)

    def _phasors(
        self, faults: Faults, meters: sparse.csr_array, grid: Grid, cuts: Cuts, outcome: Outcome
    ) -> Solved:
        layout, recorded = self._layout, len(self._recorded)
        volts = np.vstack([grid.before[grid.wanted], outcome.volts])
        at_buses, currents = volts[:, :recorded], _row_sums(meters.data * volts[:, recorded:], meters.indptr)
        through = metered(self._feeder, layout, faults.line, cuts.ends.reshape(len(faults), -1) - 1)
        currents[1:] += np.einsum("fp,fpc->fc", outcome.drawn, through)
        present, is_current = layout.present, layout.following_currents
        table = np.empty((len(volts), present.sum()), complex)
        table[:, is_current[present]] = currents[:, present[is_current]]
        table[:, ~is_current[present]] = at_buses
        return Solved(table[0], table[1:], outcome.converged)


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
