"""The tutorial's files and commands, taken from the page itself and run on a small task."""

import shlex
from pathlib import Path

import pytest

import pmubench as pb
from cases.manual import blocks, commands, follow

PAGE = Path(__file__).parents[2] / "docs" / "new-methods.md"


@pytest.fixture
def task(star_file, tmp_path):
    study = pb.Study.of(feeders=star_file, faults=2000, budget=4)
    return pb.freeze_task(study, "star-v1", tmp_path / "star-v1.toml")


@pytest.fixture
def page(task):
    text = PAGE.read_text().replace("ieee34-utility-v1.json", "star-v1.json")
    return text.replace("ieee34-utility-v1", "star-v1.toml")


def test_the_tutorial_leads_from_an_empty_folder_to_the_leaderboard(task, page, command, tmp_path):
    """Its pmubench commands run in this process, which saves loading torch for each."""
    follow(page, tmp_path, shell=False)
    typed = [line for language, code in blocks(page) if language == "sh" for line in commands(code)]
    for program, *arguments in map(shlex.split, typed):
        if program == "pmubench":
            done = command(*arguments)
            assert done.status == 0
            assert "FAILED" not in done.out, done.out + done.err

    net = pb.read_results("locator/results.json").runs[0]
    assert net.locator == "net:Net,width=64"
    assert net.history[-1]["validation_location"] > 0.4
    assert {run.split for run in pb.read_results("tuning/results.json").runs} == {"validation"}
    report = Path("ranked/report.md").read_text()
    assert all(word in report for word in ("mine:place", "net:Net", "model-based", task.digest))


@pytest.mark.full
def test_the_tutorials_method_and_locator_pass_the_checks(page, tmp_path):
    printed = follow(page, tmp_path)
    assert printed.count(" passed") == 2
    assert "star-v1" in printed
