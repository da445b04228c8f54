"""What each figure shows, as plain data. Equal charts give equal pictures, so pictures can be cached.

A chart's `data` are the rows of its CSV file.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat, zip_longest
from typing import Any

from pmubench.study.drawing import Drawing

ChartData = list[dict[str, Any]]

MOST_SERIES = 7  # one for each colour that colour-blind readers can tell apart
MOST_CLASSES = 40  # of a confusion matrix whose labels and counts can still be read
MOST_NUMBERED_GROUPS = 15
_WORST_CLASSES = 24


@dataclass(frozen=True)
class Series:
    name: str
    x: Sequence[float]
    y: Sequence[float]
    style: int | None = None  # picks its colour, marker and dash; None: its place in the chart


@dataclass(frozen=True)
class Curves:
    series: Sequence[Series]
    x_label: str
    y_label: str
    y_is_share: bool = True
    x_is_log_share: bool = False
    marks: Sequence[tuple[float, str]] = ()  # vertical lines, each with its name
    levels: Sequence[tuple[float, str]] = ()  # and horizontal ones

    def data(self) -> ChartData:
        return [
            {"curve": series.name, self.x_label: x, self.y_label: y}
            for series in self.series
            for x, y in zip(series.x, series.y, strict=True)
        ]


@dataclass(frozen=True)
class MeasuredSeries:
    """Each figure is a value, and then the ends of its interval."""

    name: str
    x: Sequence[float | str]
    patrol: Sequence[tuple[float, float, float]]  # metres; empty where the lines have no lengths
    accuracy: Sequence[tuple[float, float, float]]


@dataclass(frozen=True)
class Gains:
    """Patrol and line accuracy, side by side, against what is spent or what a study sweeps."""

    series: Sequence[MeasuredSeries]
    x_label: str
    chosen: float | None = None  # what the chosen plan spends

    def data(self) -> ChartData:
        return [
            {"curve": series.name, self.x_label: x}
            | dict(zip(("accuracy", "accuracy_low", "accuracy_high"), accuracy, strict=True))
            | dict(zip_longest(("patrol_mean_metres", "patrol_low", "patrol_high"), patrol))
            for series in self.series
            for x, accuracy, patrol in zip_longest(series.x, series.accuracy, series.patrol, fillvalue=())
        ]


@dataclass(frozen=True)
class Intervals:
    """A dot and its interval for each method or locator, the best at the top."""

    names: Sequence[str]
    values: Sequence[float]
    intervals: Sequence[tuple[float, float]]
    first: Sequence[bool]  # whether it holds or shares the first rank

    def data(self) -> ChartData:
        return [
            {"name": name, "accuracy": value, "low": low, "high": high}
            for name, value, (low, high) in zip(self.names, self.values, self.intervals, strict=True)
        ]


@dataclass(frozen=True)
class Matrix:
    """A confusion matrix. The columns start with the rows' classes, in the same order."""

    rows: Sequence[str]
    columns: Sequence[str]
    cells: Sequence[tuple[int, int, int]]  # row, column and a count above zero

    @property
    def is_small(self) -> bool:
        return len(self.columns) <= 13

    def data(self) -> ChartData:
        return [
            {"true": self.rows[row], "predicted": self.columns[column], "faults": count}
            for row, column, count in self.cells
        ]


@dataclass(frozen=True)
class FeederMap:
    drawing: Drawing
    sensors: Sequence[str]
    groups: Sequence[Sequence[str]]  # of lines that cannot be told apart, numbered from 1
    faults: Sequence[tuple[int, int]] | None = None  # each line's right and all; None: no colours
    named_lines: Sequence[str] = ()
    sensor_notes: Mapping[str, str] = field(default_factory=dict)  # shown when a reader points at one
    owned: Sequence[str] | None = None  # of a purchase, whose other sensors are to be bought

    def data(self) -> ChartData:
        group_of = {name: f"G{number}" for number, group in enumerate(self.groups, 1) for name in group}
        return [
            line.model_dump() | {"test_faults": total, "right": right, "group": group_of.get(line.name)}
            for line, (right, total) in zip(
                self.drawing.lines, self.faults or repeat((None, None)), strict=False
            )
        ]

    @property
    def is_small(self) -> bool:
        """Whether there is room to name every bus."""
        return len(self.drawing.lines) <= 16


Chart = Curves | Gains | Intervals | Matrix | FeederMap


def confusion_matrix(labels: Sequence[str], counts: Mapping[tuple[int, int], int]) -> Matrix:
    """From (true, predicted) counts, where a class outside `labels` means no answer.

    Too many classes to read are cut down to those in the most frequent mistakes.
    """
    classes = range(len(labels))
    kept: Sequence[int] = classes
    if len(labels) > MOST_CLASSES:
        mistakes_first = sorted(counts, key=lambda pair: (pair[0] == pair[1], -counts[pair], pair))
        involved = dict.fromkeys(label for pair in mistakes_first for label in pair if label in classes)
        kept = sorted(list(involved)[:_WORST_CLASSES])
    place = {label: index for index, label in enumerate(kept)}
    rows = [labels[label] for label in kept]
    extra: list[str] = []
    cells: Counter[tuple[int, int]] = Counter()
    for (true, predicted), count in sorted(counts.items()):
        if true not in place or not count:
            continue
        if predicted in place:
            cells[place[true], place[predicted]] += count
            continue
        name = "other" if predicted in classes else "no answer"
        if name not in extra:
            extra.append(name)
        cells[place[true], len(rows) + extra.index(name)] += count
    return Matrix(rows, rows + extra, [(*cell, count) for cell, count in cells.items()])


def dense_confusion_matrix(labels: Sequence[str], counts: Sequence[Sequence[int]]) -> Matrix:
    cells = {
        (true, said): count for true, row in enumerate(counts) for said, count in enumerate(row) if count
    }
    return confusion_matrix(labels, cells)
