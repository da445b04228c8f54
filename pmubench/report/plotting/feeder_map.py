"""The map of a feeder in matplotlib: its sensors, each line's accuracy, and the lines that look alike."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pmubench.report.charts import MOST_NUMBERED_GROUPS, FeederMap
from pmubench.report.plotting.bus_positions import Point
from pmubench.report.plotting.map_layout import KEY_HEIGHT, MapLayout, Segment, map_layout
from pmubench.report.plotting.plots import legend, shortened
from pmubench.report.plotting.scale_bar import draw_scale
from pmubench.report.wording import SENSOR_NOUNS, kind_and_place

_Box = tuple[np.ndarray, np.ndarray]  # its centre, and half its width and height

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
_SENSOR_LOOK: dict[str, Any] = {
    "color": "black",
    "markerfacecolor": "white",
    "markeredgewidth": 2,
    "markersize": 8,
    "zorder": 2.2,
}
# There may be hundreds of indicators, which must not hide the other sensors.
_INDICATOR_LOOK: dict[str, Any] = {"color": "#d55e00", "markersize": 5.5, "zorder": 2.1}
_OWNED = "#767676"
_HALO = "#d9d2e9"
_POINTS_AN_INCH = 72
_SCALE_HEIGHT = 14  # points at the bottom, which labels leave to the scale
_MOST_DOTTED_BUSES = 200
_MOST_NAMED_SENSORS = 40
_GAPS = (5, 16, 28)  # points from a label to what it names; beyond the first, a thin line joins them
_DIRECTIONS = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1), (0, 1.3), (0, -1.3), (1.3, 0), (-1.3, 0)])


def feeder_map(chart: FeederMap) -> Figure:
    layout = map_layout(chart)
    at, sensors, segments, substation = layout.buses, layout.sensors, layout.lines, chart.drawing.substation
    figure, axes = _canvas(layout.width, layout.height)
    keys = _draw_lines(axes, chart, segments, at)
    others = {name: point for name, point in sensors.items() if name != substation}
    keys |= _draw_sensors(axes, others, at[substation], chart.owned)
    _draw_labels(axes, chart, layout)
    draw_scale(axes, chart.drawing, layout.width / layout.inches_per_unit)
    key_size = 10.5 if len(keys) <= 12 else 9  # a fifth row must fit below the scale
    with rc_context({"legend.fontsize": key_size, "legend.labelspacing": 0.3}):
        legend(figure, list(keys.values()), list(keys), 3)
    return figure


def _draw_labels(axes: Axes, chart: FeederMap, layout: MapLayout) -> None:
    """A sensor is named by its place alone, since its marker shows its kind."""
    sensors, segments = layout.sensors, layout.lines
    labels = _Labels(axes, list(segments.values()), list(sensors.values()))
    crowded = len(sensors) > _MOST_NAMED_SENSORS // 2
    size = 10 if crowded else 13  # the larger can be read on a telephone
    named = [name for name in sensors if not (crowded and kind_and_place(name)[0] == "fci")]
    places = {(kind_and_place(name)[1], sensors[name]): name for name in named[:_MOST_NAMED_SENSORS]}
    for (place, point), name in places.items():
        colour = _OWNED if name in (chart.owned or ()) else "black"
        labels.add(shortened(place), point, size, weight="bold", color=colour)
    for name in chart.named_lines:
        labels.add(shortened(name), tuple(np.mean(segments[name], axis=0)), size - 2, color=_BANDS[0][1])
    for number, group in enumerate(chart.groups[:MOST_NUMBERED_GROUPS], 1):
        if drawn := [segments[name] for name in group if name in segments]:
            middle = np.mean(drawn[len(drawn) // 2], axis=0)
            labels.add(f"G{number}", tuple(middle), size - 2, color="#54278f", style="italic")
    if chart.is_small:
        for bus, point in sorted(layout.buses.items() - places.keys()):
            labels.add(shortened(bus), point, size - 1, color="#555555")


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


def _draw_sensors(
    axes: Axes, sensors: dict[str, Point], substation: Point, owned: Sequence[str] | None
) -> dict[str, Artist]:
    keys: dict[str, Artist] = {}
    alike = defaultdict(list)
    for name, point in sensors.items():
        alike[kind_and_place(name)[0], name in (owned or ())].append(point)
    for (kind, is_owned), points in alike.items():
        name, marker = SENSOR_NOUNS.get(kind, kind), _SENSOR_MARKERS.get(kind, "P")
        look = _INDICATOR_LOOK if kind == "fci" else _SENSOR_LOOK
        if is_owned:
            name, look = f"{name}, owned", look | {"color": _OWNED, "markerfacecolor": _OWNED}
        elif owned is not None:
            name = f"{name} to buy"
        (keys[name],) = axes.plot(*np.transpose(points), marker, **look)
    (square,) = axes.plot(*substation, "s", color="black", markeredgecolor="white", markersize=11, zorder=2.3)
    return {"substation": square} | keys


class _Labels:
    """Puts each label on the side of its point where it covers the least, further out if need be.

    A label that would print over another wherever it went is left out. Lengths are in points.
    """

    def __init__(self, axes: Axes, segments: list[Segment], markers: list[Point]) -> None:
        self._axes = axes
        ends = np.reshape(segments, (-1, 2, 2)) * _POINTS_AN_INCH
        along = np.linspace(0, 1, 25)[:, None, None]
        self._ink = (ends[:, 0] * along + ends[:, 1] * (1 - along)).reshape(-1, 2)
        self._markers = [(np.multiply(it, _POINTS_AN_INCH), np.array([5.0, 5.0])) for it in markers]
        self._labels: list[_Box] = []

    def add(self, text: str, point: Point, size: float, **style: str) -> None:
        half = np.array([0.35 * size * len(text) + 1, 0.55 * size])
        anchor = np.multiply(point, _POINTS_AN_INCH)
        spots = [(anchor + way * gap + np.sign(way) * half, gap) for gap in _GAPS for way in _DIRECTIONS]
        free = [(centre, gap) for centre, gap in spots if not _overlaps((centre, half), self._labels)]
        if not free:
            return
        centre, gap = min(free, key=lambda spot: self._harm((spot[0], half), spot[1]))
        self._labels.append((centre, half))
        if gap > _GAPS[0]:
            edge = np.clip(anchor, centre - half, centre + half)
            self._axes.plot(*np.transpose([anchor, edge]) / _POINTS_AN_INCH, color="#555555", linewidth=0.6)
        x, y = centre / _POINTS_AN_INCH
        backing = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.8}
        self._axes.text(x, y, text, size=size, ha="center", va="center", bbox=backing, fontdict=style)

    def _harm(self, box: _Box, gap: int) -> tuple[bool, int, int, int]:
        centre, half = box
        corner = np.multiply((self._axes.get_xlim()[1], self._axes.get_ylim()[1]), _POINTS_AN_INCH)
        outside = bool((centre - half < (0, _SCALE_HEIGHT)).any() or (centre > corner - half).any())
        ink = int((abs(self._ink - centre) < half + 2).all(axis=1).sum())
        return outside, _overlaps(box, self._markers), gap, ink


def _overlaps(box: _Box, others: Sequence[_Box]) -> int:
    centre, half = box
    boxes: np.ndarray = np.reshape(others, (-1, 2, 2))
    return int((abs(boxes[:, 0] - centre) < half + boxes[:, 1]).all(axis=1).sum())
