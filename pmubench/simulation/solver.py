"""Solves many faults on all cores, with one factorisation for each operating point."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pmubench.errors import InputError
from pmubench.feeder import Feeder
from pmubench.feeder.opendss.circuit import read_feed
from pmubench.feeder.opendss.engine import Engine, NotConvergedError, compiled, settle
from pmubench.progress import bar
from pmubench.sensors import Layout
from pmubench.simulation.events import Events
from pmubench.simulation.faults import Faults
from pmubench.simulation.iteration import engine_access, solve_faults
from pmubench.simulation.linear import metered
from pmubench.simulation.lines import Cuts, LineArrays
from pmubench.simulation.points import Draw, OperatingPoint, PointSetter
from pmubench.workers import in_threads

MOST_BYTES = 16 * 2**30

# Each task starts from a fresh circuit and has a fixed size, so the number of workers changes no bit.
_FAULTS_A_TASK = 1000
# (earlier steps used, damping, most iterations): accelerated first, then ever more cautious.
_ATTEMPTS = ((6, 0.0, 60), (0, 0.5, 150), (0, 0.9, 600))


def solve(
    feeder: Feeder,
    faults: Faults,
    points: Sequence[OperatingPoint],
    point: np.ndarray,
    layout: Layout,
    draw: Draw,
) -> Events:
    """Solve each fault at `points[point[fault]]`, and record what the layout's sensors follow."""
    network = _Recorder(feeder, layout)
    columns = int(layout.present.sum())
    if 16 * len(faults) * columns > MOST_BYTES:
        raise InputError(
            f"{len(faults):,} faults at {len(layout.sensors):,} buses would take over {MOST_BYTES >> 30} GB. "
            "Name the buses to record, or simulate fewer faults."
        )
    tasks = _tasks(point)
    visits = [rows for task in tasks for rows in task]
    visit = np.empty(len(faults), np.int64)
    for index, rows in enumerate(visits):
        visit[rows] = index
    before, during = np.zeros((len(visits), columns), complex), np.empty((len(faults), columns), complex)
    solved = np.zeros(len(faults), bool)

    def run(task: list[np.ndarray]) -> None:
        with compiled(feeder.script) as dss:
            settle(dss)
            setter = PointSetter(dss, feeder, draw)
            for rows in task:
                lines = setter.set(points[point[rows[0]]])
                try:
                    settle(dss, controls=draw.conditions.taps == "settled")
                except NotConvergedError:  # its faults count as unsolved; the next point needs a sound start
                    dss.YMatrix.SolutionInitialized(False)
                else:
                    before[visit[rows[0]]], during[rows], solved[rows] = network.solve(
                        dss, faults[rows], lines
                    )
                advance(len(rows))

    with bar(f"Simulating {len(faults):,} {draw.part} faults on {feeder.name}", len(faults)) as advance:
        in_threads(run, tasks)
    kept = slice(None) if solved.all() else solved
    origin = draw.conditions, draw.seed, draw.part
    return Events(feeder, *origin, layout, faults[kept], visit[kept], before, during[kept], faults[~solved])


def _tasks(point: np.ndarray) -> list[list[np.ndarray]]:
    """The faults' rows, by task and within a task by operating point."""
    order = np.argsort(point, kind="stable")
    tasks = [order[start : start + _FAULTS_A_TASK] for start in range(0, len(order), _FAULTS_A_TASK)]
    return [np.split(rows, np.flatnonzero(np.diff(point[rows])) + 1) for rows in tasks]


@dataclass(frozen=True, eq=False)
class _Recorder:
    feeder: Feeder
    layout: Layout

    def solve(
        self, dss: Engine, faults: Faults, lines: LineArrays
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At the engine's present point: the columns before and during the faults, and which converged."""
        network, layout = self.feeder.network, self.layout
        is_current = layout.following_currents
        feed = self._current_rows(dss)
        fed, recorded = np.unique(feed.indices), layout.nodes[layout.present & ~is_current]
        wanted = 1 + np.concatenate([recorded, fed])
        buffers, inject, factorised = engine_access(dss)
        cuts = Cuts.of(lines, faults, buffers.volts)
        per_unit = np.append(0, 1 / network.base_volts)

        volts, drawn = np.empty((len(faults), len(wanted)), complex), np.empty_like(cuts.idle)
        solved = np.zeros(len(faults), bool)
        for attempt in _ATTEMPTS:
            if len(rows := np.flatnonzero(~solved)):
                problem = buffers, inject, factorised, per_unit, cuts.only(rows), wanted
                volts[rows], drawn[rows], solved[rows] = solve_faults(*problem, *attempt)

        at_buses, near = np.split(np.vstack([buffers.volts[wanted], volts]), [len(recorded)], axis=1)
        currents = near @ feed[:, fed].toarray().T
        ports = cuts.ends.reshape(len(faults), -1) - 1
        currents[1:] += np.einsum("fp,fpc->fc", drawn, metered(self.feeder, layout, faults.line, ports))
        table = np.empty((len(currents), layout.present.sum()), complex)
        table[:, is_current[layout.present]] = currents[:, layout.present[is_current]]
        table[:, ~is_current[layout.present]] = at_buses
        return table[0], table[1:], solved

    def _current_rows(self, dss: Engine) -> sparse.csr_array:
        """(current channels, nodes): times the volts, their amperes at the engine's present point."""
        network = self.feeder.network
        rows = [
            read_feed(
                dss, network.nodes, group.bus, (f"line.{group.line}",) if group.line else network.outgoing
            )
            for group in self.layout.groups
            if group.follows_current
        ]
        return rows[0] if len(rows) == 1 else sparse.vstack(rows, "csr")
