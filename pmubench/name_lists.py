"""Lists of buses, sensors and switches, as users type them in an option or keep them in a file."""

import csv
import json
import re
import shlex
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from pmubench.errors import InputError

_MOST_FILE_BYTES = 2**22
_MOST_WORDS = 8  # in one name

_WORD = re.compile(r"[^\s,;]+")
_COMMENT = re.compile(r"(^|\s)#(\s.*)?$")  # a name may hold a #, but not with spaces around it
_KIND = re.compile(r"^\w+[@.]")  # as in meter@822 and line.sw1


def with_files_read(values: Iterable[str] | None) -> list[str]:
    """The values of an option, with the lines of the file, or a plan's sensors, in place of each `@FILE`."""
    entries = []
    for value in values or ():
        with suppress(OSError):  # a list of names can be too long for a path
            if "." in value and Path(value).is_file():  # a bus may share its name with a file, but has no dot
                raise InputError(f"{value} is a file. To use the names in it, write @{value}.")
        entries += _lines_of(value[1:]) if value.startswith("@") else [value]
    return entries


def split_names(entries: Iterable[str], existing: Collection[str]) -> list[str]:
    """The names in entries such as `848,850`, `848 850` and `pole 7, 850`, in lower case.

    Commas, semicolons and spaces separate names, except inside one of the `existing` lower-case names.
    For sensors, those are the feeder's buses and lines.
    """
    of_several_words = {name for name in existing if not _WORD.fullmatch(name)}
    names = []
    for entry in (str(entry).lower() for entry in entries):
        words, first = list(_WORD.finditer(entry)), 0
        while first < len(words):
            name, count = _longest_name(entry, words[first : first + _MOST_WORDS], of_several_words)
            names.append(name)
            first += count
    return [name for name in names if name]


def as_typed(names: Iterable[str]) -> str:
    """The names as one value that can be pasted into a command."""
    return shlex.quote(",".join(names))


def _lines_of(file: str) -> list[str]:
    from pmubench.settings import read_text

    text = read_text(Path(file).expanduser(), _MOST_FILE_BYTES)  # a shell leaves the ~ in @~/sites.txt
    if file.lower().endswith(".json"):
        return _sensors_of_json(file, text)
    lines = text.split("\n")
    for separator in ",;\t":  # a spreadsheet saves a plan's table with any of these
        header = [cell.strip(' "').lower() for cell in lines[0].split(separator)]
        if "sensor" in header and (len(header) > 1 or file.lower().endswith(".csv")):
            column = header.index("sensor")
            return [row[column] for row in csv.reader(lines[1:], delimiter=separator) if len(row) > column]
    return [_COMMENT.sub("", line) for line in lines]


def _sensors_of_json(file: str, text: str) -> list[str]:
    from pydantic import TypeAdapter

    try:
        placement = json.loads(text)
        return TypeAdapter(list[str]).validate_python(placement.get("sensors") or placement["buses"])
    except (ValueError, KeyError, AttributeError, RecursionError):
        raise InputError(f"{file} is not a placement. Give the JSON that `pmubench place` wrote.") from None


def _longest_name(entry: str, words: list[re.Match[str]], of_several_words: set[str]) -> tuple[str, int]:
    """The name that starts with the first of the words, and how many of them it takes."""
    for count in range(len(words), 1, -1):
        name = _unquoted(entry[words[0].start() : words[count - 1].end()])
        if name in of_several_words or _KIND.sub("", name) in of_several_words:
            return name, count
    return _unquoted(words[0][0]), 1


def _unquoted(text: str) -> str:
    """Spreadsheets add quotes, and some shells pass them on."""
    return text.strip("\"'")
