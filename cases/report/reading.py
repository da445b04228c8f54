"""Making a report of made-up results, and finding things in it."""

import re
import subprocess
from itertools import takewhile

import pytest

from cases.report import made_up
from pmubench.cli import main
from pmubench.report.content import compose
from pmubench.report.document import Figure, Heading, Paragraph, Table
from pmubench.report.formats.markdown import markdown
from pmubench.report.sources import ResultsFile

TOY = made_up.drawing()


def study(*runs, **rest):
    return made_up.results(TOY, list(runs), **rest)


def as_files(*contents):
    return [ResultsFile(f"{number}.json", content) for number, content in enumerate(contents, 1)]


def document(*results):
    return compose(as_files(*results))


def answer(*results):
    """The text before the first heading."""
    opening = takewhile(lambda block: not isinstance(block, Heading), document(*results).blocks)
    return " ".join(f"{it.lead} {it.text}".strip() for it in opening if isinstance(it, Paragraph))


def shown(document):
    return [block for block in document.blocks if isinstance(block, Table | Figure)]


def named(document, ending, kind=Table):
    return [block for block in document.blocks if isinstance(block, kind) and block.name.endswith(ending)]


def column(table, heading):
    return [row[table.header.index(heading)] for row in table.rows]


def as_markdown(document):
    return markdown(document, {block.name: {"CSV": "data.csv"} for block in shown(document)})


def report(*arguments):
    """The command's exit status."""
    with pytest.raises(SystemExit) as stopped:
        main(["report", *map(str, arguments)])
    return stopped.value.code


def overruns(tables, folder):
    """What pdflatex finds too wide or too tall for the page, when it typesets these LaTeX tables."""
    start = r"\documentclass{article}\usepackage{booktabs,longtable,graphicx}\begin{document}"
    (folder / "paper.tex").write_text(start + r"\clearpage ".join(tables) + r"\end{document}", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    return re.findall(r"(?:Float too large|Overfull).*\n.*", done.stdout)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
