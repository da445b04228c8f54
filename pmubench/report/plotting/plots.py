"""Curves, intervals and confusion matrices in matplotlib."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import cycle
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from pmubench.report.charts import Curves, Gains, Intervals, Matrix
from pmubench.report.plain_text import plain_text

# Okabe and Ito's colours. Markers and dashes repeat the distinction, for print.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^Dv<>"
_DASHES = ("-", "--", "-.", ":")
_MOST_MARKERS = 40
_SPAN_FOR_A_LOG_SCALE = 20
_WIDTH = 4.9  # inches: two fit side by side on a page, and one can be read on a telephone
_SHARE_STEPS = (0.01, 0.05, 0.2, 0.8)
_SHARE_NAMES = ("under 1%", "1 to 5%", "5 to 20%", "20 to 80%", "80% or more")
_SHARE_COLOURS = ("#deebf7", "#b5d4e9", "#7ab6d9", "#2b74b4", "#08306b")
_PERCENT = FuncFormatter(lambda share, _: f"{round(share * 100, 6):g}%")


def curves(chart: Curves) -> Figure:
    names = [series.name for series in chart.series] + [name for _, name in (*chart.marks, *chart.levels)]
    columns = 2 if max(map(len, names)) <= 26 else 1
    figure = Figure((_WIDTH, 2.9 + 0.2 * -(-len(names) // columns)))
    axes = _gridded(figure)
    handles: list[Artist] = []
    for place, series in enumerate(chart.series):
        style = place if series.style is None else series.style
        colour, marker, dash = (choices[style % len(choices)] for choices in (COLOURS, _MARKERS, _DASHES))
        shown = marker if len(series.x) <= _MOST_MARKERS else ""
        handles += axes.plot(series.x, series.y, color=colour, marker=shown, linestyle=dash, markersize=4)
    for (x, _), dash in zip(chart.marks, cycle(reversed(_DASHES))):
        handles.append(axes.axvline(x, color="#444444", linestyle=dash, linewidth=1))
    handles += [axes.axhline(y, color="#444444", linestyle="--", linewidth=1) for y, _ in chart.levels]
    axes.set(xlabel=chart.x_label, ylabel=fill(shortened(chart.y_label, 70), 36))
    xs = sorted({x for series in chart.series for x in series.x})
    if chart.x_is_log_share:
        axes.set_xscale("log")
        axes.set_xticks(xs)
        axes.xaxis.set(major_formatter=_PERCENT, minor_locator=NullLocator())
    elif all(float(x).is_integer() for x in xs):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    if chart.y_is_share:
        axes.yaxis.set_major_formatter(_PERCENT)
        axes.set_ylim(_within_shares(*axes.get_ylim()))
    legend(figure, handles, names, columns)
    return figure


def gains(chart: Gains) -> Figure:
    names = [series.name for series in chart.series] + ["the chosen plan"] * (chart.chosen is not None)
    columns = 3 if max(map(len, names)) <= 36 else 2
    figure = Figure((2 * _WIDTH - 1, 3.4 + 0.2 * -(-len(names) // columns)))
    panels = {"accuracy": "Faults put on the right line"}
    if all(series.patrol for series in chart.series):
        panels = {"patrol": "Mean patrol, in metres"} | panels
    for place, (name, label) in enumerate(panels.items(), 1):
        axes, handles = _gridded(figure, len(panels), place), []
        for series, colour, marker in zip(chart.series, COLOURS, _MARKERS, strict=False):
            xs = [shortened(x) if isinstance(x, str) else x for x in series.x]
            values, low, high = np.transpose(getattr(series, name))
            handles += axes.plot(xs, values, color=colour, marker=marker, markersize=5)
            axes.vlines(xs, low, high, color=colour, linewidth=1)
            if chart.chosen is not None:
                _write_values(axes, xs, values, colour, in_metres=name == "patrol")
        if chart.chosen is not None:
            handles.append(axes.axvline(chart.chosen, color="#444444", linestyle=":", linewidth=1))
        axes.set(xlabel=shortened(chart.x_label, 50), ylabel=label, xmargin=0.1)
        low, high = axes.get_ylim()
        axes.set_ylim((0, high) if name == "patrol" else _within_shares(low, high))
        _scale_x(axes, [x for series in chart.series for x in series.x if not isinstance(x, str)])
    axes.yaxis.set_major_formatter(_PERCENT)
    legend(figure, handles, names, columns)
    return figure


def _write_values(axes: Axes, xs: Sequence[Any], values: np.ndarray, colour: str, in_metres: bool) -> None:
    for x, value in zip(xs, values, strict=True):
        text, offset = (f"{value:,.0f}", (5, 5)) if in_metres else (f"{value:.0%}", (5, -11))
        axes.annotate(text, (x, value), offset, textcoords="offset points", size=8, color=colour)


def _scale_x(axes: Axes, xs: Sequence[float]) -> None:
    """Logarithmic where the values span decades, as training sizes and a learning rate tend to."""
    if xs and 0 < _SPAN_FOR_A_LOG_SCALE * min(xs) <= max(xs):
        axes.set_xscale("log")
        axes.set_xticks(sorted(set(xs)), [f"{x:,.10g}" for x in sorted(set(xs))])
        axes.xaxis.set_minor_locator(NullLocator())
    elif xs:
        whole = all(float(x).is_integer() for x in xs)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=whole, min_n_ticks=1, steps=[1, 2, 4, 5, 10]))


def intervals(chart: Intervals) -> Figure:
    figure = Figure((_WIDTH, 1.0 + 0.22 * len(chart.names)))
    axes = _gridded(figure)
    handles: dict[str, Artist] = {}
    for row, (value, ends, first) in enumerate(zip(chart.values, chart.intervals, chart.first, strict=True)):
        colour, face, name = (
            (COLOURS[0], COLOURS[0], "first, or tied for first")
            if first
            else ("#555555", "white", "significantly behind another")
        )
        axes.plot(ends, (row, row), color=colour, marker="|", markersize=7, linewidth=1.2)
        (handles[name],) = axes.plot(value, row, "o", color=colour, markerfacecolor=face, markersize=4.5)
    axes.set_yticks(range(len(chart.names)), [shortened(name, 30) for name in chart.names])
    axes.set(ylim=(len(chart.names) - 0.5, -0.5), xlabel="Faults put on the right line")
    axes.set_xlim(_within_shares(*axes.get_xlim()))
    axes.xaxis.set(major_formatter=_PERCENT, major_locator=MaxNLocator(5, steps=[1, 2, 5, 10]))
    legend(figure, list(handles.values()), list(handles), 2)
    return figure


def matrix(chart: Matrix) -> Figure:
    """Each cell shows its count, and is shaded by its share of the row."""
    small = chart.is_small
    width = _WIDTH if small else min(9.0, 2.2 + 0.2 * len(chart.columns))
    figure = Figure((width, width * (0.95 if small else 0.9)))
    axes = figure.add_subplot()
    totals: Counter[int] = Counter()
    for row, _, count in chart.cells:
        totals[row] += count
    squares = defaultdict(list)
    for row, column, count in chart.cells:
        shade = bisect_right(_SHARE_STEPS, count / totals[row])
        corners = [(column + dx, row + dy) for dx, dy in ((-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5))]
        squares[shade].append(Path([*corners, corners[0]], closed=True))
        size = (8 if small else 7) * min(1, 3.3 / len(str(count)))
        ink = "white" if shade >= 3 else "black"
        axes.text(column, row, str(count), color=ink, size=size, ha="center", va="center", in_layout=False)
    for shade, paths in squares.items():
        axes.add_artist(PathPatch(Path.make_compound_path(*paths), color=_SHARE_COLOURS[shade], linewidth=0))
    axes.set_xticks(range(len(chart.columns)), [shortened(name) for name in chart.columns], rotation=90)
    axes.set_yticks(range(len(chart.rows)), [shortened(name) for name in chart.rows])
    axes.set(xlim=(-0.5, len(chart.columns) - 0.5), ylim=(len(chart.rows) - 0.5, -0.5))
    axes.set(xlabel="Predicted", ylabel="True", axisbelow=True)
    axes.tick_params(length=0, labelsize=8)
    if not small:
        axes.grid(color="#eeeeee")
    keys = [Patch(color=colour) for colour in _SHARE_COLOURS]
    legend(figure, keys, _SHARE_NAMES, 3 if width < 7 else 5, "Share of the row")
    return figure


def legend(
    figure: Figure, handles: Sequence[Artist], names: Sequence[str], columns: int, title: str | None = None
) -> None:
    """Below the plot, where it hides nothing."""
    shown = [shortened(name, 56) for name in names]
    figure.legend(handles, shown, loc="outside lower center", ncols=columns, frameon=False, title=title)


def shortened(name: str, most: int = 20) -> str:
    """A name in a figure. It is cut in the middle, since long names tend to differ at their ends."""
    name = plain_text(name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-(most // 2 - 1) :]}"


def _gridded(figure: Figure, columns: int = 1, place: int = 1) -> Axes:
    axes = figure.add_subplot(1, columns, place)
    axes.grid(color="#e6e6e6")
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(length=0)
    return axes


def _within_shares(low: float, high: float) -> tuple[float, float]:
    """Limits that leave room for a marker at 0 or 100%, but for no tick beyond."""
    margin = 0.03 * (min(high, 1) - max(low, 0))
    return max(low, -margin), min(high, 1 + margin)
