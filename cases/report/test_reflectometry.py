"""The reflectometry study in a report."""

import numpy as np

from cases.report import made_up
from cases.report.reading import (
    as_markdown,
)
from pmubench.papers.pso_svm.table_2 import FEATURES
from pmubench.report import write_report
from pmubench.report.content import compose
from pmubench.report.sources import ResultsFile
from pmubench.study.reflectometry_results import Reflectometry
from pmubench.study.results import Results


def results(*seeds, paper_feeder=True):
    search = {"interval": (0.9, 1), "cross_validated": 0.9, "C": 10, "gamma": 0.5, "seconds": 1}
    search["confusion"] = np.eye(10, dtype=int).tolist()
    trace = {"km": (0, 1, 2), "healthy": (0, 0.3, 0), "change": (0, -0.5, 0.1)}
    outcomes = [
        Reflectometry(
            feeder="tree",
            paper_feeder=paper_feeder,
            seed=seed,
            snr_db=30,
            training_faults=4500,
            test_faults=1200,
            pso=search | {"accuracy": 0.98 - seed / 100, "features": ("va", "ib")},
            grid=search | {"accuracy": 0.99, "features": FEATURES},
            duel={"only_pso_right": 0, "only_grid_right": 12, "p_value": 0.0005},
            convergence=(0.1, 0.05, 0.02),
            sample=[{"fault_type": "AG", "km": 3, "ohms": 1, "values": range(12)}],
            trace=trace | {"fault_type": "AG", "line": "north", "fault_km": 1, "read_km": 1.02},
            noise=[{"snr_db": level, "pso": 0.9, "grid": 0.95} for level in (30, 10)],
            distance={"median_m": 5, "p95_m": 20, "worst_m": 300, "within_100_m": 0.99},
        )
        for seed in seeds
    ]
    return Results(provenance=made_up.PROVENANCE, reflectometry=outcomes)


def test_table_3_has_the_papers_rows_beside_each_seeds(tmp_path):
    write_report(results(0, 1), tmp_path)
    text = made_up.unpadded((tmp_path / "report.md").read_text(encoding="utf-8"))
    assert "| Paper | swarm | | 97.15% |" in text
    assert "| Paper | grid | | 93.00% |" in text
    assert "| Measured | swarm | 1 | 97.00% | 90.00% or more | 2 (va, ib) |" in text
    assert "The grid search beats the swarm" in text
    figures = {path.stem for path in tmp_path.glob("figures/*.svg")}
    assert figures == {f"tdr-tree-{name}" for name in ("trace", "convergence", "confusion", "noise")}


def test_the_papers_figures_are_not_shown_for_another_feeder():
    assert "97.15" not in as_markdown(compose([ResultsFile("a", results(0, paper_feeder=False))]))


def test_a_seed_that_two_files_share_counts_once():
    text = as_markdown(compose([ResultsFile("a", results(0, 1)), ResultsFile("b", results(1, 2))]))
    assert "Over 3 runs, PSO-SVM ranges from 96.00 to 98.00%" in text
