"""What the name and the unit of a column or channel mean."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from math import pi
from unicodedata import normalize

EXAMPLE = '"BUS.va magnitude (V)" and "BUS.va angle (deg)"'

# What a unit measures, and its size in volts, amperes or radians. The escapes are the symbols in Cyrillic.
UNITS = {
    word: (kind, size)
    for words, kind, size in [
        ("v volt volts vac \u0432", "v", 1.0),
        ("kv kvolt kvolts kilovolt kilovolts \u043a\u0432", "v", 1e3),
        ("mv", "v", 1e-3),
        ("pu", "v", 1.0),
        ("a amp amps ampere amperes aac \u0430", "i", 1.0),
        ("ka kamp kamps kiloamp kiloamps \u043a\u0430", "i", 1e3),
        ("ma", "i", 1e-3),
        ("deg degs degree degrees °", "angle", pi / 180),
        ("rad rads radian radians", "angle", 1.0),
    ]
    for word in words.split()
}

_PARTS = {
    "magnitude": "magnitude|magn|mag|rms|abs|m",
    "angle": "phase[ _]?angle|angle|ang|phase|phi|arg|a",
    "real": "real[ _]?part|real|re|r",
    "imaginary": "imaginary[ _]?part|imaginary|imag|im|i",
}
_GAP = r"[\s._:/-]"
_PHASES = {"l1": "a", "l2": "b", "l3": "c", "1": "a", "2": "b", "3": "c", "res": "sum", "o": "sum"}
_PHASES |= {"12": "ab", "23": "bc", "31": "ca", "l12": "ab", "l23": "bc", "l31": "ca"}
_PHASES |= {"21": "ab", "32": "bc", "13": "ca"}  # Sepam relays call V1 - V2 "U21"
_QUANTITY_AND_PHASE = (
    rf"(?P<quantity>voltage|current|[vui]){_GAP}*(?:phase{_GAP}*)?"
    r"(?P<phase>[abc]|l[123]|(?<=[vu])(?:ab|bc|ca|l?(?:12|23|31)|21|32|13|res|o|0)|(?<=[vui])[123])[ng]?"
)
_PART = rf"{_GAP}*(?:{'|'.join(f'(?P<{part}>{words})' for part, words in _PARTS.items())})?"
_UNIT = rf"(?:{_GAP}*[(\[]\s*(?P<unit>[^)\]]*?)\s*[)\]]|{_GAP}+(?P<bare>(?:{'|'.join(UNITS)})(?:rms)?))?"
_FORMS = (
    re.compile(rf"(?:(?P<place>.+){_GAP})?{_QUANTITY_AND_PHASE}{_PART}{_UNIT}"),
    re.compile(rf"{_QUANTITY_AND_PHASE}{_PART}{_GAP}(?P<place>.+?){_UNIT}"),
)
_INDICATOR = re.compile(r"(line\..+)\.f([abc])")
_LONGEST_NAME = 150

# How PMU archives spell a heading, and the same in a form above. They give no units: theirs are V, A and deg.
_ARCHIVE_SPELLINGS = {
    r":([vi][abc])(?:[lw-z]?pm)?:": r":\1:",  # 848:VAPM:Magnitude
    r"(?:voltage|current)\d+ (magnitude|angle) ([vi][abc])": r"\2 \1",  # 848 Voltage0 Angle VA
    r"/l([123])(mag|ang)": r"/ul\1 \2",  # 848/L1MAG
    r"/c([123])(mag|ang)": r"/il\1 \2",
}


@dataclass(frozen=True)
class Meaning:
    place: str  # "" where the name has none
    quantity: str  # "v", "i", or "f" for a fault indicator
    # "a", "b" or "c". A voltage may also be "ab", "bc" or "ca", their "sum", or "0", a third of that sum.
    phase: str
    part: str = ""  # a key of _PARTS; "" for a waveform, and for a magnitude that is not called one
    unit: str = ""  # a key of UNITS, if the unit is known at all
    scale: float = 1.0
    polarity: int = 1
    numbered: bool = False  # the phase is a bare digit, as in I1, which may also mean a sequence component

    @property
    def channel(self) -> str:
        """As a channel map writes it, and without the part: `848.va`."""
        letters = "3v0" if self.phase == "sum" else self.quantity + self.phase
        return f"{self.place}.{letters}".removeprefix(".")

    @property
    def size(self) -> float:
        """What turns the values into volts, amperes or radians."""
        return self.scale * (UNITS[self.unit][1] if self.unit in UNITS else 1.0)

    @property
    def usual_unit(self) -> str:
        return "deg" if self.part == "angle" else {"v": "v", "i": "a", "f": ""}[self.quantity]

    @property
    def unit_fits(self) -> bool:
        wanted = "angle" if self.part == "angle" else self.quantity
        return wanted == "f" or (self.unit in UNITS and UNITS[self.unit][0] == wanted)


@lru_cache(maxsize=4096)
def parse_name(name: str) -> Meaning | None:
    """None for a name that tells no quantity and phase."""
    text = re.sub(rf"{_GAP}{{4,}}", "___", plain(name).lstrip("# "))[:_LONGEST_NAME]  # keeps matching quick
    if indicator := _INDICATOR.fullmatch(text):
        return Meaning(indicator[1], "f", indicator[2])
    text, from_archive = re.sub(r"(?<![^\W_])3[vu][0o]", "vres", text), 0
    for spelling, ours in _ARCHIVE_SPELLINGS.items():
        text, count = re.subn(spelling, ours, text)
        from_archive += count
    match = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if match is None:
        return None
    quantity = "i" if match["quantity"] in ("i", "current") else "v"
    unit = plain_unit(match["unit"] or match["bare"] or "")
    part = next((part for part in _PARTS if match[part]), "angle" if is_angle(unit) else "")
    if from_archive and not unit:
        unit = Meaning("", quantity, "", part).usual_unit
    phase = _PHASES.get(match["phase"], match["phase"])
    return Meaning(match["place"] or "", quantity, phase, part, unit, numbered=match["phase"] in tuple("123"))


def part_and_unit(name: str) -> tuple[str, str]:
    """What any name tells of these two, even one that tells no quantity and phase."""
    if parsed := parse_name(name):
        return parsed.part, parsed.unit
    text = plain(name)
    bracketed = re.search(r"[(\[]([^()\[\]]{0,20})[)\]]$", text)
    unit = plain_unit(bracketed[1]) if bracketed else ""
    words = {
        "magnitude": r"mag(n|nitude)?",
        "angle": r"ang(le)?",
        "real": "real",
        "imaginary": r"imag(inary)?",
    }
    found = (part for part, word in words.items() if re.search(rf"(?<![a-z]){word}(?![a-z])", text))
    return next(found, "angle" if is_angle(unit) else ""), unit


def plain(name: str) -> str:
    """In lower case, with single spaces, and with ASCII for its full-width forms."""
    return " ".join(normalize("NFKC", name.replace("º", "°")).lower().split())


def plain_unit(unit: str) -> str:
    """`kV rms` as `kv`."""
    return re.sub(r"[\s._]|rms$|pri(mary)?$", "", plain(unit))


def is_angle(unit: str) -> bool:
    return unit in UNITS and UNITS[unit][0] == "angle"


def bus_named(written: str, buses: Collection[str]) -> str:
    """The feeder's bus that a heading means by `848`, `bus 848` or `PMU_848`; else what it says."""
    trimmed = written.rstrip(" ._:/-")
    bare = re.sub(rf"^(?:(?:pmu|bus){_GAP}*)+", "", trimmed)
    return next((name for name in (written, trimmed, bare) if name in buses), trimmed)
