"""The map of a feeder in matplotlib: its sensors, each line's accuracy, and the lines that look alike."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pmubench.report.charts import MOST_NUMBERED_GROUPS, FeederMap
from pmubench.report.plotting.bus_positions import Point
from pmubench.report.plotting.map_layout import KEY_HEIGHT, Segment, map_layout
from pmubench.report.plotting.plots import legend, shortened
from pmubench.report.plotting.scale_bar import draw_scale
from pmubench.report.wording import SENSOR_NOUNS, kind_and_place

# Blue against orange suits colour-blind readers. A worse line is also wider.
_STEPS = (0.5, 0.8, 0.95, 0.99)
_BANDS = (
    ("under 50% right", "#6b1500", 3.6),
    ("50 to 80%", "#dd5a00", 3.0),
    ("80 to 95%", "#f5b041", 2.5),
    ("95 to 99%", "#74b3dd", 2.0),
    ("99% or more", "#1c5a9e", 1.5),
)
_UNTESTED = ("no test fault", "#999999", 1.0)
_SENSOR_MARKERS = {"pmu": "o", "recloser": "D", "meter": "v", "fci": "^"}
_HALO = "#d9d2e9"
_POINTS_AN_INCH = 72
_MOST_DOTTED_BUSES = 200
_MOST_NAMED_SENSORS = 40
_DIRECTIONS = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1), (0, 1.3), (0, -1.3), (1.3, 0), (-1.3, 0)])


def feeder_map(chart: FeederMap) -> Figure:
    layout = map_layout(chart)
    at, sensors, segments, substation = layout.buses, layout.sensors, layout.lines, chart.drawing.substation
    figure, axes = _canvas(layout.width, layout.height)
    keys = _draw_lines(axes, chart, segments, at)
    keys |= _draw_sensors(
        axes, {name: sensors[name] for name in sensors if name != substation}, at[substation]
    )
    labels = _Labels(axes, list(segments.values()), list(sensors.values()))
    crowded = len(sensors) > _MOST_NAMED_SENSORS // 2
    named = [name for name in sensors if not (crowded and kind_and_place(name)[0] == "fci")]
    for name in named[:_MOST_NAMED_SENSORS]:
        labels.add(shortened(name), sensors[name], size=10, weight="bold")
    for name in chart.named_lines:
        labels.add(shortened(name), tuple(np.mean(segments[name], axis=0)), size=9, color=_BANDS[0][1])
    for number, group in enumerate(chart.groups[:MOST_NUMBERED_GROUPS], 1):
        if drawn := [segments[name] for name in group if name in segments]:
            middle = np.mean(drawn[len(drawn) // 2], axis=0)
            labels.add(f"G{number}", tuple(middle), size=8, color="#54278f", style="italic")
    if chart.is_small:
        for bus in sorted(at.keys() - sensors.keys()):
            labels.add(shortened(bus), at[bus], size=10, color="#555555")
    draw_scale(axes, chart.drawing, layout.width / layout.inches_per_unit)
    legend(figure, list(keys.values()), list(keys), 3)
    return figure


def _canvas(width: float, height: float) -> tuple[Figure, Axes]:
    """The axes' unit is the inch."""
    whole = height + KEY_HEIGHT
    figure = Figure((width, whole), layout="constrained")
    axes = figure.add_axes((0, KEY_HEIGHT / whole, 1, height / whole), xlim=(0, width), ylim=(0, height))
    axes.set_axis_off()
    return figure, axes


def _draw_lines(
    axes: Axes, chart: FeederMap, segments: dict[str, Segment], at: dict[str, Point]
) -> dict[str, Artist]:
    thin = 0.6 if len(segments) > 500 else 1.0
    bands = defaultdict(list)
    for segment, (right, total) in zip(segments.values(), chart.faults or (), strict=False):
        bands[_BANDS[bisect_right(_STEPS, right / total)] if total else _UNTESTED].append(segment)
    grouped = [segments[name] for group in chart.groups for name in group if name in segments]
    links = [(at[near], at[far]) for near, far in chart.drawing.links if near in at and far in at]
    halo = _strokes(axes, grouped, _HALO, 11 * thin)
    link = _strokes(axes, links, "#555555", 1.4 * thin, linestyle=":")
    keys: dict[str, Artist] = {}
    if chart.faults is None:
        keys["line"] = _strokes(axes, list(segments.values()), _BANDS[-1][1], 1.5 * thin)
    for band in (_UNTESTED, *reversed(_BANDS)) if bands else ():  # the worst are drawn last, on top
        name, colour, width = band
        if band != _UNTESTED or band in bands:
            keys[name] = _strokes(axes, bands[band], colour, width * thin)
    if len(at) <= _MOST_DOTTED_BUSES:  # shows where one line ends and the next begins
        axes.plot(*zip(*at.values(), strict=True), "o", color="#333333", markersize=2.2, markeredgewidth=0)
    if links:
        keys["switch, transformer"] = link
    return keys | ({"cannot be told apart": halo} if grouped else {})


def _strokes(
    axes: Axes, segments: Sequence[Segment], colour: str, width: float, linestyle: str = "-"
) -> Line2D:
    """As one path, which keeps the file of a large feeder small."""
    points: list[Point] = []
    for start, end in segments:
        points += [end] if points and points[-1] == start else [(np.nan, np.nan), start, end]
    x, y = np.reshape(points, (-1, 2)).T
    return axes.plot(x, y, color=colour, linewidth=width, linestyle=linestyle, solid_capstyle="round")[0]


def _draw_sensors(axes: Axes, sensors: dict[str, Point], substation: Point) -> dict[str, Artist]:
    keys: dict[str, Artist] = {}
    by_kind = defaultdict(list)
    for name, point in sensors.items():
        by_kind[kind_and_place(name)[0]].append(point)
    for kind, points in by_kind.items():
        name, marker = SENSOR_NOUNS.get(kind, kind), _SENSOR_MARKERS.get(kind, "P")
        x, y = np.transpose(points)
        if kind == "fci":  # there may be hundreds, which must not hide the others
            (keys[name],) = axes.plot(x, y, marker, color="#d55e00", markersize=4.5, zorder=2.1)
        else:
            hollow: dict[str, Any] = {"markerfacecolor": "white", "markeredgewidth": 2, "markersize": 8}
            (keys[name],) = axes.plot(x, y, marker, color="black", zorder=2.2, **hollow)
    (square,) = axes.plot(*substation, "s", color="black", markeredgecolor="white", markersize=11, zorder=2.3)
    return {"substation": square} | keys


class _Labels:
    """Puts each label on the side of its point where it covers the least. Lengths are in points."""

    def __init__(self, axes: Axes, segments: list[Segment], markers: list[Point]) -> None:
        self._axes = axes
        ends = np.reshape(segments, (-1, 2, 2)) * _POINTS_AN_INCH
        along = np.linspace(0, 1, 25)[:, None, None]
        self._ink = (ends[:, 0] * along + ends[:, 1] * (1 - along)).reshape(-1, 2)
        self._boxes = [(np.multiply(marker, _POINTS_AN_INCH), np.array([5.0, 5.0])) for marker in markers]

    def add(self, text: str, point: Point, size: float, **style: str) -> None:
        half = np.array([0.33 * size * len(text) + 1, 0.55 * size])
        anchor = np.multiply(point, _POINTS_AN_INCH)
        offsets = [direction * 5 + np.sign(direction) * half for direction in _DIRECTIONS]
        offset = min(offsets, key=lambda offset: self._covered(anchor + offset, half))
        self._boxes.append((anchor + offset, half))
        x, y = (anchor + offset) / _POINTS_AN_INCH
        backing = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.8}
        self._axes.text(x, y, text, size=size, ha="center", va="center", bbox=backing, fontdict=style)

    def _covered(self, centre: np.ndarray, half: np.ndarray) -> tuple[bool, int, int]:
        left, right = np.multiply(self._axes.get_xlim(), _POINTS_AN_INCH)
        outside = not left + half[0] <= centre[0] <= right - half[0]
        boxes = sum(bool((abs(centre - other) < half + its_half).all()) for other, its_half in self._boxes)
        return outside, boxes, int((abs(self._ink - centre) < half + 2).all(axis=1).sum())
