"""Reports, from results files alone. The content is built once, then rendered to each format."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from pmubench.errors import InputError
from pmubench.report.content import compose
from pmubench.report.document import Document, Figure, Table
from pmubench.report.folder import RESULTS_NAME, check_folder, write_files
from pmubench.report.formats.latex import as_latex
from pmubench.report.formats.markdown import markdown
from pmubench.report.formats.page import page
from pmubench.report.formats.tables import rows_as_csv
from pmubench.report.plotting.pictures import PictureFormat, picture
from pmubench.report.published_report import published_pages
from pmubench.report.sources import ResultsFile, read_sources
from pmubench.study.results import Results, readable_json

__all__ = ["write_document", "write_pages", "write_report", "write_results_and_report"]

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


def write_pages(paths: Sequence[Path], out_dir: Path, *, pdf: bool = False) -> None:
    """Write a short front page, and a page each for the leaderboard, the two papers and speed.

    Their tables and figures link to the results files for their data, so those must lie within `out_dir`.
    """
    check_folder(out_dir, names=())
    if outside := [path for path in paths if not path.resolve().is_relative_to(out_dir.resolve())]:
        raise InputError(f"The pages link to their results files, so copy {outside[0]} into {out_dir} first.")
    formats: list[PictureFormat] = ["svg", "pdf"] if pdf else ["svg"]
    files: dict[str, bytes] = {}
    for name, document in published_pages(read_sources(paths, within=out_dir)).items():
        latex = f"tables/{name}.tex"
        links = {
            it.name: {f"data in {file}": quote(file) for file in it.origin.commands}
            | _vector_file(it, latex, formats)
            for it in document.tables_and_figures
        }
        files |= _page_files(name, document, links, formats)
        if document.tables:
            files[latex] = "\n".join(map(as_latex, document.tables)).encode()
    write_files(files, out_dir)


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
    links = {
        it.name: {"CSV": f"tables/{it.name}.csv"} | _vector_file(it, f"tables/{it.name}.tex", formats)
        for it in document.tables_and_figures
    }
    data = dict(document.sheets)
    for block in document.tables_and_figures:
        data[block.name] = [{**row, **block.origin.labels} for row in block.data()]
    texts = {f"tables/{name}.csv": rows_as_csv(rows) for name, rows in data.items()}
    texts |= {f"tables/{table.name}.tex": as_latex(table) for table in document.tables}
    return _page_files("report", document, links, formats) | {name: it.encode() for name, it in texts.items()}


def _page_files(
    name: str, document: Document, links: Mapping[str, Mapping[str, str]], formats: Sequence[PictureFormat]
) -> dict[str, bytes]:
    """A page in Markdown and in HTML, and its figures."""
    pictures = {
        f"figures/{it.name}.{format}": picture(it, format) for it in document.figures for format in formats
    }
    pages = {f"{name}.md": markdown(document, links), f"{name}.html": page(document, links, pictures)}
    return pictures | {file: text.encode() for file, text in pages.items()}


def _vector_file(block: Table | Figure, latex: str, formats: Sequence[PictureFormat]) -> dict[str, str]:
    """The links to what goes into a paper, by their texts."""
    if isinstance(block, Table):
        return {"LaTeX": latex}
    return {format.upper(): f"figures/{block.name}.{format}" for format in formats}
