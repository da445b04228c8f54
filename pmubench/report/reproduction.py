"""Each published claim beside our measurement, and the FSNR paper's tables and figures."""

from collections.abc import Sequence

from pmubench.report.charts import Curves, Series, dense_confusion_matrix
from pmubench.report.document import Document
from pmubench.study.claims import PAPERS, Finding, Reproduction

_CONDITIONS = {
    "fsnr": "Measured under ideal conditions, the paper's own: exact measurements.",
    "pso-svm": "Measured on our model of the paper's two-branch feeder.",
}


def add_reproduction(document: Document, reproduction: Reproduction, heading: str) -> None:
    document.heading(heading)
    document.paragraph(f"{reproduction.summary} A claim holds when our measurement is in its accepted range.")
    for paper, title in PAPERS.items():
        if findings := [finding for finding in reproduction.findings if finding.claim.paper == paper]:
            document.heading(title, 3)
            _add_findings(document, paper, findings)
        if paper == "fsnr":
            _add_tables_and_figures(document, reproduction)


def _add_findings(document: Document, paper: str, findings: Sequence[Finding]) -> None:
    """Those that were not run are folded away, and those that fail are explained."""

    def table(name: str, title: str, shown: list[Finding]) -> None:
        header = ("Source", "Claim", "Paper", "Accepted", "Measured", "Verdict")
        document.table(f"{name} {paper}", title, header, map(_row, shown), _CONDITIONS[paper])

    table("claims", "Paper against measured", [it for it in findings if it.verdict != "not run"])
    if failed := [finding for finding in findings if finding.verdict == "does not hold"]:
        document.paragraph("", "What does not hold.")
        document.bullets(f"{finding} {finding.claim.known_gap or ''}".strip() for finding in failed)
    waiting = [finding for finding in findings if finding.verdict == "not run"]
    with document.folded(f"Claims that were not run: {len(waiting)}"):
        table("claims not run", "Claims that were not run", waiting)
    with document.folded("The reason for each tolerance, and details of the measurements"):
        document.table(
            f"tolerances {paper}",
            "Tolerances and details",
            ("Claim", "Reason for the tolerance", "Details"),
            [(finding.claim.statement, finding.claim.reason, finding.detail) for finding in findings],
            _CONDITIONS[paper],
        )


def _row(finding: Finding) -> tuple[str, ...]:
    claim = finding.claim
    measured = "" if finding.measured is None else finding.shown
    return claim.source, claim.statement, claim.shown(claim.value), claim.accepted, measured, finding.verdict


def _add_tables_and_figures(document: Document, reproduction: Reproduction) -> None:
    conditions = _CONDITIONS["fsnr"]
    for table in reproduction.tables:
        note = f"{table.note} {conditions}".strip()
        document.table(f"paper {table.title}", table.title.rstrip("."), table.header, table.rows, note)
    for curve in reproduction.curves:
        chart = Curves(
            [Series("measured", list(range(1, len(curve.scores) + 1)), curve.scores)],
            "PMUs, the substation's included",
            "Cross-validated accuracy",
            marks=[(curve.paper_pmus, "where the paper's flattens")],
        )
        document.figure(f"paper {curve.title}", curve.title.rstrip("."), chart, conditions)
    for confusion in reproduction.confusions:
        matrix = dense_confusion_matrix(confusion.labels, confusion.counts)
        cut = (
            " Only the classes in the most frequent mistakes."
            if len(matrix.rows) < len(confusion.labels)
            else ""
        )
        document.figure(f"paper {confusion.title}", confusion.title.rstrip("."), matrix, conditions + cut)
