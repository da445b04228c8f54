"""How numbers and lists are written, the same way throughout a report."""

from collections.abc import Iterable, Mapping, Sequence

from pmubench.sensors.kinds import KINDS
from pmubench.study.drawing import DrawnLine

SENSOR_NOUNS = {"pmu": "PMU", "recloser": "recloser", "meter": "meter", "fci": "fault indicator"}


def kind_and_place(sensor: str) -> tuple[str, str]:
    """Of a sensor as a run names it: `848` or `recloser@l16`."""
    kind, at, place = sensor.partition("@")
    return (kind, place) if at and kind in KINDS else ("pmu", sensor)


def percent(share: float | None) -> str:
    """Only a perfect score reads as 100.00%."""
    if share is None:
        return ""
    return f"{min(share, 0.9999) if share < 1 else share:.2%}"


def interval(ends: tuple[float, float]) -> str:
    """One that was cut off at 100% gives no upper bound, so none is shown."""
    if ends[1] >= 1:
        return f"{percent(ends[0])} or more"
    return f"{percent(ends[0])[:-1]} to {percent(ends[1])}"


def points(difference: float) -> str:
    """A difference of two shares, in percentage points."""
    return f"{100 * difference:z.2f}"


def fixed(number: float | None, decimals: int = 0) -> str:
    return "" if number is None else f"{number:,.{decimals}f}"


def in_metres(metres: float | None) -> str:
    """Without the unit. A few metres keep a decimal, so that a short patrol does not read as none."""
    return fixed(metres, 1 if metres and metres < 10 else 0)


def length(metres: float | None) -> str:
    if metres is None:
        return ""
    return f"{in_metres(metres)} m" if metres < 1000 else f"{metres / 1000:,.1f} km"


def duration(seconds: float) -> str:
    for unit, size, below in (("µs", 1e-6, 1e-3), ("ms", 1e-3, 1), ("s", 1, 600), ("min", 60, 7200)):
        if seconds < below:
            return f"{three_digits(seconds / size)} {unit}"
    return f"{three_digits(seconds / 3600)} h"


def three_digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def times_less(ours: float, theirs: float, what: str) -> str:
    """Such as "8.2 times less patrol". A small difference is given in percent."""
    if theirs >= 2 * ours:
        return f"{theirs / ours:,.1f} times less {what}"
    return f"{abs(ours / theirs - 1):.0%} {'less' if ours <= theirs else 'more'} {what}"


def line_name(line: DrawnLine) -> str:
    return f"{line.name} ({line.bus1} to {line.bus2})"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def and_list(names: Iterable[object], most: int | None = None, last: str = "and") -> str:
    """Such as "a, b and c", or with `most` 2, "a, b and 1 more". No data file may get the second form."""
    *others, final = [str(name) for name in names] or [""]
    if most and len(others) >= most:
        return f"{', '.join(others[:most])} and {len(others) + 1 - most:,} more"
    return f"{', '.join(others)} {last} {final}" if others else final


def hardware(parts: Mapping[str, object]) -> str:
    units = {"cores": " core" if parts.get("cores") == 1 else " cores", "memory_gb": " GB"}
    return ", ".join(f"{value}{units.get(name, '')}" for name, value in parts.items())


def seeds_named(seeds: Sequence[int]) -> str:
    """As "seed 0", since a bare 0 reads as a count."""
    return f"seed{'s' if len(seeds) > 1 else ''} {and_list(seeds)}"
