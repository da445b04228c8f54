"""Reports, from results files alone. The content is built once, then rendered to each format."""

import os
from collections.abc import Sequence
from pathlib import Path

from pmubench.report.content import compose
from pmubench.report.document import Figure, Table
from pmubench.report.folder import write_files
from pmubench.report.markdown import markdown
from pmubench.report.page import page
from pmubench.report.pictures import picture
from pmubench.report.sources import ResultsFile, read_sources
from pmubench.report.tables import as_csv, as_latex
from pmubench.study.results import Results

__all__ = ["write_report"]

_Path = str | os.PathLike[str]


def write_report(results: Results | _Path | Sequence[_Path], out_dir: _Path, *, pdf: bool = False) -> None:
    """Write report.md, report.html, figures/ and tables/ into `out_dir`.

    `results` is a record, or the paths of results files and of pytest-benchmark's JSON files.
    """
    if isinstance(results, Results):
        sources = [ResultsFile("results.json", results)]
    else:
        paths = [results] if isinstance(results, str | os.PathLike) else results
        sources = read_sources([Path(path) for path in paths])
    document = compose(sources)
    figures = [block for block in document.blocks if isinstance(block, Figure)]
    svg = {figure.name: picture(figure, "svg") for figure in figures}
    texts = {}
    for table in (block for block in document.blocks if isinstance(block, Table)):
        texts[f"tables/{table.name}.csv"] = as_csv(table.header, table.rows)
        texts[f"tables/{table.name}.tex"] = as_latex(table)
    for name, rows in document.sheets.items():
        texts[f"tables/{name}.csv"] = as_csv(list(rows[0]), (row.values() for row in rows))
    texts |= {"report.md": markdown(document), "report.html": page(document, svg)}
    files = {f"figures/{name}.svg": content for name, content in svg.items()}
    if pdf:
        files |= {f"figures/{figure.name}.pdf": picture(figure, "pdf") for figure in figures}
    write_files(files | {name: text.encode() for name, text in texts.items()}, Path(out_dir))
