"""Reads a recording's rows as spreadsheets and PMU tools save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from os import PathLike

import numpy as np

from pmubench.errors import InputError
from pmubench.recorders.headings import EXAMPLE, Column, parse_heading
from pmubench.settings import read_text

MOST_BYTES = 256 * 2**20

_SEPARATORS = ",;\t| "
_MOST_TITLE_ROWS = 200
_MISSING = {"", "nan", "-nan", "n/a", "na", "null", "none", "-", "--", "?", "\u2013", "\u2014"}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: a thousand and more, or one and a bit
_TIDY = str.maketrans("\u2212\u2013", "--", " '\u2019\u00a0\u202f\t°")
_FULL_WIDTH = re.compile("[\uff01-\uff5e]")  # ASCII as East Asian keyboards type it
_UNIT_CELL = re.compile(r"[(\[]?\s*([^\W\d]{1,8}|°|p\.u\.)\s*[)\]]?")


@dataclass(frozen=True)
class Table:
    headings: list[str]
    phasor_columns: dict[int, Column]
    cells: list[Sequence[str]]  # by column, then frame
    lines: Sequence[int]  # where each frame stands in the file
    decimal_mark: str

    def numbers(self, index: int) -> np.ndarray:
        """A column as floats, with NaN where a value is missing."""
        cells: Sequence[str] = self.cells[index]
        joined = "\n".join(cells)
        if self.decimal_mark == "," and "." not in joined:
            cells = joined.replace(",", ".").split("\n")
        if (self.decimal_mark == "." or "." not in joined) and len(cells) == len(self.lines):
            try:
                return _finite(np.array([cell or "nan" for cell in cells], dtype=float))
            except ValueError:
                pass
        return _finite(np.array([self._number(index, frame) for frame in range(len(self.lines))]))

    def _number(self, index: int, frame: int) -> float:
        cell = self.cells[index][frame]
        text = cell.translate(_TIDY).lower()
        if cell.strip().lower() in _MISSING or cell.startswith("#"):  # as in a spreadsheet's #VALUE!
            return np.nan
        mark = _decimal_mark(text) or self.decimal_mark
        try:
            return float(text.replace("," if mark == "." else ".", "").replace(",", "."))
        except ValueError:
            if index not in self.phasor_columns and not any(map(str.isdigit, cell)):
                return np.nan  # a row's label, such as "Total"
            raise InputError(
                f"Line {self.lines[frame]} has {cell[:40]!r} under {self.headings[index]!r}. "
                "Write a number, or leave the cell empty."
            ) from None


def read_table(path: str | PathLike[str]) -> Table:
    text = read_text(path, MOST_BYTES)
    lines = (
        text if text.isascii() else _FULL_WIDTH.sub(lambda wide: chr(ord(wide[0]) - 0xFEE0), text)
    ).split("\n")
    try:
        start, separator = _find_header(lines)
        (_, headings), *rows = _rows(lines, start, separator)
    except csv.Error as error:
        raise InputError(f"It cannot be read as CSV: {error}. Look for an unclosed quote.") from None
    if rows and _gives_units(headings, rows[0][1]):
        units = [_UNIT_CELL.fullmatch(cell.strip()) for cell in rows[0][1]]
        headings = [f"{name} ({unit[1]})" if unit else name for name, unit in zip_longest(headings, units)]
    columns = {index: column for index, name in enumerate(headings) if (column := parse_heading(name))}

    # Blank rows, repeated headers and footers hold no number under any phasor.
    rows = [(line, row) for line, row in rows if any(_numeric(row, index) for index in columns)]
    for line, row in rows:
        if any(cell.strip() for cell in row[len(headings) :]):
            raise InputError(
                f"Line {line} has {len(row)} cells, but the header has {len(headings)}. "
                "With decimal commas, separate the cells with semicolons."
            )
    if len(rows) > 1 and len(rows[-1][1]) < len(rows[-2][1]):
        rows.pop()  # cut short, perhaps in the middle of a number
    if not rows:
        raise InputError("It has a header, but no rows of numbers.")
    cells: list[Sequence[str]] = list(zip_longest(*(row for _, row in rows), fillvalue=""))
    cells += [[""] * len(rows)] * (len(headings) - len(cells))
    marks = (_decimal_mark(cell.translate(_TIDY)) for index in columns for cell in cells[index][:50])
    return Table(headings, columns, cells, [line for line, _ in rows], next(filter(None, marks), "."))


def _rows(lines: list[str], start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    for row in reader:
        if row:
            yield start + reader.line_num, row


def _find_header(lines: list[str]) -> tuple[int, str]:
    """The row and the separator that give the most phasor columns."""
    most, best = 1, None
    for number, line in enumerate(lines[:_MOST_TITLE_ROWS]):
        if re.search(r"(?i)[vui].*[abc]|l[123]", line[:2000]):
            for separator in _SEPARATORS:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                if (count := sum(parse_heading(cell) is not None for cell in cells)) > most:
                    most, best = count, (number, separator)
    if best is None:
        raise InputError(f"No header row was found. It needs a time column, and columns such as {EXAMPLE}.")
    return best


def _gives_units(headings: list[str], row: list[str]) -> bool:
    bare = [i for i, name in enumerate(headings) if (column := parse_heading(name)) and not column.unit]
    fits = bool(bare) and bare[-1] < len(row) <= len(headings)
    return fits and all(_UNIT_CELL.fullmatch(row[i].strip()) and row[i].lower() not in _MISSING for i in bare)


def _numeric(row: list[str], index: int) -> bool:
    return index < len(row) and bool(
        re.fullmatch(r"[-+.,e]*+\d[-+.,e\d]*", row[index].translate(_TIDY).lower())
    )


def _decimal_mark(text: str) -> str | None:
    """The mark that this one number proves, if it proves one."""
    last = max(".,", key=text.rfind)
    if last not in text or _GROUPED.fullmatch(text):
        return None
    return last if text.count(last) == 1 else ",."[last == ","]


def _finite(values: np.ndarray) -> np.ndarray:
    """Some tools write a huge number for a value that is missing."""
    return np.where(abs(values) < 1e30, values, np.nan)
