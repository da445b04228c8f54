"""Reads COMTRADE files (IEEE C37.111) with the `comtrade` package, into primary values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from io import TextIOWrapper
from itertools import islice, pairwise
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pmubench.errors import InputError
from pmubench.recorders.channel_map import ChannelMap
from pmubench.recorders.names import is_angle, parse_name, plain, plain_unit
from pmubench.recorders.traces import DeviceFile, Trace, checked_size, keys_of
from pmubench.settings import encoding_of

if TYPE_CHECKING:
    import comtrade

COMTRADE_ENDINGS = (".cfg", ".cff")

_MOST_HEADER_BYTES = 2**20
_PIECE_VALUES = 2**17  # the package needs some 60 bytes a value, so it gets the samples a piece at a time
_VALUE_BYTES = {"BINARY": 2, "BINARY32": 4, "FLOAT32": 4}
_SECTION = re.compile(rb"(?im)^(?:\xef\xbb\xbf)?--- *file type: *(\w+).*\n")
_EMPTY_CELL = re.compile(r",(?=,)")
_MISSING_IN_TEXT = 999_999  # the package knows the later revisions' 99999
_PACKAGE_ERRORS = (ValueError, TypeError, IndexError, OverflowError)


@dataclass(frozen=True, eq=False)
class Configuration:
    """What a .cfg file, or the same section of a .cff file, says."""

    cfg: "comtrade.Cfg"
    lines: list[str]
    data: Path  # the file with the samples
    offset: int  # the byte at which they start

    @property
    def device(self) -> tuple[str, str]:
        return self.cfg.station_name, self.cfg.rec_dev_id

    @property
    def counts(self) -> list[int]:
        """The samples at each rate. Some devices write these in place of each rate's last sample."""
        ends = [end for _, end in self.cfg.sample_rates]
        return [end - before for before, end in pairwise([0, *ends])] if ends == sorted(ends) else ends

    @property
    def steps(self) -> list[float]:
        """The seconds between samples at each rate."""
        return [1 / rate for rate, _ in self.cfg.sample_rates]

    @property
    def by_stamps(self) -> bool:
        """Whether the samples' own stamps give their times, for want of a rate."""
        return not all(0 < rate < np.inf for rate, _ in self.cfg.sample_rates)

    @property
    def rates_line(self) -> int:
        return 3 + self.cfg.analog_count + self.cfg.status_count

    @property
    def start(self) -> datetime:
        start = self.cfg.start_timestamp
        if start.year < 100:  # two digits, or no date at all
            start = start.replace(year=start.year + (2000 if start.year < 70 else 1900))
        after_multiplier = "".join(self.lines[self.rates_line + self.cfg.nrates + 5 :][:1])
        zone = re.match(r"\s*([-+]?)(1?\d)(?:h([0-5]\d))?\s*,", after_multiplier)
        if zone is None:
            return start
        offset = timedelta(hours=int(zone[2]), minutes=int(zone[3] or 0))
        return start.replace(tzinfo=timezone(-offset if zone[1] == "-" else offset))

    @property
    def dated(self) -> bool:
        return self.cfg.start_timestamp.date() != datetime.min.date()


def read_configuration(path: Path) -> Configuration:
    import comtrade

    checked_size(path)
    with path.open("rb") as file:
        head = file.read(_MOST_HEADER_BYTES)
    data, offset = path, 0
    if path.suffix.lower() == ".cff":
        marks = {mark[1].upper(): mark for mark in _SECTION.finditer(head)}
        if not {b"CFG", b"DAT"} <= marks.keys():
            raise InputError("It lacks the CFG or the DAT section of a COMTRADE file. It may be cut short.")
        head, offset = _SECTION.split(head[marks[b"CFG"].end() :])[0], marks[b"DAT"].end()
    else:
        data = beside(path, ".dat")
    lines = re.split(r"\r\n?|\n", head.decode(encoding_of(head, "utf_16_le", "gb18030", "cp1251")))
    cfg = comtrade.Cfg(ignore_warnings=True)
    try:
        # The package sets memory aside for as many channels as the second line claims.
        if any(int(count) > len(lines) for count in re.findall(r"\d+", lines[1])):
            raise ValueError("it has fewer lines than channels")
        cfg.read("\n".join(lines))
        if min(end for _, end in cfg.sample_rates) < 0 or cfg.sample_rates[-1][1] < 2:
            raise ValueError("it claims no samples")
    except _PACKAGE_ERRORS as error:
        raise InputError(
            f"It is cut short, or is no COMTRADE configuration ({str(error)[:100]}). Export it again."
        ) from None
    if cfg.ft.upper() not in ("ASCII", *_VALUE_BYTES):
        raise InputError(f"Its data type is {cfg.ft[:20]!r}, and not ASCII, BINARY, BINARY32 or FLOAT32.")
    return Configuration(cfg, lines, data, offset)


def beside(path: Path, ending: str) -> Path:
    """The file of the same name with another ending, in whatever letter case it exists."""
    usual = path.with_suffix(ending.upper() if path.suffix.isupper() else ending)
    if usual.exists():
        return usual
    return next((other for other in path.parent.iterdir() if other.name.lower() == usual.name.lower()), usual)


def read_comtrade(path: Path, channel_map: ChannelMap) -> DeviceFile:
    """Every analog channel, and the status channels that are fault indicators or that the map lists."""
    configuration = read_configuration(path)
    cfg, entries = configuration.cfg, channel_map.entries(path, configuration.device)
    keys = keys_of([channel.name for channel in (*cfg.analog_channels, *cfg.status_channels)])
    statuses = [
        (index, key)
        for index, key in enumerate(keys[cfg.analog_count :])
        if plain(key) in entries or ((guess := parse_name(key)) and guess.quantity == "f")
    ]
    seconds, values = _read_samples(configuration, [index for index, _ in statuses])
    traces = [
        Trace(channel.name, key, row, channel.uu, channel.ph, channel.skew * 1e-6)
        for channel, key, row in zip(cfg.analog_channels, keys, values, strict=False)
    ]
    traces += [
        Trace(key, key, row) for (_, key), row in zip(statuses, values[cfg.analog_count :], strict=True)
    ]
    start, dated = configuration.start, configuration.dated
    return DeviceFile(path, seconds, traces, start, dated, configuration.device, cfg.frequency or None)


def _read_samples(configuration: Configuration, statuses: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The seconds, and (traces, samples) in single precision, which is finer than any recorder."""
    channels, count = configuration.cfg.analog_channels, _samples_present(configuration)
    seconds, values = np.empty(count), np.empty((len(channels) + len(statuses), count), np.float32)
    first = 0
    for piece, rows in _pieces(configuration, count):
        record, here = _parsed(configuration, piece, rows), slice(first, first + rows)
        seconds[here] = record.time
        columns = [*map(_primary, channels, record.analog), *(record.status[index] for index in statuses)]
        for row, column in zip(values, columns, strict=True):
            row[here] = column
        first += rows
    if not configuration.by_stamps:
        seconds = np.repeat(configuration.steps, configuration.counts)[:count].cumsum()
    rising = np.append(True, seconds[1:] > np.fmax.accumulate(seconds[:-1])) & np.isfinite(seconds)
    if rising.mean() < 0.9:
        raise InputError("It gives no sample rate, and the time stamps of its samples do not rise.")
    if not rising.all():
        seconds, values = seconds[rising], values[:, rising]
    seconds -= seconds[0]
    return seconds, values


def _row_bytes(cfg: "comtrade.Cfg") -> int | None:
    """None for text."""
    width = _VALUE_BYTES.get(cfg.ft.upper())
    return width and 8 + width * cfg.analog_count + 2 * ceil(cfg.status_count / 16)


def _text_rows(configuration: Configuration) -> Iterator[str]:
    with configuration.data.open("rb") as file:
        file.seek(configuration.offset)
        with TextIOWrapper(file, "utf-8-sig", "replace") as text:
            yield from (row.strip("\n\x1a") for row in text if "," in row)


def _samples_present(configuration: Configuration) -> int:
    """The package would pad a file that is cut short with zeros, however many samples it claims."""
    size, claimed = checked_size(configuration.data) - configuration.offset, sum(configuration.counts)
    if row_bytes := _row_bytes(configuration.cfg):
        present = size // row_bytes
    else:
        present = sum(row.count(",") > configuration.cfg.analog_count for row in _text_rows(configuration))
    if present < claimed - 1:  # some devices count from 0
        raise InputError(
            f"It is cut short: the configuration claims {claimed:,} samples, and {configuration.data.name} "
            f"holds {present:,}. Copy or export it again."
        )
    return min(present, claimed)


def _pieces(configuration: Configuration, count: int) -> Iterator[tuple[bytes | str, int]]:
    """Runs of samples, and how many each holds."""
    cfg = configuration.cfg
    most = ceil(_PIECE_VALUES / (2 + cfg.analog_count + cfg.status_count))
    sizes = [min(most, count - first) for first in range(0, count, most)]
    if row_bytes := _row_bytes(cfg):
        with configuration.data.open("rb") as file:
            file.seek(configuration.offset)
            yield from ((file.read(rows * row_bytes), rows) for rows in sizes)
        return
    text = _text_rows(configuration)
    for rows in sizes:
        # The package knows a missing value only without padding, and an empty cell only in the 1991 revision.
        piece = "\n".join(islice(text, rows)).replace(" ", "") + "\n"
        yield _EMPTY_CELL.sub(",nan", piece).replace(",\n", "\n" if cfg.status_count else ",nan\n"), rows


def _parsed(configuration: Configuration, piece: bytes | str, rows: int) -> "comtrade.Comtrade":
    """The piece as a recording of its own, with its stamps for times.

    It is given a later revision than 1991, whose mark for a missing value, -1, is also an everyday value.
    """
    import comtrade

    cfg, at = configuration.cfg, configuration.rates_line
    ending = ["0", f"1,{rows}", "", "", cfg.ft, str(cfg.timemult * cfg.time_base / cfg.TIME_BASE_MICRO_SEC)]
    record = comtrade.Comtrade(ignore_warnings=True, use_numpy_arrays=True, use_double_precision=True)
    try:
        with np.errstate(all="ignore"):
            record.read("\n".join([",,1999", *configuration.lines[1:at], *ending]), piece)
    except _PACKAGE_ERRORS as error:
        raise InputError(
            f"Its samples are not as its configuration describes them ({str(error)[:100]}). Export it again."
        ) from None
    return record


def _primary(channel: "comtrade.AnalogChannel", values: np.ndarray) -> np.ndarray:
    secondary = channel.pors.upper() == "S" and channel.primary > 0 and channel.secondary > 0
    ratio = channel.primary / channel.secondary if secondary and not is_angle(plain_unit(channel.uu)) else 1
    marked = values == channel.a * _MISSING_IN_TEXT + channel.b
    missing = (marked & (channel.cmax < _MISSING_IN_TEXT)) | ~(abs(values) < 1e30 / ratio)
    return np.where(missing, np.nan, values) * ratio
