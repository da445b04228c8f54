"""Tables as CSV and as LaTeX."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from math import ceil

from pmubench.report.document import Datum, Row, Table
from pmubench.report.plain_text import plain_text
from pmubench.storage import as_text

_NUMBER = re.compile(r"[-+]?\d[\d,]*(\.\d+)?%?")
_LATEX = str.maketrans(
    {char: rf"\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # after a row's \\ these would be read as its options
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "µ": r"\textmu{}",
    }
)
_MOST_LINES_IN_A_FLOAT = 30
# Widths, in characters. The line is that of LaTeX's article class.
_PROSE_IN_A_FLOAT, _LINE_IN_SMALL_PRINT, _BETWEEN_COLUMNS = 40, 86, 2


def as_csv(header: Sequence[str], rows: Iterable[Iterable[Datum]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in (header, *rows))
    return text.getvalue()


def rows_as_csv(rows: Sequence[Row]) -> str:
    plain = ([plain_text(it) if isinstance(it, str) else it for it in row.values()] for row in rows)
    return as_csv(list(map(plain_text, rows[0])), plain)


def _inert(cell: Datum) -> Datum:
    return as_text(cell) if isinstance(cell, str) and not _NUMBER.fullmatch(cell) else cell


def as_latex(table: Table) -> str:
    """To `\\input` in a document that loads booktabs, longtable and graphicx."""
    head, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in (table.header, *table.rows))
    caption = rf"\caption{{{latex_text(f'{table.title}. {table.note}'.strip())}}}\label{{tab:{table.name}}}"
    top = [r"\toprule", head, r"\midrule"]
    widths = [_PROSE_IN_A_FLOAT if kind == "prose" else None for kind in table.kinds]
    if _height(table, widths) > _MOST_LINES_IN_A_FLOAT:  # a float cannot break, and would lose rows
        columns = _columns(table, _widths_to_fit(table))
        start = [rf"{{\scriptsize\tabcolsep=3pt\begin{{longtable}}{{{columns}}}", caption + r" \\"]
        heads = [*top, r"\endfirsthead", *top, r"\endhead"]
        lines = [*start, *heads, *body, r"\bottomrule", r"\end{longtable}}"]
    else:
        shrink_to_fit = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        start = [r"\begin{table}[htbp]", r"\centering\small", caption, shrink_to_fit]
        tabular = [rf"\begin{{tabular}}{{{_columns(table, widths)}}}", *top, *body, r"\bottomrule"]
        lines = [*start, *tabular, r"\end{tabular}}", r"\end{table}"]
    made_by = (f"% Made by: {command}" for command in table.origin.made_by)
    return "\n".join([r"% Needs \usepackage{booktabs,longtable,graphicx}", *made_by, *lines]) + "\n"


def latex_text(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", text.translate(_LATEX))  # two hyphens would become a dash


def _widths_to_fit(table: Table) -> list[int | None]:
    """At how many characters each column wraps, if at all. The widest wrap first, between words."""
    columns = list(zip(table.header, *table.rows, strict=True))
    longest_cells = [max(map(len, column)) for column in columns]
    longest_words = [max(map(len, " ".join(column).split()), default=1) for column in columns]
    for limit in range(_LINE_IN_SMALL_PRINT, 0, -1):
        widths = [
            max(word, min(cell, limit)) for word, cell in zip(longest_words, longest_cells, strict=True)
        ]
        if sum(widths) + _BETWEEN_COLUMNS * len(widths) <= _LINE_IN_SMALL_PRINT:
            break
    return [width if width < cell else None for width, cell in zip(widths, longest_cells, strict=True)]


def _height(table: Table, widths: Sequence[int | None]) -> int:
    """About how many lines its rows take."""
    return sum(
        max(ceil(len(cell) / width) if width else 1 for cell, width in zip(row, widths, strict=True))
        for row in table.rows
    )


def _columns(table: Table, widths: Sequence[int | None]) -> str:
    """A character is about half an em wide."""
    return "".join(
        f"p{{{width / 2:g}em}}" if width else "r" if kind == "number" else "l"
        for kind, width in zip(table.kinds, widths, strict=True)
    )
