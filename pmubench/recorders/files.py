"""From the files of one event to its frames."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from pmubench.errors import InputError
from pmubench.recorders.channel_map import ChannelMap
from pmubench.recorders.csv_table import read_table
from pmubench.recorders.frames import Channel, Frames
from pmubench.recorders.headings import phasors
from pmubench.recorders.times import frame_times, on_frame_grid


def group_events(paths: Iterable[str | PathLike[str]]) -> list[tuple[Path, ...]]:
    """The recordings among these files and in these folders, with the files of one event together."""
    found = [sorted(path.glob("*.csv")) if path.is_dir() else [path] for path in map(Path, paths)]
    return [(path,) for some in found for path in some]


def read_frames(
    paths: str | PathLike[str] | Sequence[str | PathLike[str]],
    channel_map: ChannelMap | None = None,
    hertz: float | None = None,
) -> Frames:
    """The frames in one file, or in the files that several devices wrote of one event."""
    (path,) = [paths] if isinstance(paths, str | PathLike) else paths
    try:
        return _read_csv(path)
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from None


def _read_csv(path: str | PathLike[str]) -> Frames:
    table = read_table(path)
    seconds = frame_times(table)
    found: dict = defaultdict(list)
    for index, column in table.phasor_columns.items():
        found[column.bus, column.quantity, column.phase].append((column, index))
    channels, frames = [], np.full((len(seconds), len(found)), np.nan, dtype=complex)
    for number, (key, columns) in enumerate(found.items()):
        name, problem = "{}.{}{}".format(*key), None
        parts = {column.part: (column, table.numbers(index)) for column, index in columns}
        try:
            if len(parts) < len(columns):
                raise InputError(f"Two columns give the same part of {name}. Keep one.")
            frames[:, number] = phasors(name, parts, 1.0)
        except InputError as error:
            problem = str(error)
        per_unit = any(column.unit == "pu" for column, _ in columns)
        channels.append(Channel(columns[0][0].heading, *key, per_unit=per_unit, problem=problem))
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
    return Frames(on_frame_grid(stamps) if len(stamps) > 1 else stamps * 0, merged, tuple(channels))
