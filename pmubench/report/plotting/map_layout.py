"""The size of a map, and where its lines and sensors lie on it. The picture and the page both use this."""

from dataclasses import dataclass

import numpy as np

from pmubench.report.charts import FeederMap
from pmubench.report.plotting.bus_positions import Point, positions, sensor_positions

Segment = tuple[Point, Point]

KEY_HEIGHT = 0.95  # inches, for the legend
_LARGEST = np.array([6.6, 5.2])  # inches: it fits one screen, and a telephone can show its labels
_MARGIN = np.array([0.6, 0.4])  # inches, for labels
_LEAST = (6.2, 1.0)


@dataclass(frozen=True)
class MapLayout:
    """Points are in inches from the lower left corner of the map, which lies above its legend."""

    width: float
    height: float
    inches_per_unit: float  # of the drawing's coordinates
    buses: dict[str, Point]
    sensors: dict[str, Point]
    lines: dict[str, Segment]


def map_layout(chart: FeederMap) -> MapLayout:
    """In the feeder's own proportions."""
    at = positions(chart.drawing, chart.sensors)
    points = np.array(list(at.values()))
    low, high = points.min(axis=0), points.max(axis=0)
    span = np.maximum(high - low, 1e-9 * max((high - low).max(), 1))
    inches_per_unit = ((_LARGEST - 2 * _MARGIN) / span).min()
    size = np.maximum(span * inches_per_unit + 2 * _MARGIN, _LEAST)
    inches = (points - (low + high) / 2) * inches_per_unit + size / 2
    buses = {bus: (x, y) for bus, (x, y) in zip(at, inches.tolist(), strict=True)}
    return MapLayout(
        width=float(size[0]),
        height=float(size[1]),
        inches_per_unit=float(inches_per_unit),
        buses=buses,
        sensors=sensor_positions(chart.drawing, chart.sensors, buses),
        lines={line.name: (buses[line.bus1], buses[line.bus2]) for line in chart.drawing.lines},
    )
