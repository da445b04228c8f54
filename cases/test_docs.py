"""The manual's examples run, its commands parse, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer

import pmubench as pb
from cases.manual import blocks, commands, follow
from cases.simulation.devices import waveforms, write_comtrade
from pmubench.cli import app
from pmubench.feeder import master_file
from pmubench.simulation import IDEAL

ROOT = Path(__file__).parents[1]
PAGES = {
    str(page.relative_to(ROOT)): page.read_text() for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
}
# These are followed from top to bottom. Of the other pages, only the Python is.
GUIDES = [
    "README.md",
    *(f"docs/{name}.md" for name in ("new-methods", "planning", "reports", "recordings", "testing", "tasks")),
]
TRAINS_OR_SEARCHES = re.compile(r"\b(evaluate|train|place|plan_purchase|run_study|fsnr)\(")


def code_of(page, *languages):
    return "".join(code for language, code in blocks(PAGES[page]) if language in languages)


def command_lines(page):
    """The words of each command that the page shows, without a `tox --` in front."""
    lines = commands(code_of(page, "sh", "console", ""))
    return [shlex.split(line.removeprefix("tox -- "), comments=True) for line in lines]


def with_examples():
    for page in sorted(PAGES):
        python = code_of(page, "python")
        if page in GUIDES or TRAINS_OR_SEARCHES.search(python):
            yield pytest.param(page, marks=pytest.mark.full)
        elif python:
            yield page


@pytest.fixture
def readers_folder(command, ieee34, tmp_path):
    """Holds what the pages take a reader to have: a feeder, a PMU's recording, a relay's, and a data set."""
    shutil.copytree(master_file("ieee34").parent, ".", dirs_exist_ok=True)
    shutil.copy(master_file("ieee34"), "Master.dss")
    for options in ("--line l3 --type BCG --out recording.csv", "--buses 848 --faults 200 --out faults.npz"):
        assert command("simulate", "ieee34", *options.split()).status == 0
    before, during = pb.simulate(ieee34, [pb.Fault("l3", "BCG")]).measure(["800"], IDEAL).phasors[0]
    waves = waveforms([before, during, before], [6.2, 10.2], np.arange(16 * 32) / 32)
    write_comtrade(Path("event.cfg"), ["VA", "VB", "VC", "IA", "IB", "IC"], waves, 1920)
    return tmp_path


@pytest.mark.parametrize("page", list(with_examples()))
def test_examples_run(page, readers_folder):
    follow(PAGES[page], readers_folder, shell=page in GUIDES)


@pytest.mark.parametrize("page", [page for page in sorted(PAGES) if command_lines(page)])
def test_commands_parse(page, pytester):
    subcommands = typer.main.get_command(app).commands
    for program, *arguments in filter(None, command_lines(page)):
        if program == "pmubench":
            subcommands[arguments[0]].make_context(arguments[0], arguments[1:])
        elif program == "pytest":
            pytester.parseconfig("-p", "pmubench.suite.plugin", *arguments)


def links(page):
    """The file and the anchor of each link within the project."""
    prose = re.sub(r"```.*?```|`.*?`|\$.*?\$", "", PAGES[page], flags=re.DOTALL)
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)
    return [
        (((ROOT / page).parent / file).resolve() if file else ROOT / page, anchor) for file, anchor in found
    ]


def anchors(file):
    prose = re.sub(r"```.*?```", "", file.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file), file


def test_the_index_leads_to_every_page_and_the_readme_to_every_guide():
    assert {file for file, _ in links("docs/README.md")} >= set(ROOT.glob("docs/[a-z]*.md"))
    assert {file for file, _ in links("README.md")} >= {ROOT / page for page in GUIDES[1:]}


def test_the_readmes_test_command_is_what_ci_runs():
    steps = [" ".join(words) for words in command_lines("README.md") if "tox" in words]
    script = (ROOT / ".ci" / "run").read_text()
    assert steps == ["pip install tox", "tox"]
    assert all(f".venv/bin/{step}" in script for step in steps)


def test_a_failing_example_fails(tmp_path):
    with pytest.raises(AssertionError, match="false"):
        follow("```sh\ntrue && false\n```", tmp_path)
