"""Tables as CSV and as LaTeX."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from math import ceil

from pmubench.report.document import Datum, Table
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
_MOST_LINES_ON_A_PAGE = 30
_CHARACTERS_ON_A_LINE = 92


def as_csv(header: Sequence[str], rows: Iterable[Iterable[Datum]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in (header, *rows))
    return text.getvalue()


def _inert(cell: Datum) -> Datum:
    return as_text(cell) if isinstance(cell, str) and not _NUMBER.fullmatch(cell) else cell


def as_latex(table: Table) -> str:
    """To `\\input` in a document that loads booktabs, longtable and graphicx."""
    head, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in (table.header, *table.rows))
    caption = rf"\caption{{{latex_text(f'{table.title}. {table.note}'.strip())}}}\label{{tab:{table.name}}}"
    columns, top = _columns(table), [r"\toprule", head, r"\midrule"]
    if _lines(table) > _MOST_LINES_ON_A_PAGE:
        start = [rf"{{\scriptsize\tabcolsep=3pt\begin{{longtable}}{{{columns}}}", caption + r" \\"]
        lines = [
            *start,
            *top,
            r"\endfirsthead",
            *top,
            r"\endhead",
            *body,
            r"\bottomrule",
            r"\end{longtable}}",
        ]
    else:
        shrink_to_fit = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        start = [r"\begin{table}[htbp]", r"\centering\small", caption, shrink_to_fit]
        tabular = [rf"\begin{{tabular}}{{{columns}}}", *top, *body, r"\bottomrule", r"\end{tabular}}"]
        lines = [*start, *tabular, r"\end{table}"]
    return "\n".join([r"% Needs \usepackage{booktabs,longtable,graphicx}", *lines]) + "\n"


def latex_text(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", text.translate(_LATEX))  # two hyphens would become a dash


def _columns(table: Table) -> str:
    letters = {"name": "l", "number": "r", "prose": rf"p{{{_prose_share(table):.2f}\linewidth}}"}
    return "".join(letters[kind] for kind in table.kinds)


def _prose_share(table: Table) -> float:
    """Of the page's width, for each column of prose. They share what the other columns leave."""
    widths = [max(map(len, column)) + 3 for column in zip(table.header, *table.rows, strict=True)]
    fixed = sum(width for width, kind in zip(widths, table.kinds, strict=True) if kind != "prose")
    return max(0.2, (1 - fixed / _CHARACTERS_ON_A_LINE) / max(1, table.kinds.count("prose")) - 0.04)


def _lines(table: Table) -> int:
    """About how many the table takes. One that floats cannot break, and would lose rows below the page."""
    width = _prose_share(table) * _CHARACTERS_ON_A_LINE if "prose" in table.kinds else _CHARACTERS_ON_A_LINE
    return sum(ceil(max(map(len, row)) / width) for row in table.rows)
