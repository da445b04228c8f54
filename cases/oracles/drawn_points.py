"""Puts plain OpenDSS at an operating point that pmubench drew; test_conditions.py checks the points."""

from pathlib import Path

import numpy as np

import pmubench as pb
from cases.oracles.plain_opendss import PlainOpenDSS
from pmubench.simulation import FAULT_TYPES
from pmubench.simulation.points import Draw, OperatingPoint, PointSetter

EVERY_KIND = Path(__file__).parents[1] / "simulation" / "every_kind.dss"


def at_first_point(events):
    """Later points start from the taps of the one before. The feeder's loads must have no shapes."""
    reference = PlainOpenDSS(events.feeder.script)
    draw = Draw(events.conditions, events.seed, events.part)
    PointSetter(reference.dss, events.feeder, draw).set(OperatingPoint(None, 0))
    reference.solve("set controlmode=static")
    reference.run("set controlmode=off")
    return reference


def faults_of_first_point(events):
    """Each one's row and the fault, in the order of the lines."""
    rows = np.flatnonzero(events.point == 0)
    assert len(rows) > 5
    for row in rows[np.argsort(events.faults.line[rows])]:
        line, kind, *numbers = (column[row] for column in events.faults.columns().values())
        yield row, pb.Fault(events.feeder.lines[line], FAULT_TYPES[kind], *map(float, numbers))
