"""`pmubench report`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pmubench.cli.shared import DEFAULT_OUT, Json, print_json


def report(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="Results files or their folders, or pytest-benchmark's JSON files."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the reports.")] = DEFAULT_OUT,
    pdf: Annotated[bool, Option("--pdf", help="Write each figure as PDF too, for LaTeX.")] = False,
    pages: Annotated[
        bool,
        Option(
            "--pages",
            help="Write a short front page and one page each for the leaderboard, the papers and speed, "
            "as pmubench publishes its own results. The files must lie within --out.",
        ),
    ] = False,
    json: Json = False,
) -> None:
    """Turn results files into one report: Markdown, HTML, and tables for LaTeX and spreadsheets."""
    from pmubench.report import write_pages, write_report

    (write_pages if pages else write_report)(files, out, pdf=pdf)
    further = "the pages that they link to, " if pages else ""
    print(f"Wrote report.md, report.html, {further}figures/ and tables/ to {out}", file=sys.stderr)
    if json:
        print_json({"markdown": out / "report.md", "html": out / "report.html"})
