"""The manual's examples run, its commands parse, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from pmubench.cli import app
from pmubench.feeder import master_file

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "new-methods.md"  # cases/suite/test_tutorial.py follows it step by step


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def named(page):
    return page.name


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") and page != TUTORIAL], ids=named
)
def test_python_examples_run(page, command):
    shutil.copytree(master_file("ieee34").parent, ".", dirs_exist_ok=True)
    shutil.copy(master_file("ieee34"), "Master.dss")
    assert (
        command("simulate", "ieee34", "--line", "l3", "--type", "BCG", "--out", "recording.csv").status == 0
    )
    assert command("simulate", "ieee34", "--buses", "848", "--faults", 200, "--out", "faults.npz").status == 0
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)


@pytest.mark.parametrize("page", [page for page in PAGES if "\npmubench " in page.read_text()], ids=named)
def test_commands_name_options_that_exist(page):
    commands = typer.main.get_command(app).commands
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("pmubench "):
            _, name, *arguments = shlex.split(line, comments=True)
            commands[name].make_context(name, arguments)


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`|\$.*?\$", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
