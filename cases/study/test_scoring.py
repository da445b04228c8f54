"""A task that is exported and scored gives the figures of `run`."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.tree import DecisionTreeClassifier

import pmubench as pb
from pmubench.report.sources import joined, read_sources
from pmubench.simulation import PARTS
from pmubench.study.results import write_results

TREE = DecisionTreeClassifier(min_samples_leaf=3, random_state=0)  # as in the data card


@pytest.fixture(scope="module")
def folder(star_file, tmp_path_factory):
    """It holds task.toml, and its export in data/."""
    folder = tmp_path_factory.mktemp("export")
    sensors = ["a2", "recloser@b1", "meter@c2", "fci@spur"]
    study = pb.Study.of(
        feeders=star_file, buses=sensors, conditions="field", test_conditions="utility", faults=2000
    )
    pb.export_task(pb.freeze_task(study, "star-v1", folder / "task.toml"), folder / "data")
    return folder


@pytest.fixture(scope="module")
def task(folder):
    return pb.load_task(folder / "task.toml")


@pytest.fixture(scope="module")
def data(folder):
    return {name: dict(np.load(folder / "data" / f"{name}.npz")) for name in (*PARTS, "graph")}


def figures(run):
    """All but the locator's name and speed."""
    return run.model_dump(exclude={"locator", "seconds"})


def test_the_data_cards_script_scores_exactly_as_its_classifier_does_through_run(folder, task, command):
    script = re.search(r"```python\n(.*?)```", (folder / "data" / "data-card.md").read_text(), re.DOTALL)[1]
    assert "pmubench" not in script
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)
    scored = command(
        "score", folder / "task.toml", folder / "predictions.npz", "--name", "tree", "--json"
    ).json
    (run,) = pb.run_study(pb.Study.of(task=task, locators=[TREE])).runs

    assert 0.3 < run.location.accuracy < 1
    expected = run.model_dump(mode="json")
    assert [scored[key] for key in ("location", "crew", "task")] == [
        expected[key] for key in ("location", "crew", "task")
    ]
    assert scored["fault_type"]["right"] == 0
    assert set(scored["fault_type"]["confusion"]["predicted"]) == {-1}


@pytest.mark.parametrize("split", ["test", "validation"])
def test_every_figure_equals_that_of_run_in_any_order_of_ids(task, data, split, tmp_path):
    part, rng = data[split], np.random.default_rng(0)
    count, lines = len(part["id"]), len(data["graph"]["lines"])
    answers = rng.dirichlet(np.ones(lines), count), rng.integers(11, size=count), rng.random((count, lines))

    class Fixed:
        def fit(self, training):
            np.testing.assert_array_equal(training.train.measurements.phasors[:, 1], data["train"]["during"])

        def predict(self, measurements):
            np.testing.assert_array_equal(measurements.phasors[:, 0], part["before"])
            np.testing.assert_array_equal(measurements.differences(), part["differences"])
            return pb.Predictions(*answers)

    arrays = {"id": part["id"], "line_probabilities": answers[0], "position": answers[2]}
    arrays["fault_type"] = data["graph"]["fault_types"][answers[1]]
    order = rng.permutation(count)
    np.savez(tmp_path / "p.npz", **{name: array[order] for name, array in arrays.items()})
    scored = pb.score_predictions(task, tmp_path / "p.npz", split=split)
    ran = pb.run_study(pb.Study.of(task=task, locators=[Fixed], split=split))
    assert not ran.failures
    assert figures(scored.runs[0]) == figures(ran.runs[0])


def test_true_names_and_positions_score_perfectly(task, data, tmp_path):
    part = data["validation"]
    shouted = {"line": np.char.upper(part["line"]).astype(bytes), "id": part["id"].astype(float)}
    np.savez(tmp_path / "p.npz", **shouted, fault_type=part["fault_type"], position=part["position"])
    (run,) = pb.score_predictions(task, tmp_path / "p.npz", split="validation").runs
    assert (run.location.accuracy, run.fault_type.accuracy, run.crew.p95_metres) == (1, 1, 0)


def test_the_test_part_gives_away_no_label(task, data):
    labels = {"line", "fault_type", "position", "r_fault", "r_ground"}
    assert set(data["train"]) - set(data["test"]) == labels
    assert abs(spearmanr(data["test"]["id"], task.events("test").faults.line).statistic) < 0.15
    assert len({int(each) for part in PARTS for each in data[part]["id"]}) == 2000


def test_the_graph_has_the_files_lengths_and_impedances(data):
    graph = data["graph"]
    trunk, spur = (graph["lines"].tolist().index(name) for name in ("a1", "spur"))
    assert (graph["bus1"][trunk], graph["bus2"][trunk], graph["metres"][trunk]) == ("hub", "a1", 2000)
    impedance = graph["impedance"][trunk]
    assert impedance[0, 0] - impedance[0, 1] == pytest.approx(2 * (0.3 + 0.6j))  # positive sequence
    np.testing.assert_allclose(graph["impedance"][spur], np.diag([1.5 * (0.8 + 0.9j), 0, 0]))
    assert graph["phases"][spur].tolist() == [True, False, False]


def test_the_data_card_names_the_task_and_every_array(folder, task, data):
    card = (folder / "data" / "data-card.md").read_text()
    assert task.digest in card
    assert not [name for name in {*data["train"], *data["graph"]} if f"`{name}`" not in card]


def test_an_export_replaces_only_an_earlier_export(folder, command):
    assert command("export", folder / "task.toml", "--out", "data", "--json").json["faults"]["test"] == 300
    assert command("export", folder / "task.toml", "--out", "data").status == 0
    np.savez("data/graph.npz", mine=[1])
    assert command("export", folder / "task.toml", "--out", "data").status == 2
    assert list(np.load("data/graph.npz")) == ["mine"]


def test_report_ranks_scored_files_beside_a_run(folder, task, data, command):
    truth = np.array(task.loaded_feeder.lines)[task.events("test").faults.line]
    for name, lines in (("oracle", truth), ("stubborn", ["t1"] * 300)):
        np.savez(name, id=data["test"]["id"], line=lines)
        assert command("score", folder / "task.toml", f"{name}.npz").status == 0
    ours = pb.run_study(pb.Study.of(task=task, locators="takagi"))
    write_results(ours, "ours.json")
    files = [Path("ours.json"), Path("pmubench-out/stubborn.json"), Path("pmubench-out/oracle.json")]
    (ranking,) = joined(read_sources(files)).rankings
    assert [(row.rank, row.locator) for row in ranking.standings] == [
        (1, "oracle"),
        (2, "takagi"),
        (3, "stubborn"),
    ]
    assert command("report", *files, "--out", "ranked").status == 0
    assert all(word in Path("ranked/report.md").read_text() for word in ("oracle", "stubborn", task.digest))


LINE, EVEN = np.full(300, "t1"), np.full((300, 9), 1 / 9)
MISTAKES = {
    "1 id is missing": lambda ids: {"id": ids[1:], "line": LINE[1:]},
    "1 id is repeated": lambda ids: {"id": [*ids, ids[7]], "line": [*LINE, "t1"]},
    "300 ids are unknown, such as 0. Copy id": lambda ids: {"id": np.arange(300), "line": LINE},
    "give --split validation": lambda ids: {"id": ids - 10**7, "line": LINE},
    "id must be a list of whole numbers": lambda ids: {"id": ids[:, None], "line": LINE},
    "needs id, and either": lambda ids: {"id": ids},
    "Did you mean position": lambda ids: {"id": ids, "line": LINE, "positions": np.zeros(300)},
    "Unknown line 't9'": lambda ids: {"id": ids, "line": np.full(300, "t9")},
    "line must hold names": lambda ids: {"id": ids, "line": np.zeros(300, int)},
    "Unknown fault_type 'XG'": lambda ids: {"id": ids, "line": LINE, "fault_type": np.full(300, "XG")},
    "pickled Python objects": lambda ids: {"id": ids, "line": LINE.astype(object)},
    "shape (300, 8), not (300, 9)": lambda ids: {"id": ids, "line_probabilities": EVEN[:, 1:]},
    "holds NaN": lambda ids: {"id": ids, "line_probabilities": EVEN * np.nan},
    "must sum to 1": lambda ids: {"id": ids, "line_probabilities": EVEN / 2},
    "not always the likeliest": lambda ids: {
        "id": ids,
        "line": LINE,
        "line_probabilities": np.eye(9)[[3] * 300],
    },
    "position must lie from 0 to 1": lambda ids: {"id": ids, "line": LINE, "position": np.full(300, 50)},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_in_the_predictions_is_named(folder, data, command, message):
    np.savez("p.npz", **MISTAKES[message](data["test"]["id"]))
    done = command("score", folder / "task.toml", "p.npz")
    assert done.status == 2
    assert message in done.err
    assert not Path("pmubench-out").exists()


def test_a_file_that_is_no_npz_or_a_borrowed_name_is_refused(folder, command):
    Path("p.npz").write_text("id,line\n")
    assert "not an .npz file" in command("score", folder / "task.toml", "p.npz").err
    assert "built-in locator" in command("score", folder / "task.toml", "p.npz", "--name", "Takagi").err
