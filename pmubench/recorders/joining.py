"""Aligns several devices' frames of one event by their clocks."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from pmubench.errors import InputError
from pmubench.recorders.frames import Channel, Frames

_SAME_FRAME = 0.3  # of the shortest period: stamps this close differ by their rounding


def seconds_apart(starts: Sequence[datetime]) -> list[float]:
    """From the earliest. Zones count if every clock has one; otherwise all are taken to show the same."""
    if not all(start.tzinfo for start in starts):
        starts = [start.replace(tzinfo=UTC) for start in starts]
    earliest = min(starts)
    return [(start - earliest).total_seconds() for start in starts]


def joined(files: Mapping[Path, Frames]) -> Frames:
    """All channels on the frames of all files, with NaN where a device has none."""
    parts = list(files.values())
    offsets = _offsets(files)
    stamps = np.concatenate([part.seconds + offset for part, offset in zip(parts, offsets, strict=True)])
    period = min(np.diff(part.seconds).min(initial=1.0) for part in parts)
    ordered = np.sort(stamps)
    seconds = ordered[np.diff(ordered, prepend=-np.inf) > _SAME_FRAME * period]
    rows = np.searchsorted(seconds, stamps, side="right") - 1

    channels: dict[str, Channel] = {}
    for part in parts:
        channels |= {channel.name: channel for channel in part.channels if channel.name not in channels}
    columns = {name: index for index, name in enumerate(channels)}
    values = np.full((len(seconds), len(channels)), np.nan, np.result_type(*(part.values for part in parts)))
    ends = np.cumsum([len(part.seconds) for part in parts])
    for (path, part), own in zip(files.items(), np.split(rows, ends[:-1]), strict=True):
        for channel, column in zip(part.channels, part.values.T, strict=True):
            if np.isfinite(values[own, columns[channel.name]]).any():
                raise InputError(
                    f"{path}: Another file of the same time also gives {channel.name}. Say where each "
                    "device is in a [devices.NAME] table of a channel map (--channels), or give the files "
                    "one at a time."
                )
            values[own, columns[channel.name]] = column
    first, widest = parts[int(np.argmin(offsets))], max(parts, key=lambda part: part.overlap)
    notes = tuple(f"{path.name}: {note}" for path, part in files.items() for note in part.notes)
    return Frames(
        seconds,
        values,
        tuple(channels.values()),
        first.start,
        first.dated,
        widest.hertz,
        widest.window_seconds,
        widest.overlap,
        notes,
    )


def _offsets(files: Mapping[Path, Frames]) -> list[float]:
    """Where each file starts, once it is clear that they cover one stretch of time."""
    starts = []
    for path, part in files.items():
        if part.start is None or not part.dated:
            raise InputError(f"{path}: It has no sure date and time by which to align it with others.")
        starts.append(part.start)
    offsets, covered = seconds_apart(starts), 0.0
    for offset, path in sorted(zip(offsets, files, strict=True)):
        if offset > covered:
            raise InputError(
                f"{path}: It starts {offset - covered:,.3f} s after the other files end, so they are not "
                "of one event. Check the devices' clocks and time zones."
            )
        covered = max(covered, offset + files[path].seconds[-1])
    return offsets
