"""The picture of `pmubench locate --plot`: the traces with the frames used, and the stretches to patrol."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from pmubench.cli.locate_text import headline
from pmubench.errors import one_line
from pmubench.file_kinds import FileKind, starting_with
from pmubench.locators.located import Located, LocatedEvent
from pmubench.locators.locating import Locating
from pmubench.locators.model import Model
from pmubench.locators.states import state_name
from pmubench.report.plotting.bus_positions import Point, has_geography, positions, sensor_positions
from pmubench.simulation.recording import Recording
from pmubench.storage import atomic
from pmubench.study.drawing import drawing_of

_CREATOR = "pmubench locate"
EVENT_PICTURE = FileKind("picture of an event", (".png", ".svg", ".pdf"), starting_with(f"(?s).*{_CREATOR}"))

_STYLE = {"font.size": 9, "text.parse_math": False, "axes.formatter.useoffset": False}
_PHASE_COLOURS = {"a": "#0072b2", "b": "#d55e00", "c": "#009e73"}
_FAULT_COLOURS = ("#d7191c", "#7b3294", "#e69f00", "#2c7bb6")
_MARGIN_SECONDS = 0.15  # shown either side of the frames used
_MOST_NUMBERED = 5  # stretches of each fault
_MOST_NAMED = 30  # buses in the close-up, or sensors on the whole feeder


def write_plot(path: Path, locating: Locating, event: LocatedEvent) -> None:
    """The event must have an answer. The name's ending picks the format."""
    model = next(
        state for state in locating.states if event.faults[0].state in (None, state_name(state.feeder))
    )
    recording, faults = locating.recording(event.files, model), [each for each in event.faults if each.lines]
    with style.context(["default", _STYLE]), warnings.catch_warnings(), atomic(path, EVENT_PICTURE) as draft:
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((13, 8), layout="constrained")
        (amperes, whole), (volts, close_up) = figure.subplots(2, 2)
        figure.suptitle("\n".join(map(_title, faults[: len(_FAULT_COLOURS)])) or "No fault", size=11)
        _draw_traces(amperes, volts, recording)
        _draw_feeder(whole, close_up, model, faults)
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=110, metadata={"Creator": _CREATOR})


def _title(fault: Located) -> str:
    poor = "" if fault.verdict == "located" else " It does not fit the model well."
    return one_line(f"{headline(fault)}{poor} {(fault.time or '').replace('T', ' ')}")


def _draw_traces(amperes: Axes, volts: Axes, recording: Recording) -> None:
    series, stages = recording.series, [each.stage for each in recording.stages]
    seconds, shown = series.seconds, np.ones(len(series), bool)
    if stages:
        first, last = seconds[stages[0].before.rows[0]], stages[-1].onset + stages[-1].duration
        shown = (seconds > first - _MARGIN_SECONDS) & (seconds < last + _MARGIN_SECONDS)
    for index, name in enumerate(recording.series_names):
        axes, unit = (amperes, 1) if series.is_current[index] else (volts, series.usual[index] / 100)
        rows = shown & np.isfinite(series.values[:, index])
        sizes, phase = abs(series.values[rows, index]) / unit, name[-1]
        axes.plot(
            seconds[rows],
            sizes,
            ".-",
            color=_PHASE_COLOURS[phase],
            lw=0.8,
            ms=3,
            label=f"phase {phase.upper()}",
        )
    for axes in (amperes, volts):
        for stage in stages:
            for rows, colour, label in (
                (stage.before.rows, "#dddddd", "before"),
                (stage.during.rows, "#ffe699", "in"),
            ):
                ends = seconds[rows[0]] - series.period / 2, seconds[rows[-1]] + series.period / 2
                axes.axvspan(*ends, color=colour, lw=0, zorder=0, label=f"frames used {label} the fault")
    amperes.set(title="Currents", ylabel="amperes")
    volts.set(
        title="Voltages at all sensors", ylabel="% of the first value", xlabel="seconds into the recording"
    )
    volts.sharex(amperes)
    _legend(amperes if series.is_current.any() else volts)


def _draw_feeder(whole: Axes, close_up: Axes, model: Model, faults: list[Located]) -> None:
    feeder, drawing = model.feeder, drawing_of(model.feeder)
    at = positions(drawing, model.buses)
    pairs = [*((line.bus1, line.bus2) for line in drawing.lines), *drawing.links]
    segments = [(at[near], at[far]) for near, far in pairs if near in at and far in at]
    sensors = sensor_positions(drawing, model.buses, at)
    patrols = [_stretch_segments(fault, at) for fault in faults]
    for axes in (whole, close_up):
        axes.add_collection(LineCollection(segments, color="#999999", lw=1))
        axes.plot(*np.transpose(list(sensors.values())), "o", color="black", mfc="white", label="sensor")
        axes.plot(*at[feeder.substation], "s", color="black", ms=8, label="substation")
        for number, patrol in enumerate(patrols):
            label = "stretches to patrol" + f", fault {number + 1}" * (len(faults) > 1)
            colour = _FAULT_COLOURS[number % len(_FAULT_COLOURS)]
            # The ends are marked, so that a stretch of a few metres shows on the whole feeder.
            for ends in patrol:
                axes.plot(*ends.T, "o-", color=colour, lw=4, ms=5, alpha=0.85, label=label)
        axes.set(xticks=[], yticks=[])
        axes.set_aspect("equal", adjustable="datalim")
    whole.set_title(one_line(feeder.name) + ("" if has_geography(drawing) else " (a diagram, not to scale)"))
    _name(whole, sensors)
    _legend(whole)
    if faults and len(patrols[0]):
        _zoom(close_up, faults[0], patrols[0][:_MOST_NUMBERED], at)
    else:
        close_up.set_visible(False)


def _stretch_segments(fault: Located, at: dict[str, Point]) -> np.ndarray:
    """(stretches, start/end, x/y), for those on the drawing."""
    drawn = [each for each in fault.stretches if each.bus1 in at and each.bus2 in at]
    ends = np.reshape([(at[each.bus1], at[each.bus2]) for each in drawn], (-1, 2, 2))
    shares = np.reshape([(each.start, each.end) for each in drawn], (-1, 2, 1))
    return ends[:, :1] + shares * (ends[:, 1:] - ends[:, :1])


def _zoom(axes: Axes, fault: Located, stretches: np.ndarray, at: dict[str, Point]) -> None:
    """To the first stretches and the buses of their lines."""
    buses = [bus for each in fault.stretches[: len(stretches)] for bus in (each.bus1, each.bus2) if bus in at]
    points = np.array([at[bus] for bus in buses])
    middle, half = (points.min(axis=0) + points.max(axis=0)) / 2, 0.7 * np.ptp(points, axis=0).max() or 1.0
    axes.set_aspect("equal", adjustable="box")
    axes.set(xlim=middle[0] + [-1.7 * half, 1.7 * half], ylim=middle[1] + [-half, half])
    axes.set_title("Close-up of the first fault's stretches, numbered in the order of patrol")
    near = {bus: point for bus, point in at.items() if (abs(point - middle) < [1.7 * half, half]).all()}
    named = near if len(near) <= _MOST_NAMED else {bus: at[bus] for bus in buses}
    axes.plot(*np.transpose(list(named.values())), ".", color="#555555")
    _name(axes, named)
    for number, ends in enumerate(stretches, 1):
        offset = 32 * np.cos(2.4 * number), 32 * np.sin(2.4 * number)  # the golden angle keeps them apart
        ring = {"boxstyle": "circle", "facecolor": "white", "edgecolor": _FAULT_COLOURS[0]}
        axes.annotate(
            str(number),
            ends.mean(axis=0),
            offset,
            textcoords="offset points",
            bbox=ring,
            ha="center",
            va="center",
            arrowprops={"arrowstyle": "-", "lw": 0.6},
        )


def _name(axes: Axes, points: dict[str, Point]) -> None:
    for point, name in list({point: name for name, point in points.items()}.items())[:_MOST_NAMED]:
        axes.annotate(one_line(name), point, (4, 4), textcoords="offset points", size=8)


def _legend(axes: Axes) -> None:
    """With one entry for each label."""
    handles, labels = axes.get_legend_handles_labels()
    entries = dict(zip(labels, handles, strict=True))
    axes.legend(entries.values(), entries, fontsize=8)
