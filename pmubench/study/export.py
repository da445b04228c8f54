"""Labelled data sets that numpy or pandas reads without pmubench."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pmubench.simulation import FAULT_TYPES, Events
from pmubench.storage import as_text, atomic

FORMAT = 1

_BUSES_AT_ONCE = 8  # every frame of every bus would not fit in memory


def write_npz(path: Path, parts: Sequence[Events]) -> None:
    phasors = np.concatenate([_mean_phasors(events) for events in parts])
    arrays: dict[str, Any] = {"before": phasors[:, 0], "during": phasors[:, 1], **_labels(parts)}
    about: dict[str, Any] = {
        "feeder": parts[0].feeder.name,
        "conditions": parts[0].conditions.model_dump_json(),
        "seed": parts[0].seed,
    }
    with atomic(path) as draft, draft.open("wb") as file:
        np.savez(file, format=FORMAT, channels=parts[0].layout.channels, **arrays | about)


def write_csv(path: Path, parts: Sequence[Events]) -> None:
    """A row a fault. Absent phases have no columns."""
    phasors = np.concatenate([_mean_phasors(events) for events in parts])
    present = phasors.any(axis=(0, 1))
    channels = np.array(parts[0].layout.channels)[present]
    names = [
        f"{name}.{when}.{axis}" for when in ("before", "during") for name in channels for axis in ("re", "im")
    ]
    labels = _labels(parts)
    labels["line"] = np.array([as_text(name) for name in labels["line"]])
    rows = zip(*(column.tolist() for column in labels.values()), strict=True)
    with atomic(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow([*labels, *map(as_text, names)])
        for row, values in zip(rows, phasors, strict=True):
            table.writerow([*row, *values[:, present].ravel().view(float).tolist()])


def _labels(parts: Sequence[Events]) -> dict[str, np.ndarray]:
    columns = [events.faults.columns() for events in parts]
    labels = {name: np.concatenate([part[name] for part in columns]) for name in columns[0]}
    return labels | {
        "line": np.array(parts[0].feeder.lines)[labels["line"]],
        "fault_type": np.array(FAULT_TYPES)[labels["fault_type"]],
        "part": np.repeat([events.part for events in parts], [len(events) for events in parts]),
    }


def _mean_phasors(events: Events) -> np.ndarray:
    """(faults, before/during, channels), as the PMUs report them."""
    place = {name: column for column, name in enumerate(events.layout.channels)}
    phasors = np.empty((len(events), 2, len(place)), complex)
    for start in range(0, len(events.buses), _BUSES_AT_ONCE):
        seen = events.measure(events.buses[start : start + _BUSES_AT_ONCE])
        phasors[:, :, [place[name] for name in seen.channels]] = seen.phasors
    return phasors
