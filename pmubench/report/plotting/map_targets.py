"""What a reader of the HTML page can point at on a map: each sensor and each line, with its figures."""

import math
from typing import NamedTuple

from pmubench.cache import cached
from pmubench.report.charts import FeederMap
from pmubench.report.plain_text import plain_text
from pmubench.report.plotting.map_layout import KEY_HEIGHT, Segment, map_layout
from pmubench.report.wording import SENSOR_NOUNS, counted, kind_and_place, length, line_name


class MapTarget(NamedTuple):
    """A bar over the picture, placed in percent of its width and height. A sensor's has no length."""

    text: str
    left: float
    top: float
    length: float
    degrees: float  # clockwise, about its left end


def map_targets(chart: FeederMap) -> list[MapTarget]:
    """The sensors first, which is the order in which the arrow keys visit them."""
    return cached("figures", ["map targets", chart], list[MapTarget], lambda: _targets(chart))


def _targets(chart: FeederMap) -> list[MapTarget]:
    layout = map_layout(chart)

    def target(text: str, segment: Segment) -> MapTarget:
        (x, y), (far_x, far_y) = segment
        return MapTarget(
            plain_text(text),
            left=round(100 * x / layout.width, 2),
            top=round(100 * (layout.height - y) / (layout.height + KEY_HEIGHT), 2),
            length=round(100 * math.dist(*segment) / layout.width, 2),
            degrees=round(math.degrees(math.atan2(y - far_y, far_x - x)), 1),
        )

    sensors = [target(_about_sensor(chart, name), (point, point)) for name, point in layout.sensors.items()]
    lines = zip(_about_lines(chart), layout.lines.values(), strict=True)
    return sensors + [target(text, segment) for text, segment in lines]


def _about_sensor(chart: FeederMap, name: str) -> str:
    kind, place = kind_and_place(name)
    noun = "substation" if name == chart.drawing.substation else SENSOR_NOUNS.get(kind, kind)
    return f"The {noun} at {place}. {chart.sensor_notes.get(name, '')}".strip()


def _about_lines(chart: FeederMap) -> list[str]:
    texts = []
    for line, row in zip(chart.drawing.lines, chart.data(), strict=True):
        facts = [length(line.metres), f"phases {line.phases}"]
        if chart.faults is not None:
            facts.append(f"{row['right']:,} of {counted(row['test_faults'], 'fault')} put on it")
        if row["group"]:
            facts.append(f"hard to tell from the other lines of {row['group']}")
        texts.append(f"Line {line_name(line)}: {', '.join(filter(None, facts))}.")
    return texts
