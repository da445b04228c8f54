"""Fixed sensors, locators against each other, the validation split and sweeps, on a nine-line feeder."""

import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

import pmubench as pb
from cases.study import outsiders
from cases.study.outsiders import Nearest
from pmubench.evaluation.sweeps import sweeps
from pmubench.locators import LOCATORS, build_locator
from pmubench.placement import limits
from pmubench.simulation import draw_events
from pmubench.study import baseline, simulating
from pmubench.study.algorithms import Algorithm, distinct_algorithms
from pmubench.study.results import write_results
from pmubench.study.summary import summary

NEAREST = "cases.study.outsiders:Nearest"
ENDS = ["a2", "b2", "c2"]


class Memorising(Nearest):
    """Learns every fault that it is shown."""

    def fit(self, training):
        super().fit(training)
        more = {"features": self.features(training.validation.measurements)}
        more |= {"line": training.validation.faults.line, "type": training.validation.faults.fault_type}
        self.memory |= {key: np.concatenate([self.memory[key], value]) for key, value in more.items()}


class Weighted(Nearest):
    """Reads its file only when a sensor is lost."""

    def __init__(self, file):
        self.file = file

    def predict(self, measurements):
        if np.isnan(measurements.phasors).any():
            raise FileNotFoundError(self.file)
        return super().predict(measurements)


def pipeline():
    return make_pipeline(Normalizer(), KNeighborsClassifier())


@pytest.fixture
def results_of(star, few):
    def run(**settings):
        usual = {"feeders": [star], "conditions": [few], "locators": [Nearest], "stress": False}
        return pb.run_study(pb.Study(**usual | settings))

    return run


@pytest.fixture
def simulated(monkeypatch, empty_cache):
    """The part of each simulation that is made."""
    parts = []

    def draw(feeder, conditions, seed, part, *rest):
        parts.append(part)
        return draw_events(feeder, conditions, seed, part, *rest)

    monkeypatch.setattr(simulating, "draw_events", draw)
    return parts


def test_run_ranks_locators_on_fixed_sensors_and_compare_sets_one_against_another(command, star_file):
    options = "--conditions", "field", "--faults", 2000, "--no-stress", "--locator", f"takagi,{NEAREST}"
    done = command("run", star_file, "--buses", "c2,a2", "b2", *options, "--json")
    assert [(run["method"], run["buses"]) for run in done.json["runs"]] == [(None, ["sub", *ENDS])] * 2
    (ranking,) = done.json["rankings"]
    assert [(it["rank"], it["locator"]) for it in ranking["standings"]] == [(1, NEAREST), (2, "takagi")]
    assert re.search(r"^2 +takagi ", done.err, re.MULTILINE)
    takagi = done.json["runs"][0]
    assert takagi["relay"]["location"]["right"] == takagi["location"]["right"]
    assert command("compare", "pmubench-out", "--against", NEAREST).status == 1
    assert "no run of cnn" in command("compare", "pmubench-out", "--against", "cnn").err


def test_two_files_of_one_locator_each_are_compared_but_never_across_splits(command, results_of):
    for name, settings in {
        "good": {},
        "poor": {"locators": "takagi"},
        "tuned": {"split": "validation"},
    }.items():
        write_results(results_of(buses=ENDS, **settings), Path(f"{name}.json"))
    worse = command("compare", "good.json", "poor.json")
    assert (worse.status, "against Nearest: regression" in worse.out) == (1, True)
    assert command("compare", "good.json", "tuned.json").status == 2
    assert command("compare", "tuned.json", "tuned.json", "--split", "test").status == 2
    assert "validation faults" in command("compare", "tuned.json", "tuned.json", "--split", "validation").out


def test_no_folder_reaches_the_results_through_an_option_or_a_stress_row(results_of):
    results = results_of(buses=ENDS, locators=[(Weighted, {"file": "/home/ann/net.pt"})], stress=True)
    assert "/home/ann" not in results.model_dump_json(exclude={"provenance"})
    (run,) = results.runs
    assert run.locator == "Weighted,file=net.pt"
    assert "FileNotFoundError: net.pt" in [row.note for row in run.stress]


def test_a_method_beside_fixed_sensors_gets_as_many(results_of):
    (ranking,) = results_of(sensors="t1 hub", methods=outsiders.ends).rankings
    assert [(it.method, it.buses) for it in ranking.standings] == [
        ("ends", ["sub", "a2", "b2"]),
        (None, ["sub", "t1", "hub"]),
    ]


def test_without_a_budget_rival_methods_still_get_one_count(star):
    cells = pb.Study(
        feeders=[star], methods=["separability", takes_all_that_it_may], conditions="ideal"
    ).cells()
    counts = {len(cell.place().buses) for cell in cells}
    assert len(counts) == 1
    assert counts.pop() < len(star.candidates)


def takes_all_that_it_may(problem, budget, rng):
    return [*problem.required, *problem.candidates][:budget]


takes_all_that_it_may.chooses_count = True


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"buses": ENDS, "budget": 3}, "no method would use the budget"),
        ({"buses": ENDS, "forbid": "t1"}, "no method would use the forbid"),
        ({"budget": [3, 99]}, "budget of 99"),
        ({"training_size": [100, 1401]}, "from 10 to 1400"),
        ({"split": "train"}, "test, validation"),
        ({"locators": "cnn,epochs=[]"}, "Cannot read the option"),
        ({"locators": [(pipeline(), {"knn__k": [1]})]}, "no option knn__k.*kneighborsclassifier__leaf_size"),
    ],
)
def test_a_study_that_cannot_be_meant_is_refused_before_any_work(star, few, settings, words):
    with pytest.raises(pb.InputError, match=words):
        pb.Study.of(feeders=[star], conditions=[few], **settings).cells()


def test_a_locator_declines_with_its_reason_and_the_others_run(results_of):
    class Fussy(Nearest):
        def fit(self, training):
            raise pb.Declined("It needs a recloser.")

    results = results_of(buses=ENDS, locators=[Fussy, Nearest])
    assert [(it.locator, it.declined) for it in results.failures] == [("Fussy", True)]
    assert re.search("Fussy was skipped .* It needs a recloser", summary(results))
    assert [run.locator for run in results.runs] == ["Nearest"]


def test_the_validation_split_meets_no_test_fault_even_under_stress(results_of, simulated, star, few):
    results = results_of(methods=outsiders.ends, budget=3, split="validation", stress=True)
    (run,) = results.runs
    assert "test" not in simulated
    assert (run.split, results.rankings[0].split, len(run.stress) > 10) == ("validation", "validation", True)
    assert run.pairing.faults == simulating.faults_digest(draw_events(star, few, 0, "validation"))
    assert ("validation faults" in summary(results), "test" in summary(results)) == (True, False)


def test_no_locator_is_shown_the_validation_faults_that_score_it(star, few):
    tuned = pb.evaluate(star, ["t1"], Memorising, few, split="validation")
    assert tuned.location.accuracy < 0.6  # it would be 1 on faults that it had seen
    assert tuned.faults == {"train": 1400, "calibration": 300, "validation": 300}


def test_train_says_that_it_scored_validation_faults_from_a_feeder_or_a_file(command, star_file, simulated):
    source, rest = (
        (star_file, "--faults", 200),
        ("--buses", "a2", "--locator", NEAREST, "--split", "validation"),
    )
    assert "30 simulated validation faults" in command("train", *source, *rest).out
    assert "test" not in simulated
    command("simulate", *source, "--out", "events.h5")
    faults = command("train", "events.h5", *rest, "--json").json["faults"]
    assert faults == {"train": 110, "calibration": 30, "validation": 30}


def test_training_sizes_share_one_simulation_one_placement_and_their_test_faults(results_of, simulated):
    calls = []

    def counted(problem, budget, rng):
        calls.append(budget)
        return outsiders.ends(problem, budget, rng)

    results = results_of(methods=counted, budget=4, training_size=[20, 1400])
    small, large = results.runs
    assert (calls, sorted(simulated)) == ([4], ["test", "train", "validation"])
    assert (small.faults["train"], large.faults["train"]) == (20, 1400)
    assert small.pairing.faults == large.pairing.faults
    assert small.location.accuracy + 0.1 < large.location.accuracy
    assert "rank" not in summary(results)
    assert (small.training_size, large.training_size) == (20, None)  # the whole part is no limit
    assert re.search(r"4 +1400 ", summary(results))
    (sweep,) = sweeps(results.rankings)
    assert [list(curve) for curve in sweep.curves.values()] == [[20, 1400]]


def test_rankings_and_baselines_stay_apart_by_budget(results_of, tmp_path):
    results = results_of(methods=[outsiders.ends, outsiders.lucky_dip], budget=[2, 4])
    assert [(it.budget, [row.pmus for row in it.standings]) for it in results.rankings] == [
        (2, [2, 2]),
        (4, [4, 4]),
    ]
    path, (two, _, four, _) = tmp_path / "baseline.json", results.runs
    baseline.save_baseline(path, [four])
    assert baseline.change(baseline.read_baseline(path), two).regressed
    baseline.save_baseline(path, [two])
    assert not any(baseline.change(baseline.read_baseline(path), run).moved for run in (two, four))


@pytest.mark.parametrize("split", ["test", "validation"])
def test_a_pipelines_parameter_is_swept_with_a_warning_on_test_faults(results_of, split):
    given = pipeline()
    grid = {"kneighborsclassifier__n_neighbors": [1, 900]}
    results = results_of(buses=ENDS, locators=[(given, grid)], split=split)
    few_neighbours, many = results.runs
    assert many.locator == "Pipeline,kneighborsclassifier__n_neighbors=900"
    assert few_neighbours.location.accuracy > many.location.accuracy + 0.1
    assert given[-1].n_neighbors == 5
    assert ("--split validation" in summary(results)) == (split == "test")


def test_a_function_that_makes_a_pipeline_takes_its_parameters_too():
    assert build_locator(pipeline, normalizer__norm="l1").classifier[0].norm == "l1"


def test_square_brackets_sweep_options_and_only_in_a_study():
    swept = distinct_algorithms(LOCATORS, ["cnn,epochs=[5, 10],recipe=['fast',paper],takagi"])
    assert {it.label for it in swept} == {
        "takagi",
        *(f"cnn,epochs={epochs},recipe={recipe}" for epochs in (5, 10) for recipe in ("fast", "paper")),
    }
    with pytest.raises(pb.InputError, match="Only a study can sweep"):
        Algorithm.of(LOCATORS, "cnn,epochs=[5,10]")


def test_a_study_file_sweeps_and_keeps_its_single_budget(tmp_path):
    for budget, expected in (("5", {5}), ("[3, 4]", {3, 4})):
        text = f'feeders = "ieee34"\nbudget = {budget}\ntraining_size = [50, 99]\nsplit = "Validation"'
        (tmp_path / "study.toml").write_text(text)
        cells = pb.Study.of(tmp_path / "study.toml").cells()
        assert {cell.budget for cell in cells} == expected
        assert {(cell.training_size, cell.split) for cell in cells} == {
            (50, "validation"),
            (99, "validation"),
        }


def test_a_study_may_name_a_task_for_its_feeder(tmp_path):
    (tmp_path / "study.toml").write_text('feeders = "ieee34-ideal-v1"\nsplit = "validation"')
    for study in (
        pb.Study.of(tmp_path / "study.toml"),
        pb.Study(feeders="ieee34-ideal-v1", split="validation"),
    ):
        (cell,) = study.cells()
        assert (cell.task.name, cell.conditions.name, cell.split) == (
            "ieee34-ideal-v1",
            "ideal",
            "validation",
        )


def test_on_a_large_feeder_the_svm_runs_only_when_it_is_named(star, monkeypatch):
    monkeypatch.setattr(limits, "_LINES_BY_DEFAULT", 5)
    _, by_default = pb.Study(feeders=[star]).cells()
    with pytest.raises(pb.Declined, match="too large for fsnr-svm to run by default"):
        by_default.place()
    assert not pb.Study(feeders=[star], methods="fsnr-svm").cells()[0].declined
