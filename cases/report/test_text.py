"""A user's names stay text. Each format is read back by a parser that knows nothing of the writer."""

import csv
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from cases.report import made_up
from cases.report.reading import as_markdown, overruns
from pmubench.evaluation.records import Failure
from pmubench.report import write_report
from pmubench.report.document import Document, Table
from pmubench.report.formats.latex import as_latex, latex_text
from pmubench.report.formats.tables import as_csv
from pmubench.report.plain_text import plain_text

NAMES = ["<b>", "a_b%", "$x$", "=1+1", r"$\no{$", "a|*b*", "_x&amp;", "[a](b)"]
GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The names are those of buses, lines, methods, the feeder, the locator and the conditions."""
    feeder = made_up.drawing(["s", *NAMES], lines=NAMES)
    names = {"feeder": "../<b>", "locator": "$x$", "conditions": "a_b%"}
    runs = [
        made_up.run(feeder, name, 0.9, buses=feeder.buses, detailed=True).model_copy(update=names)
        for name in NAMES[:7]
    ]
    failure = Failure(**names, method="=1+1", seed=1, message="<script>\n\n# two\x1b | lines")
    out = tmp_path_factory.mktemp("names") / "out"
    provenance = made_up.PROVENANCE.model_copy(update={"command": "pmubench run `<b>` ``*x*\n\\end"})
    results = made_up.results(feeder, runs, failures=[failure])
    write_report(results.model_copy(update={"provenance": provenance}), out)
    return out


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("file", ["report.md", "report.html"])
def test_a_name_stays_text_on_the_page(folder, file, name):
    content = (folder / file).read_text(encoding="utf-8")
    page = Parsed(GITHUB.render(content) if file == "report.md" else content)
    assert f" {name}, " in page.text or f" and {name}." in page.text
    assert not page.tags & {"b", "em", "script"}


@pytest.mark.parametrize("figure", ["map", "confusion-lines", "noise", "intervals"])
def test_names_stay_text_in_figures(folder, figure):
    (path,) = folder.glob(f"figures/*-{figure}.svg")
    texts = {element.text for element in ElementTree.parse(path).findall(".//{*}text")}
    assert set(NAMES[:7]) <= texts


def test_github_finds_no_mathematics_in_a_name(folder):
    assert "$" not in (folder / "report.md").read_text(encoding="utf-8").replace("<span>$</span>", "")


def test_no_cell_is_a_formula(folder):
    cells = {
        cell
        for path in folder.glob("tables/*.csv")
        for row in csv.reader(path.read_text(encoding="utf-8").splitlines())
        for cell in row
    }
    assert {"'=1+1", "<b>", "a_b%", "$x$"} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))]


def test_a_negative_number_stays_a_number_in_a_spreadsheet():
    assert as_csv(["a"], [["-3.20"], [-1.5], ["-1+1"], [" @x"]]) == "a\n-3.20\n-1.5\n'-1+1\n' @x\n"


def test_names_are_escaped_for_latex(folder):
    (path,) = folder.glob("tables/*-ranking.tex")
    latex = path.read_text(encoding="utf-8")
    for escaped in (r"\textless{}b\textgreater{}", r"a\_b\%", r"\$x\$", r"\$\textbackslash{}no\{\$"):
        assert f"& {escaped} &" in latex
    assert not re.search(r"(?<!\\)[$_#]", latex)
    assert latex_text("[a]--*") == "{[}a{]}-{}-{*}"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_typesets_every_table_within_the_page(folder, tmp_path):
    row = (
        "Table V",
        "a long claim " * 9,
        "96.41%",
        "at least 96.03%",
        "does not hold",
        "the recipe and input",
    )
    wide = (
        "mine:a_method_with_a_long_name,first_option=1000,second_option=0.0001",
        *["93.47 to 96.35%"] * 11,
    )
    tall = [as_latex(Table(f"t{rows}", "T", ("Heading",) * 6, (row,) * rows)) for rows in (9, 25, 80)]
    tall += [
        as_latex(Table(f"w{rows}", "T", ("Patrol, 90th percentile (m)",) * 12, (wide,) * rows))
        for rows in (5, 60)
    ]
    tall.append(as_latex(Table("huge", "T", ("Group", "Lines"), (("G1", "line_123, " * 900 + "last"),))))
    assert not overruns([*tall, *(path.read_text("utf-8") for path in folder.glob("tables/*.tex"))], tmp_path)
    if shutil.which("pdftotext"):
        text = subprocess.check_output(["pdftotext", "-raw", "paper.pdf", "-"], cwd=tmp_path, text=True)
        assert [text.count(cell) for cell in ("96.41%", "0.0001", "123,")] == [9 + 25 + 80, 5 + 60, 900]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("pmubench run /home/ann/Master.dss --out=/tmp/out/", "pmubench run Master.dss --out=out"),
        ("pmubench run '/home/Ann Lee/my feeder.dss' --seed 0", "pmubench run 'my feeder.dss' --seed 0"),
        ("/srv/mine.py:place,weights=/srv/w.npy,n=3", "mine.py:place,weights=w.npy,n=3"),
        (r"C:\Users\ann\a.dss, D:/data/b.dss and \\nas\share\c.dss", "a.dss, b.dss and c.dss"),
        ('File "/usr/lib/x.py", line 3 (file:///home/ann/y.py) at:/a/z', 'File "x.py", line 3 (y.py) at:z'),
        ("a\x1b[2Jb\x00\x9b\u202ec\n/home/ann/d", "a [2Jb   c d"),
    ],
)
def test_an_absolute_path_is_cut_to_its_last_part(text, shown):
    assert plain_text(text) == shown


def test_other_slashes_stay():
    text = "36 / 11,904 km/s build/out ../a/b ./c </b> https://example.org/a/b and/or (a)/(b)"
    assert plain_text(text) == text


def test_no_file_holds_a_folder_or_a_control_character_of_the_results(tmp_path):
    """Every name and message of the results gets both."""

    def name(last):
        return f"/home/secret/folders/that/go/on/{last}\x1b\x07"

    feeder = made_up.drawing([name(bus) for bus in "sabc"], lines=[name(line) for line in "xyz"])
    names = {key: name(key) for key in ("feeder", "locator", "conditions")}
    runs = [made_up.run(feeder, name(method), detailed=True).model_copy(update=names) for method in "mno"]
    placement = replace(runs[0].placement, note=name("note"), settings={"file": name("weights")})
    runs[0] = runs[0].model_copy(update={"placement": placement})
    failure = Failure(**names, method=name("method"), seed=1, message=f"No file '{name('message')}'")
    provenance = made_up.PROVENANCE.model_copy(update={"command": f"pmubench run {name('Master.dss')}"})
    results = made_up.results(feeder, runs, failures=[failure]).model_copy(update={"provenance": provenance})
    write_report(results, tmp_path / "out")
    for path in filter(Path.is_file, (tmp_path / "out").rglob("*")):
        text = path.name + path.read_text(encoding="utf-8")
        assert not re.search("home|secret|[\x1b\x07]", text), path
    assert "pmubench run Master.dss" in (tmp_path / "out/report.md").read_text(encoding="utf-8")


def test_a_name_cannot_lead_a_file_out_of_the_folder(folder):
    assert list(folder.parent.iterdir()) == [folder]
    assert all(re.fullmatch(r"[a-z0-9-]+\.(svg|csv|tex)", path.name) for path in folder.glob("*/*"))


@given(st.text("a1 \\`*_{}[]<>()#+-.!|~$&=:;@/", min_size=1).map(plain_text).map(str.strip).filter(bool))
@example("1. a")
@example("- a")
@example("---")
@example("a/b https://c")
@example("a__b__c_")
def test_markdown_shows_any_text_as_it_is(text):
    document = Document("t")
    document.heading(text)
    document.paragraph(text)
    document.paragraph("x", lead=text)
    document.bullets([text])
    document.table("t", "t", [{text: text}])
    page = Parsed(GITHUB.render(as_markdown(document)))
    shown = [line for line in page.text.splitlines() if line]
    assert shown == ["t", text, text, f"{text} x", text, "t.", text, text, "CSV."]
    assert GITHUB.render(as_markdown(document)).count("<a ") == 1
    assert page.tags - {"span"} == {
        "a",
        "h1",
        "h2",
        "p",
        "strong",
        "sub",
        "ul",
        "li",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
