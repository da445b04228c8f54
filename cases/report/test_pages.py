"""`pmubench report --pages`: the findings follow from the results, whatever they are."""

import re
from dataclasses import replace

import pytest

from cases.report import made_up
from cases.report.reading import (
    TOY,
    as_files,
    as_markdown,
    column,
    contents,
    document,
    named,
    report,
)
from pmubench.evaluation.records import TaskStamp
from pmubench.papers import CLAIMS
from pmubench.placement.published import TABLE_IV
from pmubench.report.document import Figure, Heading
from pmubench.report.published_report import published_pages
from pmubench.report.timings import from_pytest_benchmark
from pmubench.simulation import IDEAL
from pmubench.study.claims import Finding, Reproduction
from pmubench.study.results import Results, write_results

LOCATORS = {"model-based": 0.9, "mlp": 0.8}


def pages(*files):
    return published_pages(as_files(*files))


def papers(**measured):
    """Every claim is measured as printed, but those given."""
    findings = [Finding(claim=it, measured=measured.get(it.id, it.value)) for it in CLAIMS]
    return Results(provenance=made_up.PROVENANCE, reproduction=Reproduction(findings=findings))


def tasks(winner, loser):
    return [
        made_up.task_results(TOY, "ideal", {winner: 0.95, loser: 0.99}),
        made_up.task_results(TOY, "utility", {winner: 0.9, loser: 0.6}, {"qr": (0.97, 0.97)}),
    ]


@pytest.mark.parametrize(("winner", "loser"), [("model-based", "mlp"), ("mlp", "model-based")])
def test_the_front_page_says_what_survives_and_what_to_use(winner, loser):
    text = as_markdown(pages(*tasks(winner, loser))["report"])
    assert f"{winner} goes from 95.00% to 90.00% and ends ahead. {loser} loses the most: 39.00 points" in text
    assert f"**To locate faults:** {winner}, which is first or tied for first in the one ranking" in text
    assert "**To place PMUs:** qr, which is first or tied for first in 2 of the 2 rankings" in text
    assert "a mean patrol of 100 m against 900 m for the substation's relay" in text


def test_tasks_with_their_own_numbers_of_faults_keep_the_name_of_their_conditions():
    files = []
    for name, faults in (("north", 80_000), ("south", 60_000), ("east", 2000)):
        files.append(made_up.task_results(made_up.drawing(digest=name), "utility", LOCATORS, name=name))
        files[-1].conditions["utility"]["faults"] = faults
    made = pages(*files)
    assert "first in 3 of the 3 rankings under utility conditions" in as_markdown(made["report"])
    text = as_markdown(made["leaderboard"])
    assert text.count("**Under utility") == 1
    assert "faults in all" not in text
    for report_or_page in (made["leaderboard"], document(*files)):
        notes = [table.note for table in named(report_or_page, "-v1")]
        assert [note.partition(", budget")[0] for note in notes] == [
            "Measured in a reduced run: east, utility conditions",
            "Measured: north, utility conditions",
            "Measured: south, utility conditions",
        ]


def test_tasks_that_differ_only_in_their_seed_each_have_a_table():
    def task(seed):
        stamp = TaskStamp(name=f"seed-{seed}", digest=str(seed))
        runs = [made_up.run(TOY, None, seed=seed, locator=name, task=stamp) for name in LOCATORS]
        return made_up.results(TOY, runs)

    titles = [table.title for table in pages(task(0), task(1))["leaderboard"].tables]
    assert titles == ["Leaderboard of seed-0", "Leaderboard of seed-1"]


def test_a_placement_over_budget_is_on_the_leaderboard_without_a_rank_and_in_no_finding():
    results = made_up.task_results(TOY, "utility", {"mlp": 0.9, "model-based": 0.8}, {"big": (0.99, 0.98)})
    runs = [
        run.model_copy(update={"placement": replace(run.placement, budget=2)}) if run.method else run
        for run in results.runs
    ]
    made = pages(results.model_copy(update={"runs": runs}))
    (table,) = made["leaderboard"].tables
    assert [row[:2] for row in table.rows if "big" in row] == [("over budget", "")] * 2
    assert not re.search(r"big|99\.00", as_markdown(made["report"]))


def test_the_front_page_says_what_reproduces_and_what_does_not():
    reproduces, fails = as_markdown(pages(papers())["report"]).split("What does not")
    assert "For the right type, the paper prints 97.15% and we measure 97.15%" in reproduces
    assert "For the right line on IEEE 34, the paper prints 96.41%" in reproduces
    assert "For the right line on IEEE 123, the paper prints 94.08%" in reproduces
    assert "Every claim that was measured holds" in fails
    reproduces, fails = as_markdown(pages(papers(**{"tdr-pso-accuracy": 0.5}))["report"]).split(
        "What does not"
    )
    assert "4 of the 5 claims" in reproduces
    assert "right type" not in reproduces
    assert "the paper has 97.15% and we measure 50.00%" in fails


def test_a_reduced_run_of_the_papers_recipe_is_labelled_and_kept_out_of_claims_and_leaderboard():
    buses = TABLE_IV["ieee34"]["fsnr-svm"]
    board = made_up.task_results(made_up.drawing(buses), "ideal", {"mlp": 0.9, "gcn": 0.8}, name="ieee34")
    setting = board.runs[0].setting_fields | {"locator": "cnn,recipe=paper,epochs=3"}
    run = made_up.run(board.feeders["ieee34"], None, 0.777, buses=buses, detailed=True, **setting)
    made = pages(papers(), board, made_up.results(board.feeders["ieee34"], [run], IDEAL))

    (figure,) = named(made["fsnr"], "paper-recipe", Figure)
    assert figure.note.startswith("Measured in a reduced run")
    assert figure.chart.series[0].y == [row["validation_location"] for row in run.history]
    assert figure.chart.levels == [(0.96411, "the paper's 96.41%, after 400 epochs")]
    for page in ("report", "fsnr"):
        text = as_markdown(made[page])
        assert "A reduced run of the FSNR paper's own recipe, 3 of its 400 epochs on IEEE 34 with the" in text
        assert re.search("still unknown whether all 400 epochs .* on IEEE 34 or IEEE 123", text)
    assert made["fsnr"].tables == pages(papers())["fsnr"].tables
    assert "77.70%" not in as_markdown(made["leaderboard"])


def test_speed_is_grouped_by_the_kind_of_work_and_not_by_the_results_file():
    def timings(*files):
        tests = [
            {"name": it, "fullname": f"benchmark/test_{it}.py::test", "stats": {"median": 1}} for it in files
        ]
        return from_pytest_benchmark({"benchmarks": tests})

    page = pages(timings("simulation", "planning", "new_work"), timings("placement"))["speed"]
    headings = [block.text for block in page.blocks if isinstance(block, Heading)]
    assert headings == ["Placing sensors", "Simulating faults", "New work", "How to regenerate this"]
    assert [row[0] for row in page.tables[0].rows] == ["planning", "placement"]


def test_only_the_pages_and_what_they_link_to_are_written(tmp_path, capsys):
    out = tmp_path / "site"
    files = [out / "my tasks/ideal.json", out / "utility.json"]
    files[0].parent.mkdir(parents=True)
    for results, path in zip(tasks("model-based", "mlp"), files, strict=True):
        write_results(results, path)
    assert report(*files, "--pages", "--out", out) == 0
    written = contents(out)
    del written[".pmubench-report.json"]
    for ending, link in ((".md", r"\]\((.*?)\)"), (".html", r'<a href="([^#].*?)"')):
        texts = [it.decode() for name, it in written.items() if name.endswith(ending)]
        linked = {address.replace("%20", " ") for text in texts for address in re.findall(link, text)}
        assert linked == {name for name in written if name.endswith((ending, ".json", ".svg", ".tex"))}
    assert report(*files, "--pages", "--out", tmp_path / "elsewhere") == 2
    assert "copy" in capsys.readouterr().err
    assert not (tmp_path / "elsewhere").exists()


def test_the_runs_that_the_leaderboard_leaves_out_are_counted():
    whole = made_up.task_results(TOY, "utility", LOCATORS)
    others = [
        made_up.run(TOY, None, **whole.runs[0].setting_fields | it)
        for it in ({"training_size": 200}, {"split": "validation"})
    ]
    results = made_up.results(TOY, [*whole.runs, *others])
    note = "leaves out 1 run on only a part of the training faults and 1 run on validation faults."
    for page in (pages(results)["leaderboard"], document(results)):
        assert note in as_markdown(page)
    assert "leaves out" not in as_markdown(document(whole))
    (summary,) = named(document(results), "summary")
    assert summary.note == "Measured on validation faults where a row says so."
    assert column(summary, "Seeds") == ["seed 0"] * 2


def test_the_command_that_a_report_ends_with_makes_it_again_and_a_folder_does_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_results(Results(provenance=made_up.PROVENANCE), tmp_path / "results.json")
    assert report(tmp_path, "--out", "first") == 0
    (arguments,) = re.findall("pmubench report (.*--pdf)", (tmp_path / "first/report.md").read_text())
    assert report(*arguments.split()) == 0
    assert contents(tmp_path / "report") == contents(tmp_path / "first")
