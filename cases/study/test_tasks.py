"""The bundled tasks stay as they were published, and a user's own task is frozen in the same way."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import pmubench as pb
from pmubench.placement.published import PAPER_BUDGETS, TABLE_IV
from pmubench.simulation import datasets, draw_events
from pmubench.study.provenance import provenance

# A task that changes gets a new name. No entry here is ever edited.
DIGESTS = {
    "ieee123-field-v1": "a593f379c20fbbae",
    "ieee123-ideal-v1": "0f7cd86c9c5afc07",
    "ieee123-utility-v1": "b13618b90600597a",
    "ieee34-field-to-utility-v1": "387003df0627ddde",
    "ieee34-field-v1": "e650b00c40796c45",
    "ieee34-ideal-v1": "6f8c3bbb5067f0ed",
    "ieee34-mixed-v1": "cf6a11c01a9ee05a",
    "ieee34-utility-v1": "782910a4b296cae0",
}
# What `fingerprint` gave when each task was published.
PHASORS = {
    "ieee123-field-v1": [4955.6507, 4831.8984, 4942.6814],
    "ieee123-ideal-v1": [4467.254, 4867.12, 4467.254],
    "ieee123-utility-v1": [5170.2799, 9669.9267, 5138.0436],
    "ieee34-field-to-utility-v1": [3136.832, 15270.674, 3428.6987],
    "ieee34-field-v1": [3028.686, 26852.816, 3046.9083],
    "ieee34-ideal-v1": [3868.3337, 26006.831, 3868.3337],
    "ieee34-mixed-v1": [3511.9864, 29100.977, 3548.5376],
    "ieee34-utility-v1": [3136.832, 15270.674, 3428.6987],
}


def fingerprint(task):
    """Weighted sums over 30 faults: of the phasors before them, of their change, and of one noisy frame."""
    conditions = task.conditions_of("test").changed(faults=200)
    seen = draw_events(task.loaded_feeder, conditions, task.seed, "test", task.sensors).measure(task.sensors)
    before, during = seen.phasors.swapaxes(0, 1)
    weights = np.sin(np.arange(before.size)).reshape(before.shape)
    return [abs((weights * values).sum()) for values in (before, during - before, seen.before[:, 0])]


def test_the_tasks_are_listed_with_their_published_digests(command):
    listed = command("tasks", "--json").json["tasks"]
    assert {task["name"]: task["digest"] for task in listed} == DIGESTS
    table, manual = command("tasks").out, (Path(__file__).parents[2] / "docs" / "tasks.md").read_text()
    for name, digest in DIGESTS.items():
        assert digest in table
        assert f"`{name}` | `{digest}`" in manual


@pytest.mark.parametrize("name", DIGESTS)
def test_a_task_still_has_its_faults_and_their_phasors(name):
    task = pb.load_task(name)
    assert task.computed_digest() == DIGESTS[name]
    np.testing.assert_allclose(fingerprint(task), PHASORS[name], rtol=1e-4)


def test_locators_get_the_papers_sensors_and_methods_its_budget():
    for task in pb.list_tasks():
        if task.budget is not None:
            assert set(task.sensors) == set(TABLE_IV[task.feeder]["fsnr-svm"])
            assert len(task.sensors) == task.budget == PAPER_BUDGETS[task.feeder]


def test_the_mismatched_task_trains_under_field_and_meets_the_utility_tasks_test_faults():
    (cell,) = pb.Study.of(task="ieee34-field-to-utility-v1").cells()
    assert cell.conditions == pb.load_task("ieee34-field-v1").conditions_of("train")
    assert cell.test_conditions == pb.load_task("ieee34-utility-v1").conditions_of("test")


@pytest.mark.parametrize(
    "drawn", ["train faults", "validation faults", "test faults", "test points", "train hours"]
)
def test_a_change_to_any_draw_is_refused(drawn, monkeypatch):
    stream = datasets.stream
    monkeypatch.setattr(datasets, "stream", lambda seed, *why: stream(seed + (" ".join(why) == drawn), *why))
    with pytest.raises(pb.InputError, match="has changed since it was frozen"):
        pb.load_task("ieee34-utility-v1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ieee34-utility-v1 --seed 1", "fixes seeds"),
        ("ieee34-utility-v1 --budget 7", "fixes budget"),
        ("ieee34-utility-v1 --conditions field", "fixes conditions"),
        ("ieee34-utility-v1 --faults 2000", "fixes faults"),
        ("ieee34-utility-v1 --buses 848", "fixes buses"),
        ("ieee34-utility-v1 ieee123", "Run it alone"),
        ("ieee34-mixed-v1 --method random", "takes no method"),
        ("ieee34-utility", "Did you mean ieee34-utility-v1"),
    ],
)
def test_what_would_change_a_task_is_refused(command, arguments, message):
    done = command("run", *arguments.split())
    assert done.status == 2
    assert message in done.err


def test_an_option_that_repeats_the_task_is_accepted():
    plain = pb.Study.of(task="ieee34-field-v1", methods="random")
    repeated = pb.Study.of(
        task="ieee34-field-v1", methods="random", budget=[5], seeds=0, conditions=["field"]
    )
    assert (repeated.budget, repeated.conditions) == (plain.budget, plain.conditions)


@pytest.fixture
def frozen(command, star_file, tmp_path):
    """A folder that holds a feeder and its task, and was moved after the freezing."""
    (tmp_path / "first").mkdir()
    shutil.copy(star_file, tmp_path / "first")
    Path("first/study.toml").write_text('feeders = ["star.dss"]\nconditions = ["field"]\nfaults = 2000\n')
    done = command("freeze", "first/study.toml", "--name", "own-v1", "--budget", 3, "--out", "first")
    assert done.status == 0, done.err
    return Path("first").rename("moved") / "own-v1.toml"


def test_a_frozen_task_runs_and_is_named_in_every_result(command, frozen, tmp_path):
    task = pb.load_task(frozen)
    assert str(tmp_path) not in frozen.read_text()
    on_its_sensors = command("run", frozen, "--locator", "takagi", "--json").json
    placed = pb.run_study(pb.Study.of(task=frozen, methods="random", locators="takagi"))
    assert on_its_sensors["runs"][0]["buses"] == list(task.sensors)
    assert len(placed.runs[0].buses) == len(task.sensors) == 3
    assert placed.runs[0].pairing.faults == on_its_sensors["runs"][0]["pairing"]["faults"]
    assert placed.runs[0].task == placed.rankings[0].task == task.stamp
    assert on_its_sensors["runs"][0]["task"] == {"name": "own-v1", "digest": task.digest}
    assert task.digest in Path("pmubench-out/report.md").read_text()


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("own-v1.toml", "noise = 0.001", "noise = 0.002"),
        ("own-v1.toml", "load_spread = 0.2", "load_spread = 0.3"),
        ("own-v1.toml", "budget = 3", "budget = 4"),
        ("own-v1.toml", '"sub", ', '"sub", "hub", '),
        ("star.dss", "kw=50", "kw=51"),
    ],
)
def test_an_edited_task_or_feeder_is_refused(command, frozen, file, old, new):
    edited = frozen.with_name(file)
    edited.write_text(edited.read_text().replace(old, new))
    done = command("run", frozen)
    assert done.status == 2
    assert "has changed since it was frozen" in done.err


def test_freezing_keeps_an_earlier_task_and_the_users_files(command, frozen):
    study, before = frozen.with_name("study.toml"), frozen.read_text()
    assert command("freeze", study, "--name", "own-v1", "--budget", 3, "--out", frozen).status == 0
    for options, message in [
        (["--name", "own-v1", "--budget", 4, "--out", frozen], "holds another task"),
        (["--name", "own-v2", "--out", study], "no task file"),
        (["--name", "ieee34-field-v1"], "comes with pmubench"),
        (["--name", "../Own"], "lower-case letters"),
    ]:
        done = command("freeze", study, *options)
        assert done.status == 2
        assert message in done.err
    assert frozen.read_text() == before
    with pytest.raises(pb.InputError, match="no choice of seeds"):
        pb.freeze_task(pb.Study.of(study, seeds=[0, 1]), "own-v2", "own-v2.toml")


def test_a_task_file_keeps_both_conditions_and_any_description(star_file, tmp_path):
    study = pb.Study.of(feeders=star_file, buses="fci@spur", conditions="ideal", test_conditions="utility")
    written = pb.freeze_task(study, "own-v1", tmp_path / "own.toml", 'A "quoted"\nline \\ in Ω')
    read = pb.load_task(tmp_path / "own.toml")
    assert (read.stamp, read.description, read.budget) == (written.stamp, written.description, None)
    assert (read.conditions, read.test_conditions) == tuple(map(pb.load_conditions, ("ideal", "utility")))


def test_results_record_the_commit_of_the_users_code(tmp_path, monkeypatch):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=project, text=True).strip()

    (project := tmp_path / "project").mkdir()
    for name in ("committed_locator", "untracked_locator"):
        (project / f"{name}.py").write_text("")
    git("init", "-q")
    git("add", "committed_locator.py")
    git("commit", "-qm", "Add a locator")
    commit = git("rev-parse", "--short=12", "HEAD")
    monkeypatch.syspath_prepend(project)
    monkeypatch.chdir(tmp_path)
    for name in ("committed_locator", "untracked_locator"):
        __import__(name)

    found = provenance([None, "takagi", "committed_locator:Net,width=3"])
    assert found.user_commit == commit
    assert str(tmp_path) not in json.dumps(found.model_dump())
    assert provenance(["untracked_locator:Net"]).user_commit == f"{commit}-dirty"
    monkeypatch.chdir(project)
    assert provenance().user_commit == commit
