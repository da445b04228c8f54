"""Labelled data sets that numpy or pandas reads without pmubench. Channels have their layout's order."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pmubench.file_kinds import ARRAY_DATA_SET, TABLE_DATA_SET
from pmubench.sensors import Layout, Quantity
from pmubench.simulation import FAULT_TYPES, Events
from pmubench.storage import as_text, atomic

FORMAT = 2

_SENSORS_AT_ONCE = 8  # every frame of every sensor would not fit in memory


def measured_arrays(events: Events) -> dict[str, np.ndarray]:
    """What the sensors report of each fault: (faults, channels) mean phasors, and (faults,) frame counts."""
    phasors, frame_counts = _means(events)
    return {
        "before": phasors[:, 0],
        "during": phasors[:, 1],
        "frames_before": frame_counts[:, 0],
        "frames_during": frame_counts[:, 1],
    }


def label_arrays(events: Events) -> dict[str, np.ndarray]:
    """(faults,) what each fault was, with its line and type by name."""
    faults = events.faults
    return faults.columns() | {
        "line": np.array(events.feeder.lines)[faults.line],
        "fault_type": np.array(FAULT_TYPES)[faults.fault_type],
    }


def write_npz(path: Path, parts: Sequence[Events]) -> None:
    arrays: dict[str, Any] = {
        "format": FORMAT,
        "feeder": parts[0].feeder.name,
        "conditions": parts[0].conditions.model_dump_json(),
        "seed": parts[0].seed,
        "sensors": parts[0].layout.names,
        "channels": parts[0].layout.channels,
        **_joined(parts),
    }
    with atomic(path, ARRAY_DATA_SET) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def write_csv(path: Path, parts: Sequence[Events]) -> None:
    """A row a fault."""
    labels = _joined(parts)
    phasors = np.stack([labels.pop("before"), labels.pop("during")], axis=1)
    headings = _headings(parts[0].layout)
    kept = headings != ""
    labels["line"] = np.array([as_text(name) for name in labels["line"]])
    rows = zip(*(column.tolist() for column in labels.values()), strict=True)
    with atomic(path, TABLE_DATA_SET) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow([*labels, *map(as_text, headings[kept])])
        for row, values in zip(rows, phasors, strict=True):
            table.writerow([*row, *np.stack([values.real, values.imag], axis=-1)[kept].tolist()])


def _headings(layout: Layout) -> np.ndarray:
    """(before/during, channels, real/imaginary) each number's heading; empty where it is always 0."""
    headings = np.full((2, len(layout.channels), 2), "", object)
    magnitudes, indications = layout.giving(Quantity.MAGNITUDE), layout.giving(Quantity.INDICATION)
    for index in np.flatnonzero(layout.present):
        name = layout.channels[index]
        if indications[index]:
            headings[1, index, 0] = name
        elif magnitudes[index]:
            headings[:, index, 0] = f"{name}.before.magnitude", f"{name}.during.magnitude"
        else:
            headings[0, index] = f"{name}.before.re", f"{name}.before.im"
            headings[1, index] = f"{name}.during.re", f"{name}.during.im"
    return headings


def _joined(parts: Sequence[Events]) -> dict[str, np.ndarray]:
    """The labels and measurements of all the parts' faults."""
    arrays = [
        label_arrays(events) | {"part": np.full(len(events), events.part)} | measured_arrays(events)
        for events in parts
    ]
    return {name: np.concatenate([part[name] for part in arrays]) for name in arrays[0]}


def _means(events: Events) -> tuple[np.ndarray, np.ndarray]:
    """`Measurements.phasors` and `frame_counts`."""
    # By group and not by name: a meter's channels are named like those of a PMU at its bus.
    groups: dict[object, np.ndarray] = {}
    for start in range(0, len(events.buses), _SENSORS_AT_ONCE):
        seen = events.measure(events.buses[start : start + _SENSORS_AT_ONCE])
        groups.update(
            zip(seen.layout.groups, np.split(seen.phasors, len(seen.layout.groups), 2), strict=True)
        )
    return np.concatenate([groups[group] for group in events.layout.groups], axis=2), seen.frame_counts
