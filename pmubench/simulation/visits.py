"""On one engine context: settles each operating point, and solves its faults with its one factorisation."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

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
from pmubench.simulation.own_flow import OwnFlow, quickest_flow
from pmubench.simulation.points import Draw, Solved, Visit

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
    """None for a visit whose operating point has no steady state."""
    solver = _PointSolver(feeder, layout)
    if not draw.conditions.hourly:  # so few points would not pay for setting up our own power flow
        with compiled(feeder.script) as dss, suppress(NotConvergedError):
            return list(
                solver.solve_all(quickest_flow(EngineFlow(dss, feeder, draw), visits[0].point), visits)
            )
    with compiled(feeder.script) as dss:
        return list(solver.solve_all(EngineFlow(dss, feeder, draw), visits))


class _PointSolver:
    """Solves faults at settled operating points, for what a layout's sensors follow."""

    def __init__(self, feeder: Feeder, layout: Layout) -> None:
        self._feeder, self._layout = feeder, layout
        self._per_unit = np.append(0, 1 / feeder.network.base_volts)
        ports = LineArrays.of(feeder).nodes + 1
        self._at_ports = np.full(ports[0].size, self._per_unit[ports].max())
        self._recorded = layout.nodes[layout.present & ~layout.following_currents]

    def solve_all(self, flow: EngineFlow | OwnFlow, visits: Sequence[Visit]) -> Iterator[Solved | None]:
        for visit, state in zip(visits, flow.states([visit.point for visit in visits]), strict=True):
            yield None if state is None else self._solve(state, visit.faults)

    def _solve(self, state: SteadyState, faults: Faults) -> Solved:
        feeder, layout, lines, injections = self._feeder, self._layout, state.lines, state.injections
        meters = current_rows(feeder, layout, lines, state.feed)
        grid = self._grid(state, wanted=1 + np.concatenate([self._recorded, meters.indices]))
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

    def _grid(self, state: SteadyState, wanted: np.ndarray) -> Grid:
        ends = state.injections.ends
        per_unit = np.append(self._per_unit[ends].max(axis=1), self._at_ports)
        return Grid(state.factors, state.volts, ends, per_unit, wanted)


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
