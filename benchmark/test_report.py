"""Writing a report: with every figure to draw, and again with the figures cached."""

import pytest

import pmubench as pb
from cases.report import made_up
from pmubench.report import write_report
from pmubench.study.runner import assemble


@pytest.fixture(scope="module")
def results():
    """The real IEEE 123, with invented accuracies: the work does not depend on them."""
    feeder = pb.load_feeder("ieee123")
    drawing = assemble([], [feeder], []).feeders["ieee123"]
    runs = [
        made_up.run(
            drawing,
            f"method-{method}",
            0.97 - method / 100,
            buses=[feeder.substation, *feeder.candidates[method::14]],
            seed=seed,
            faults=12_000,
            detailed=True,
            conditions=conditions,
        )
        for conditions in ("field", "ideal")
        for method in range(14)
        for seed in range(3)
    ]
    return made_up.results(drawing, runs)


def test_first_report(versus, results, tmp_path):
    versus(
        "report of 84 runs on IEEE 123", lambda: write_report(results, tmp_path), note="invented accuracies"
    )
    assert len(list(tmp_path.glob("figures/*.svg"))) == 16


def test_repeated_report(versus, results, tmp_path, monkeypatch):
    def report(folder):
        monkeypatch.setenv("PMUBENCH_CACHE", str(tmp_path / "kept"))
        write_report(results, tmp_path / folder)
        return (tmp_path / folder / "report.html").read_bytes()

    first = report("first")
    again, _ = versus("report of 84 runs on IEEE 123, figures cached", lambda: report("again"), limit=3)
    assert again == first
