"""A task as plain arrays, for code that does not import pmubench."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from pmubench.errors import one_line
from pmubench.feeder import Feeder, Line
from pmubench.file_kinds import ARRAY_DATA_SET, DATA_CARD, GRAPH
from pmubench.sensors import Layout, Measurements
from pmubench.simulation import FAULT_TYPES, PARTS, Events
from pmubench.storage import atomic, check_output
from pmubench.study.exporting import FORMAT, label_arrays, measured_arrays
from pmubench.study.tasks.task import Task, load_task

CARD_NAME = "data-card.md"

_KINDS = {f"{part}.npz": ARRAY_DATA_SET for part in PARTS} | {"graph.npz": GRAPH, CARD_NAME: DATA_CARD}
_IDS_A_PART = 10**7


def export_task(task: str | Path | Task, folder: str | Path) -> dict[str, int]:
    """Write the three parts, the graph and the data card. Returns the number of faults in each part."""
    task, folder = load_task(task), Path(folder)
    for name, kind in _KINDS.items():
        check_output(folder / name, kind)
    parts = {part: task.events(part) for part in PARTS}
    files = {f"{part}.npz": _part_arrays(task, events) for part, events in parts.items()}
    files["graph.npz"] = _graph_arrays(task.loaded_feeder, parts["test"].layout)
    origin: dict[str, Any] = {"format": FORMAT, "task": task.name, "digest": task.digest}
    with ExitStack() as writing:  # no earlier file is replaced until all are written
        drafts = {name: writing.enter_context(atomic(folder / name, kind)) for name, kind in _KINDS.items()}
        for name, arrays in files.items():
            np.savez(drafts[name], **origin, **arrays)
        drafts[CARD_NAME].write_text(_data_card(task, parts), encoding="utf-8")
    return {part: len(events) for part, events in parts.items()}


def id_range(task: Task, part: str) -> range:
    """A part's faults take these ids in the order in which they were drawn, which says nothing about them.

    Ids start with some of the digest, so that predictions for another task or part cannot be scored by
    mistake. They stay below 2**53, so a table of floating-point numbers holds them exactly.
    """
    first = (10 * int(task.digest[:6], 16) + list(PARTS).index(part)) * _IDS_A_PART
    return range(first, first + _IDS_A_PART)


def _part_arrays(task: Task, events: Events) -> dict[str, Any]:
    measured = measured_arrays(events)
    means = Measurements.of(events.layout, measured["before"][:, None], measured["during"][:, None])
    return {
        "id": id_range(task, events.part).start + np.arange(len(events)),
        "channels": events.layout.channels,
        **measured,
        "differences": means.differences(),
        **({} if events.part == "test" else label_arrays(events)),
    }


def _graph_arrays(feeder: Feeder, layout: Layout) -> dict[str, Any]:
    lines = list(feeder.line_models.values())
    size = 3 + max(line.conductors.count("N") for line in lines)
    return {
        "lines": feeder.lines,
        "fault_types": FAULT_TYPES,
        "bus1": [line.bus1 for line in lines],
        "bus2": [line.bus2 for line in lines],
        "phases": np.array([[phase in line.conductors for phase in "ABC"] for line in lines]),
        "metres": np.array([line.metres for line in lines], dtype=float),
        "impedance": np.array([_by_phase(line, line.impedance, size) for line in lines]),
        "shunt": np.array([_by_phase(line, line.shunt, size) for line in lines]),
        "links": np.array(feeder.links, dtype=str).reshape(-1, 2),
        "buses": feeder.buses,
        "base_volts": [feeder.network.bus_volts[bus] for bus in feeder.buses],
        "coordinates": [feeder.coordinates.get(bus, (np.nan, np.nan)) for bus in feeder.buses],
        "substation": feeder.substation,
        "sensors": layout.names,
        "channels": layout.channels,
        "channel_buses": np.repeat([group.bus for group in layout.groups], 3),
    }


def _by_phase(line: Line, matrix: np.ndarray, size: int) -> np.ndarray:
    """(size, size) with its rows in the order A, B, C and then any neutrals; 0 for an absent conductor."""
    neutrals = iter(range(3, size))
    places = [next(neutrals) if letter == "N" else "ABC".index(letter) for letter in line.conductors]
    ordered = np.zeros((size, size), complex)
    ordered[np.ix_(places, places)] = matrix
    return ordered


def _data_card(task: Task, parts: dict[str, Events]) -> str:
    feeder = task.loaded_feeder
    facts = {
        "task": task.name,
        "digest": task.digest,
        "description": task.description,
        "feeder": f"{feeder.name}, with {len(feeder.lines):,} lines",
        "sensors": ", ".join(task.sensors),
    }
    for part, events in parts.items():
        facts[part] = f"{len(events):,} faults, under {events.conditions.name} conditions"
    # Indented, so that Markdown shows the user's names as they are.
    block = "\n".join(f"    {key:<12} {one_line(text)}" for key, text in facts.items() if text)
    template = Path(__file__).with_name("data_card.md").read_text(encoding="utf-8")
    return template.format(name=task.name, facts=block)
