"""Locating in many recordings with one command, beside a command for each."""

import csv
from pathlib import Path

import numpy as np
import pytest

import pmubench as pb
from benchmark.processes import python
from pmubench.sensors import FRAMES, Measurements
from pmubench.simulation import UTILITY, draw_events
from pmubench.simulation.recording import write_recording

PMUS = ["848", "buspv1", "850", "854"]
RECORDINGS, SAMPLE = 1000, 3


def locate(*arguments):
    python("-m", "pmubench", "locate", *arguments)


@pytest.mark.full
def test_a_thousand_recordings(versus, ieee34, tmp_path):
    conditions, model, folder = UTILITY.changed(faults=10_000), tmp_path / "model.h5", tmp_path / "events"
    pb.write_model(model, pb.train(ieee34, PMUS, conditions=conditions))
    events = draw_events(ieee34, conditions, 1, "test", PMUS)
    reports = events.reports(PMUS)
    sent = Measurements.of(reports.layout, *np.split(reports.streams(), [FRAMES], axis=1))
    for record in range(RECORDINGS):
        write_recording(folder / f"{record:04}.csv", sent, ieee34, record)
    versus(
        work="locating in 1,000 recordings of 5 PMUs, with one command",
        ours=lambda: locate(model, folder, "--out", tmp_path / "located.csv"),
        baseline=lambda: [locate(model, file) for file in sorted(folder.iterdir())[:SAMPLE]],
        baseline_name="a command for each",
        baseline_kind="ours",
        baseline_scale=RECORDINGS / SAMPLE,
        target=20,
        note=f"The baseline is scaled up from {SAMPLE} commands.",
    )
    with (tmp_path / "located.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [int(Path(row["file"]).stem) for row in rows] == list(range(RECORDINGS))
    right = np.array([row["line"] for row in rows]) == np.array(ieee34.lines)[events.faults.line[:RECORDINGS]]
    assert right.mean() > 0.85
