"""What `pmubench place` writes under --out, and how it prints a purchase."""

import sys
from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import Any

from pmubench.cli import shared
from pmubench.errors import InputError
from pmubench.file_kinds import PLACEMENT, FileKind
from pmubench.report.document import Bullets, Document, Paragraph, Table
from pmubench.report.folder import RESULTS_NAME, check_folder
from pmubench.report.plan_files import PLAN_MAP, PLAN_TABLE, write_plan
from pmubench.storage import atomic, check_output
from pmubench.study.results import readable_json

_IN_A_FOLDER = {"placement.json": PLACEMENT, "plan.csv": PLAN_TABLE, "plan.geojson": PLAN_MAP}
_WIDTH = 110


class Outputs:
    """`out` is a folder, unless its ending is that of a file. One such as `.2` in `study-1.2` is not."""

    def __init__(self, out: Path, crs: str | None) -> None:
        """Refuses, before any work, what could not be written."""
        self._out, self._crs = out, crs
        self._is_folder = out.is_dir() or not out.suffix[1:].isalpha()
        self._files: dict[Path, FileKind]
        if self._is_folder:
            self._files = {out / name: check_output(out / name, kind) for name, kind in _IN_A_FOLDER.items()}
        else:
            self._files = {out: check_output(out, *_IN_A_FOLDER.values())}
        if self._files.get(out) is PLAN_MAP and crs is None:
            raise InputError(
                "GeoJSON is in degrees. Say what the feeder's x and y are, as in --crs EPSG:32617, or "
                "--crs EPSG:4326 if they are degrees. If they are a drawing's, write a .csv."
            )

    def check_room_for_report(self) -> None:
        if self._is_folder:
            check_folder(self._out, ("report.md", "report.html"))
            if (self._out / RESULTS_NAME).exists():
                raise InputError(
                    f"{self._out} holds a study, whose report this would replace. Choose another."
                )

    def write(self, answer: dict[str, Any], rows: Sequence[dict[str, Any]], report: Document | None) -> None:
        from pmubench.report import write_document

        names = [path.name for path in self._files]
        if report and self._is_folder:
            write_document(report, self._out)
            names.insert(0, "report.html (with the figure and the map)")
        for path, kind in self._files.items():
            if kind is PLACEMENT:
                with atomic(path, kind) as draft:
                    draft.write_text(readable_json(answer) + "\n", encoding="utf-8")
            else:
                write_plan(path, kind, rows)
        if self._is_folder:
            print(f"Wrote {', '.join(names)} to {self._out}", file=sys.stderr)
            if self._crs is None:
                print("plan.geojson has no points until --crs says what x and y are.", file=sys.stderr)


def print_document(document: Document) -> None:
    """All but its figures."""
    print(document.title)
    for block in document.blocks:
        match block:
            case Paragraph(text):
                print(f"\n{_wrapped(text)}")
            case Bullets(items):
                print("\n".join(_wrapped(item, "  ") for item in items))
            case Table():
                print(f"\n{block.title}")
                shared.print_table(block.rows, block.header)
                if block in document.tables and block.note:
                    print(_wrapped(block.note))
                elif block not in document.tables:
                    print("... --json or --out gives them all.")


def _wrapped(text: str, indent: str = "") -> str:
    return fill(text, _WIDTH, initial_indent=indent, subsequent_indent=2 * indent, break_on_hyphens=False)
