"""From a CSV file of time-stamped phasors to the one record that a locator takes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike

import numpy as np

from pmubench.errors import InputError, listed
from pmubench.feeder import GROUND, Feeder
from pmubench.recorders.csv_table import Table, read_table
from pmubench.recorders.headings import EXAMPLE, Column, bus_named, phasors
from pmubench.recorders.times import frame_times, on_frame_grid
from pmubench.sensors import FRAMES, SUBSTATION_CURRENTS, Layout, Measurements
from pmubench.simulation.recording.checks import check_angles, check_magnitudes
from pmubench.simulation.recording.onset import FEWEST_BEFORE, find_window

_LOAD_LIKE = 0.1  # a rise in current under this share of the load


@dataclass(frozen=True, eq=False)
class Recording:
    measurements: Measurements  # one record
    dark: tuple[str, ...]  # PMUs that gave no data around the fault; their channels are NaN
    onset: float | None  # seconds from the first frame; None if nothing happens
    notes: tuple[str, ...]  # sentences for the user


@dataclass(frozen=True, eq=False)
class _Channels:
    """What the model says of each channel; every field is (channels,)."""

    names: list[str]
    buses: np.ndarray
    present: np.ndarray  # whether the bus has that phase
    model: np.ndarray  # complex volts or amperes in the snapshot
    base_volts: np.ndarray  # 0 for currents

    @classmethod
    def of(cls, feeder: Feeder, layout: Layout) -> "_Channels":
        network, nodes = feeder.network, layout.nodes
        base_volts = network.base_volts[nodes.reshape(-1, 3).max(axis=1)].repeat(3)
        present = (nodes != GROUND) & (abs(network.voltages[nodes]) > 1e-3 * base_volts)
        model = np.where(present, network.voltages[nodes], 0)
        model[SUBSTATION_CURRENTS], base_volts[SUBSTATION_CURRENTS] = network.feed @ network.voltages, 0
        return cls(
            layout.channels,
            np.repeat([group.sensor for group in layout.groups], 3),
            present,
            model,
            base_volts,
        )


def read_recording(path: str | PathLike[str], feeder: Feeder, buses: Sequence[str]) -> Recording:
    """The frames just before and during the fault in a recording from the PMUs at `buses`."""
    layout = Layout.of(feeder, buses)
    try:
        return _interpret(read_table(path), feeder, layout)
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from None


def _interpret(table: Table, feeder: Feeder, layout: Layout) -> Recording:
    channels, buses = _Channels.of(feeder, layout), layout.names
    seconds, frames = _in_order(table, frame_times(table), _frames(table, feeder, channels))
    window = find_window(seconds, frames, channels.base_volts)
    before = _filled(window.before[::-1])[::-1]
    during = before if window.onset is None else _filled(window.during)

    dark = _dark_buses(channels, np.isnan(before[0] + during[0]))
    gone = np.isin(channels.buses, dark)
    before, during = (
        np.where(gone, np.nan, np.where(channels.present, part, 0)) for part in (before, during)
    )
    level = before.mean(axis=0)
    check_magnitudes(channels.names, level, channels.model, feeder)
    # The substation's angle depends least on the load, so it sets the reference wherever it can.
    anchors = slice(SUBSTATION_CURRENTS.stop, None) if buses[0] in dark else slice(SUBSTATION_CURRENTS.start)
    turn = np.exp(-1j * np.angle(np.nansum(level[anchors] * channels.model[anchors].conj())))
    check_angles(channels.names, level * turn, channels.model, feeder.name)

    if window.onset is None:
        notes = [f"Its {len(seconds):,} whole frames, over {np.ptp(seconds):.3f} s, show no abrupt change."]
    else:
        notes = _doubts(
            len(window.during), level[SUBSTATION_CURRENTS], during.mean(axis=0)[SUBSTATION_CURRENTS]
        )
    return Recording(
        Measurements.of(layout, (before * turn)[None], (during * turn)[None]),
        dark,
        window.onset,
        tuple(notes),
    )


def _frames(table: Table, feeder: Feeder, channels: _Channels) -> np.ndarray:
    """(frames, channels), with NaN for whatever is missing and on absent phases."""
    known_buses = set(feeder.buses)
    found: dict[str, dict[str, tuple[Column, np.ndarray]]] = defaultdict(dict)
    strangers: dict[str, None] = {}
    for index, column in table.phasor_columns.items():
        bus = bus_named(column.bus, known_buses) or feeder.substation
        name = f"{bus}.{column.quantity}{column.phase}"
        if bus not in known_buses:
            strangers[bus] = None
        elif name in channels.names:
            if column.part in found[name]:
                raise InputError(f"Two columns give the {column.part} of {name}. Keep one.")
            found[name][column.part] = column, table.numbers(index)

    seen = {name.rpartition(".")[0] for name in found}
    unseen = [bus for bus in dict.fromkeys(channels.buses) if bus not in seen]
    if unseen and (strangers or not seen):
        hint = f" It has {listed(strangers)}, which {feeder.name} lacks: is it another feeder's?"
        others = hint if strangers else ""
        raise InputError(
            f"It has no columns for the PMUs at {listed(unseen)}.{others} Head them as {EXAMPLE}."
        )

    frames = np.full((len(table.lines), len(channels.names)), np.nan, dtype=complex)
    for index, (name, base) in enumerate(zip(channels.names, channels.base_volts, strict=True)):
        if name not in found:
            if channels.present[index] and channels.buses[index] in seen:
                raise InputError(f"The channel {name} is missing. Add its two columns, headed as {EXAMPLE}.")
        elif channels.present[index]:
            frames[:, index] = phasors(name, found[name], base)
        elif base and np.mean(abs(phasors(name, found[name], base)) > 0.5 * base) > 0.5:
            raise InputError(
                f"{name} has a voltage, but that bus of {feeder.name} lacks the phase. "
                "Check the phase letters, and that the recording is this feeder's."
            )
    for bus in seen:  # a data concentrator fills a PMU's lost frames with zeros
        own = channels.buses == bus
        silent = ~np.nan_to_num(frames[:, own & (channels.base_volts > 0)]).any(axis=1)
        frames[np.ix_(silent, own)] = np.nan
    return frames


def _in_order(table: Table, seconds: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By time, without empty or repeated frames. Rows with one stamp may each hold some of the channels."""
    rows = np.flatnonzero(np.isfinite(frames).any(axis=1) & np.isfinite(seconds))
    stamps, place = np.unique(seconds[rows], return_inverse=True)
    merged = np.full((len(stamps), frames.shape[1]), np.nan, dtype=complex)
    row, channel = np.nonzero(np.isfinite(frames[rows]))
    merged[place[row], channel] = values = frames[rows[row], channel]
    for clash in np.flatnonzero(merged[place[row], channel] != values)[:1]:
        raise InputError(
            f"Line {table.lines[rows[row[clash]]]} has the same time as another, but other values. "
            "Export the time stamps with their fractions of a second."
        )
    if len(stamps) < FEWEST_BEFORE:
        raise InputError(f"It has {len(stamps)} frames with data. Export at least {FRAMES} before the fault.")
    return stamps[0] + on_frame_grid(stamps), merged


def _filled(frames: np.ndarray) -> np.ndarray:
    """(FRAMES, channels): each channel's first values, made up with their mean where there are too few."""
    filled = np.full((FRAMES, frames.shape[1]), np.nan, dtype=complex)
    for column, values in zip(filled.T, frames.T, strict=True):
        if len(values := values[np.isfinite(values)][:FRAMES]):
            column[:] = values.mean()
            column[: len(values)] = values
    return filled


def _dark_buses(channels: _Channels, empty: np.ndarray) -> tuple[str, ...]:
    buses = list(dict.fromkeys(channels.buses.tolist()))
    dark = tuple(bus for bus in buses if empty[channels.buses == bus].all())
    for index in np.flatnonzero(empty & channels.present & ~np.isin(channels.buses, dark)):
        raise InputError(
            f"The channel {channels.names[index]} has no values around the fault. Restore them, or remove "
            "all of that PMU's columns to go on without it."
        )
    if len(dark) == len(buses):
        raise InputError("No PMU has data both before and during the fault.")
    return dark


def _doubts(frames: int, amperes_before: np.ndarray, amperes_during: np.ndarray) -> list[str]:
    doubts = []
    if frames < FRAMES:
        doubts.append(f"The fault is steady for only {frames} of the {FRAMES} frames that a locator expects.")
    if (abs(amperes_during) - abs(amperes_before)).max() < _LOAD_LIKE * abs(amperes_before).max():
        doubts.append("The substation's current hardly rises, so this may be switching rather than a fault.")
    return doubts
