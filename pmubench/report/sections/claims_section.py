"""Each published claim beside our measurement, and the FSNR paper's tables and figures."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import zip_longest

from pmubench.papers.fsnr.cnn_claims import WHOSE_CNN
from pmubench.papers.reproducing import PAPERS, ours_in, verdicts_in_words
from pmubench.report.charts import Curves, Series, dense_confusion_matrix
from pmubench.report.document import Document, Row
from pmubench.study.claims import Finding, Reproduction

WHEN_A_CLAIM_HOLDS = "A claim holds when our measurement is in its accepted range."
_CONDITIONS = {
    "fsnr": "Measured under ideal conditions, the paper's own: exact measurements.",
    "pso-svm": "Measured on our model of the paper's two-branch feeder.",
}
_TITLES = {
    "does not hold": "Claims that do not hold",
    "holds": "Claims that hold",
    "not run": "Claims that were not run",
}
_OURS = "Ours, not the paper's"
_MOST_UNFOLDED = 12


def add_reproduction(document: Document, reproduction: Reproduction, heading: str) -> None:
    document.heading(heading)
    document.paragraph(f"{WHEN_A_CLAIM_HOLDS} {verdicts_in_words(reproduction)}")
    for paper, title in PAPERS.items():
        if findings := findings_of(reproduction, paper):
            document.heading(title, 3)
            add_findings(document, paper, findings)
        if paper == "fsnr":
            add_tables_and_figures(document, reproduction)


def findings_of(reproduction: Reproduction, paper: str) -> list[Finding]:
    return [finding for finding in reproduction.findings if finding.claim.paper == paper]


def add_findings(document: Document, paper: str, findings: Sequence[Finding]) -> None:
    """Those that fail come first, with their causes. A long list of the others is folded away."""

    def table(verdict: str) -> None:
        rows = [_row(finding) for finding in findings if finding.verdict == verdict]
        note = _CONDITIONS[paper] + (f" For the CNN: {WHOSE_CNN}" if any(row[_OURS] for row in rows) else "")
        long = verdict == "not run" or (verdict == "holds" and len(rows) > _MOST_UNFOLDED)
        with document.folded(f"{_TITLES[verdict]}: {len(rows)}") if long else nullcontext():
            document.table(f"{paper} {_TITLES[verdict]}", _TITLES[verdict], rows, note)

    document.bullets(document.explanations(it.claim.method for it in findings if it.claim.method))
    table("does not hold")
    if explained := [
        it for it in findings if it.verdict == "does not hold" and (it.detail or it.claim.known_gap)
    ]:
        document.paragraph("", "Likely causes.")
        document.bullets(
            " ".join(filter(None, (f"{it.claim.statement}.", it.detail, it.claim.known_gap)))
            for it in explained
        )
    table("holds")
    table("not run")
    with document.folded("The reason for each tolerance, and details of the measurements"):
        document.table(
            f"tolerances {paper}",
            "Tolerances and details",
            [
                {
                    "Claim": it.claim.statement,
                    "Reason for the tolerance": it.claim.reason,
                    "Details": it.detail,
                }
                for it in findings
            ],
            _CONDITIONS[paper],
        )


def _row(finding: Finding) -> Row:
    claim = finding.claim
    return {
        "Source": claim.source,
        "Claim": claim.statement,
        "Paper": claim.shown(claim.value),
        "Accepted": claim.accepted,
        "Measured": None if finding.measured is None else finding.shown,
        "Verdict": finding.verdict,
        _OURS: ours_in(claim),
    }


def add_tables_and_figures(document: Document, reproduction: Reproduction) -> None:
    conditions = _CONDITIONS["fsnr"]
    for table in reproduction.tables:
        whose = WHOSE_CNN if table.title.startswith("Table V:") else ""
        note = f"{table.note} {conditions} {whose}".strip()
        rows = [dict(zip_longest(table.header, row)) for row in table.rows]
        document.table(f"paper {table.title}", table.title.rstrip("."), rows, note)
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
        note = f"{conditions} {WHOSE_CNN}"
        document.figure(f"paper {confusion.title}", confusion.title.rstrip("."), matrix, note)
