"""Solves many faults on all cores, with one factorisation for each operating point."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pmubench.errors import InputError
from pmubench.feeder import Feeder
from pmubench.feeder.opendss.circuit import read_feed
from pmubench.feeder.opendss.engine import Engine, NotConvergedError, compiled, settle
from pmubench.progress import bar
from pmubench.simulation.events import Events, recorded_nodes
from pmubench.simulation.faults import Faults
from pmubench.simulation.iteration import engine_access, solve_faults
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
    buses: tuple[str, ...],
    draw: Draw,
) -> Events:
    """Solve each fault at `points[point[fault]]`, and record the buses."""
    network = _Recorder(feeder, LineArrays.of(feeder), recorded_nodes(feeder, buses))
    columns = 3 + len(network.recorded)
    if 16 * len(faults) * columns > MOST_BYTES:
        raise InputError(
            f"{len(faults):,} faults at {len(buses):,} buses would take over {MOST_BYTES >> 30} GB. "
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
                stretch = setter.set(points[point[rows[0]]])
                try:
                    settle(dss, controls=draw.conditions.taps == "settled")
                except NotConvergedError:  # its faults count as unsolved; the next point needs a sound start
                    dss.YMatrix.SolutionInitialized(False)
                else:
                    before[visit[rows[0]]], during[rows], solved[rows] = network.solve(
                        dss, faults[rows], stretch
                    )
                advance(len(rows))

    with bar(f"Simulating {len(faults):,} {draw.part} faults on {feeder.name}", len(faults)) as advance:
        in_threads(run, tasks)
    kept = slice(None) if solved.all() else solved
    origin = draw.conditions, draw.seed, draw.part
    return Events(feeder, *origin, buses, faults[kept], visit[kept], before, during[kept], faults[~solved])


def _tasks(point: np.ndarray) -> list[list[np.ndarray]]:
    """The faults' rows, by task and within a task by operating point."""
    order = np.argsort(point, kind="stable")
    tasks = [order[start : start + _FAULTS_A_TASK] for start in range(0, len(order), _FAULTS_A_TASK)]
    return [np.split(rows, np.flatnonzero(np.diff(point[rows])) + 1) for rows in tasks]


@dataclass(frozen=True, eq=False)
class _Recorder:
    feeder: Feeder
    lines: LineArrays
    recorded: np.ndarray  # network nodes

    def solve(
        self, dss: Engine, faults: Faults, stretch: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At the engine's present point: the columns before and during the faults, and which converged."""
        network, substation = self.feeder.network, self.feeder.substation
        feed = read_feed(dss, network.nodes, substation, network.outgoing)
        fed = np.unique(feed.indices)
        wanted = 1 + np.concatenate([self.recorded, fed])
        buffers, inject, factorised = engine_access(dss)
        cuts = Cuts.of(self.lines, faults, stretch, buffers.volts)
        per_unit = np.append(0, 1 / network.base_volts)

        volts, drawn = np.empty((len(faults), len(wanted)), complex), np.empty_like(cuts.idle)
        solved = np.zeros(len(faults), bool)
        for attempt in _ATTEMPTS:
            if len(rows := np.flatnonzero(~solved)):
                problem = buffers, inject, factorised, per_unit, cuts.only(rows), wanted
                volts[rows], drawn[rows], solved[rows] = solve_faults(*problem, *attempt)

        recorded, near = np.split(np.vstack([buffers.volts[wanted], volts]), [len(self.recorded)], axis=1)
        currents = near @ feed[:, fed].toarray().T
        # What a fault draws at the substation's end of a line passes straight through the PMU.
        ports = cuts.ends.reshape(len(faults), -1, 1)
        metered = (ports == 1 + network.phase_nodes(substation)) & (ports > 0)
        currents[1:] += (drawn[..., None] * metered).sum(axis=1)
        table = np.hstack([currents, recorded])
        return table[0], table[1:], solved
