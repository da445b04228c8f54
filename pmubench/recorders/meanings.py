"""Decides what each trace of a file is: by the channel map, or else by its name and fields."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pmubench.recorders.channel_map import MapEntry
from pmubench.recorders.names import UNITS, Meaning, is_angle, parse_name, part_and_unit, plain, plain_unit
from pmubench.recorders.traces import DeviceFile, Trace

Meanings = dict[Trace, Meaning]

_LEAST_WAVEFORM_RATE = 190  # a second: just under four samples a cycle at 50 Hz
_MOST_FRAME_RATE = 400

_INPUT_NUMBER = re.compile(r"[a-z]?\d{1,2}-")  # as in F1-IA
_TERMINAL = re.compile(r"(?<=\b[vi][abc])[w-z]\b")  # as in IAW
_PHASE_FIELD = re.compile(r"(ab|bc|ca|[abc]|l[123])[ng]?[mari]?")  # with a phasor's part at its end
_CHANNEL_WORDS = re.compile(r"volt|current|magnitude|angle|(?<![a-z])(mag|ang|[vui][abcn0-3])(?![a-z])")


def meanings_of(file: DeviceFile, entries: Mapping[str, MapEntry]) -> Meanings:
    """For the traces that have one."""
    listed = {trace: entries[plain(trace.key)] for trace in file.traces if plain(trace.key) in entries}
    if file.is_comtrade:
        found = _comtrade_guesses(file)
        if any(entry.channel for entry in listed.values()):  # then bare names may not be the substation's
            found = {trace: guess for trace, guess in found.items() if guess.place or trace in listed}
    else:
        found = _without_sequences(
            {trace: guess for trace in file.traces if (guess := parse_name(trace.name))}
        )
    for trace, entry in listed.items():
        guess = found.pop(trace, None)
        if meaning := guess if entry.channel is None else _mapped(trace, entry):
            unit = entry.unit or meaning.unit or meaning.usual_unit
            found[trace] = replace(meaning, unit=unit, scale=entry.scale, polarity=entry.polarity)
    return {trace: found[trace] for trace in file.traces if trace in found}


def holds_waveforms(file: DeviceFile, meanings: Meanings) -> bool:
    """Whether it is sampled faster than any PMU reports, or fast enough and swings below zero."""
    rate = float(1 / np.diff(file.seconds).min(initial=np.inf))
    bare = [trace for trace, meaning in meanings.items() if not meaning.part and meaning.quantity != "f"]
    if rate < _LEAST_WAVEFORM_RATE or not bare:
        return False
    return (file.is_comtrade and rate > _MOST_FRAME_RATE) or any(
        np.mean(each.values < 0) > 0.1 for each in bare
    )


def overlooked(file: DeviceFile, meanings: Meanings, entries: Mapping[str, MapEntry]) -> list[str]:
    """The keys of traces that look like channels, have no meaning, and are not left out by the map."""
    unused = (trace for trace in file.traces if trace not in meanings)
    left_out = {name for name, entry in entries.items() if entry.channel == ""}
    return [trace.key for trace in unused if _looks_like_channel(trace) and plain(trace.key) not in left_out]


def _looks_like_channel(trace: Trace) -> bool:
    unit = plain_unit(trace.unit) or part_and_unit(trace.name)[1]
    return unit in UNITS or bool(_CHANNEL_WORDS.search(plain(trace.name)))


def _mapped(trace: Trace, entry: MapEntry) -> Meaning | None:
    """What the entry leaves unsaid comes from the file."""
    meaning = parse_name(entry.channel or "")
    if meaning is None:
        return None
    part, unit = part_and_unit(trace.name)
    unit = entry.unit or meaning.unit or plain_unit(trace.unit) or (unit if unit in UNITS else "")
    return replace(meaning, part=meaning.part or ("angle" if is_angle(unit) else part), unit=unit)


def _comtrade_guesses(file: DeviceFile) -> Meanings:
    named = _without_sequences({trace: guess for trace in file.traces if (guess := _from_name(trace))})
    told = {(guess.quantity, guess.phase) for guess in named.values() if not guess.part}
    by_fields = {trace: guess for trace in file.traces if (guess := _from_fields(trace))}
    found = {trace: guess for trace, guess in by_fields.items() if (guess.quantity, guess.phase) not in told}
    found |= named
    if not holds_waveforms(file, found):
        return found
    # A relay may also record the phasors that it made of its waveforms.
    return _at_substation({trace: guess for trace, guess in found.items() if not guess.part})


def _from_name(trace: Trace) -> Meaning | None:
    name = _TERMINAL.sub("", plain(trace.name))
    number = _INPUT_NUMBER.match(name)
    guess = (number and parse_name(name[number.end() :])) or parse_name(name)
    if guess is None:
        return None
    unit = plain_unit(trace.unit) or guess.unit or guess.usual_unit
    rectangular = {"r": "real", "i": "imaginary"}.get(plain(trace.phase).removeprefix(guess.phase)[:2], "")
    part = guess.part or ("angle" if is_angle(unit) else rectangular * (len(trace.phase) > 1))
    guess = replace(guess, part=part, unit=unit)
    return guess if guess.unit_fits else None


def _from_fields(trace: Trace) -> Meaning | None:
    unit, field = plain_unit(trace.unit), _PHASE_FIELD.fullmatch(plain(trace.phase))
    if field is None or unit not in UNITS or is_angle(unit):
        return None
    guess = parse_name(UNITS[unit][0] + field[0])
    return guess and replace(guess, part=guess.part or part_and_unit(trace.name)[0], unit=unit)


def _without_sequences(guesses: Meanings) -> Meanings:
    """V1 and V2 are phases only beside a V3. Without one, they are the positive and negative sequence."""
    third = {
        (guess.place, guess.quantity) for guess in guesses.values() if guess.numbered and guess.phase == "c"
    }
    return {
        trace: guess
        for trace, guess in guesses.items()
        if not guess.numbered or (guess.place, guess.quantity) in third
    }


def _at_substation(guesses: Meanings) -> Meanings:
    """A relay with one set of currents is the substation's, whatever words precede its names."""
    signals = [(guess.quantity, guess.phase) for guess in guesses.values()]
    spelt_as_ours = any(
        guess.place and plain(trace.name).startswith(guess.channel) for trace, guess in guesses.items()
    )
    if spelt_as_ours or len(set(signals)) < len(signals) or all(quantity != "i" for quantity, _ in signals):
        return guesses
    return {trace: replace(guess, place="") for trace, guess in guesses.items()}
