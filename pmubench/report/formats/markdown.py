"""The document as GitHub's Markdown."""

import html
import re
from collections.abc import Mapping

from tabulate import tabulate

from pmubench.report.document import (
    Block,
    Bullets,
    Command,
    Document,
    Figure,
    Fold,
    Heading,
    PageLinks,
    Paragraph,
    Table,
    Unfold,
)

# An underscore inside a word is not emphasis. A colon or dot is escaped where it would start a link or emoji.
_MARKUP = re.compile(r"[\\`*\[\]|~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|[\w+-]+:(?!\d))|(?<=www)\.")
_LIST_MARKER = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))")


def markdown(document: Document, links: Mapping[str, Mapping[str, str]]) -> str:
    """`links` holds those of each table and figure, by its name: their addresses, by their texts."""
    blocks = filter(None, (_block(block, links) for block in document.blocks))
    return "\n\n".join([f"# {escaped(document.title)}", *blocks]) + "\n"


def escaped(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", html.escape(text.strip(), quote=False))
    return text.replace("$", "<span>$</span>")  # GitHub finds mathematics even behind a backslash


def _block(block: Block, links: Mapping[str, Mapping[str, str]]) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {escaped(text)}"
        case Paragraph(text, lead):
            return _led(lead, text)
        case Bullets(items):
            return "\n".join(f"- {_led('', item)}" for item in items)
        case Command(text):
            return f"    {text}"
        case PageLinks(titles):
            return " · ".join(f"[{escaped(title)}]({name}.md)" for name, title in titles.items())
        case Table():
            return _captioned(block, _grid(block), links[block.name])
        case Figure(name, title):
            return _captioned(block, f"![{escaped(title)}](figures/{name}.svg)", links[name])
        case Fold(summary):
            return f"<details>\n<summary>{html.escape(summary)}</summary>"
        case Unfold():
            return "</details>"
        case _:
            return ""


def _led(lead: str, text: str) -> str:
    if lead:
        return f"**{escaped(lead)}** {escaped(text)}".rstrip()
    return _LIST_MARKER.sub(r"\1\\", escaped(text))


def _captioned(block: Table | Figure, content: str, links: Mapping[str, str]) -> str:
    listed = ", ".join(f"[{escaped(text)}]({address})" for text, address in links.items())
    commands = " and ".join(map(_code, block.origin.made_by))
    made_by = f" Made by {commands}." if commands else ""
    return f"{_led(block.title + '.', block.note)}\n\n{content}\n\n<sub>{listed}.{made_by}</sub>"


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _grid(table: Table) -> str:
    head, *body = ([escaped(cell) for cell in row] for row in (table.header, *table.rows))
    alignments = ["right" if kind == "number" else "left" for kind in table.kinds]
    return tabulate(body, head, "pipe", disable_numparse=True, colalign=alignments)
