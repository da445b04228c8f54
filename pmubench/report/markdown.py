"""The document as GitHub's Markdown."""

import html
import re

from tabulate import tabulate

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
)

# An underscore inside a word is not emphasis. A colon or dot is escaped where it would start a link or emoji.
_MARKUP = re.compile(r"[\\`*\[\]|~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|[\w+-]+:(?!\d))|(?<=www)\.")
_LIST_MARKER = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))")


def markdown(document: Document) -> str:
    return "\n\n".join([f"# {escaped(document.title)}", *map(_block, document.blocks)]) + "\n"


def escaped(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", html.escape(text.strip(), quote=False))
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
            return f"    {text}"
        case Table():
            return _table(block)
        case Figure(name, title, _, note):
            return f"{_led(title + '.', note)}\n\n![{escaped(title)}](figures/{name}.svg)"
        case Fold(summary):
            return f"<details>\n<summary>{html.escape(summary)}</summary>"
        case _:
            return "</details>"


def _led(lead: str, text: str) -> str:
    if lead:
        return f"**{escaped(lead)}** {escaped(text)}".rstrip()
    return _LIST_MARKER.sub(r"\1\\", escaped(text))


def _table(table: Table) -> str:
    head, *body = ([escaped(cell) for cell in row] for row in (table.header, *table.rows))
    alignments = ["right" if kind == "number" else "left" for kind in table.kinds]
    grid = tabulate(body, head, "pipe", disable_numparse=True, colalign=alignments)
    files = f"[CSV](tables/{table.name}.csv), [LaTeX](tables/{table.name}.tex)"
    return f"{_led(table.title + '.', table.note)} {files}\n\n{grid}"
