"""A command replaces only what it wrote before, and a folder is all old or all new."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import pmubench as pb
from pmubench import file_kinds
from pmubench.report import folder
from pmubench.report.folder import write_files

SAMPLES = Path(__file__).parent / "samples"
NEAREST = "cases.study.outsiders:Nearest"
RESULTS = b'{"format": 1, "provenance": {}, "runs": [%d]}'


def contents(root):
    return {
        path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()
    }


@pytest.fixture
def users_files(command, tmp_path):
    shutil.copytree(SAMPLES, "samples")
    Path("xy.csv").write_text("800,0,0\n802,100,0\n")
    Path("logger.csv").write_text("time (s),848.va magnitude (V),848.va angle (deg)\n17.25,7200,0\n")
    Path("notes.h5").write_text("mine")
    np.savez("mine.npz", before=[1], during=[2])
    Path("own").mkdir()
    for name in ("results.json", "placement.json"):
        Path("own", name).write_text('{"format": 1, "mine": true}')
    Path("link.csv").symlink_to("xy.csv")
    Path("odd/report.html").mkdir(parents=True)
    return contents(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("simulate --out samples/model.h5", "no events file"),
        ("simulate --out xy.csv", "no data set"),
        ("simulate --out link.csv", "no data set"),
        ("simulate --out mine.npz", "no data set"),
        ("simulate --out samples/recording.csv", "no data set"),
        ("simulate --line a1 --type AG --out xy.csv", "no simulated recording"),
        ("simulate --line a1 --type AG --out logger.csv", "no simulated recording"),
        ("simulate --line a1 --type AG --out fault.h5", "ending is not .csv"),
        ("simulate --out data.xlsx", "ending is not .h5 or .npz or .csv"),
        ("simulate --out xy.csv/events.h5", "is a file"),
        ("train --buses a2 --out samples/events.h5", "no model file"),
        ("train --buses a2 --out notes.h5", "no model file"),
        ("train --buses a2 --out xy.csv", "ending is not .h5"),
        ("train --buses a2 --out model.pkl", "ending is not .h5"),
        ("place --out own", "no placement"),
        ("place --out samples/results.json", "no placement"),
        ("place --out xy.csv", "no plan"),
        ("place --out placement.xlsx", "ending is not .json"),
        ("run --out own", "no results file"),
        ("run --out odd", "it is a folder"),
    ],
)
def test_an_output_is_refused_before_the_feeder_is_read(command, users_files, tmp_path, arguments, hint):
    name, *options = arguments.split()
    done = command(name, "missing.dss", *options)
    assert done.status == 2
    assert hint in done.err
    assert contents(tmp_path) == users_files


@pytest.mark.parametrize("name", ["tdr", "reproduce"])
def test_the_papers_commands_keep_a_users_results_too(command, users_files, tmp_path, name):
    assert "no results file" in command(name, "--out", "own").err
    assert contents(tmp_path) == users_files


@pytest.mark.parametrize("name", ["samples/events.h5", "xy.csv", "notes.h5", "model.xlsx"])
def test_write_model_refuses_the_same(users_files, tmp_path, name):
    with pytest.raises(pb.InputError, match="Cannot write"):
        pb.write_model(name, pb.read_model("samples/model.h5", NEAREST))
    assert contents(tmp_path) == users_files


@pytest.mark.parametrize(
    "arguments",
    [
        "simulate --faults 200 --out a.h5",
        "simulate --faults 200 --out a.npz",
        "simulate --faults 200 --out A.CSV",
        "simulate --line a1 --type AG --out a.csv",
        f"train --faults 200 --buses a2 --locator {NEAREST} --out a.h5",
        "place --method random --budget 3 --out a.json",
    ],
)
def test_a_command_replaces_an_empty_file_and_its_own_earlier_one(command, star_file, arguments):
    name, *options = arguments.split()
    out, written = Path(options[-1]), []
    out.touch()
    for seed in (0, 1):
        done = command(name, star_file, *options, "--conditions", "field", "--seed", seed)
        assert done.status == 0, done.err
        written.append(out.read_bytes())
    assert written[0] != written[1]


def test_each_sample_is_of_its_own_kind_alone():
    kinds = {
        "baseline": file_kinds.BASELINE,
        "events": file_kinds.EVENTS,
        "model": file_kinds.MODEL,
        "recording": file_kinds.SIMULATED_RECORDING,
        "results": file_kinds.RESULTS,
    }
    for sample in SAMPLES.iterdir():
        found = [name for name, kind in kinds.items() if kind.describes(sample)]
        assert found == [sample.stem.partition("-")[0]]


def report(number):
    names = ["report.md", "report.html", "tables/a.csv", "figures/a.svg", f"figures/only-{number}.svg"]
    return {"results.json": RESULTS % number} | dict.fromkeys(names, b"%d" % number)


@pytest.mark.parametrize("failure", [OSError(28, "No space left"), KeyboardInterrupt()], ids=repr)
@pytest.mark.parametrize(
    ("module", "step"), [(folder.os, "fsync"), (folder.shutil, "move")], ids=["draft", "move"]
)
def test_a_failure_at_any_step_leaves_the_folder_as_it_was(tmp_path, monkeypatch, module, step, failure):
    write_files(report(1), tmp_path)
    (tmp_path / "tables/mine.csv").write_text("mine")
    (tmp_path / "report.md").write_text("edited")
    before, real = contents(tmp_path), getattr(module, step)
    for steps_before_failure in range(7 if step == "fsync" else 14):
        outcomes = iter([None] * steps_before_failure + [failure])

        def failing(*arguments, outcomes=outcomes):
            if error := next(outcomes, None):
                raise error
            return real(*arguments)

        monkeypatch.setattr(module, step, failing)
        with pytest.raises((pb.InputError, KeyboardInterrupt)):
            write_files(report(2), tmp_path)
        assert contents(tmp_path) == before


def test_writers_at_once_leave_one_whole_report_and_the_users_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: write_files(report(number), tmp_path), range(12)))
    found = contents(tmp_path)
    del found[folder.MANIFEST]
    assert found == report(int(found["report.md"])) | {"notes.txt": b"mine"}


def test_a_users_results_stop_the_whole_report(tmp_path):
    (tmp_path / "results.json").write_text("[1, 2]")
    with pytest.raises(pb.InputError, match="no results file"):
        write_files(report(1), tmp_path)
    assert contents(tmp_path) == {"results.json": b"[1, 2]"}
