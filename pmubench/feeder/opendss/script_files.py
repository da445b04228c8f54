"""The files that a script names: found as Windows would find them, and read within limits."""

import os
import re
from collections import Counter
from math import isfinite
from pathlib import Path

import numpy as np

from pmubench.errors import InputError
from pmubench.feeder.opendss.syntax import command_lines
from pmubench.settings import read_text

MOST_BYTES = 512 * 2**20  # of all files together, each counted as often as it is read
MOST_FILES = 20_000
MOST_REPEATS = 200  # of one script file

_ELSEWHERE = re.compile(r"[A-Za-z]:|/")
_CELL = re.compile(r""""([^"]*)"|'([^']*)'|\(([^()]*)\)|\[([^][]*)\]|\{([^{}]*)\}|([^ ,;"]+)""")
_DECIMAL_COMMA = re.compile(r",(?=\d)")
# A spreadsheet puts no quotes round `pole 7` in `pole 7,501000,4001000`.
_BARE_NAME = re.compile(r"""^[^ ,;"'(\[{!][^,;"!]*+(?=(?:[,;] *+[-+.\d][^ ,;]*+ *+){2})""")


class ScriptFiles:
    """Counts what one feeder has read."""

    def __init__(self) -> None:
        self._bytes = 0
        self._reads: Counter[Path] = Counter()

    def script(self, path: Path) -> str:
        self._count(path)
        if self._reads[path] > MOST_REPEATS:
            raise InputError(f"{path.name} is read more than the limit of {MOST_REPEATS} times.")
        return read_text(path, MOST_BYTES)

    def rows(self, path: Path, named: bool = False) -> list[tuple[int, list[str]]]:
        """The numbered rows of a table. If `named`, each starts with a name, which may hold spaces."""
        self._count(path)
        rows = []
        for number, line in command_lines(read_text(path, MOST_BYTES)):
            cells = _cells(_BARE_NAME.sub(r'"\g<0>"', line) if named else line)
            if cells and not line.startswith(("!", "//")):
                rows.append((number, cells))
        return rows

    def numbers(self, path: Path, columns: range, header: bool = False) -> np.ndarray:
        """(rows, columns) of a text file."""
        table = []
        for number, cells in self.rows(path)[header:]:
            values = [to_number(cell) for cell in cells[columns.start : columns.stop]]
            if len(values) < len(columns) or None in values:
                raise InputError(
                    f"{path.name}, line {number} needs a number in each of its first {columns.stop} columns, "
                    "from the one in use on. For a header row, write (file=..., header=yes)."
                )
            table.append(values)
        return np.array(table, dtype=float).reshape(-1, len(columns))

    def binary(self, path: Path, dtype: str, columns: int) -> np.ndarray:
        """(rows, columns) of a file of packed floats."""
        self._count(path)
        values = np.fromfile(path, dtype).astype(float)
        return values[: len(values) // columns * columns].reshape(-1, columns)

    def _count(self, path: Path) -> None:
        self._bytes += path.stat().st_size
        self._reads[path] += 1
        if self._bytes > MOST_BYTES:
            raise InputError(
                f"With {path.name}, the feeder's files pass the limit of {MOST_BYTES // 2**20} MB."
            )
        if len(self._reads) > MOST_FILES:
            raise InputError(f"With {path.name}, the feeder passes the limit of {MOST_FILES:,} files.")


def _cells(line: str) -> list[str]:
    """OpenDSS's quotes keep a cell whole. Where semicolons part the cells, a comma is a decimal mark."""
    if ";" in line:
        line = _DECIMAL_COMMA.sub(".", line)
    return [cell for groups in _CELL.findall(line) if (cell := "".join(groups).strip(" "))]


def to_number(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if isfinite(value) else None


def find(name: str, folder: Path, endings: tuple[str, ...] = ("",)) -> Path | None:
    """The file or folder, in any letter case and with either slash.

    An absolute path from another computer is tried with ever more of its leading folders left off.
    """
    text = name.replace("\\", "/")
    parts = [part for part in text.split("/") if part]
    if not parts:
        return None
    routes = [(folder, parts)]
    if _ELSEWHERE.match(text):
        routes = [(folder, parts[skipped:]) for skipped in range(len(parts))]
        # Merely looking at //server/share would open a network connection on Windows.
        if Path(text).is_absolute() and not text.startswith("//"):
            routes.insert(0, (Path(Path(text).anchor), list(Path(text).parts[1:])))
    found = (
        _walk(start, [*steps[:-1], steps[-1] + end]) for start, steps in routes if steps for end in endings
    )
    return next(filter(None, found), None)


def _walk(here: Path, steps: list[str]) -> Path | None:
    try:
        for step in steps:
            if (here / step).exists():
                here /= step
                continue
            alike = sorted(entry for entry in here.iterdir() if entry.name.lower() == step.lower())
            if len(alike) > 1:
                raise InputError(
                    f"{step} could be {alike[0].name} or {alike[1].name}. Spell it as one of them."
                )
            if not alike:
                return None
            here = alike[0]
    except OSError:
        return None
    return Path(os.path.realpath(here))
