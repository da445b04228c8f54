"""The document as GitHub's Markdown."""

import html
import re
from collections.abc import Sequence

from pmubench.report.document import (
    Block,
    Bullets,
    Command,
    Document,
    Figure,
    Fold,
    Heading,
    Paragraph,
    Table,
    one_line,
)

# An underscore inside a word is not emphasis. A colon or dot is escaped where it would start a link or emoji.
_MARKUP = re.compile(r"[\\`*\[\]|~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|[\w+-]+:(?!\d))|(?<=www)\.")
_LIST_MARKER = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))")


def markdown(document: Document) -> str:
    return "\n\n".join([f"# {escaped(document.title)}", *map(_block, document.blocks)]) + "\n"


def escaped(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", html.escape(one_line(text).strip(), quote=False))
    return text.replace("$", "<span>$</span>")  # GitHub finds mathematics even behind a backslash


def _block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {escaped(text)}"
        case Paragraph(text, lead):
            return _led(lead, text)
        case Bullets(items):
            return "\n".join(f"- {_led('', item)}" for item in items)
        case Command(text):
            return f"    {one_line(text)}"
        case Table():
            return _table(block)
        case Figure(name, title, _, note):
            return f"{_led(title + '.', note)}\n\n![{escaped(title)}](figures/{name}.svg)"
        case Fold(summary):
            return f"<details>\n<summary>{html.escape(one_line(summary))}</summary>"
        case _:
            return "</details>"


def _led(lead: str, text: str) -> str:
    if lead:
        return f"**{escaped(lead)}** {escaped(text)}".rstrip()
    return _LIST_MARKER.sub(r"\1\\", escaped(text))


def _table(table: Table) -> str:
    def row(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cells)} |"

    head, *body = (row([escaped(cell) for cell in cells]) for cells in (table.header, *table.rows))
    rule = row(["--:" if kind == "number" else "---" for kind in table.kinds])
    return "\n".join([_led(table.title + ".", table.note), "", head, rule, *body])
