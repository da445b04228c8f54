"""Puts one file's traces together into channels of phasors."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from pmubench.errors import InputError, listed
from pmubench.recorders.frames import Channel, Frames
from pmubench.recorders.meanings import Meanings, holds_waveforms
from pmubench.recorders.names import EXAMPLE
from pmubench.recorders.phasor_filter import FRAMES_A_CYCLE, WINDOW_CYCLES, estimate_phasors
from pmubench.recorders.traces import DeviceFile, Trace
from pmubench.workers import in_threads

USE_A_MAP = (
    "Say what its channels are with --channels MAP; `pmubench inspect FILE --write-map MAP` starts one."
)

_PHASES = ("a", "b", "c")
# Each voltage that is not a phase's, as a sum of the three that are.
_COMBINATIONS = {"ab": (1, -1, 0), "bc": (0, 1, -1), "ca": (-1, 0, 1), "sum": (1, 1, 1), "0": (1 / 3,) * 3}
_UNIT_CHOICES = {"v": "(V), (kV) or (pu)", "a": "(A) or (kA)", "deg": "(deg) or (rad)"}


def assembled(file: DeviceFile, meanings: Meanings, unused: list[str], hertz: float) -> Frames:
    """`unused` has the keys of traces that deserve a note, and `hertz` is the nominal frequency."""
    groups: dict[str, Meanings] = defaultdict(dict)
    for trace, meaning in meanings.items():
        groups[meaning.channel][trace] = meaning
    if not groups:
        names = listed([repr(trace.name) for trace in file.traces])
        lacking = "channel with a known name" if file.is_comtrade else f"header row with names like {EXAMPLE}"
        raise InputError(f"No {lacking} was found. It has {names}. {USE_A_MAP}")
    sampled = holds_waveforms(file, meanings)
    channels = [_channel(parts, sampled) for parts in groups.values()]
    sound = {index: parts for index, parts in enumerate(groups.values()) if not channels[index].problem}
    frames = Frames(file.seconds, np.empty(0), tuple(channels), file.start, file.dated, notes=file.notes)
    waveforms = {index: parts for index, parts in sound.items() if sampled and _is_waveform(parts)}
    if waveforms:
        frames, rows = _from_waveforms(file, frames, waveforms, hertz)
    else:
        frames = replace(frames, values=np.full((len(file.seconds), len(channels)), np.nan, complex))
        rows = slice(None)

    def fill(index: int) -> None:
        frames.values[:, index] = _phasors(sound[index], rows)

    in_threads(fill, sound.keys() - waveforms.keys())
    frames, spare = _to_ground(frames)
    if unused := unused + spare:
        note = f"These look like channels, but are not used: {listed(list(map(repr, unused)))}."
        frames = replace(frames, notes=(*frames.notes, f"{note} A channel map (--channels) can name them."))
    return frames


def _is_waveform(parts: Meanings) -> bool:
    return all(not meaning.part and meaning.quantity != "f" for meaning in parts.values())


def _channel(parts: Meanings, sampled: bool) -> Channel:
    trace, meaning = next(iter(parts.items()))
    has_angle = len(parts) > 1 or (sampled and _is_waveform(parts))
    per_unit = any(each.unit == "pu" for each in parts.values())
    return Channel(
        trace.key, meaning.place, meaning.quantity, meaning.phase, per_unit, has_angle, _problem(parts)
    )


def _problem(parts: Meanings) -> str | None:
    given: dict[str, Trace] = {}
    for trace, meaning in parts.items():
        part = meaning.part or "magnitude"
        if trace.problem:
            return trace.problem
        if part in given:
            return (
                f"Two columns give the {meaning.part or 'values'} of {meaning.channel}: "
                f"{given[part].key!r} and {trace.key!r}. Keep one, or tell them apart. {USE_A_MAP}"
            )
        if not meaning.unit_fits:
            what = "a unit that does not fit it" if meaning.unit else "no unit"
            return (
                f"The column {trace.key!r} has {what}. "
                f"End its heading with {_UNIT_CHOICES[meaning.usual_unit]}, or give it with --channels."
            )
        given[part] = trace
    if (
        given.keys() == {"magnitude"}
        or given.keys() >= {"magnitude", "angle"}
        or given.keys() >= {"real", "imaginary"}
    ):
        return None
    return (
        f"Channel {meaning.channel} has only its {' and '.join(given)} column. "
        "It needs magnitude and angle, or real and imaginary."
    )


def _phasors(parts: Meanings, rows: slice | np.ndarray) -> np.ndarray:
    """From whichever pair of columns the channel has, or from its magnitude alone."""
    values = {
        meaning.part or "magnitude": trace.values[rows].astype(float, copy=False) * meaning.size
        for trace, meaning in parts.items()
    }
    polarity = min(meaning.polarity for meaning in parts.values())
    if {"magnitude", "angle"} <= values.keys():
        return polarity * values["magnitude"] * np.exp(1j * values["angle"])
    if {"real", "imaginary"} <= values.keys():
        return polarity * (values["real"] + 1j * values["imaginary"])
    return values["magnitude"]


def _from_waveforms(
    file: DeviceFile, blank: Frames, waveforms: dict[int, Meanings], hertz: float
) -> tuple[Frames, slice | np.ndarray]:
    """The frames with those channels filled in, and the file's sample at each frame."""
    traces, meanings = zip(*(next(iter(parts.items())) for parts in waveforms.values()), strict=True)
    # Counted from a whole second of the clock, so that every device's angles have one reference.
    past_the_second = file.start.microsecond / 1e6 if file.start else 0
    seconds = file.seconds + past_the_second
    is_current = np.array([meaning.quantity == "i" for meaning in meanings])
    found = estimate_phasors(seconds, [trace.values for trace in traces], is_current, hertz)
    values = np.full((len(found.seconds), len(blank.channels)), np.nan, found.phasors.dtype)
    for index, phasors, trace, meaning in zip(waveforms, found.phasors.T, traces, meanings, strict=True):
        values[:, index] = (
            phasors * meaning.polarity * meaning.size * np.exp(-2j * np.pi * hertz * trace.skew)
        )
    notes = blank.notes
    if distorted := [repr(trace.key) for trace, flag in zip(traces, found.distorted, strict=True) if flag]:
        notes += (f"Cycles that look saturated or clipped are left out of {listed(distorted)}.",)
    frames = replace(
        blank,
        seconds=found.seconds - past_the_second,
        values=values,
        hertz=hertz,
        window_seconds=WINDOW_CYCLES / hertz,
        overlap=FRAMES_A_CYCLE,
        notes=notes,
    )
    return frames, np.searchsorted(seconds, found.seconds)


def _to_ground(frames: Frames) -> tuple[Frames, list[str]]:
    """With voltages to ground in place of those between phases, and the headings of any that were spare."""
    others: dict[str, list[int]] = defaultdict(list)
    for index, channel in enumerate(frames.channels):
        if channel.phase not in _PHASES:
            others[channel.place].append(index)
    if not others:
        return frames, []
    kept = [index for index, channel in enumerate(frames.channels) if channel.phase in _PHASES]
    channels, columns = [frames.channels[index] for index in kept], [frames.values[:, kept]]
    grounded = {channel.place for channel in channels if channel.quantity == "v"}
    spare = []
    for place, indices in others.items():
        given = [frames.channels[index] for index in indices]
        if place in grounded or not any(channel.phase in ("ab", "bc", "ca") for channel in given):
            spare += [channel.heading for channel in given]
            continue
        heading = ", ".join(channel.heading for channel in given)
        sums = np.array([_COMBINATIONS[channel.phase] for channel in given])
        problem = next(filter(None, (channel.problem for channel in given)), None)
        if np.linalg.matrix_rank(sums) < 3 or not all(channel.has_angle for channel in given):
            problem = (
                f"{heading} do not tell the voltages to ground, which takes two between phases and the "
                'residual. With --channels, name that "BUS.3v0" if it is the sum of the three phases, or '
                '"BUS.v0" if it is a third of it.'
            )
        channels += [replace(given[0], heading=heading, phase=phase, problem=problem) for phase in _PHASES]
        inverse = np.linalg.pinv(sums).T * (np.nan if problem else 1)
        columns.append((frames.values[:, indices] @ inverse).astype(frames.values.dtype))
    return replace(frames, values=np.hstack(columns), channels=tuple(channels)), spare
