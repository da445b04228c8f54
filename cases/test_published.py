"""The published report and the README's headline figures follow from the committed results files."""

import json
import re
from pathlib import Path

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


@pytest.mark.parametrize(
    ("row", "file", "locator", "conditions", "method"),
    [
        ("The paper's CNN, trained here", "papers", "cnn", "ideal", "published-fsnr-svm"),
        ("Model-based locator, `ideal`", "methods", "model-based", "ideal", "published-fsnr-svm"),
        (
            "Model-based locator, `field`, the paper's",
            "methods",
            "model-based",
            "field",
            "published-fsnr-svm",
        ),
        ("Model-based locator, `field`, `separability`", "methods", "model-based", "field", "separability"),
    ],
)
def test_headline_accuracies(row, file, locator, conditions, method):
    runs = pb.read_results(REPORTS / f"{file}.json").runs

    def accuracy(*names):
        seeds = [
            run.location for run in runs if (run.feeder, run.locator, run.conditions, run.method) == names
        ]
        return sum(seed.right for seed in seeds) / sum(seed.total for seed in seeds)

    assert headline(row) == [f"{accuracy(feeder, locator, conditions, method):.2%}" for feeder in FEEDERS]


def test_every_claim_is_measured_and_each_that_fails_has_its_cause():
    findings = pb.read_results(REPORTS / "papers.json").reproduction.findings
    assert [finding.claim.id for finding in findings] == [claim.id for claim in CLAIMS]
    for finding in findings:
        assert finding.verdict == ("does not hold" if finding.claim.known_gap else "holds"), str(finding)
    held = sum(finding.verdict == "holds" for finding in findings)
    sentence = f"{len(findings)} claims, {held} hold and {len(findings) - held} do not"
    assert sentence in (ROOT / "README.md").read_text()


@pytest.mark.parametrize(
    "work",
    [
        "SVM selector loop, IEEE 123, ideal",
        "Fault simulation, IEEE 8500",
        "CNN, time to the paper's accuracy, IEEE 34",
        "Model-based locator, training, IEEE 34",
    ],
)
def test_headline_ratios(work):
    runs = (from_pytest_benchmark(json.loads(file.read_bytes())) for file in REPORTS.glob("timings*.json"))
    timings = (timing for run in runs for timing in run.timings)
    (timing,) = (timing for timing in timings if timing.work.startswith(work))
    assert headline(work)[-1] == f"{timing.ratio:.0f}x"
