"""Results and baseline files: those of format 1, what they keep private, and the regression gate."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import pmubench as pb
from cases.study import outsiders
from pmubench.evaluation.ranking import rank
from pmubench.evaluation.records import Failure, Pairing
from pmubench.placement import Placement
from pmubench.simulation import draw_events
from pmubench.study.baseline import Baseline, StoredRun, change, compare, read_baseline, save_baseline
from pmubench.study.provenance import provenance
from pmubench.study.results import Results, write_results
from pmubench.study.summary import summary

SAMPLES = Path(__file__).parents[1] / "cli" / "samples"
NAMES = {"feeder": "star", "locator": "model-based", "conditions": "field", "seed": 0}


def holds_all_of(new, old):
    if isinstance(old, dict):
        return all(key in new and holds_all_of(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds_all_of, new, old))
    return new == old


@pytest.fixture
def released():
    content = json.loads((SAMPLES / "results.json").read_text())
    assert content["format"] == 1
    return content


def test_results_of_format_1_open_whole_and_are_saved_as_format_2(released, tmp_path):
    results = pb.read_results(SAMPLES / "results.json")
    write_results(results, tmp_path / "results.json")
    assert holds_all_of(json.loads((tmp_path / "results.json").read_text()), released | {"format": 2})
    assert (results.runs[0].crew.patrol_mean_metres, results.rankings[0].clusters) == (None, None)
    assert rank(results.runs)[0].clusters == "faults"


@pytest.mark.parametrize(("budget", "apart"), [(5, True), (6, False)])
def test_a_printed_set_of_format_1_gets_back_the_budget_that_was_asked(released, tmp_path, budget, apart):
    (run,) = released["runs"]
    buses, note = list("abcdef"), "Table IV prints 6 buses for a budget of 5; kept as printed."
    printed = {"method": "printed", "buses": buses, "placement": {"buses": buses, "budget": 6, "note": note}}
    released["runs"] = [run | printed, run | {"placement": run["placement"] | {"budget": budget}}]
    (tmp_path / "results.json").write_text(json.dumps(released))
    assert [it.placement.over_budget for it in pb.read_results(tmp_path / "results.json").runs] == [
        apart,
        False,
    ]


def test_a_baseline_of_format_1_still_gates_and_keeps_its_entries(tmp_path):
    path = Path(shutil.copy(SAMPLES / "baseline.json", tmp_path))
    old, (run,) = json.loads(path.read_text()), pb.read_results(SAMPLES / "results.json").runs
    wrong = Pairing.of(run.pairing.faults, np.zeros(30, bool), run.correct("fault_type"))
    assert not change(read_baseline(path), run).regressed
    assert change(read_baseline(path), run.model_copy(update={"pairing": wrong})).regressed
    save_baseline(path, [run.model_copy(update={"trained_under": "ideal"})])
    saved = json.loads(path.read_text())
    assert (saved["format"], [it["trained_under"] for it in saved["runs"]]) == (2, [None, "ideal"])
    assert holds_all_of(saved["runs"][0], old["runs"][0])


def test_saving_a_baseline_does_not_replace_a_results_file(tmp_path):
    path = Path(shutil.copy(SAMPLES / "results.json", tmp_path))
    with pytest.raises(pb.InputError, match="no baseline"):
        save_baseline(path, pb.read_results(path).runs)
    assert path.read_bytes() == (SAMPLES / "results.json").read_bytes()


def test_results_carry_no_absolute_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    far = tmp_path.parent / "my files"
    typed = ["run", far / "Master.dss", f"--out={tmp_path}/a/b", "--require", f"@{far}/sites.txt"]
    typed += ["--method", f"mine:place,table={tmp_path}/costs.csv", "--scheduler", "tcp://127.0.0.1:8786"]
    monkeypatch.setattr(sys, "argv", [str(far / "pmubench"), *map(str, typed)])
    failed = Failure(
        **NAMES, method="mine:place", message=f"No such file: '{far}/costs.csv' (mine.py, line 3)"
    )
    results = Results(provenance=provenance(), failures=[failed])
    assert results.provenance.command == (
        "pmubench run Master.dss --out=a/b --require @sites.txt --method mine:place,table=costs.csv "
        "--scheduler tcp://127.0.0.1:8786"
    )
    assert results.failures[0].message == "No such file: 'costs.csv' (mine.py, line 3)"


@pytest.fixture(scope="module")
def run_with(star, few):
    """Runs of a locator that knows each test fault, and errs along its line by a share, on every nth."""
    faults = draw_events(star, few, 0, "test").faults

    def run(share, every=1):
        class Knowing:
            def fit(self, training):
                pass

            def predict(self, measurements):
                off = np.where(np.arange(len(faults)) % every == 0, share, 0.01)
                position = faults.position + np.where(faults.position < 0.5, off, -off)
                lines = np.eye(len(star.lines))[faults.line]
                return pb.Predictions(lines, faults.fault_type, position[:, None].repeat(len(star.lines), 1))

        plan = {"methods": outsiders.ends, "locators": Knowing, "budget": 3, "stress": False}
        return pb.run_study(pb.Study(feeders=[star], conditions=[few], **plan)).runs[0]

    return run


def baseline_of(*runs, failures=()):
    return Baseline(runs=map(StoredRun.model_validate, runs), failures=failures)


def regressed(old, new, *minimum_drop):
    shifts = change(baseline_of(old), new, *minimum_drop).shifts
    return {figure for figure, shift in shifts.items() if shift.regressed}


def test_the_right_line_at_the_wrong_place_is_a_regression(run_with):
    near, far = run_with(0.01), run_with(0.1)
    assert near.location.accuracy == far.location.accuracy == 1
    figures = {"median_metres", "p95_metres", "patrol_mean_metres", "patrol_p90_metres"}
    assert regressed(near, far) == {f"crew.{figure}" for figure in figures}
    assert "crew.median_metres: 20.0 -> 200.0 (+180.0 m" in str(change(baseline_of(near), far))
    assert regressed(far, near) == regressed(near, far, 1.0) == set()


def test_a_distance_must_grow_by_much_and_on_more_than_a_few_faults(run_with):
    near, unlucky = run_with(0.01), run_with(0.5, every=150)
    assert unlucky.crew.patrol_mean_metres > 1.1 * near.crew.patrol_mean_metres
    assert regressed(near, unlucky) == regressed(near, run_with(0.0108)) == set()


def test_results_of_format_1_gate_the_distances_that_they_have():
    (old,) = pb.read_results(SAMPLES / "results.json").runs
    crew = old.crew.model_copy(
        update={"median_metres": 2 * old.crew.median_metres, "patrol_mean_metres": 9e9}
    )
    assert regressed(old, old.model_copy(update={"crew": crew})) == {"crew.median_metres"}


@pytest.mark.parametrize("renamed", [{"method": "another"}, {"seed": 1}, {"trained_under": "ideal"}], ids=str)
def test_compare_fails_a_run_that_has_no_entry(command, released, renamed):
    Path("old.json").write_text(json.dumps(released))
    released["runs"].append(released["runs"][0] | renamed)
    Path("new.json").write_text(json.dumps(released))
    done = command("compare", "old.json", "new.json")
    assert (done.status, "no entry" in done.out) == (1, True)
    assert command("compare", "new.json", "old.json").status == 0


@pytest.mark.parametrize(
    ("declined", "stored", "passes"), [(True, True, True), (True, False, False), (False, True, False)]
)
def test_a_cell_without_a_run_passes_only_by_declining_again(declined, stored, passes):
    (run,) = pb.read_results(SAMPLES / "results.json").runs
    failures = [Failure(**NAMES, method="another", message="No.", declined=declined)]
    old, new = baseline_of(run, failures=failures * stored), baseline_of(run, failures=failures)
    assert compare(old, new).regressed != passes


def test_the_summary_gives_patrol_and_shows_a_placement_over_budget_apart(run_with):
    run = run_with(0.01)
    six = run.model_copy(update={"method": "six", "placement": Placement(buses=tuple("abcdef"), budget=5)})
    within, over = summary(Results(provenance=provenance(), rankings=rank([six, run]))).split("\n\n")
    assert f" {run.crew.patrol_mean_metres:.0f} m " in within
    assert ("six" in within, over.startswith("Over budget"), "six" in over) == (False, True, True)
