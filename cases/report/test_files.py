"""`pmubench report`, and the files that it reads and writes."""

import csv
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from cases.report import made_up
from cases.report.reading import (
    TOY,
    contents,
    report,
)
from pmubench.report import write_report
from pmubench.report.document import Table
from pmubench.report.folder import write_files
from pmubench.report.formats.latex import as_latex
from pmubench.report.plotting.bus_positions import sensor_positions
from pmubench.study.results import write_results

RESULTS = made_up.results(TOY, [made_up.run(TOY, "good", 0.95), made_up.run(TOY, "poor", 0.8)])


def report_in_new_process(results, out, **environment):
    """Returns the heavy modules that it loaded."""
    code = (
        "import sys; from pmubench.report import write_report; write_report(*sys.argv[1:], pdf=True);"
        "print(*{'matplotlib', 'torch', 'sklearn', 'numba', 'opendssdirect'} & sys.modules.keys())"
    )
    command = [sys.executable, "-c", code, results, out]
    return subprocess.check_output(command, env=os.environ | environment, text=True).split()


@pytest.fixture
def results(tmp_path):
    write_results(RESULTS, tmp_path / "results.json")
    return tmp_path / "results.json"


def test_the_command_writes_every_format_and_leaves_the_results_alone(results, tmp_path):
    before = results.read_bytes()
    assert report(results, "--out", tmp_path, "--pdf") == 0
    files = contents(tmp_path)
    links = re.findall(r"!\[.*\]\((.*)\)", files["report.md"].decode())
    assert len(links) == files["report.html"].count(b"<svg ") == 3
    assert all(files[link].startswith(b"<svg") for link in links)
    assert all(files[link.replace(".svg", ".pdf")].startswith(b"%PDF") for link in links)
    assert rb"& good & 95.00\% &" in files["tables/toy-model-based-field-ranking.tex"]
    runs = csv.DictReader(files["tables/runs.csv"].decode().splitlines())
    assert {run["method"]: float(run["location_accuracy"]) for run in runs} == {"good": 0.95, "poor": 0.8}
    assert files["results.json"] == before


def test_the_page_loads_nothing_links_every_table_and_figure_and_no_id_is_repeated(tmp_path):
    write_report(RESULTS, tmp_path)
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    ids = re.findall(r' id="([^"]*)"', html)
    references = re.findall(r'(?:href="|src="|url\()([^")]*)', html)
    linked = {name for name in references if not name.startswith("#")}
    assert set(references) - linked <= {f"#{name}" for name in ids}
    assert linked <= contents(tmp_path).keys()
    assert linked >= {name for name in contents(tmp_path) if name.endswith((".tex", ".svg"))}
    assert len(set(ids)) == len(ids)
    assert not re.search("<script|<link|@import| src=", html)


def test_another_process_writes_the_same_bytes_and_a_repeat_loads_nothing_heavy(results, tmp_path):
    write_report(RESULTS, tmp_path / "here", pdf=True)
    settings = tmp_path / "matplotlibrc"
    settings.write_text("text.usetex: True\naxes.facecolor: black\n")
    environment = {"PMUBENCH_CACHE": str(tmp_path / "empty"), "MATPLOTLIBRC": str(settings)}
    assert report_in_new_process(results, tmp_path / "there", **environment) == ["matplotlib"]
    assert report_in_new_process(results, tmp_path / "again", **environment) == []
    assert contents(tmp_path / "here") == contents(tmp_path / "there") == contents(tmp_path / "again")


def test_changed_results_never_get_a_cached_figure(tmp_path):
    write_report(RESULTS, tmp_path)
    write_report(made_up.results(TOY, [made_up.run(TOY, "good", 0.95, buses="sabc")]), tmp_path)
    svg = (tmp_path / "figures/toy-model-based-field-map.svg").read_text(encoding="utf-8")
    assert set(re.findall(r"font-weight: 700[^>]*>(\w)<", svg)) == set("sabc")


def test_the_map_draws_every_kind_of_sensor_and_one_on_a_line_near_its_upstream_end(tmp_path):
    sensors = ["s", "e", "recloser@l1", "meter@c", "fci@l2"]
    write_report(made_up.results(TOY, [made_up.run(TOY, buses=sensors)]), tmp_path)
    svg = (tmp_path / "figures/toy-model-based-field-map.svg").read_text(encoding="utf-8")
    assert {"s", "e", "l1", "c", "l2", "recloser", "meter", "fault indicator"} <= set(
        re.findall(r">([^<>]+)</text>", svg)
    )
    assert "toy: 5 sensors" in (tmp_path / "report.md").read_text(encoding="utf-8")
    written_backwards = TOY.lines[0].model_copy(update={"bus1": TOY.lines[0].bus2, "bus2": "s"})
    drawing = TOY.model_copy(update={"lines": [written_backwards]})
    at = {"s": (0, 0), written_backwards.bus1: (8, 4)}
    assert sensor_positions(drawing, ["recloser@l1"], at) == {"recloser@l1": (2, 1)}


def test_a_hundred_runs_fit_in_a_file_that_can_be_committed(tmp_path):
    feeder = made_up.drawing([f"bus{number}" for number in range(119)])
    runs = [
        made_up.run(feeder, f"method-{method}", 0.97 - method / 100, seed=seed, faults=12_000, detailed=True)
        for method in range(9)
        for seed in range(3)
    ]
    write_report(made_up.results(feeder, runs), tmp_path)
    assert 4 * max(map(len, contents(tmp_path).values())) < 1.5e6  # two feeders under both conditions


def test_no_data_file_is_cut_and_the_page_says_where_it_is_abridged(tmp_path):
    feeder = made_up.drawing([f"bus{number}" for number in range(301)])
    names = [line.name for line in feeder.lines]
    groups = [names[:50], *(names[start : start + 2] for start in range(50, 240, 2))]
    runs = [made_up.run(feeder, accuracy=0.7, seed=seed, detailed=True) for seed in range(14)]
    placement = replace(runs[0].placement, settings={f"key{number}": number for number in range(20)})
    runs[0] = runs[0].model_copy(update={"indistinguishable": groups, "placement": placement})
    write_report(made_up.results(feeder, runs), tmp_path)
    texts = {name: content.decode() for name, content in contents(tmp_path).items()}

    def rows(table):
        return list(csv.DictReader(texts[f"tables/toy-model-based-field-{table}.csv"].splitlines()))

    assert [re.split(", | and ", row["Lines"]) for row in rows("groups")] == groups
    assert sum(int(row["Faults"]) for row in rows("mistakes")) == 300
    assert len(re.findall(r"\nG\d", texts["tables/toy-model-based-field-groups.tex"])) == 96
    assert not [name for name in texts if name.startswith("tables/") and re.search(r"\d more", texts[name])]
    for page in (texts["report.md"], texts["report.html"]):
        assert re.findall(r"(?:\| |<td[^>]*>)(G\d+)", page) == [f"G{number}" for number in range(1, 16)]
        assert "Abridged here; the CSV and LaTeX files have all 96 rows in full." in page


def test_a_few_long_rows_may_break_across_latex_pages():
    def latex(cell):
        return as_latex(Table("t", "T", ("Name", "Prose"), (("a", cell),) * 12))

    assert r"\begin{table}" in latex("word " * 8)
    assert r"\begin{longtable}" in latex("word " * 80)


def test_a_file_from_which_a_run_was_taken_out_is_ranked_afresh(tmp_path):
    write_results(RESULTS.model_copy(update={"runs": RESULTS.runs[1:]}), tmp_path / "results.json")
    write_report(tmp_path / "results.json", tmp_path)
    assert "Buses by poor" in (tmp_path / "report.md").read_text(encoding="utf-8")


class TestTheUsersFiles:
    def test_those_of_other_names_stay_and_the_earlier_reports_go(self, tmp_path):
        write_files({"report.md": b"1", "figures/old.svg": b"1", "tables/edited.tex": b"1"}, tmp_path)
        own = {"notes.txt": b"a", "figures/mine.svg": b"b", "tables/edited.tex": b"c"}
        for name, content in own.items():
            (tmp_path / name).write_bytes(content)
        write_files({"report.md": b"2"}, tmp_path)
        found = contents(tmp_path)
        del found[".pmubench-report.json"]
        assert found == own | {"report.md": b"2"}

    def test_one_in_the_way_is_renamed_and_the_user_is_told(self, tmp_path, capsys):
        for text in (b"my thesis", b"my edit"):
            (tmp_path / "report.md").write_bytes(text)
            write_files({"report.md": b"generated"}, tmp_path)
        found = contents(tmp_path)
        assert (found["report.kept-1.md"], found["report.kept-2.md"]) == (b"my thesis", b"my edit")
        assert found["report.md"] == b"generated"
        assert "kept as report.kept-2.md" in capsys.readouterr().err

    def test_line_endings_that_git_changed_are_not_an_edit(self, tmp_path):
        write_files({"report.md": b"1\n"}, tmp_path)
        (tmp_path / "report.md").write_bytes(b"1\r\n")
        write_files({"report.md": b"2\n"}, tmp_path)
        assert not list(tmp_path.glob("*kept*"))

    def test_a_file_given_as_the_folder_is_refused(self, results, capsys):
        before = results.read_bytes()
        assert report(results, "--out", results) == 2
        assert "is a file" in capsys.readouterr().err
        assert results.read_bytes() == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read"),
        ('{"format": 1, "runs": [', "cut short"),
        ("[1, 2]", "is not a results file"),
        ('{"format": 99}', "Upgrade"),
        ('{"benchmarks": [{"name": "x"}]}', "--benchmark-json"),
    ],
    ids=["missing", "truncated", "foreign", "newer", "benchmark"],
)
def test_a_bad_file_is_named_and_the_earlier_report_is_kept(results, tmp_path, capsys, content, message):
    out, bad = tmp_path / "out", tmp_path / "bad.json"
    write_files({"report.md": b"earlier"}, out)
    before = contents(out)
    if content is not None:
        bad.write_text(content)
    assert report(results, bad, "--out", out) == 2
    error = capsys.readouterr().err
    assert message in error
    assert "bad.json" in error
    assert contents(out) == before


def test_timings_go_from_the_fixture_through_pytest_benchmark_into_the_report(pytester, results, tmp_path):
    pytester.makeconftest((Path(__file__).parents[2] / "benchmark/conftest.py").read_text())
    pytester.makepyfile("""
        import os, time

        def nap():
            time.sleep(0.01)
            return os.environ["PMUBENCH_CACHE"]

        def test_pair(versus):
            caches = versus("napping", nap, nap, "dozing", target=1e9, baseline_scale=50)
            assert len({*caches, os.environ["PMUBENCH_CACHE"]}) == 3

        def test_plain(benchmark):
            benchmark.pedantic(nap)
    """)
    run = pytester.runpytest_subprocess("--benchmark-json", tmp_path / "timings.json")
    run.assert_outcomes(passed=2)
    run.stdout.fnmatch_lines(["napping *dozing *(scaled)*x, scaled *missed*"])
    info = json.loads((tmp_path / "timings.json").read_text())["benchmarks"][0]["extra_info"]
    assert info["ratio"] == pytest.approx(50 * info["baseline_seconds"] / info["seconds"])
    assert info["label"] == "scaled from a sample"

    assert report(results, tmp_path / "timings.json", "--out", tmp_path / "out") == 0
    text = made_up.unpadded((tmp_path / "out/report.md").read_text(encoding="utf-8"))
    assert "2 timings, none beside someone else's code. Targets met: 0 of 1." in text
    assert re.search(
        r"\| napping \| .* \| dozing \| .* \(scaled\) \| [\d.,]+x, scaled \| .* \| missed \|", text
    )
    assert "| test_plain |" in text
    assert "95.00%" in text
