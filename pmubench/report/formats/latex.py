"""Tables as LaTeX that stays within the page: a wide table shrinks, and a tall one is cut in parts."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from textwrap import wrap

from pmubench.report.document import Table

_Cells = Sequence[str]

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
# Widths are in characters of small print, and the page is that of LaTeX's article class.
_PAGE_WIDTH, _BETWEEN_COLUMNS = 85, 2
_NARROWEST_PROSE, _WIDEST_PROSE = 24, 50
_LINES_OF_A_PART, _LINES_OF_A_CELL = 30, 20
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def as_latex(table: Table) -> str:
    """To `\\input` in a document that loads booktabs, longtable and graphicx."""
    caption = rf"\caption{{{latex_text(f'{table.title}. {table.note}'.strip())}}}\label{{tab:{table.name}}}"
    widths = _widths(table)
    parts = [_tabular(table, rows, widths) for rows in _parts(table, widths)]
    if len(parts) == 1:
        lines = [r"\begin{table}[htbp]", r"\centering", caption, *parts, r"\end{table}"]
    else:  # a float cannot break across pages, and would lose rows
        broken = " \\\\\n".join(parts)
        lines = [r"\begin{longtable}{@{}c@{}}", caption + r" \\*", broken, r"\end{longtable}"]
    made_by = (f"% Made by: {command}" for command in table.origin.made_by)
    return "\n".join([r"% Needs \usepackage{booktabs,longtable,graphicx}", *made_by, *lines]) + "\n"


def latex_text(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", text.translate(_LATEX))  # two hyphens would become a dash


def _widths(table: Table) -> list[int]:
    """Columns of prose share what the others leave. No word is broken."""
    columns = list(zip(*table.rows, strict=True))
    longest_cells = [max(map(len, column)) for column in columns]
    prose = [kind == "prose" for kind in table.kinds]
    taken = sum(cell for cell, wraps in zip(longest_cells, prose, strict=True) if not wraps)
    left = _PAGE_WIDTH - taken - _BETWEEN_COLUMNS * len(columns)
    share = min(max(left // max(sum(prose), 1), _NARROWEST_PROSE), _WIDEST_PROSE)
    return [
        max(share if wraps else cell, *map(len, " ".join([heading, *column]).split()), 1)
        for heading, column, cell, wraps in zip(table.header, columns, longest_cells, prose, strict=True)
    ]


def _parts(table: Table, widths: Sequence[int]) -> list[list[_Cells]]:
    """Rows that fit a page together. The more that the table shrinks, the more of them do."""
    most = _LINES_OF_A_PART * max(1, sum(width + _BETWEEN_COLUMNS for width in widths) / _PAGE_WIDTH)
    parts: list[list[_Cells]] = [[]]
    lines = 0
    for row in _short_rows(table, widths):
        height = max(len(_lines(cell, width)) for cell, width in zip(row, widths, strict=True))
        if lines + height > most:
            parts.append([])
            lines = 0
        parts[-1].append(row)
        lines += height
    return parts


def _short_rows(table: Table, widths: Sequence[int]) -> Iterator[_Cells]:
    """A cell that is too long for a page goes on in further rows."""
    for row in table.rows:
        pieces = (_lines(cell, width * _LINES_OF_A_CELL) for cell, width in zip(row, widths, strict=True))
        yield from zip_longest(*pieces, fillvalue="")


def _lines(text: str, width: int) -> list[str]:
    return wrap(text, width, break_on_hyphens=False) if len(text) > width else [text]


def _tabular(table: Table, rows: Sequence[_Cells], widths: Sequence[int]) -> str:
    """A character is a little over half an em wide. A heading is stacked to the width of its column."""
    columns, headings = "", []
    for heading, kind, width in zip(table.header, table.kinds, widths, strict=True):
        side = "r" if kind == "number" else "l"
        columns += f"p{{{0.55 * width:g}em}}" if kind == "prose" else side
        stacked = r"\\".join(map(latex_text, _lines(heading, width)))
        headings.append(rf"\shortstack[{side}]{{{stacked}}}" if len(heading) > width else stacked)
    head, *body = (
        " & ".join(cells) + r" \\" for cells in (headings, *(map(latex_text, row) for row in rows))
    )
    start = [_SHRINK_TO_FIT, rf"\small\tabcolsep=4pt\begin{{tabular}}{{{columns}}}", r"\toprule"]
    return "\n".join([*start, head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}}"])
