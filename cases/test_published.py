"""The published report and the README's headline figures follow from the committed results files."""

import json
import re
from pathlib import Path
from statistics import fmean

import pytest

import pmubench as pb
from pmubench.papers import CLAIMS
from pmubench.report import write_report
from pmubench.report.timings import from_pytest_benchmark

ROOT = Path(__file__).parents[1]
REPORTS = ROOT / "reports"
FEEDERS = ("ieee34", "ieee123")


def headline(start):
    """The other cells of the README's table row that starts so."""
    (row,) = (line for line in (ROOT / "README.md").read_text().splitlines() if line.startswith(f"| {start}"))
    return [cell.strip() for cell in row.split("|")[2:-1]]


def test_the_reports_are_what_their_results_files_give(tmp_path):
    write_report(sorted(REPORTS.glob("[a-z]*.json")), tmp_path)
    assert (tmp_path / "report.md").read_text() == (REPORTS / "report.md").read_text()
    # The page holds its figures, which differ with matplotlib's version.
    made, published = (
        re.sub(r"<svg.*?</svg>", "", (folder / "report.html").read_text(), flags=re.DOTALL)
        for folder in (tmp_path, REPORTS)
    )
    assert made == published


def runs_of(file, feeder, method):
    runs = pb.read_results(REPORTS / f"{file}.json").runs
    return [run for run in runs if (run.feeder, run.method) == (feeder, method)]


def accuracy(runs):
    return fmean(run.location.accuracy for run in runs)


def wrong_when_sure(runs):
    return fmean([run.crew.wrong_when_confident for run in runs], [run.crew.confident for run in runs])


def mean_of(field):
    return lambda runs: fmean(getattr(run.crew, field) for run in runs)


HEADLINES = [
    ("Right line |", "utility", "separability", accuracy, "{:.1%}"),
    ("Right line, with the paper's buses", "utility", "published-fsnr-svm", accuracy, "{:.1%}"),
    ("Median error", "utility", "separability", mean_of("median_metres"), "{:.0f} m"),
    ("Mean patrol", "utility", "separability", mean_of("patrol_mean_metres"), "{:.0f} m"),
    ("The 95% list holds", "utility", "separability", mean_of("shortlist_coverage"), "{:.1%}"),
    ("Wrong, of the answers stated above 95%", "utility", "separability", wrong_when_sure, "{:.1%}"),
    ("The paper's network with our recipe", "papers", "published-fsnr-svm", accuracy, "{:.2%}"),
]


@pytest.mark.parametrize(
    ("row", "file", "method", "figure", "form"), HEADLINES, ids=[it[0] for it in HEADLINES]
)
def test_headline_figures(row, file, method, figure, form):
    assert headline(row) == [form.format(figure(runs_of(file, feeder, method))) for feeder in FEEDERS]


def test_every_claim_is_measured_and_each_that_fails_has_its_cause():
    findings = pb.read_results(REPORTS / "papers.json").reproduction.findings
    assert [finding.claim.id for finding in findings] == [claim.id for claim in CLAIMS]
    for finding in findings:
        assert finding.verdict == ("does not hold" if finding.claim.known_gap else "holds"), str(finding)
    held = sum(finding.verdict == "holds" for finding in findings)
    sentence = f"{len(findings)} claims, {held} hold and {len(findings) - held} do not"
    assert sentence in (ROOT / "README.md").read_text()


@pytest.mark.parametrize(("work", "among"), [("SVM selector loop", ""), ("Fault simulation", "1 core")])
def test_headline_ratios_are_the_worst_and_the_best_against_outside_code(work, among):
    timings = from_pytest_benchmark(json.loads((REPORTS / "timings.json").read_bytes())).timings
    rows = [it for it in timings if it.work.startswith(work) and among in it.work]
    ratios = [it.ratio for it in rows if it.baseline_kind == "outside"]
    stated = [float(cell.partition("x")[0]) for cell in headline(work)[-2:]]
    assert stated == pytest.approx([min(ratios), max(ratios)], rel=0.05)
