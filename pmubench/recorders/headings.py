"""What a recording's column headings mean, and turning pairs of columns into phasors."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from pmubench.errors import InputError

EXAMPLE = '"BUS.va magnitude (V)" and "BUS.va angle (deg)"'

_PARTS = {
    "magnitude": "magnitude|magn|mag|rms|abs|m",
    "angle": "phase[ _]?angle|angle|ang|phase|phi|arg|a",
    "real": "real[ _]?part|real|re|r",
    "imaginary": "imaginary[ _]?part|imaginary|imag|im|i",
}
_ANGLE_UNITS = dict.fromkeys(("deg", "degs", "degree", "degrees", "°", "º"), np.pi / 180)
_ANGLE_UNITS |= dict.fromkeys(("rad", "radian", "radians"), 1.0)
_SIZE_UNITS = {
    "v": {"v": 1.0, "volt": 1.0, "volts": 1.0, "vrms": 1.0, "kv": 1e3},
    "i": {"a": 1.0, "amp": 1.0, "amps": 1.0, "ampere": 1.0, "amperes": 1.0, "arms": 1.0, "ka": 1e3},
}
_GAP = r"[\s._:/-]"
_CHANNEL = (
    rf"(?P<quantity>voltage|current|[vui]){_GAP}*(?:phase{_GAP}*)?(?P<phase>[abc]|l[123])[ng]?{_GAP}*"
    rf"(?:{'|'.join(f'(?P<{part}>{words})' for part, words in _PARTS.items())})?"
)
_BARE_UNIT = "|".join([*_ANGLE_UNITS, *_SIZE_UNITS["v"], *_SIZE_UNITS["i"], "pu"])
_UNIT = rf"(?:{_GAP}*[(\[]\s*(?P<unit>[^)\]]*?)\s*[)\]]|{_GAP}+(?P<bare>{_BARE_UNIT}))?"
_HEADINGS = (
    re.compile(rf"(?:(?P<bus>.+){_GAP})?{_CHANNEL}{_UNIT}"),
    re.compile(rf"{_CHANNEL}{_GAP}(?P<bus>.+?){_UNIT}"),
)
_LONGEST_HEADING = 150


@dataclass(frozen=True)
class Column:
    heading: str
    bus: str  # "" where the heading names none
    quantity: str  # "v" or "i"
    phase: str
    part: str
    unit: str


def parse_heading(heading: str) -> Column | None:
    """None for a column that holds no part of a phasor."""
    text = " ".join(heading.lower().lstrip("# ").split())
    text = re.sub(r"[\s._:/-]{4,}", "___", text)[:_LONGEST_HEADING]  # long runs would make matching slow
    match = next(filter(None, (pattern.fullmatch(text) for pattern in _HEADINGS)), None)
    if match is None:
        return None
    unit = (match["unit"] or match["bare"] or "").replace(".", "").replace(" ", "")
    part = next((part for part in _PARTS if match[part]), "angle" if unit in _ANGLE_UNITS else "magnitude")
    phase = {"l1": "a", "l2": "b", "l3": "c"}.get(match["phase"], match["phase"])
    quantity = "i" if match["quantity"] in ("i", "current") else "v"
    return Column(heading.strip(), match["bus"] or "", quantity, phase, part, unit)


def bus_named(written: str, buses: Collection[str]) -> str:
    """The feeder's bus that a heading means by `848`, `bus 848` or `PMU_848`; else what it says."""
    trimmed = written.rstrip(" ._:/-")
    bare = re.sub(rf"^(?:(?:pmu|bus){_GAP}*)+", "", trimmed)
    return next((name for name in (written, trimmed, bare) if name in buses), trimmed)


def phasors(channel: str, parts: dict[str, tuple[Column, np.ndarray]], base_volts: float) -> np.ndarray:
    """(frames,) complex volts or amperes, from whichever pair of columns the channel has."""

    def values(part: str) -> np.ndarray:
        column, numbers = parts[part]
        return numbers * _scale(column, base_volts)

    if {"magnitude", "angle"} <= parts.keys():
        return values("magnitude") * np.exp(1j * values("angle"))
    if {"real", "imaginary"} <= parts.keys():
        return values("real") + 1j * values("imaginary")
    raise InputError(
        f"Channel {channel} has only its {' and '.join(parts)} column. "
        "It needs magnitude and angle, or real and imaginary."
    )


def _scale(column: Column, base_volts: float) -> float:
    if column.part == "angle":
        units, choices = _ANGLE_UNITS, "(deg) or (rad)"
    elif column.quantity == "v":
        units, choices = _SIZE_UNITS["v"] | {"pu": base_volts}, "(V), (kV) or (pu)"
    else:
        units, choices = _SIZE_UNITS["i"], "(A) or (kA)"
    if column.unit not in units:
        what = "a unit that does not fit it" if column.unit else "no unit"
        raise InputError(f"The column {column.heading!r} has {what}. End its heading with {choices}.")
    return units[column.unit]
