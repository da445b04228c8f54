"""Locators, fixed sensors, tasks, validation faults and sweeps in a report."""

import csv
import re

import pytest

from cases.report import made_up
from cases.report.reading import (
    TOY,
    answer,
    as_markdown,
    column,
    document,
    named,
    shown,
    study,
)
from pmubench.evaluation.records import UNANSWERED, Failure, TaskStamp
from pmubench.report import write_report
from pmubench.report.document import Figure, Heading
from pmubench.report.plotting.pictures import picture
from pmubench.study.results import write_results

TASK = TaskStamp(name="toy-field-v1", digest="5eed1e55")


def fixed(locator, accuracy, **rest):
    return made_up.run(TOY, None, accuracy, locator=locator, **rest)


def test_locators_on_fixed_sensors_share_one_ranking_and_one_figure():
    results = study(fixed("takagi", 0.5), fixed("mine:Net", 0.9), fixed("mlp", 0.899))
    made = document(results)
    (table,) = named(made, "ranking")
    assert table.name == "toy-locators-field-ranking"
    assert column(table, "Locator") == ["mine:Net", "mlp", "takagi"]
    assert column(table, "Rank") == ["1 (tie)", "1 (tie)", "3"]
    assert named(made, "intervals", Figure)[0].chart.names == ["mine:Net", "mlp", "takagi"]
    assert "Fixed sensors, faults located by mine:Net. The locator mine:Net ties with mlp" in answer(results)
    assert "None" not in as_markdown(made)


def test_a_run_without_a_rival_has_no_rank():
    assert "Rank" not in named(document(study(fixed("mlp", 0.9))), "ranking")[0].header


def test_two_files_of_one_locators_name_are_told_apart():
    (table,) = named(document(study(fixed("mine", 0.9)), study(fixed("mine", 0.8))), "ranking")
    assert column(table, "Locator") == ["mine", "mine (2.json)"]


def test_a_locator_that_names_no_types_is_not_shown_as_getting_none_right():
    run = fixed("scored", 0.9)
    confusion = run.fault_type.confusion
    blank = confusion.model_copy(update={"predicted": [UNANSWERED] * len(confusion.true)})
    run = run.model_copy(update={"fault_type": run.fault_type.model_copy(update={"confusion": blank})})
    made = document(study(run, fixed("mlp", 0.8)))
    assert [bool(cell) for cell in column(named(made, "ranking")[0], "Right type")] == [False, True]
    assert not named(made, "confusion-fault-types", Figure)


@pytest.mark.parametrize(
    ("setting", "words"),
    [({"task": TASK}, [TASK.name, TASK.digest]), ({"split": "validation"}, ["validation"])],
)
def test_every_table_and_figure_names_the_task_or_the_validation_faults(tmp_path, setting, words):
    results = study(fixed("mlp", 0.9, **setting), fixed("gcn", 0.8, **setting))
    assert all(word in answer(results) for word in words)
    assert all(word in block.note for word in words for block in shown(document(results)))
    write_report(results, tmp_path)
    for path in tmp_path.glob("tables/*"):
        text = path.read_text("utf-8")
        parts = text.splitlines()[1:] if path.suffix == ".csv" else re.findall(r"\\caption.*", text)
        assert parts
        assert all(word in part for word in words for part in parts), path.name


def test_validation_faults_never_give_the_answer_beside_test_faults_nor_join_the_leaderboard():
    files = study(fixed("mlp", 0.99, split="validation", task=TASK)), study(fixed("mlp", 0.8, task=TASK))
    assert "Right line: 80.00%" in answer(*files)
    assert "(2.json)" not in as_markdown(document(*files))
    assert column(named(document(*files), TASK.name)[0], "Right line") == ["80.00%"]


@pytest.mark.parametrize(
    ("axis", "values", "names"),
    [
        ("Budget", [2, 3], lambda value: {"budget": value}),
        ("Training size", [100, 10_000], lambda value: {"training_size": value}),
        ("epochs of mlp", [5, 10], lambda value: {"locator": f"mlp,epochs={value}"}),
        ("norm of mlp", ["l1", "$l2$"], lambda value: {"locator": f"mlp,norm={value}"}),
    ],
)
def test_each_swept_axis_gets_one_figure(tmp_path, axis, values, names):
    runs = [
        made_up.with_patrol(made_up.run(TOY, "mine", accuracy, **names(value)), 50)
        for value, accuracy in zip(values, (0.9, 0.7), strict=True)
    ]
    made = document(study(*runs))
    (figure,) = (it for it in shown(made) if isinstance(it, Figure) and it.title.startswith("Results by"))
    assert [(row[axis], row["accuracy"]) for row in figure.chart.data()] == [
        (values[0], 0.9),
        (values[1], 0.7),
    ]
    assert ("tune on the test faults" in figure.note) == (" of " in axis)
    assert sum(isinstance(it, Heading) and it.text.startswith("In detail") for it in made.blocks) == 1
    assert axis.encode() in picture(figure, "svg")


def test_rankings_stay_apart_by_budget_and_their_files_say_which():
    runs = [made_up.run(TOY, method, 0.9, budget=budget) for method in "ab" for budget in (2, 3)]
    assert [table.name for table in named(document(study(*runs)), "ranking")] == [
        f"toy-model-based-field-budget-{budget}-ranking" for budget in (2, 3)
    ]


def test_any_numeric_key_of_a_history_is_plotted_with_a_curve_for_each_locator():
    histories = {
        "one": [{"epoch": 10, "margin": 3, "loss": 1}, {"epoch": 20, "margin": None, "loss": 0.5}],
        "two": [{"margin": 5}, {"margin": float("nan")}, {"margin": 7}],
    }
    runs = [fixed(name, 0.9).model_copy(update={"history": it}) for name, it in histories.items()]
    figures = [it for it in shown(document(study(*runs))) if "training" in it.name]
    curves = {it.chart.y_label: [(one.name, one.x, one.y) for one in it.chart.series] for it in figures}
    assert curves == {
        "margin": [("one", [10], [3]), ("two", [1, 3], [5, 7])],
        "loss": [("one", [10, 20], [1, 0.5])],
    }


def test_a_task_has_one_table_with_every_locator_and_each_method_under_both_judges(tmp_path):
    locators, methods = (
        {"model-based": 0.9, "mlp": 0.7, "takagi": 0.4},
        {"qr": (0.95, 0.6), "random": (0.5, 0.8)},
    )
    ours = made_up.task_results(TOY, "utility", locators, methods)
    setting = ours.runs[0].setting_fields
    declined = Failure(**setting, method=None, locator="cnn", seed=0, message="It takes PMUs.", declined=True)
    write_results(ours.model_copy(update={"failures": [declined]}), tmp_path / "ours.json")
    write_results(
        ours.model_copy(update={"runs": [fixed("theirs", 0.8, **setting)]}), tmp_path / "theirs.json"
    )
    write_report([tmp_path / "ours.json", tmp_path / "theirs.json"], tmp_path)

    rows = list(csv.DictReader((tmp_path / "tables/leaderboard-toy-utility-v1.csv").read_text().splitlines()))
    sensors = "task's sensors"
    assert [(row["Rank"], row["Locator"], row["Method"]) for row in rows] == [
        *(
            (str(rank), name, sensors)
            for rank, name in enumerate(["model-based", "theirs", "mlp", "takagi"], 1)
        ),
        *((str(rank), "model-based", name) for rank, name in enumerate(["qr", sensors, "random"], 1)),
        *((str(rank), "mlp", name) for rank, name in enumerate(["random", sensors, "qr"], 1)),
    ]
    figures = [[row[key] for key in ("Right line", "Patrol, mean (m)", "Time to train")] for row in rows[:2]]
    assert figures == [["90.00%", "100", "81 s"], ["80.00%", "", ""]]
    assert "cnn with fixed sensors declined: It takes PMUs." in (tmp_path / "report.md").read_text("utf-8")
