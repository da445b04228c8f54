"""Reads a table of frames or samples, as spreadsheets and PMU archives save it, with pandas."""

import csv
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pmubench.errors import InputError
from pmubench.recorders.channel_map import ChannelMap
from pmubench.recorders.names import EXAMPLE, UNITS, parse_name, plain, plain_unit
from pmubench.recorders.time_stamps import CLOCK, TIME_NAME, on_frame_grid, read_times
from pmubench.recorders.traces import DeviceFile, Trace, checked_size, encoding_of, keys_of

if TYPE_CHECKING:
    import pandas as pd

_HEAD_BYTES = 2**18  # in which the header is looked for
_MOST_TITLE_ROWS = 200
_PIECE_CELLS = 2**17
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


def read_header(path: Path, channel_map: ChannelMap) -> Header:
    checked_size(path)
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    # The start of a UTF-8 file may end within a character, but only UTF-16 and UTF-32 have zero bytes.
    encoding = encoding_of(head if b"\0" in head else head[: head.rfind(b"\n") + 1] or head)
    lines = re.split(r"\r\n?|\n", head.decode(encoding, "replace"), maxsplit=_MOST_TITLE_ROWS + 50)[:-1] or [
        ""
    ]
    entries = channel_map.entries(path, ())

    def channels(names: list[str]) -> list[int]:
        keys = keys_of(names)
        return [
            index for index, name in enumerate(names) if plain(keys[index]) in entries or parse_name(name)
        ]

    best, row, separator = (0, 0), 0, ","
    for number, line in enumerate(lines[: _MOST_TITLE_ROWS + 1]):
        splits = {mark: _cells(line, mark) for mark in _SEPARATORS if mark in line}
        if any(2 * sum(map(bool, map(_NUMBER.fullmatch, cells))) > len(cells) for cells in splits.values()):
            if best[0] > 1:
                break  # the numbers have begun
            continue
        for mark, cells in splits.items():
            # Failing any known name, the header is the widest row that names a time.
            score = len(channels(cells)), len(cells) * (mark != " " and any(map(TIME_NAME.search, cells)))
            if score > best:
                best, row, separator = score, number, mark
    if not any(best):
        raise InputError(
            f"No header row was found. It needs a time column, and columns such as {EXAMPLE} or "
            "a channel map (--channels)."
        )
    names, *sample = (_cells(line, separator) for line in lines[row : row + 50])
    if sample and sum(plain_unit(cell.strip("()[]")) in UNITS for cell in sample[0]) > 1:
        units = [cell.strip("()[]") for cell in sample.pop(0)]
        names = [
            f"{name} ({unit})" if unit else name for name, unit in zip_longest(names, units, fillvalue="")
        ]
        row += 1
    return Header(names, channels(names), encoding, separator, row + 1, sample)


def read_csv(path: Path, channel_map: ChannelMap) -> DeviceFile:
    header = read_header(path, channel_map)
    others = [index for index in range(len(header.names)) if index not in header.channels]
    clocks = {
        index
        for row in header.sample
        for index, cell in enumerate(row)
        if index in others and CLOCK.search(cell)
    }
    timing = [index for index in others if index in clocks or TIME_NAME.search(header.names[index])]
    columns, lines, problems = _read_columns(path, header, timing)
    times = read_times(
        [(header.names[index], columns.pop(index)) for index in timing], lines, channel_map.day_first
    )

    seconds = times.seconds
    if not (np.diff(seconds) > 0).all() or np.isnan(seconds[0]):
        seconds = _put_in_order(seconds, columns, lines, header.channels)
    keys = keys_of(header.names)
    traces = [
        Trace(header.names[index], keys[index], values, problem=problems.get(index))
        for index, values in columns.items()
        if header.names[index]
    ]
    return DeviceFile(path, on_frame_grid(seconds), traces, times.start, times.dated, notes=times.notes)


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [
            cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        ]
    except csv.Error as error:
        raise InputError(f"It cannot be read as CSV: {error}.") from None


def _read_columns(
    path: Path, header: Header, timing: list[int]
) -> tuple[dict[int, np.ndarray], np.ndarray, dict[int, str]]:
    """The columns, the line of each row in the file, and what is wrong with any column.

    A column of times that are not numbers stays text.
    """
    width, decimal = len(header.names), _decimal_mark(header)
    measured = header.channels or [index for index in range(width) if index not in timing]
    pieces: dict[int, list[np.ndarray]] = {index: [] for index in range(width)}
    lines, problems = [], {}
    for piece in _pieces(path, header, decimal):
        cells = [column.to_numpy() for _, column in piece.items()]
        numbers, unread = zip(*(_numbers(column, decimal) for column in cells), strict=True)
        # Blank rows, repeated headers and footers hold no number under any channel.
        kept = np.flatnonzero(np.isfinite([numbers[index] for index in measured]).any(axis=0))
        lines.append(piece.index[0] + header.rows_above + 1 + kept)
        for index in reversed(range(len(cells))):
            wrong = np.flatnonzero(unread[index][kept])
            if index >= width:
                _refuse_extra_cells(
                    lines[-1][np.isfinite(numbers[index][kept]) | unread[index][kept]], index, width
                )
            elif index in timing:
                pieces[index].append((cells[index] if len(wrong) else numbers[index])[kept])
            else:
                pieces[index].append(numbers[index][kept])
                if len(wrong) and index not in problems:
                    problems[index] = (
                        f"Line {lines[-1][wrong[0]]} has {str(cells[index][kept[wrong[0]]])[:40]!r} under "
                        f"{header.names[index]!r}. Write a number, or leave the cell empty."
                    )
    if not sum(map(len, lines)):
        raise InputError("It has a header, but no rows of numbers.")
    columns = {index: np.concatenate(pieces.pop(index)) for index in range(width)}
    # A last row that lacks its end may have been cut in the middle of a number.
    ending = np.isnan(columns[measured[-1]][-2:]).tolist()
    rows = slice(-1 if ending == [False, True] else None)
    return {index: column[rows] for index, column in columns.items()}, np.concatenate(lines)[rows], problems


def _refuse_extra_cells(lines: np.ndarray, index: int, width: int) -> None:
    if len(lines):
        raise InputError(
            f"Line {lines[0]} has {index + 1} cells, but the header has {width}. "
            "With decimal commas, separate the cells with semicolons."
        )


def _decimal_mark(header: Header) -> str:
    numbers = " ".join(cell for row in header.sample for cell in row if _NUMBER.fullmatch(cell))
    if "," not in numbers or re.search(_DECIMAL.format(mark=r"\.", other=","), numbers):
        return "."
    if re.search(_DECIMAL.format(mark=",", other=r"\."), numbers):
        return ","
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
    cells = cells.astype(float)
    return np.where(abs(cells) < 1e30, cells, np.nan), unread  # some tools mark a gap with a huge number


def _tidied(cell: str, decimal: str) -> str:
    """A number as Python spells it, and "" for a mark that one is missing, such as a spreadsheet's #N/A."""
    text = plain(cell)
    if text in _MISSING or text.startswith("#"):
        return ""
    thousands = r"\." if decimal == "," else ","
    text = re.sub(rf"(?<=\d){thousands}(?=\d{{3}}(?!\d))", "", text.translate(_TYPOGRAPHY))
    return {"true": "1", "false": "0"}.get(text, text.replace(",", "."))


def _put_in_order(
    seconds: np.ndarray, columns: dict[int, np.ndarray], lines: np.ndarray, channels: list[int]
) -> np.ndarray:
    """Sorts the columns, and returns their times. Rows with one stamp may each hold some of the values."""
    stamps = np.unique(seconds[np.isfinite(seconds)])
    place = np.searchsorted(stamps, seconds)
    for index, column in columns.items():
        rows = np.flatnonzero(np.isfinite(column) & np.isfinite(seconds))
        columns[index] = np.full(len(stamps), np.nan)
        columns[index][place[rows]] = column[rows]
        clashes = rows[columns[index][place[rows]] != column[rows]]
        if len(clashes) and index in channels:
            raise InputError(
                f"Line {lines[clashes[0]]} has the same time as another, but other values. "
                "Export the time stamps with their fractions of a second."
            )
    return stamps
