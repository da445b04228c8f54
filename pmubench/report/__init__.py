"""Reports, from results files alone. The content is built once, then rendered to each format."""

import os
from collections.abc import Sequence
from pathlib import Path

from pmubench.report.content import compose
from pmubench.report.document import Document, Figure
from pmubench.report.folder import RESULTS_NAME, check_folder, write_files
from pmubench.report.markdown import markdown
from pmubench.report.page import page
from pmubench.report.pictures import PictureFormat, picture
from pmubench.report.sources import ResultsFile, read_sources
from pmubench.report.tables import as_csv, as_latex
from pmubench.study.results import Results, readable_json

__all__ = ["write_document", "write_report", "write_results_and_report"]

_Path = str | os.PathLike[str]


def write_report(results: Results | _Path | Sequence[_Path], out_dir: _Path, *, pdf: bool = False) -> None:
    """Write report.md, report.html, figures/ and tables/ into `out_dir`.

    `results` is a record, or the paths of results files and of pytest-benchmark's JSON files.
    """
    check_folder(Path(out_dir), names=())
    if isinstance(results, Results):
        sources = [ResultsFile(RESULTS_NAME, results)]
    else:
        paths = [results] if isinstance(results, str | os.PathLike) else results
        sources = read_sources([Path(path) for path in paths])
    write_files(_files(compose(sources), ["svg", "pdf"] if pdf else ["svg"]), Path(out_dir))


def write_results_and_report(results: Results, out_dir: _Path) -> None:
    """Write results.json and its report: all of the files, or none."""
    files = _files(compose([ResultsFile(RESULTS_NAME, results)]), ["svg"])
    files[RESULTS_NAME] = f"{readable_json(results.model_dump(mode='json'))}\n".encode()
    write_files(files, Path(out_dir))


def write_document(document: Document, out_dir: _Path) -> None:
    """As `write_report`, for a document that is already composed."""
    write_files(_files(document, ["svg"]), Path(out_dir))


def _files(document: Document, formats: Sequence[PictureFormat]) -> dict[str, bytes]:
    """Each file of the report, by its path in the folder."""
    figures = [block for block in document.blocks if isinstance(block, Figure)]
    pictures = {f"figures/{it.name}.{format}": picture(it, format) for it in figures for format in formats}
    texts = {"report.md": markdown(document), "report.html": page(document, pictures, formats)}
    for table in document.tables:
        texts[f"tables/{table.name}.csv"] = as_csv(table.header, table.rows)
        texts[f"tables/{table.name}.tex"] = as_latex(table)
    for name, rows in document.sheets.items():
        texts[f"tables/{name}.csv"] = as_csv(list(rows[0]), (row.values() for row in rows))
    return pictures | {name: text.encode() for name, text in texts.items()}
