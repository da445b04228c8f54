"""The faults of many recordings as a CSV table or a GeoJSON map, with a row or a feature for each."""

import csv
import json
from collections.abc import Iterable, Iterator
from os import PathLike
from typing import Any

from pmubench.file_kinds import FileKind, starting_with
from pmubench.locators.located import Located, LocatedEvent, MappedStretch
from pmubench.storage import as_text, atomic, check_output

FAULT_TABLE = FileKind("table of located faults", (".csv",), starting_with("file,fault,verdict,time,"))
FAULT_MAP = FileKind(
    "map of located faults",
    (".geojson",),
    starting_with(r'\{"type": "FeatureCollection", "name": "pmubench locate"'),
)
_COLUMNS = (
    *("file", "fault", "verdict", "time", "onset_seconds", "duration_seconds", "shots", "fault_type"),
    *("fault_amperes", "r_fault", "r_ground", "line", "probability", "bus1", "bus2", "metres"),
    *("metres_from_substation", "x", "y", "longitude", "latitude", "protection", "shortlist", "stretches"),
    *("state", "missing_pmus", "notes", "error"),
)
_DIGITS = 10  # enough for a centimetre in any coordinates


def write_located(path: str | PathLike[str], events: Iterable[LocatedEvent]) -> None:
    """The name's ending picks the format. A map needs events that were located with a coordinate system."""
    kind = check_output(path, FAULT_TABLE, FAULT_MAP)
    rows = [row for event in events for row in _rows(event)]
    # The mark at the start tells a spreadsheet that a table is in UTF-8.
    encoding = "utf-8" if kind is FAULT_MAP else "utf-8-sig"
    with (
        atomic(path, kind) as draft,
        draft.open("w", newline="", encoding=encoding, errors="replace") as file,
    ):
        if kind is FAULT_MAP:
            features = [_feature(row, fault) for row, fault in rows]
            json.dump({"type": "FeatureCollection", "name": "pmubench locate", "features": features}, file)
        else:
            writer = csv.writer(file)
            writer.writerow(_COLUMNS)
            writer.writerows([_cell(row[column]) for column in _COLUMNS] for row, _ in rows)


def _rows(event: LocatedEvent) -> Iterator[tuple[dict[str, Any], Located | None]]:
    blank = dict.fromkeys(_COLUMNS) | {"file": "; ".join(event.files)}
    if event.located is None:
        yield blank | {"verdict": "error", "error": event.error}, None
    for number, fault in enumerate(event.faults, 1):
        yield blank | {"fault": number if fault.lines else None} | _values(fault), fault


def _values(fault: Located) -> dict[str, Any]:
    known = dict(fault) | (dict(fault.lines[0]) if fault.lines else {})
    if fault.spot:
        known["x"], known["y"] = fault.spot.xy or (None, None)
        known["longitude"], known["latitude"] = fault.spot.lon_lat or (None, None)
    known |= {
        "protection": fault.protection and f"{fault.protection.kind} {fault.protection.name}",
        "shortlist": "; ".join(fault.shortlist),
        "stretches": "; ".join(map(_stretch_text, fault.stretches)),
        "missing_pmus": "; ".join(fault.missing_pmus),
        "notes": " ".join(fault.notes),
    }
    return {column: known[column] for column in _COLUMNS if column in known}


def _stretch_text(stretch: MappedStretch) -> str:
    extent = f"{stretch.start:.0%} to {stretch.end:.0%} of the way"
    if stretch.start_metres is not None:
        extent = f"{stretch.start_metres:.0f} to {stretch.end_metres:.0f} m"
    return f"{stretch.line} {extent} from {stretch.bus1} ({stretch.probability:.0%})"


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.{_DIGITS}g}"
    return as_text(value) if isinstance(value, str) else value


def _feature(row: dict[str, Any], fault: Located | None) -> dict[str, Any]:
    """Its geometry is the stretches to patrol, in order, as far as their lines have coordinates."""
    stretches = fault.stretches if fault else []
    drawn = [[end.lon_lat for end in stretch.ends] for stretch in stretches if stretch.on_map]
    geometry = {"type": "MultiLineString", "coordinates": drawn} if drawn else None
    return {"type": "Feature", "geometry": geometry, "properties": row}
