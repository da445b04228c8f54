"""Finds the recordings in folders, and which of them are different devices' files of one event."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from pathlib import Path

import numpy as np

from pmubench.errors import InputError
from pmubench.recorders.channel_map import ChannelMap
from pmubench.recorders.comtrade_files import COMTRADE_ENDINGS, read_configuration
from pmubench.recorders.csv_files import read_header
from pmubench.recorders.files import read_device_file, recording_of
from pmubench.recorders.joining import seconds_apart

_ENDINGS = (*COMTRADE_ENDINGS, ".csv", ".tsv")


@dataclass(frozen=True)
class _Recorder:
    """What tells one device's files from another's."""

    device: tuple[str, ...]  # its own names, and the tables of the map that apply to it
    names: frozenset[str]

    def differs(self, other: "_Recorder") -> bool:
        return self.device != other.device or self.names.isdisjoint(other.names)


def group_events(
    paths: Iterable[str | PathLike[str]], channel_map: ChannelMap | None = None
) -> list[tuple[Path, ...]]:
    """The recordings among these files and in these folders, with the files of one event together.

    Files are of one event if different devices wrote them and their times overlap. A file that cannot be read
    is an event of its own.
    """
    files = list(dict.fromkeys(file for path in paths for file in _recordings(Path(path))))
    channel_map = channel_map or ChannelMap()
    recorders: dict[Path, _Recorder] = {}
    spans: dict[Path, tuple[datetime, float]] = {}
    for file in files if len(files) > 1 else []:
        with suppress(InputError, OSError):
            recorders[file] = _recorder(file, channel_map)
    kinds = set(recorders.values())
    for file, recorder in recorders.items():
        with suppress(InputError, OSError):
            if any(recorder.differs(other) for other in kinds) and (span := _span(file, channel_map)):
                spans[file] = span
    events = [*_overlapping(spans, recorders), *([file] for file in files if file not in spans)]
    position = {file: index for index, file in enumerate(files)}
    ordered = [tuple(sorted(event, key=position.__getitem__)) for event in events]
    return sorted(ordered, key=lambda event: position[event[0]])


def _recordings(path: Path) -> list[Path]:
    if not path.is_dir():
        return [recording_of(path)]
    visible = (file for file in path.iterdir() if not file.name.startswith("."))
    return sorted(file for file in visible if file.suffix.lower() in _ENDINGS and file.is_file())


def _recorder(path: Path, channel_map: ChannelMap) -> _Recorder:
    if path.suffix.lower() not in COMTRADE_ENDINGS:
        header = read_header(path, channel_map)
        return _Recorder(
            channel_map.sections(path, ()), frozenset(header.names[index] for index in header.channels)
        )
    configuration = read_configuration(path)
    device = (*configuration.device, *channel_map.sections(path, configuration.device))
    return _Recorder(device, frozenset(channel.name for channel in configuration.cfg.analog_channels))


def _span(path: Path, channel_map: ChannelMap) -> tuple[datetime, float] | None:
    """Its start and its seconds, if it is dated. The samples are read only where no rate tells."""
    if path.suffix.lower() in COMTRADE_ENDINGS and not (configuration := read_configuration(path)).by_stamps:
        seconds = float(np.dot(configuration.steps, configuration.counts))
        return (configuration.start, seconds) if configuration.dated else None
    file = read_device_file(path, channel_map)
    return (file.start, float(file.seconds[-1])) if file.start and file.dated else None


def _overlapping(
    spans: dict[Path, tuple[datetime, float]], recorders: dict[Path, _Recorder]
) -> list[list[Path]]:
    if not spans:
        return []
    starts = dict(zip(spans, seconds_apart([start for start, _ in spans.values()]), strict=True))
    events: list[list[Path]] = []
    going_on: list[list[Path]] = []

    def running(event: list[Path], second: float) -> list[Path]:
        return [file for file in event if starts[file] + spans[file][1] > second]

    for file in sorted(spans, key=starts.__getitem__):
        going_on = [event for event in going_on if running(event, starts[file])]
        for event in going_on:
            if all(recorders[file].differs(recorders[other]) for other in running(event, starts[file])):
                event.append(file)
                break
        else:
            events.append([file])
            going_on.append(events[-1])
    return events
