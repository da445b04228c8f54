"""A report's content, free of any format. All its text is plain: each renderer escapes every string."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

from pmubench.report.charts import Chart
from pmubench.report.glossary import GLOSSARY
from pmubench.report.plain_text import plain_text
from pmubench.report.wording import counted

Datum = str | int | float | None
Row = Mapping[str, Datum]  # by the headings of its columns

_LONG_CELL = 32  # characters; a column with a longer cell may wrap
_NUMERIC = re.compile(r"((under|at least|at most|exactly) )?-?\d((?!, )[^(])*(\(scaled\)|, scaled)?|not run|")


@dataclass(frozen=True)
class Heading:
    text: str
    level: int
    anchor: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""  # in bold, before the text


@dataclass(frozen=True)
class Bullets:
    items: tuple[str, ...]


@dataclass(frozen=True)
class Command:
    text: str


@dataclass(frozen=True)
class PageLinks:
    titles: Mapping[str, str]  # by the page's file name, less its ending


@dataclass(frozen=True)
class Origin:
    """What a table or figure was made from."""

    commands: Mapping[str, str] = field(default_factory=dict)  # that made each results file, by its name
    labels: Mapping[str, str] = field(default_factory=dict)  # such as its task: further columns of its CSV

    @property
    def made_by(self) -> list[str]:
        return list(dict.fromkeys(map(plain_text, self.commands.values())))


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    note: str = ""
    origin: Origin = Origin()

    def data(self) -> list[Row]:
        return [dict(zip(self.header, row, strict=True)) for row in self.rows]

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        """How to set each column: "prose" wraps, "number" aligns right, "name" does neither."""
        kinds = []
        for index in range(len(self.header)):
            cells = [row[index] for row in self.rows]
            if any(len(cell) > _LONG_CELL for cell in cells):
                kinds.append("prose")
            else:
                numeric = all(map(_NUMERIC.fullmatch, cells))
                kinds.append("number" if numeric and index else "name")
        return tuple(kinds)


@dataclass(frozen=True)
class Figure:
    name: str  # of its file
    title: str
    chart: Chart
    note: str = ""
    origin: Origin = Origin()

    def data(self) -> list[Row]:
        return list(self.chart.data())


@dataclass(frozen=True)
class Fold:
    """What follows, up to the next `Unfold`, is hidden until the reader opens it."""

    summary: str


@dataclass(frozen=True)
class Unfold:
    pass


@dataclass(frozen=True)
class Panel:
    """What follows, up to the next `EndPanel`, shares a wide screen: the text, and its figure beside it."""


@dataclass(frozen=True)
class EndPanel:
    pass


Block = (
    Heading | Paragraph | Bullets | Command | PageLinks | Table | Figure | Fold | Unfold | Panel | EndPanel
)


class Document:
    """Blocks in reading order, whole tables, and sheets: unrounded numbers that go to CSV alone."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.blocks: list[Block] = []
        self.tables: list[Table] = []
        self.sheets: dict[str, Sequence[Row]] = {}
        self.origin = Origin()  # of the tables, figures and sheets that are added next
        self._names: set[str] = set()
        self._explained: set[str] = set()

    @property
    def figures(self) -> list[Figure]:
        return [block for block in self.blocks if isinstance(block, Figure)]

    @property
    def tables_and_figures(self) -> list[Table | Figure]:
        return [*self.tables, *self.figures]

    def explanations(self, terms: Iterable[str]) -> list[str]:
        """The glossary's sentences that this document has not given yet. A term may carry options."""
        known = (GLOSSARY.get(term) or GLOSSARY.get(term.partition(",")[0]) for term in terms)
        new = [sentence for sentence in dict.fromkeys(known) if sentence and sentence not in self._explained]
        self._explained.update(new)
        return new

    def heading(self, text: str, level: int = 2) -> None:
        self.blocks.append(Heading(plain_text(text), level, self._unique(f"section {text}")))

    def paragraph(self, text: str, lead: str = "") -> None:
        if text or lead:
            self.blocks.append(Paragraph(plain_text(text), plain_text(lead)))

    def bullets(self, items: Iterable[str]) -> None:
        if distinct := tuple(dict.fromkeys(map(plain_text, items))):
            self.blocks.append(Bullets(distinct))

    def command(self, text: str) -> None:
        self.blocks.append(Command(plain_text(text)))

    def links(self, titles: Mapping[str, str]) -> None:
        self.blocks.append(PageLinks(titles))

    def table(
        self,
        name: str,
        title: str,
        rows: Iterable[Row],
        note: str = "",
        abridged: Iterable[Row] | None = None,
    ) -> None:
        """The data files get all `rows`. The page gets the `abridged` ones, if any, and says so.

        Columns that are empty in every row are left out, and so is a table without rows.
        Metrics, methods and locators that are new to the reader are explained below it.
        """
        whole = list(rows)
        if not whole:
            return
        header = [heading for heading in whole[0] if any(row[heading] not in (None, "") for row in whole)]
        body = _texts(header, whole)
        headings = tuple(map(plain_text, header))
        table = shown = Table(
            self._unique(name), plain_text(title), headings, body, plain_text(note), self.origin
        )
        short = body if abridged is None else _texts(header, abridged)
        if short != body:
            says_so = f"Abridged here; the CSV and LaTeX files have all {counted(len(body), 'row')} in full."
            shown = replace(table, rows=short, note=f"{table.note} {says_so}")
        self.tables.append(table)
        self.blocks.append(shown)
        names = (str(row[heading]) for heading in ("Method", "Locator") if heading in header for row in whole)
        self.bullets(self.explanations([*header, *names]))

    def figure(self, name: str, title: str, chart: Chart, note: str = "") -> None:
        self.blocks.append(
            Figure(self._unique(name), plain_text(title), chart, plain_text(note), self.origin)
        )

    def sheet(self, name: str, rows: Iterable[Row]) -> None:
        if listed := [{**row, **self.origin.labels} for row in rows]:
            self.sheets[self._unique(name)] = listed

    @contextmanager
    def panel(self) -> Iterator[None]:
        self.blocks.append(Panel())
        yield
        self.blocks.append(EndPanel())

    @contextmanager
    def folded(self, summary: str) -> Iterator[None]:
        start = len(self.blocks)
        yield
        if len(self.blocks) > start:
            self.blocks.insert(start, Fold(plain_text(summary)))
            self.blocks.append(Unfold())

    def _unique(self, wanted: str) -> str:
        """A name that is safe in a path, a link and LaTeX, whatever the user called their feeder."""
        stem = name = "-".join(re.findall(r"[a-z0-9]+", plain_text(wanted).lower()))[:100] or "untitled"
        copies = 1
        while name in self._names:
            copies += 1
            name = f"{stem}-{copies}"
        self._names.add(name)
        return name


def _texts(header: Sequence[str], rows: Iterable[Row]) -> tuple[tuple[str, ...], ...]:
    return tuple(
        tuple("" if row[heading] is None else plain_text(str(row[heading])) for heading in header)
        for row in rows
    )
