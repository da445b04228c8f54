"""A table's time stamps, as seconds from its earliest row and the clock time of that row."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import numpy as np

from pmubench.errors import InputError

TIME_NAME = re.compile(
    r"(?i)time|stamp|frac_?sec|ticks|^\W*(t|ts|utc|soc|sec|seconds|date|datum|zeit|epoch)(\b|_)"
)
CLOCK = re.compile(r"\d:\d\d|(?:\d{8}|-\d\d)[Tt _-]\d\d[.-]?\d\d[.-]?\d\d")

_DAY = 86_400
_UNITS = {"ms": 1e-3, "msec": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9, "min": 60.0}
_UNITS |= {"milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9, "ticks": 1e-7}
_UNIX = datetime(1970, 1, 1, tzinfo=UTC)
# Counts since an epoch, and their seconds: Unix time, .NET ticks and Windows file times.
_EPOCHS = [
    *((_UNIX, unit) for unit in (1.0, 1e-3, 1e-6, 1e-9)),
    (datetime.min, 1e-7),
    (datetime(1601, 1, 1, tzinfo=UTC), 1e-7),
]
_YEARS = 1995, 2070  # within which the size of a count tells its epoch
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_TIME_BASES = np.array([1, 1e6, 2**24, 1e3, 1e7])  # what FRACSEC counts in a second, the likeliest first
_REPORTING_RATES = np.array([10, 12, 15, 20, 25, 30, 50, 60, 100, 120, 200, 240])

_FRACTION = re.compile(
    r"[.,:](?:(?<=:\d\d[.,])|(?<=:\d\d:\d\d:)|(?<=\D\d{6}[.,])|(?<=[ T]\d\d[.-]\d\d[.-]\d\d[.,]))(\d+)"
)
_WITHOUT_COLONS = re.compile(r"(?<=\d)[ T_-](\d\d)[.-]?(\d\d)[.-]?(\d\d)(?=Z?$)")
_ZONE_NAME = re.compile(r" (?!UTC|GMT)[A-Z]{3,4}$")
_TIME_OF_DAY = re.compile(r"(?<![\d:])(\d{1,2}:\d\d:\d\d(?: ?[AP]\.?M)?)")
_MINUTES = re.compile(r"\d{1,2}:\d\d")  # how Excel saves a time with a fraction
_DAY_AND_MONTH = re.compile(r"(?<![\d/.-])(\d{1,2})([/.-])(\d{1,2})\2\d{2,4}")


@dataclass(frozen=True, eq=False)
class Times:
    seconds: np.ndarray  # (rows,) in the file's order; NaN for a row that has no stamp, such as a total
    start: datetime | None = None
    dated: bool = True
    notes: tuple[str, ...] = ()


def read_times(columns: Sequence[tuple[str, np.ndarray]], lines: np.ndarray, day_first: bool | None) -> Times:
    """From the columns that may hold the time, by name. Each holds numbers, or text."""
    clocks = [(name, cells) for name, cells in columns if _has_clock(cells)]
    if clocks:
        name, cells = clocks[0]
        for heading, dates in columns:
            if re.search("(?i)dat[eu]", heading) and not _has_clock(dates):
                pairs = zip(dates, cells, strict=True)
                cells = np.array([f"{str(date).removesuffix('.0')} {time}" for date, time in pairs], object)
                break
        return _checked(_from_text(cells, day_first), name, cells, lines)
    fractions = [column for column in columns if re.search("(?i)frac", column[0])]
    counts = [column for column in columns if not re.search("(?i)frac", column[0])]
    if not counts:
        raise InputError(
            'It has no time column. Add one headed "time (s)", or one of dates and times of day.'
        )
    # Of a date and a count of seconds, the seconds are what changes.
    name, cells = max(counts, key=lambda column: len(set(map(str, column[1][:50]))))
    values = _checked(Times(_floats(cells)), name, cells, lines).seconds
    if fractions and not np.nansum(values % 1):
        times = _from_counts(name, values)
        fraction = _checked(Times(_floats(fractions[0][1])), *fractions[0], lines).seconds
        return _from_zero(
            replace(times, seconds=times.seconds + _in_seconds(fractions[0][0], times.seconds, fraction))
        )
    return _from_counts(name, values)


def on_frame_grid(seconds: np.ndarray) -> np.ndarray:
    """Ascending stamps without their rounding, which a drifting reference would turn into angle error."""
    gaps = np.diff(seconds)
    if not len(gaps):
        return np.zeros(len(seconds))
    period = np.median(gaps[gaps < 1.6 * np.quantile(gaps, 0.25, method="lower")])
    period = gaps[abs(gaps - period) < 0.5 * period].mean()
    counts = np.rint(gaps / period)
    regular = (abs(gaps / period - counts) < 0.3) & (counts > 0)
    period = gaps[regular].sum() / counts[regular].sum()
    return np.append(0, np.cumsum(np.where(regular, counts * period, gaps)))


def _has_clock(cells: np.ndarray) -> bool:
    return any(CLOCK.search(str(cell)) for cell in cells[:3])


def _checked(times: Times, name: str, cells: np.ndarray, lines: np.ndarray) -> Times:
    """A few rows may have a word for their time, such as "Total"."""
    unread = np.flatnonzero(np.isnan(times.seconds))
    for row in unread:
        if len(unread) > len(cells) // 2 or any(map(str.isdigit, str(cells[row]))):
            raise InputError(
                f"Line {lines[row]} has {str(cells[row])[:40]!r} under {name!r}. "
                "Write seconds, or a date and time such as 2025-03-01 14:05:00.033."
            )
    return times


def _from_zero(times: Times) -> Times:
    earliest = float(np.fmin.reduce(times.seconds))
    start = times.start + timedelta(seconds=earliest) if times.start and np.isfinite(earliest) else None
    return replace(times, seconds=times.seconds - earliest, start=start)


def _floats(cells: np.ndarray) -> np.ndarray:
    import pandas as pd

    if cells.dtype != object:
        return cells
    numbers = pd.to_numeric(
        np.array([str(cell).replace(",", ".") for cell in cells], object), errors="coerce"
    )
    return np.where(abs(numbers) < 1e30, numbers, np.nan)


def _unit(name: str) -> float | None:
    return next((_UNITS[word] for word in re.findall(r"[^\W_]+", name.lower()) if word in _UNITS), None)


def _from_counts(name: str, values: np.ndarray) -> Times:
    first, unit = float(np.nanmin(values)), _unit(name)
    if 30_000 < first < 80_000 and np.nanmax(values) - first < 2e-5 * len(values):
        return Times((values - first) * _DAY, _SPREADSHEET_EPOCH + timedelta(days=first))
    for epoch, size in _EPOCHS:
        if unit in (None, size) and _YEARS[0] < epoch.year + first * size / (365.25 * _DAY) < _YEARS[1]:
            return Times((values - first) * size, epoch + timedelta(seconds=first * size))
    if first > 1e11 and unit is None:
        raise InputError(
            f"The times under {name!r} are neither Unix time nor .NET ticks. Head them as 'time (us)'."
        )
    return Times((values - first) * (unit or 1.0))


def _in_seconds(name: str, whole: np.ndarray, fraction: np.ndarray) -> np.ndarray:
    """FRACSEC counts up to a time base that the file does not state. The frames' spacing tells it."""
    if unit := _unit(name):
        return fraction * unit
    fraction = fraction % 2**24  # the byte above holds the clock's quality
    stamps = np.unique(np.column_stack([whole, fraction])[np.isfinite(whole + fraction)], axis=0)
    seconds, steps = np.diff(stamps, axis=0).T
    step = np.median(steps[seconds == 0]) if (seconds == 0).any() else 1.0
    bases = _TIME_BASES[np.nanmax(fraction) < _TIME_BASES]
    if (seconds == 1).any() and bases[0] > 1:
        measured = step - steps[seconds == 1].min()  # from a second's last frame to the next one's first
        return fraction / next((base for base in bases if abs(base / measured - 1) < 0.01), measured)
    for base in bases:
        if base == 1 or (abs(base / step / _REPORTING_RATES - 1) < 0.05).any():
            return fraction / base
    raise InputError(
        f"The unit of {name!r} cannot be told. Head it as 'FRACSEC (us)', or give fractions of a second."
    )


def _from_text(cells: np.ndarray, day_first: bool | None) -> Times:
    import pandas as pd

    if re.match(r"\d{4}-\d\d-\d\d[ T]\d\d:", str(cells[0])):
        moments = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
        if not moments.hasnans:
            return _dated(np.asarray((moments - moments[0]).total_seconds()), pd.Timestamp(cells[0]))
    # Other spellings are slow to parse, so each whole second is parsed once.
    wholes, codes, fractions = _whole_seconds(cells)
    texts = [
        _WITHOUT_COLONS.sub(r" \1:\2:\3", _ZONE_NAME.sub("", text.strip().upper()[:80])) for text in wholes
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns of the very things that are settled here
        times = _from_dates(texts, day_first) or _from_times_of_day(texts)
    return _from_zero(replace(times, seconds=times.seconds[codes] + fractions))


def _whole_seconds(cells: np.ndarray) -> tuple[list[str], list[int], np.ndarray]:
    """The distinct stamps without their fractions, each row's place among those, and each row's fraction."""
    wholes: dict[str, int] = {}
    codes, fractions = [], []
    for stamp in map(str, cells):
        if found := _FRACTION.search(stamp):
            stamp = stamp[: found.start()] + stamp[found.end() :]
        codes.append(wholes.setdefault(stamp, len(wholes)))
        fractions.append(float("0." + found[1]) if found else 0.0)
    return list(wholes), codes, np.array(fractions)


def _dated(seconds: np.ndarray, first: datetime) -> Times:
    """`seconds` count from the pandas time stamp `first`."""
    return _from_zero(Times(seconds, datetime.combine(first.date(), first.timetz())))


def _reading(texts: list[str], day_first: bool) -> Times | None:
    """None unless every text with a digit in it is a date and a time."""
    import pandas as pd

    stamped = np.flatnonzero([any(map(str.isdigit, text)) for text in texts])
    for spelling in (None, "mixed"):  # all as the first, which is quick, or else each in its own way
        moments = pd.to_datetime(texts, format=spelling, dayfirst=day_first, errors="coerce", utc=True)
        if len(stamped) and not moments[stamped].hasnans:
            seconds = np.full(len(texts), np.nan)
            seconds[stamped] = (moments[stamped] - moments[stamped[0]]).total_seconds()
            return _dated(seconds, pd.to_datetime(texts[stamped[0]], dayfirst=day_first))
    return None


def _from_dates(texts: list[str], day_first: bool | None) -> Times | None:
    """None if the texts have no date that pandas reads."""
    clock = _TIME_OF_DAY.search(texts[0])
    if clock is None or len(re.findall(r"\d", texts[0].replace(clock[0], ""))) < 3 + 2 * (clock.start() == 0):
        return None
    dates = [date for text in texts if (date := _DAY_AND_MONTH.search(text))]
    if not dates or any(int(date[3]) > 12 for date in dates):
        return _reading(texts, False)
    if day_first or any(int(date[1]) > 12 or date[2] == "." for date in dates):
        return _reading(texts, True)
    one, other = _reading(texts, False), _reading(texts, True)
    if day_first is False or one is None or other is None or one.start == other.start:
        return one
    if not np.array_equal(np.argsort(one.seconds), np.argsort(other.seconds)):
        raise InputError(
            f"The order of its rows depends on whether the day or the month comes first in {dates[0][0]}. "
            "Set day_first = true or false in a channel map (--channels), or write dates as 2025-03-01."
        )
    shorter, longer = sorted([one, other], key=lambda times: np.nanmax(times.seconds))
    if np.nanmax(shorter.seconds) < _DAY < np.nanmax(longer.seconds):
        return shorter  # it crosses midnight, and the other reading would leap a month
    note = (
        f"The date {dates[0][0]} can be read in two ways, so only the time of day is given. "
        "Set day_first = true or false in a channel map (--channels)."
    )
    return replace(shorter, dated=False, notes=(note,))


def _from_times_of_day(texts: list[str]) -> Times:
    """Without a date, the rows are taken to be under half a day apart; without hours, half an hour."""
    import pandas as pd

    hourless = bool(_MINUTES.fullmatch(texts[0]))
    clocks = [_TIME_OF_DAY.search(f"0:{text}" if hourless else text) for text in texts]
    moments = pd.to_datetime(
        [clock and f"2000-01-01 {clock[0]}" for clock in clocks], format="mixed", errors="coerce"
    )
    seconds = np.array((moments - datetime(2000, 1, 1)).total_seconds())
    stamped = np.isfinite(seconds)
    seconds[stamped] = np.unwrap(seconds[stamped], period=3600 if hourless else _DAY)
    notes: tuple[str, ...] = ()
    if clocks[0] and clocks[0].start():
        notes = (f"The date in {texts[0]!r} is not understood, so rows must be under 12 hours apart.",)
    return Times(seconds, None if hourless else datetime(2000, 1, 1), dated=False, notes=notes)
