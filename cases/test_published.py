"""The published report and the README's headline figures follow from the committed results files."""

import json
import re
import shutil
from pathlib import Path
from statistics import fmean

import pytest

import pmubench as pb
from cases.report.reading import overruns
from pmubench.papers import CLAIMS
from pmubench.report import write_pages
from pmubench.report.timings import from_pytest_benchmark

ROOT = Path(__file__).parents[1]
REPORTS = ROOT / "reports"
FEEDERS = ("ieee34", "ieee123")


def headline(start):
    """The other cells of the README's table row that starts so."""
    (row,) = (line for line in (ROOT / "README.md").read_text().splitlines() if line.startswith(f"| {start}"))
    return [cell.strip() for cell in row.split("|")[2:-1]]


@pytest.fixture(scope="module")
def remade(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published") / "reports"
    shutil.copytree(
        REPORTS, folder, ignore=shutil.ignore_patterns(".*", "*.md", "*.html", "figures", "tables")
    )
    write_pages([*sorted(folder.glob("[a-z]*.json")), *sorted(folder.glob("leaderboard/*.json"))], folder)
    return folder


def texts(folder):
    """Without the pictures, which differ with matplotlib's version."""
    files = (path for pattern in ("*.md", "*.html", "figures/*", "tables/*") for path in folder.glob(pattern))
    return {
        path.relative_to(folder): re.sub(r"<svg.*?</svg>", "", path.read_text("utf-8"), flags=re.DOTALL)
        for path in files
    }


def test_the_folder_holds_the_pages_that_its_results_files_give_and_nothing_else(remade):
    assert texts(REPORTS) == texts(remade)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_typesets_every_published_table_within_the_page(tmp_path):
    assert not overruns([path.read_text("utf-8") for path in REPORTS.glob("tables/*.tex")], tmp_path)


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
