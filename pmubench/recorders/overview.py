"""Lists what a recording holds, whether or not its names are understood."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from pmubench.recorders.channel_map import ChannelMap
from pmubench.recorders.files import line_frequency, naming, read_device_file, recording_of
from pmubench.recorders.frames import Frames
from pmubench.recorders.meanings import holds_waveforms, meanings_of
from pmubench.recorders.names import UNITS, Meaning, is_angle, part_and_unit, plain_unit
from pmubench.recorders.phasor_filter import first_cycle_rms
from pmubench.recorders.traces import DeviceFile, Trace

_SHOWN_UNITS = {"v": "V", "i": "A", "angle": "deg"}


@dataclass(frozen=True)
class TraceSummary:
    name: str  # as a channel map calls it
    unit: str  # V or A for any voltage or current
    rms: float | None  # primary, over the first cycle: a waveform's fundamental, or the mean of a magnitude
    channel: str | None  # what it is taken for, as a channel map would say it


@dataclass(frozen=True)
class Overview:
    device: str
    start: str | None  # the clock, as `Frames.clock` gives it
    seconds: float
    samples: int
    waveforms: bool
    frequency: float | None  # nominal, for waveforms
    channels: list[TraceSummary]


def overview_of(path: str | PathLike[str], channel_map: ChannelMap | None = None) -> Overview:
    path, channel_map = recording_of(Path(path)), channel_map or ChannelMap()
    with naming(path):
        file = read_device_file(path, channel_map)
        meanings = meanings_of(file, channel_map.entries(path, file.device))
        every = {trace: meanings.get(trace) or _unnamed(trace) for trace in file.traces}
        hertz = line_frequency(file, every, channel_map.frequency)
    sampled = holds_waveforms(file, every)
    summaries = [
        TraceSummary(
            trace.key,
            _shown_unit(trace, meaning),
            _rms(file, trace, meaning, hertz, sampled),
            f"{meaning.channel} {meaning.part}".strip() if trace in meanings else None,
        )
        for trace, meaning in every.items()
    ]
    start = Frames(file.seconds, np.empty(0), (), file.start, file.dated).clock(0)
    device, seconds = ", ".join(filter(None, dict.fromkeys(file.device))), float(file.seconds[-1])
    return Overview(device, start, seconds, len(file.seconds), sampled, hertz if sampled else None, summaries)


def _unnamed(trace: Trace) -> Meaning:
    """As much as is known of a trace that is no channel."""
    part, unit = part_and_unit(trace.name)
    unit = plain_unit(trace.unit) or unit
    return Meaning("", "", "", "angle" if is_angle(unit) else part, unit)


def _shown_unit(trace: Trace, meaning: Meaning) -> str:
    if meaning.unit == "pu" or meaning.unit not in UNITS:
        return trace.unit or meaning.unit
    return _SHOWN_UNITS[UNITS[meaning.unit][0]]


def _rms(file: DeviceFile, trace: Trace, meaning: Meaning, hertz: float, sampled: bool) -> float | None:
    if meaning.part not in ("", "magnitude") or meaning.quantity == "f":
        return None
    if sampled and not meaning.part:
        rms = first_cycle_rms(file.seconds, trace.values, hertz)
    else:
        present = np.flatnonzero(np.isfinite(trace.values))
        first = present[file.seconds[present] < file.seconds[present[:1]].sum() + 0.99 / hertz]
        rms = float(trace.values[first].mean()) if len(first) else None
    return rms and rms * abs(meaning.size)
