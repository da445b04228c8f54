"""What users wait for outside the algorithms: start-up, cached reruns, files and recordings."""

import os
from dataclasses import replace

import numpy as np
import pytest

import pmubench as pb
from benchmark.processes import pmubench, python
from pmubench.simulation import FIELD, draw_events
from pmubench.simulation.events_file import read_events, write_events
from pmubench.simulation.recording import write_recording

PMUS = ["848", "buspv1", "850", "854"]
FAULTS = 5000
PLUG_IN = ("-p", "pmubench.suite.plugin")
RATE, MINUTES = 60, 10


def test_help(versus):
    ours, _ = versus(
        work="start-up: pmubench --help",
        ours=lambda: python("-m", "pmubench", "--help"),
        baseline=lambda: python("-c", "pass"),
        baseline_name="bare Python",
        baseline_kind="floor",
        limit=0.3,
    )
    assert "locate" in ours


def test_import(versus):
    ours, _ = versus(
        work="start-up: import pmubench",
        ours=lambda: python("-c", "import sys, pmubench; print('numpy' in sys.modules)"),
        baseline=lambda: python("-c", "pass"),
        baseline_name="bare Python",
        baseline_kind="floor",
    )
    assert ours == "False\n"


def test_unrelated_pytest_run(versus, tmp_path):
    def run(*options):
        return python("-m", "pytest", "-q", *options, cwd=tmp_path, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")

    (tmp_path / "test_other.py").write_text("def test_it():\n    assert 1 + 1 == 2\n")
    run(*PLUG_IN)  # leaves the bytecode that any second run finds
    outputs = versus(
        work="start-up: an unrelated pytest run, with the plug-in",
        ours=lambda: run(*PLUG_IN),
        baseline=run,
        baseline_name="without it",
        baseline_kind="floor",
        note="The target is a difference under 0.05 s.",
    )
    assert all("1 passed" in output for output in outputs)


def test_cached_rerun_of_the_command(versus, tmp_path):
    command = "run", "ieee34", "--method", "separability", "--faults", 2000, "--no-stress"

    def run():
        return pmubench(*command, cwd=tmp_path, PMUBENCH_CACHE=str(tmp_path / "cache"))

    first = run()
    again, _ = versus(f"cached rerun: pmubench {' '.join(map(str, command))}", run, limit=3)
    assert again["runs"] == first["runs"]


def test_cached_rerun_from_python(versus, tmp_path, ieee34):
    def evaluate():
        return pb.evaluate(ieee34, PMUS, conditions=FIELD.changed(faults=2000))

    def warm():
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PMUBENCH_CACHE", str(tmp_path))
            return evaluate()

    warm()
    ours, fresh = versus(
        work="cached rerun: pb.evaluate, IEEE 34, 2,000 faults",
        ours=warm,
        baseline=evaluate,
        baseline_name="an empty cache",
        baseline_kind="ours",
    )
    assert ours.location == fresh.location


@pytest.mark.full
def test_first_verdict_on_an_outside_method(versus, tmp_path):
    (tmp_path / "mine.py").write_text(
        f"def place(problem, budget, rng):\n    return [*problem.required, *{PMUS}]\n"
    )
    command = "-m", "pytest", *PLUG_IN, "--pyargs", "pmubench.suite", "--pmu-method", "mine:place"
    output, _ = versus(
        work="pytest: first verdict on a cheap outside method, IEEE 34",
        ours=lambda: python(*command, cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "compiled")),
        limit=120,
        note="From an empty cache, first-use compilation included.",
    )
    assert "11 passed" in output


@pytest.fixture(scope="module")
def events(ieee123):
    """The 56,000 training faults' worth of phasors, made by repeating a few: only the size matters."""
    drawn = draw_events(ieee123, FIELD.changed(faults=1000), 0, "train")
    rows = np.resize(np.arange(len(drawn)), 56_000)
    return replace(drawn, faults=drawn.faults[rows], point=drawn.point[rows], during=drawn.during[rows])


def test_writing_events(versus, events, tmp_path):
    def with_numpy():
        with (tmp_path / "plain.npz").open("wb") as file:
            np.savez(file, during=events.during, **events.faults.columns())
            os.fsync(file.fileno())

    versus(
        work="writing events: 56,000 faults at every bus of IEEE 123",
        ours=lambda: write_events(tmp_path / "events.h5", [events]),
        baseline=with_numpy,
        baseline_name="numpy.savez of the arrays alone",
        baseline_kind="floor",
    )
    assert (tmp_path / "events.h5").stat().st_size < 1.05 * (tmp_path / "plain.npz").stat().st_size


def test_reading_events(versus, events, tmp_path):
    write_events(tmp_path / "events.h5", [events])
    np.savez(tmp_path / "plain.npz", during=events.during)
    ours, plain = versus(
        work="reading events: 56,000 faults at every bus of IEEE 123",
        ours=lambda: read_events(tmp_path / "events.h5")["train"].during,
        baseline=lambda: np.load(tmp_path / "plain.npz")["during"],
        baseline_name="numpy.load of the phasors alone",
        baseline_kind="floor",
    )
    assert np.array_equal(ours, plain)


@pytest.fixture(scope="module")
def recorded(ieee34, tmp_path_factory):
    """A model file, and ten minutes of its PMUs that end in a fault on l3."""
    folder = tmp_path_factory.mktemp("recorded")
    model = pb.train(ieee34, PMUS, conditions=FIELD.changed(faults=FAULTS))
    pb.write_model(folder / "model.h5", model)
    seen = pb.simulate(ieee34, [pb.Fault("l3", "BCG", 0.4, 1, 5)]).measure(model.buses, FIELD)
    frames = np.random.default_rng(0).integers(seen.before.shape[1], size=RATE * 60 * MINUTES)
    write_recording(folder / "long.csv", replace(seen, before=seen.before[:, frames]), ieee34, rate=RATE)
    return folder / "model.h5", folder / "long.csv"


@pytest.mark.parametrize("door", ["Python", "the command line"])
def test_locating_in_a_ten_minute_recording(versus, recorded, door):
    model, recording = recorded

    def ours():
        if door == "Python":
            return pb.locate(pb.read_model(model), recording).model_dump()
        return pmubench("locate", model, recording)

    def parse():
        if door == "Python":
            return np.loadtxt(recording, delimiter=",", skiprows=1)
        return python("-c", f"import numpy; numpy.loadtxt({str(recording)!r}, delimiter=',', skiprows=1)")

    found, _ = versus(
        work=f"locate in a ten-minute recording of 5 PMUs, from {door}",
        ours=ours,
        baseline=parse,
        baseline_name="numpy.loadtxt of the file alone",
        baseline_kind="floor",
    )
    assert (found["line"], found["onset_seconds"]) == ("l3", pytest.approx(60 * MINUTES, abs=0.05))
