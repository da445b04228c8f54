"""Solves many faults on all cores, in *tours*: visits to a few operating points, one after another."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from pmubench.errors import InputError
from pmubench.feeder import Feeder
from pmubench.feeder.opendss.engine_threads import on_engine_threads
from pmubench.progress import bar
from pmubench.sensors import Layout
from pmubench.simulation.events import Events
from pmubench.simulation.faults import Faults
from pmubench.simulation.points import Draw, OperatingPoint, Solved, Visit

MOST_BYTES = 16 * 2**30

# Each tour starts from a fresh circuit and has a fixed size, so the number of workers changes no bit.
_FAULTS_A_TOUR = 1000
_WORTH_A_PROCESS = 1e7  # faults times nodes: about three seconds on one core
_MOST_WITHOUT_STEADY_STATE = 0.1  # of the faults


def solve(
    feeder: Feeder,
    faults: Faults,
    points: Sequence[OperatingPoint],
    point: np.ndarray,
    layout: Layout,
    draw: Draw,
) -> Events:
    """Solve each fault at `points[point[fault]]`, and record what the layout's sensors follow."""
    columns = int(layout.present.sum())
    if 16 * len(faults) * columns > MOST_BYTES:
        raise InputError(
            f"{len(faults):,} faults at {len(layout.sensors):,} buses would take over {MOST_BYTES >> 30} GB. "
            "Name the buses to record, or simulate fewer faults."
        )
    tours = list(_tours(faults, points, point))
    visits = [visit for tour in tours for visit in tour]
    visit_of = np.empty(len(faults), np.int64)
    for number, visit in enumerate(visits):
        visit_of[visit.rows] = number
    before, during = np.zeros((len(visits), columns), complex), np.empty((len(faults), columns), complex)
    converged, unsteady = np.zeros(len(faults), bool), 0

    work = partial(_solve_tour, feeder, layout, draw)
    long = len(faults) * len(feeder.network.nodes) > _WORTH_A_PROCESS
    with bar(f"Simulating {len(faults):,} {draw.part} faults on {feeder.name}", len(faults)) as advance:
        for results in on_engine_threads(work, tours, worth_a_process=long):
            for rows, solved in results:
                if solved is None:
                    unsteady += len(rows)
                else:
                    before[visit_of[rows[0]]], during[rows], converged[rows] = solved
                advance(len(rows))
            if unsteady > _MOST_WITHOUT_STEADY_STATE * len(faults):
                raise InputError(_too_unsteady(feeder, draw))
    kept = slice(None) if converged.all() else converged
    origin = draw.conditions, draw.seed, draw.part
    return Events(
        feeder, *origin, layout, faults[kept], visit_of[kept], before, during[kept], faults[~converged]
    )


def _tours(faults: Faults, points: Sequence[OperatingPoint], point: np.ndarray) -> Iterator[list[Visit]]:
    order = np.argsort(point, kind="stable")
    for start in range(0, len(order), _FAULTS_A_TOUR):
        tour = order[start : start + _FAULTS_A_TOUR]
        by_point = np.split(tour, np.flatnonzero(np.diff(point[tour])) + 1)
        yield [Visit(points[point[rows[0]]], rows, faults[rows]) for rows in by_point]


def _solve_tour(
    feeder: Feeder, layout: Layout, draw: Draw, visits: list[Visit]
) -> list[tuple[np.ndarray, Solved | None]]:
    from pmubench.simulation.visits import solve_visits  # this loads the engine

    solved = solve_visits(feeder, layout, draw, visits)
    return list(zip((visit.rows for visit in visits), solved, strict=True))


def _too_unsteady(feeder: Feeder, draw: Draw) -> str:
    if draw.part == "given":
        return f"{feeder.name} collapses, or its power flow does not converge, at a fault's hour."
    return (
        f"{feeder.name} collapses, or its power flow does not converge, at over a tenth of the operating "
        f"points of the conditions {draw.conditions.name!r}, and the rest would be no fair sample. "
        "Check the feeder's loads and DERs, or lower load_level and load_spread in a conditions file."
    )
