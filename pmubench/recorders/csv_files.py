"""Reads a table of frames or samples, as spreadsheets and PMU archives save it, with pandas."""

import csv
import re
import warnings
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property
from io import StringIO
from itertools import islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pmubench.errors import InputError
from pmubench.recorders.channel_map import ChannelMap
from pmubench.recorders.names import EXAMPLE, UNITS, parse_name, plain, plain_unit
from pmubench.recorders.time_stamps import CLOCK, TIME_NAME, on_frame_grid, read_times
from pmubench.recorders.traces import DeviceFile, Trace, checked_size, keys_of
from pmubench.settings import encoding_of

if TYPE_CHECKING:
    import pandas as pd

_HEAD_BYTES = 2**18  # in which the header is looked for
_MOST_TITLE_ROWS = 200
_SAMPLE_ROWS = 50
_PIECE_CELLS = 2**18
_SEPARATORS = ",;\t| "
_MISSING = ["", "-", "--", "?", "\u2013", "\u2014", "nan", "-nan", "n/a", "na", "null", "none"]
_TYPOGRAPHY = str.maketrans("\u2212\u2013", "--", " '\u2019\t°")
_NUMBER = re.compile(r"\s*[-+\u2212]?[\d.,'\s]*\d[.,]?(e[-+]?\d+)?\s*", re.IGNORECASE)
# A number that shows its mark to be the decimal one, as 14,376 alone does not.
_DECIMAL = r"\d{mark}(\d{{1,2}}|\d{{4,}})(?![\d.,])|(?<![\d.,])(0|\d{{4,}}){mark}\d|{other}\d{{3}}{mark}\d"


@dataclass(frozen=True)
class Header:
    names: list[str]
    channels: list[int]  # the columns that the map lists or whose names are understood
    encoding: str
    separator: str
    rows_above: int  # title rows, and the header's own
    sample: list[list[str]]  # the first rows below it

    @cached_property
    def clocks(self) -> set[int]:
        """The columns that hold a time of day."""
        others = set(range(len(self.names))) - set(self.channels)
        return {index for index in others for row in self.sample if CLOCK.search("".join(row[index:][:1]))}

    @cached_property
    def timing(self) -> list[int]:
        """The columns that may hold the time, or a part of it."""
        named = {index for index, name in enumerate(self.names) if TIME_NAME.search(name)}
        return sorted(self.clocks | (named - set(self.channels)))


@dataclass(frozen=True, eq=False)
class _Body:
    columns: dict[int, np.ndarray]  # numbers, but for times that are text
    lines: np.ndarray  # where each row stands in the file
    problems: dict[int, str]  # of the columns that hold other text


def read_csv(path: Path, channel_map: ChannelMap) -> DeviceFile:
    header = read_header(path, channel_map)
    body = _read_body(path, header)
    timing = [(header.names[index], body.columns.pop(index)) for index in header.timing]
    times = read_times(timing, body.lines, channel_map.day_first)
    seconds = times.seconds
    if not (np.diff(seconds) > 0).all() or np.isnan(seconds[0]):
        seconds = _put_in_order(seconds, body, header.channels)
    keys = keys_of(header.names)
    traces = [
        Trace(header.names[index], keys[index], values, problem=body.problems.get(index))
        for index, values in body.columns.items()
        if header.names[index]
    ]
    return DeviceFile(path, on_frame_grid(seconds), traces, times.start, times.dated, notes=times.notes)


def read_header(path: Path, channel_map: ChannelMap) -> Header:
    checked_size(path)
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    # The start of a UTF-8 file may end within a character, but only UTF-16 and UTF-32 have zero bytes.
    encoding = (
        encoding_of(head, "utf_16_le") if b"\0" in head else encoding_of(head.rpartition(b"\n")[0] or head)
    )
    lines = list(islice(StringIO(head.decode(encoding, "replace"), None), _MOST_TITLE_ROWS + _SAMPLE_ROWS))
    listed = channel_map.entries(path, ())
    row, separator = _find_header(lines[: _MOST_TITLE_ROWS + 1], listed)
    names, *sample = (_cells(line, separator) for line in lines[row : row + _SAMPLE_ROWS])
    if sample and sum(plain_unit(cell.strip("()[]")) in UNITS for cell in sample[0]) > 1:
        units = [cell.strip("()[]") for cell in sample.pop(0)]
        names = [
            f"{name} ({unit})" if unit else name for name, unit in zip_longest(names, units, fillvalue="")
        ]
        row += 1
    return Header(names, _channels(names, listed), encoding, separator, row + 1, sample)


def _find_header(lines: list[str], listed: Container[str]) -> tuple[int, str]:
    """The row and separator that give the most channels; failing any, the widest row that names a time."""
    best, found = (0, 0), None
    for row, line in enumerate(lines):
        splits = {separator: _cells(line, separator) for separator in _SEPARATORS if separator in line}
        if any(2 * sum(map(bool, map(_NUMBER.fullmatch, cells))) > len(cells) for cells in splits.values()):
            if best[0] > 1:
                break  # the numbers have begun
            continue
        for separator, cells in splits.items():
            names_a_time = separator != " " and any(map(TIME_NAME.search, cells))
            if (score := (len(_channels(cells, listed)), len(cells) * names_a_time)) > best:
                best, found = score, (row, separator)
    if found is None:
        raise InputError(
            f"No header row was found. It needs a time column, and columns such as {EXAMPLE} or "
            "a channel map (--channels)."
        )
    return found


def _channels(names: list[str], listed: Container[str]) -> list[int]:
    return [
        index for index, key in enumerate(keys_of(names)) if plain(key) in listed or parse_name(names[index])
    ]


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError(f"It cannot be read as CSV: {error}.") from None
    return [cell.strip() for cell in cells]


def _read_body(path: Path, header: Header) -> _Body:
    decimal = _decimal_mark(header)
    pieces = [_piece_of_body(piece, header, decimal) for piece in _pieces(path, header, decimal)]
    if not sum(len(piece.lines) for piece in pieces):
        raise InputError("It has a header, but no rows of numbers.")
    lines = np.concatenate([piece.lines for piece in pieces])
    columns = {
        index: np.concatenate([piece.columns.pop(index) for piece in pieces])
        for index in range(len(header.names))
    }
    problems = {index: text for piece in reversed(pieces) for index, text in piece.problems.items()}
    # A last row that lacks its end may have been cut in the middle of a number.
    cut = header.channels and np.isnan(columns[header.channels[-1]][-2:]).tolist() == [False, True]
    rows = slice(-1 if cut else None)
    return _Body({index: column[rows] for index, column in columns.items()}, lines[rows], problems)


def _piece_of_body(piece: "pd.DataFrame", header: Header, decimal: str) -> _Body:
    cells = {index: column.to_numpy() for index, (_, column) in enumerate(piece.items())}
    read = {index: _numbers(column, decimal) for index, column in cells.items() if index not in header.clocks}
    # Blank rows, repeated headers and footers hold no number under any channel.
    measured = header.channels or [index for index in read if index not in header.timing]
    kept = np.flatnonzero(np.any([np.isfinite(read[index][0]) for index in measured], axis=0))
    body = _Body(
        {index: cells[index][kept] for index in header.clocks},
        piece.index[0] + header.rows_above + 1 + kept,
        {},
    )
    for index, (numbers, unread) in reversed(read.items()):
        wrong = np.flatnonzero(unread[kept])
        if index >= len(header.names):
            if len(too_long := body.lines[np.isfinite(numbers[kept]) | unread[kept]]):
                raise InputError(
                    f"Line {too_long[0]} has {index + 1} cells, but the header has {len(header.names)}. "
                    "With decimal commas, separate the cells with semicolons."
                )
        elif len(wrong) and index in header.timing:
            body.columns[index] = cells[index][kept]
        else:
            body.columns[index] = numbers[kept]
            if len(wrong):
                body.problems[index] = (
                    f"Line {body.lines[wrong[0]]} has {str(cells[index][kept[wrong[0]]])[:40]!r} under "
                    f"{header.names[index]!r}. Write a number, or leave the cell empty."
                )
    return body


def _decimal_mark(header: Header) -> str:
    marked = (cell for row in header.sample for cell in row if "," in cell)
    if not any(map(_NUMBER.fullmatch, marked)):
        return "."
    numbers = " ".join(cell for row in header.sample for cell in row if _NUMBER.fullmatch(cell))
    for mark, other in (".,", ",."):
        if re.search(_DECIMAL.format(mark=re.escape(mark), other=re.escape(other)), numbers):
            return mark
    raise InputError(
        "Its numbers do not show whether a comma, as in 14,376, marks thousands or decimals. "
        "Save it with decimal points and no thousands separators."
    )


def _pieces(path: Path, header: Header, decimal: str) -> Iterator["pd.DataFrame"]:
    """A piece at a time, since pandas needs several times a table's size to read it."""
    import pandas as pd

    width = max(map(len, [header.names, *header.sample])) + 1
    with path.open(encoding=header.encoding, errors="replace") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.ParserWarning)
        for _ in range(header.rows_above):
            file.readline()
        try:
            pieces = pd.read_csv(
                file,
                sep=header.separator,
                names=range(width),
                index_col=False,
                decimal=decimal,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
                chunksize=_PIECE_CELLS // width + 1,
            )
            yield from (piece for piece in pieces if len(piece))
        except (pd.errors.ParserError, pd.errors.EmptyDataError, OverflowError) as error:
            raise InputError(
                f"The rows below its header cannot be read as CSV ({str(error).strip()}). "
                "Look for an unclosed quote, or a row with more cells than the header."
            ) from None


def _numbers(cells: np.ndarray, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """As floats, with NaN for whatever is missing, and which cells hold text that is no number."""
    import pandas as pd

    unread = np.zeros(len(cells), bool)
    if cells.dtype == object:
        codes, distinct = pd.factorize(cells)
        text = pd.Series([_tidied(str(cell), decimal) for cell in distinct] + [""], dtype=object)
        numbers = pd.to_numeric(text, errors="coerce").to_numpy(float)
        cells, unread = numbers[codes], (np.isnan(numbers) & (text != "").to_numpy())[codes]
    plausible = abs(cells.astype(float, copy=False)) < 1e30  # some tools mark a gap with a huge number
    return np.where(plausible, cells, np.nan), unread


def _tidied(cell: str, decimal: str) -> str:
    """A number as Python spells it, and "" for a mark that one is missing, such as a spreadsheet's #N/A."""
    text = plain(cell)
    if text in _MISSING or text.startswith("#"):
        return ""
    thousands = r"\." if decimal == "," else ","
    text = re.sub(rf"(?<=\d){thousands}(?=\d{{3}}(?!\d))", "", text.translate(_TYPOGRAPHY))
    return {"true": "1", "false": "0"}.get(text, text.replace(",", "."))


def _put_in_order(seconds: np.ndarray, body: _Body, channels: list[int]) -> np.ndarray:
    """Sorts the columns, and returns their times. Rows with one stamp may each hold some of the values."""
    stamps = np.unique(seconds[np.isfinite(seconds)])
    place = np.searchsorted(stamps, seconds)
    for index, column in body.columns.items():
        rows = np.flatnonzero(np.isfinite(column) & np.isfinite(seconds))
        merged = body.columns[index] = np.full(len(stamps), np.nan)
        merged[place[rows]] = column[rows]
        clashes = rows[merged[place[rows]] != column[rows]]
        if len(clashes) and index in channels:
            raise InputError(
                f"Line {body.lines[clashes[0]]} has the same time as another, but other values. "
                "Export the time stamps with their fractions of a second."
            )
    return stamps
