"""Tables as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from pmubench.report.document import Datum, Row
from pmubench.report.plain_text import plain_text
from pmubench.storage import as_text

_NUMBER = re.compile(r"[-+]?\d[\d,]*(\.\d+)?%?")


def as_csv(header: Sequence[str], rows: Iterable[Iterable[Datum]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in (header, *rows))
    return text.getvalue()


def rows_as_csv(rows: Sequence[Row]) -> str:
    plain = ([plain_text(it) if isinstance(it, str) else it for it in row.values()] for row in rows)
    return as_csv(list(map(plain_text, rows[0])), plain)


def _inert(cell: Datum) -> Datum:
    return as_text(cell) if isinstance(cell, str) and not _NUMBER.fullmatch(cell) else cell
