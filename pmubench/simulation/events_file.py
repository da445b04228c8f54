"""The events file: one feeder, and a group for each part."""

from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np

from pmubench.errors import InputError
from pmubench.feeder import GROUND, Feeder
from pmubench.feeder.feeder_file import read_feeder, write_feeder
from pmubench.sensors import Layout
from pmubench.simulation.conditions import Conditions
from pmubench.simulation.events import Events
from pmubench.simulation.faults import Faults
from pmubench.storage import reading, writing

FORMAT = 2
_ARRAYS = ("point", "before", "during")
_FAULTS = ("faults", "unsolved")


def write_events(path: str | Path, parts: Sequence[Events]) -> None:
    if len({events.feeder.digest for events in parts}) != 1 or len({e.part for e in parts}) != len(parts):
        raise InputError("An events file holds one feeder's events, and each part once.")
    with writing(path, "events", FORMAT) as file:
        write_feeder(file.create_group("feeder"), parts[0].feeder)
        for events in parts:
            group = file.create_group(f"parts/{events.part}")
            group.attrs.update(conditions=events.conditions.model_dump_json(), seed=events.seed)
            group["buses"] = np.array([bus.encode() for bus in events.buses])
            arrays = {name: getattr(events, name) for name in _ARRAYS}
            for kind in _FAULTS:
                arrays |= {
                    f"{kind}/{name}": column for name, column in getattr(events, kind).columns().items()
                }
            for name, array in arrays.items():
                group.create_dataset(name, data=array, fletcher32=array.size > 0, chunks=_chunks(array))


def read_events(path: str | Path) -> dict[str, Events]:
    """Each part's events, by its name."""
    with reading(path, "events", FORMAT) as file:
        feeder = read_feeder(file["feeder"])
        return {
            part: _read(feeder, part, group, file.attrs["format"]) for part, group in file["parts"].items()
        }


def _chunks(array: np.ndarray) -> tuple[int, ...] | None:
    """Whole rows, about a megabyte at a time. Each chunk carries a checksum, so damage is noticed."""
    return (min(len(array), 1 + 2**20 // array[0].nbytes), *array.shape[1:]) if array.size else None


def _read(feeder: Feeder, part: str, group: h5py.Group, format: int) -> Events:
    faults, unsolved = (
        Faults(**{name: column[()] for name, column in group[kind].items()}) for kind in _FAULTS
    )
    buses = [bus.decode() for bus in group["buses"][()]]
    layout, arrays = Layout.of(feeder, buses), {name: group[name][()] for name in _ARRAYS}
    if format == 1:
        columns = _format_1_columns(feeder, buses, layout)
        arrays |= {name: arrays[name].take(columns, 1) for name in ("before", "during")}
    return Events(
        feeder=feeder,
        conditions=Conditions.model_validate_json(group.attrs["conditions"]),
        seed=int(group.attrs["seed"]),
        part=part,
        layout=layout,
        faults=faults,
        unsolved=unsolved,
        **arrays,
    )


def _format_1_columns(feeder: Feeder, buses: list[str], layout: Layout) -> list[int]:
    """Format 1 has the substation's three currents, and then each bus's phases in the order typed."""
    stored = [f"{feeder.substation}.i{phase}" for phase in "abc"]
    for bus in buses:
        nodes = feeder.network.phase_nodes(bus)
        stored += [f"{bus}.v{phase}" for phase, node in zip("abc", nodes, strict=True) if node != GROUND]
    place = {name: column for column, name in enumerate(stored)}
    return [place[name] for name, present in zip(layout.channels, layout.present, strict=True) if present]
