"""How numbers and lists are written, the same way throughout a report."""

from collections.abc import Iterable, Mapping


def percent(share: float | None) -> str:
    """Only a perfect score reads as 100.00%."""
    if share is None:
        return ""
    return f"{min(share, 0.9999) if share < 1 else share:.2%}"


def interval(ends: tuple[float, float]) -> str:
    return f"{percent(ends[0])[:-1]} to {percent(ends[1])}"


def points(difference: float) -> str:
    """A difference of two shares, in percentage points."""
    return f"{100 * difference:z.2f}"


def fixed(number: float | None, decimals: int = 0) -> str:
    return "" if number is None else f"{number:,.{decimals}f}"


def length(metres: float | None) -> str:
    if metres is None:
        return ""
    return f"{metres:,.0f} m" if metres < 1000 else f"{metres / 1000:,.1f} km"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def and_list(names: Iterable[object], most: int | None = None, last: str = "and") -> str:
    """Such as "a, b and c", or with `most` 2, "a, b and 1 more". No data file may get the second form."""
    *others, final = [str(name) for name in names] or [""]
    if most and len(others) >= most:
        return f"{', '.join(others[:most])} and {len(others) + 1 - most:,} more"
    return f"{', '.join(others)} {last} {final}" if others else final


def hardware(parts: Mapping[str, object]) -> str:
    units = {"cores": " cores", "memory_gb": " GB"}
    return ", ".join(f"{value}{units.get(name, '')}" for name, value in parts.items())
