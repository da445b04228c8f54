"""Locating one recorded fault with a trained model."""

from math import isfinite
from pathlib import Path
from typing import Literal

import numpy as np

from pmubench.errors import expect
from pmubench.feeder import Feeder
from pmubench.json_record import Record
from pmubench.locators import Predictions, Verdict, checked_predictions
from pmubench.locators.model import Model
from pmubench.simulation import FAULT_TYPES

_SHOWN_PROBABILITY = 0.995  # lines are ranked until they hold this much
_MOST_SHOWN = 25  # beyond the shortlist


class RankedLine(Record):
    line: str
    bus1: str
    bus2: str
    probability: float
    position: float | None  # if the fault is on this line: 0 at bus1, 1 at bus2
    metres: float | None  # from bus1
    metres_from_substation: float | None


class Located(Record):
    """Unless the verdict is "located", no line, type or resistance is given."""

    verdict: Literal["located", "no fault", "does not fit the model"]
    line: str | None = None
    fault_type: str | None = None
    r_fault: float | None = None
    r_ground: float | None = None
    shortlist: list[str] = []  # holds the fault 95% of the time, over all faults
    shortlist_probability: float | None = None  # that it holds this one
    lines: list[RankedLine] = []  # the likeliest first
    onset_seconds: float | None = None  # after the first frame
    missing_pmus: list[str]
    notes: list[str]
    feeder: str
    locator: str
    conditions: str  # of the training


def locate(model: Model, recording: str | Path) -> Located:
    """Find the fault in a CSV recording of the model's PMUs."""
    from pmubench.simulation.recording import read_recording

    expect(model, Model, "pb.read_model or pb.train")
    read = read_recording(recording, model.feeder, model.buses)
    quiet = Located(
        verdict="no fault",
        onset_seconds=read.onset,
        missing_pmus=list(read.dark),
        notes=list(read.notes),
        feeder=model.feeder.name,
        locator=model.name,
        conditions=model.conditions.name,
    )
    if read.onset is None:
        return quiet
    answer = checked_predictions(model.locator, read.measurements, len(model.feeder.lines))
    verdict = Verdict.LOCATED if answer.verdicts is None else answer.verdicts[0]
    if verdict == Verdict.NO_FAULT:
        return quiet
    if verdict == Verdict.DOES_NOT_FIT:
        return quiet.model_copy(update={"verdict": "does not fit the model"})
    shortlist = int(answer.shortlist_length[0])
    so_far = answer.line_probabilities[0, answer.ranked[0]].cumsum()
    likely = 1 + int((so_far < _SHOWN_PROBABILITY).sum())
    lines = _ranked_lines(model.feeder, answer, max(shortlist, min(likely, _MOST_SHOWN)))
    found = {
        "verdict": "located",
        "line": lines[0].line,
        "fault_type": FAULT_TYPES[answer.fault_type[0]],
        "r_fault": _first(answer.r_fault),
        "r_ground": _first(answer.r_ground),
        "shortlist": [ranked.line for ranked in lines[:shortlist]],
        "shortlist_probability": float(so_far[shortlist - 1]),
        "lines": lines,
        "notes": [*read.notes, *_beyond_training(model, _first(answer.r_fault))],
    }
    return quiet.model_copy(update=found)


def _beyond_training(model: Model, r_fault: float | None) -> list[str]:
    most = model.conditions.r_fault[1] + max(model.conditions.r_ground)  # in series, on one phase
    if r_fault is None or r_fault < 1.5 * most:
        return []
    return [
        f"This resistance is well above the {most:g} ohm of the training faults, so the line is less sure "
        "than its probability says. Train with a wider r_fault range."
    ]


def _ranked_lines(feeder: Feeder, answer: Predictions, count: int) -> list[RankedLine]:
    import networkx as nx

    from pmubench.feeder.topology import bus_graph

    reach = nx.single_source_dijkstra_path_length(
        bus_graph(feeder), feeder.substation, weight=lambda _, __, edge: _finite(edge["metres"])
    )
    ranked = []
    for label in answer.ranked[0, :count]:
        line = feeder.line_models[feeder.lines[label]]
        position = np.nan if answer.positions is None else answer.positions[0, label]
        length = np.nan if line.metres is None else line.metres
        ways = (
            reach.get(line.bus1, np.inf) + position * length,
            reach.get(line.bus2, np.inf) + (1 - position) * length,
        )
        ranked.append(
            RankedLine(
                line=line.name,
                bus1=line.bus1,
                bus2=line.bus2,
                probability=answer.line_probabilities[0, label],
                position=_finite(position),
                metres=_finite(position * length),
                metres_from_substation=_finite(min(ways)),
            )
        )
    return ranked


def _first(values: np.ndarray | None) -> float | None:
    return None if values is None else _finite(values[0])


def _finite(value: float) -> float | None:
    return float(value) if isfinite(value) else None
