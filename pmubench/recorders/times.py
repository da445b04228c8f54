"""A recording's time stamps, as seconds from its first frame."""

import re

import numpy as np

from pmubench.errors import InputError
from pmubench.recorders.csv_table import Table

_DAY = 86_400
_HEADING = re.compile(r"(?i)time|stamp|^\W*(t|ts|utc|soc|sec|seconds|date|zeit|epoch)(\b|_)")
_UNITS = {"ms": 1e-3, "msec": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9, "min": 60.0}
_UNITS |= {"milliseconds": 1e-3, "microseconds": 1e-6}
_FRACTION_AND_ZONE = (
    r"(?:[.,:](?P<fraction>\d+))?\s*(?P<half>[ap](?=\.?m))?[a-z.\s]*(?P<zone>[-+]\d\d:?(?:\d\d)?(?![\d./-]))?"
)
_CLOCKS = [
    re.compile(clock + _FRACTION_AND_ZONE)
    for clock in (
        r"(?<!\d)(?P<hours>\d{1,2}):(?P<minutes>\d\d):(?P<seconds>\d\d)",
        r"(?:\d{8}[t _-]|\d[t ])(?P<hours>\d\d)[.-]?(?P<minutes>\d\d)[.-]?(?P<seconds>\d\d)",
        r"^(?P<hours>)(?P<minutes>\d{1,2}):(?P<seconds>\d\d)",  # how Excel saves a time with a fraction
    )
]


def frame_times(table: Table) -> np.ndarray:
    """(frames,) in the file's order; NaN for a row that has no stamp, such as a total."""
    others = [index for index in range(len(table.headings)) if index not in table.phasor_columns]
    named = [index for index in others if _HEADING.search(table.headings[index])]
    for index in named + others:
        if any(_time_of_day(cell) is not None for cell in table.cells[index][:3]):
            return _from_clock(table, index)
    # Of a date and a count of seconds, the seconds are what changes.
    for index in sorted(named, key=lambda index: -len(set(table.cells[index][:50]))):
        return _from_numbers(table, index)
    raise InputError('It has no time column. Add one headed "time (s)", or one of dates and times of day.')


def on_frame_grid(seconds: np.ndarray) -> np.ndarray:
    """Ascending stamps without their rounding, which a drifting reference would turn into angle error."""
    gaps = np.diff(seconds)
    period = np.median(gaps[gaps < 1.6 * np.quantile(gaps, 0.25, method="lower")])
    period = gaps[abs(gaps - period) < 0.5 * period].mean()
    snapped = np.rint(gaps / period) * period
    return np.append(0, np.cumsum(np.where(abs(gaps - snapped) < 0.3 * period, snapped, gaps).clip(1e-9)))


def _time_of_day(cell: str) -> float | None:
    text = cell[:80].strip().lower()
    match = next(filter(None, (clock.search(text) for clock in _CLOCKS)), None)
    if match is None:
        return None
    hours = int(match["hours"] or 0)
    if match["half"]:
        hours = hours % 12 + 12 * (match["half"] == "p")
    minutes = 60 * hours + int(match["minutes"])
    if zone := (match["zone"] or "").replace(":", ""):
        minutes -= int(zone[:3]) * 60 + int(zone[0] + (zone[3:] or "0"))
    return (
        60 * minutes
        + int(match["seconds"])
        + int(match["fraction"] or 0) / 10 ** len(match["fraction"] or "")
    )


def _from_clock(table: Table, index: int) -> np.ndarray:
    """Only differences matter, so the date is never read, and 01/02/2024 is no puzzle."""
    seconds = np.array([_time_of_day(cell) for cell in table.cells[index]], dtype=float)
    _check(table, index, seconds)
    hourless = _CLOCKS[-1].fullmatch(table.cells[index][0].strip())
    stamped = np.isfinite(seconds)
    seconds[stamped] = np.unwrap(seconds[stamped], period=3600 if hourless else _DAY)
    return seconds - np.nanmin(seconds)


def _from_numbers(table: Table, index: int) -> np.ndarray:
    values = table.numbers(index)
    _check(table, index, values)
    words = re.findall(r"[^\W_]+", table.headings[index].lower())
    scale = next((_UNITS[word] for word in words if word in _UNITS), 1.0)
    start = np.nanmin(values)
    if 30_000 < start < 80_000 and np.nanmax(values) - start < 2e-5 * len(values):
        scale = _DAY  # a spreadsheet's serial date
    elif scale == 1 and start > 1e11:
        scale = 1000.0 ** -round(np.log10(start / 1.7e9) / 3)  # Unix time in ms, us or ns
    return (values - start) * scale


def _check(table: Table, index: int, seconds: np.ndarray) -> None:
    unread = np.flatnonzero(np.isnan(seconds)).tolist()
    for frame in unread:
        if len(unread) <= len(seconds) // 2 and not any(map(str.isdigit, table.cells[index][frame])):
            continue
        raise InputError(
            f"Line {table.lines[frame]} has {table.cells[index][frame][:40]!r} for its time. "
            "Write seconds, or a date and time such as 2025-03-01 14:05:00.033."
        )
