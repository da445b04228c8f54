"""A plan as a CSV table and a GeoJSON map, with a row or a point for each sensor."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from pmubench.feeder import Feeder
from pmubench.file_kinds import FileKind, starting_with
from pmubench.locators.spots import Surveyor
from pmubench.report.formats.tables import as_csv
from pmubench.sensors import Sensor, sensor_named
from pmubench.storage import atomic
from pmubench.study.site_rules import sensor_phases

PLAN_TABLE = FileKind("plan", (".csv",), starting_with("sensor,kind,status,price,"))
PLAN_MAP = FileKind(
    "map of a plan", (".geojson",), starting_with(r'\{"type": "FeatureCollection", "name": "pmubench place"')
)


def plan_rows(
    feeder: Feeder,
    surveyor: Surveyor,
    sensors: Sequence[str],
    owned: Collection[str],
    prices: Mapping[str, float] | None = None,
) -> list[dict[str, Any]]:
    """`x` and `y` are the feeder's own. Degrees are given only if the surveyor has a coordinate system."""
    rows = []
    for name in sensors:
        sensor, bought = sensor_named(feeder, name), name not in owned
        spot = surveyor.bus_spot(sensor.bus)
        metres = spot.metres_from_substation
        (x, y), (longitude, latitude) = spot.xy or (None, None), spot.lon_lat or (None, None)
        rows.append(
            {
                # With its kind even for a PMU, or a spreadsheet would make a number of bus 007.
                "sensor": name if sensor.kind not in ("substation", "pmu") else f"pmu@{name}",
                "kind": sensor.kind,
                "status": "buy" if bought else "owned",
                "price": prices[sensor.kind] if prices and bought else None,
                "bus": sensor.bus,
                "line": sensor.line,
                "toward_bus": _far_end(feeder, sensor),
                "phases": sensor_phases(feeder, sensor),
                "metres_from_substation": None if metres is None else round(metres),
                "x": x,
                "y": y,
                "longitude": longitude,
                "latitude": latitude,
            }
        )
    return rows


def write_plan(path: Path, kind: FileKind, rows: Sequence[dict[str, Any]]) -> None:
    with atomic(path, kind) as draft:
        if kind is PLAN_MAP:
            features = list(map(_feature, rows))
            collection = {"type": "FeatureCollection", "name": "pmubench place", "features": features}
            draft.write_text(json.dumps(collection), encoding="utf-8")
        else:  # the mark at the start tells a spreadsheet that the table is in UTF-8
            draft.write_text(as_csv(list(rows[0]), (row.values() for row in rows)), encoding="utf-8-sig")


def _far_end(feeder: Feeder, sensor: Sensor) -> str | None:
    if sensor.line is None:
        return None
    line = feeder.line(sensor.line)
    return line.bus2 if line.bus1 == sensor.bus else line.bus1


def _feature(row: dict[str, Any]) -> dict[str, Any]:
    point = {"type": "Point", "coordinates": [row["longitude"], row["latitude"]]}
    return {"type": "Feature", "geometry": None if row["longitude"] is None else point, "properties": row}
