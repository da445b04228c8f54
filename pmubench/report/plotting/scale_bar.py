"""A map's scale. Feeders' files do not say what unit their coordinates have, so the lines' lengths tell."""

import math

import numpy as np
from matplotlib.axes import Axes

from pmubench.report.plotting.bus_positions import has_geography
from pmubench.report.wording import length
from pmubench.study.drawing import Drawing

_MOST_SCATTER = 1.5  # between the quartiles of the lines' scales
_INK = "#333333"


def metres_a_unit(drawing: Drawing) -> float | None:
    """None if the drawing is no map: it lacks coordinates or lengths, or its lines disagree on a scale."""
    at = drawing.coordinates
    placed = (line for line in drawing.lines if line.metres and line.bus1 in at and line.bus2 in at)
    lengths = [(line.metres, math.dist(at[line.bus1], at[line.bus2])) for line in placed]
    if not has_geography(drawing) or 2 * len(lengths) < len(drawing.lines):
        return None
    metres, units = np.array(lengths, float).T
    low, middle, high = np.quantile(units / metres, [0.25, 0.5, 0.75], weights=metres, method="inverted_cdf")
    return float(1 / middle) if 0 < high <= _MOST_SCATTER * low else None


def draw_scale(axes: Axes, drawing: Drawing, units_across: float) -> None:
    """In the margin at the lower left. The axes are `units_across` of the drawing's coordinates wide."""
    inches = np.divide(axes.bbox.size, axes.figure.dpi)
    x, y = np.array([0.15, 0.1]) / inches
    words = "Not to scale: the file's coordinates are missing, or do not follow the lines' lengths"
    if scale := metres_a_unit(drawing):
        width = units_across * scale
        decade = 10 ** math.floor(math.log10(width / 5))
        metres = max(step * decade for step in (1, 2, 5) if step * decade <= width / 5)
        end = x + metres / width
        axes.plot((x, end), (y, y), "|-", color=_INK, linewidth=1.5, transform=axes.transAxes)
        words, x = f"about {length(metres)}, judged from the lines' lengths", end + 0.1 / inches[0]
    axes.text(x, y, words, size=8, color=_INK, va="center", transform=axes.transAxes)
