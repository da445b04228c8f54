"""The tutorial's files and commands, taken from the page itself."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "new-methods.md"
PROGRAMS = {"pytest": ["-m", "pytest", "-p", "pmubench.suite.plugin"], "pmubench": ["-m", "pmubench"]}


@pytest.mark.parametrize("size", ["small", pytest.param("as printed", marks=pytest.mark.full)])
def test_the_tutorial_leads_from_an_empty_folder_to_a_gated_and_ranked_method(tmp_path, star_file, size):
    page, output = PAGE.read_text(), ""
    if size == "small":
        page = page.replace("ieee34", star_file.as_posix())
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if name := re.match(r"# (\S+\.(py|toml))\n", block):
            (tmp_path / name[1]).write_text(block)
        for program, *arguments in map(shlex.split, block.splitlines() if language == "sh" else ()):
            if size == "small":
                prefix = "--pmu-" if program == "pytest" else "--"
                arguments += [f"{prefix}faults=2000", f"{prefix}budget=4"]
            command = [sys.executable, "-P", *PROGRAMS[program], *arguments]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            output += done.stdout
    assert re.search(r"^1 +mine:place ", output, re.MULTILINE)
    assert "my_locators:forest locator" in output
    for written in ("pmubench-baseline.json", "ranked/report.md", "report/report.html"):
        assert "mine:place" in (tmp_path / written).read_text()
