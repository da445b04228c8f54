"""Which rows the leaderboard has, their order, and the files that keep them."""

from pathlib import Path

import pytest

import pmubench as pb
from cases.study import outsiders
from pmubench.locators import LOCATORS
from pmubench.placement import METHODS
from pmubench.study.tasks.leaderboard_runs import entries, run_entries


@pytest.fixture
def task(star_file, tmp_path):
    study = pb.Study.of(feeders=star_file, conditions="field", faults=2000, budget=3)
    return pb.freeze_task(study, "star-v1", tmp_path / "star-v1.toml")


def test_every_locator_and_method_has_its_rows_and_the_costly_come_last():
    planned = entries(pb.list_tasks())
    for task in pb.list_tasks():
        rows = {(entry.method, entry.locator) for entry in planned if entry.task == task}
        placed = {(method, judge) for method in METHODS.built_in for judge in ("model-based", "mlp")}
        assert rows == {(None, name) for name in LOCATORS.built_in} | (placed if task.budget else set())
    assert {(entry.method, entry.locator) for entry in planned[:8]} == {(None, "model-based")}
    costly = [bool(entry.names & {"cnn", "fsnr-rf"}) for entry in planned]
    assert costly.index(True) > max(
        row for row, entry in enumerate(planned) if entry.names == {"random", "mlp"}
    )


def test_the_rows_can_be_narrowed(task):
    def rows(**narrowing):
        return [(entry.method, entry.locator) for entry in entries([task], **narrowing)]

    assert rows(locators=["takagi"]) == [(None, "takagi")]
    assert rows(methods=["random"]) == [("random", "model-based"), ("random", "mlp")]
    assert rows(methods=["random"], skip=["mlp"]) == [("random", "model-based")]
    with pytest.raises(pb.InputError, match="Unknown locator or method"):
        rows(skip=["cn"])


def test_each_row_is_saved_as_it_finishes_and_later_commands_add_theirs(task, command):
    def saved():
        results = pb.read_results("board/star-v1.json")
        return [run.method for run in results.runs], [(row.method, row.declined) for row in results.failures]

    running = run_entries(entries([task], ["takagi"], ["random", "feeder-ends"]), Path("board"))
    next(running)
    assert saved() == (["random"], [])
    methods = "feeder-ends,random,published-fsnr-svm"
    done = command(
        "leaderboard", "star-v1.toml", "--locator", "takagi", "--method", methods, "--out", "board"
    )
    assert done.status == 0, done.err
    assert saved() == (["feeder-ends", "random"], [("published-fsnr-svm", True)])
    assert task.digest in done.out
    assert task.digest in Path("board/report.md").read_text()


def test_a_row_that_fails_later_does_not_take_the_earlier_run_away(task, tmp_path, monkeypatch):
    planned = entries([task], ["takagi"], ["cases.study.outsiders:ends"])
    list(run_entries(planned, tmp_path))
    monkeypatch.setattr(outsiders, "ends", outsiders.raises)
    list(run_entries(planned, tmp_path))
    results = pb.read_results(tmp_path / "star-v1.json")
    assert (len(results.runs), len(results.failures)) == (1, 1)


def test_the_file_of_another_task_of_that_name_is_kept(task, star_file, tmp_path):
    list(run_entries(entries([task], ["takagi"]), tmp_path))
    before = (tmp_path / "star-v1.json").read_bytes()
    other = pb.freeze_task(pb.Study.of(feeders=star_file, budget=2), "star-v1", tmp_path / "other.toml")
    with pytest.raises(pb.InputError, match="not of star-v1"):
        list(run_entries(entries([other], ["takagi"]), tmp_path))
    assert (tmp_path / "star-v1.json").read_bytes() == before


@pytest.mark.full
def test_the_cnn_declines_mixed_sensors(star_file, tmp_path):
    study = pb.Study.of(feeders=star_file, buses="fci@spur", faults=2000)
    mixed = pb.freeze_task(study, "mixed-v1", tmp_path / "mixed-v1.toml")
    ((_, results),) = run_entries(entries([mixed], ["cnn"]), tmp_path)
    assert [failure.declined for failure in results.failures] == [True]
