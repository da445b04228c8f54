"""Evaluations, targets, study files, rankings and baselines, on a nine-line feeder."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

import pmubench as pb
from cases.study import outsiders
from cases.study.outsiders import Nearest
from pmubench.locators import Verdict
from pmubench.placement import METHODS
from pmubench.simulation import draw_events
from pmubench.study import baseline, evaluating, simulating, training
from pmubench.study.algorithms import distinct_algorithms
from pmubench.study.results import write_results

ENDS = ["a2", "b2", "c2"]


def study(feeder, conditions, *methods, **settings):
    usual = {"locators": [Nearest], "budget": 3, "stress": False}
    return pb.Study(feeders=[feeder], conditions=[conditions], methods=methods, **usual | settings)


def scores(results):
    return baseline.Baseline.model_validate(results)


def test_every_placement_meets_the_same_faults_and_better_buses_score_higher(star, few):
    good, bad = (pb.evaluate(star, buses, Nearest, few) for buses in (ENDS, ["t1"]))
    assert (
        good.pairing.faults == bad.pairing.faults != pb.evaluate(star, ENDS, Nearest, few, 1).pairing.faults
    )
    assert good.location.accuracy > 0.8 > 0.6 > bad.location.accuracy
    assert good.faults == {"train": 1400, "validation": 300, "test": 300}
    assert good.correct().sum() == good.location.right == sum(rate.right for rate in good.by_type.values())


def test_the_order_of_buses_changes_no_figure(star, few):
    forest = ExtraTreesClassifier(10)
    one, other = (pb.evaluate(star, buses, forest, few) for buses in (ENDS, ENDS[::-1]))
    assert one.location == other.location
    assert one.location.accuracy > 0.6
    assert one.buses == other.buses == ["sub", *ENDS]


def test_a_scikit_learn_class_serves_as_a_locator_by_name(star, few):
    result = pb.evaluate(star, ENDS, "sklearn.neighbors:KNeighborsClassifier,n_neighbors=1", few)
    assert result.location.accuracy > 0.5


def test_a_record_that_the_locator_declines_counts_as_wrong(star, few):
    class Shy(Nearest):
        def predict(self, measurements):
            verdicts = np.resize(list(Verdict), len(measurements))
            return replace(super().predict(measurements), verdicts=verdicts)

    shy, bold = (pb.evaluate(star, ENDS, locator, few) for locator in (Shy, Nearest))
    assert shy.crew.unanswered == 200
    for what in ("line", "fault_type"):
        assert (shy.correct(what) == bold.correct(what) & (np.arange(300) % 3 == 0)).all()


def test_unsolved_faults_are_counted_in_the_results(star, few, empty_cache, monkeypatch):
    draw = simulating.draw_events

    def two_fail(*arguments):
        drawn = draw(*arguments)
        rest = {"faults": drawn.faults[2:], "point": drawn.point[2:], "during": drawn.during[2:]}
        return replace(drawn, unsolved=drawn.faults[:2], **rest)

    monkeypatch.setattr(simulating, "draw_events", two_fail)
    result = pb.evaluate(star, ENDS, Nearest, few)
    assert (result.unsolved, result.location.total) == ({"train": 2, "validation": 2, "test": 2}, 298)


@pytest.fixture
def fits(monkeypatch):
    """The conditions of each training of `Nearest`."""
    seen, fit = [], Nearest.fit
    monkeypatch.setattr(Nearest, "fit", lambda self, given: seen.append(given.conditions) or fit(self, given))
    return seen


def test_one_placement_and_training_serve_all_the_test_conditions(star, few, fits):
    noisy, calls = few.changed(noise=0.2), []

    def ends(problem, budget, rng):
        calls.append(problem.conditions.noise)
        return outsiders.ends(problem, budget, rng)

    results = pb.run_study(study(star, few, ends, budget=4, test_conditions=[few, noisy]))
    assert (calls, fits) == ([few.noise], [few])
    usual, harder = results.runs
    assert [(run.trained_under, run.conditions) for run in results.runs] == [
        (None, "field"),
        ("field", "field (2)"),
    ]
    assert results.conditions["field (2)"]["noise"] == 0.2
    assert usual.location == pb.evaluate(star, ENDS, Nearest, few).location
    assert harder.location == pb.evaluate(star, ENDS, Nearest, few, test_conditions=noisy).location
    assert harder.location.accuracy < usual.location.accuracy - 0.1


def test_a_test_that_fails_costs_only_its_own_cell(star, few):
    class Delicate(Nearest):
        def predict(self, measurements):
            assert measurements.frame_counts.min() == 15, "too short"
            return super().predict(measurements)

    short = few.changed(name="short", cycles=(3, 3))
    results = pb.run_study(
        study(star, few, outsiders.ends, locators=[Delicate], test_conditions=[short, few])
    )
    assert [(failed.trained_under, failed.conditions) for failed in results.failures] == [("field", "short")]
    assert [run.conditions for run in results.runs] == ["field"]


def test_the_stress_table_under_utility_adds_short_faults_and_the_earth_return(star):
    utility = pb.load_conditions("utility").changed(faults=2000)
    rows = {row.label: row for row in pb.evaluate(star, ENDS, Nearest, utility, stress=True).stress}
    assert all(row.location for row in rows.values())
    assert {"3-cycle faults", "earth return up to 30% off", "300 ohm faults", "PMU a2 lost"} < set(rows)
    short = pb.evaluate(
        star, ENDS, Nearest, utility, test_conditions=utility.changed(cycles=(2, 2), faults=667)
    )
    assert rows["2-cycle faults"].location.right == short.location.right
    assert rows["2-cycle faults"].location.total == short.location.total


def test_the_stress_table_changes_one_thing_a_row_without_retraining(star, few, fits):
    rows = pb.evaluate(star, ENDS, Nearest, few, stress=True).stress
    accuracy = {(row.kind, row.value): row.location.accuracy for row in rows}
    assert (len(fits), len(rows)) == (1, 16)
    assert [value for kind, value in accuracy if kind == "lost PMU"] == ["sub", *ENDS]
    assert {("load", 1.3), ("impedance", 0.1), ("resistance", 10), ("noise", 0.0001)} < set(accuracy)
    assert accuracy["noise", 0.001] == accuracy["unchanged", None]
    assert accuracy["lost PMU", "a2"] < accuracy["unchanged", None] - 0.1
    model = pb.train(star, ENDS, Nearest, few)
    faint = draw_events(star, few.changed(r_fault=(300, 300), faults=667), 0, "test")
    by_hand = model.locator.predict(faint.measure(model.buses)).line == faint.faults.line
    assert accuracy["resistance", 300] == by_hand.mean() < accuracy["unchanged", None]


def test_a_target_finds_the_fewest_pmus_without_touching_test_faults(star, few, monkeypatch):
    def no_test_faults(feeder, conditions, seed, part, buses):
        assert part != "test"
        return simulating.cached_events(feeder, conditions, seed, part, buses)

    for module in (evaluating, training):
        monkeypatch.setattr(module, "cached_events", no_test_faults)
    (cell,) = study(star, few, outsiders.ends, budget=None, target=0.75).cells()
    placement = cell.place()
    found = placement.target
    assert found.reached
    assert len(placement.buses) == found.pmus
    assert found.curve[found.pmus - 1] < 0.75 <= found.curve[found.pmus]


def test_an_unreachable_target_gives_the_best_there_is(star, few):
    (cell,) = study(star, few, outsiders.ends, target=1.0).cells()
    found = cell.place().target
    assert (found.reached, found.pmus) == (False, 3)


def test_a_method_that_raises_fails_only_its_own_row(star, few):
    results = pb.run_study(study(star, few, outsiders.raises, "published-fs-svm", outsiders.ends))
    assert [run.method for run in results.runs] == ["ends"]
    raised, declined = results.failures
    assert "ZeroDivisionError" in raised.message
    assert "outsiders.py, line" in raised.message
    assert (raised.declined, declined.declined) == (False, True)


def test_a_ranking_shows_ties_as_ties_and_how_stable_the_buses_are(star, few):
    def twin(problem, budget, rng):
        return outsiders.ends(problem, budget, rng)[::-1]

    methods = outsiders.huddles, twin, outsiders.ends, outsiders.lucky_dip
    (ranking,) = pb.run_study(study(star, few, *methods, seeds=range(5))).rankings
    by_name = {standing.method: standing for standing in ranking.standings}
    assert (ranking.seeds, ranking.faults) == ([0, 1, 2, 3, 4], 1500)
    assert by_name["ends"].rank == by_name["twin"].rank == 1
    assert "twin" in by_name["ends"].ties
    assert by_name["huddles"].rank >= 3
    assert by_name["huddles"].behind_interval[0] > 0
    assert by_name["ends"].stability == 1 > by_name["lucky_dip"].stability


def test_a_study_file_takes_paths_from_its_own_folder_and_yields_to_options(star_file, tmp_path):
    (tmp_path / "star.dss").write_bytes(star_file.read_bytes())
    (tmp_path / "noisy.toml").write_text("noise = 0.01")
    (tmp_path / "study.toml").write_text(
        'feeders = "star.dss"\nmethods = ["random", "fsnr-svm,C=5,gamma=2"]\n'
        'conditions = ["ideal", "noisy.toml"]\nseeds = [1, 2]\nbudget = 3\n'
        'test_conditions = ["utility", "noisy.toml"]'
    )
    cells = pb.Study.of(tmp_path / "study.toml", seeds=[0], budget=None).cells()
    assert {(cell.seed, cell.budget) for cell in cells} == {(0, 3)}
    assert [(cell.conditions.name, cell.method.label, cell.names["conditions"]) for cell in cells] == [
        (conditions, method, tested)
        for conditions in ("ideal", "noisy")
        for method in ("random", "fsnr-svm,C=5,gamma=2")
        for tested in ("utility", "noisy")
    ]


def test_a_repeated_option_is_refused():
    with pytest.raises(pb.InputError, match="C is given twice, as 5 and as 6"):
        distinct_algorithms(METHODS, ["fsnr-svm,C=5,C=6"])


def test_required_and_forbidden_buses_are_written_like_sensors(star, few):
    (cell,) = study(star, few, "random", require="PMU@a2, b2", forbid=["pmu@c2 meter@c1"]).cells()
    assert cell.problem().required == ("sub", "a2", "b2")
    assert {"c1", "c2"} & set(cell.problem().candidates) == {"c1"}
    with pytest.raises(pb.InputError, match="PMUs only, so recloser@a1 cannot be required"):
        study(star, few, "random", require="recloser@a1").cells()


def test_options_are_typed_and_a_comma_may_also_separate_methods():
    svm, random = distinct_algorithms(METHODS, ["FSNR-SVM, gamma=1e3, C=5,random", "random"])
    assert (svm.name, svm.options, random.label) == ("fsnr-svm", {"gamma": 1000.0, "C": 5}, "random")
    with pytest.raises(pb.InputError, match=r"C=0\.5"):
        distinct_algorithms(METHODS, ["fsnr-svm,C=0,5"])


@pytest.fixture(scope="module")
def earlier(star, few):
    return pb.run_study(study(star, few.changed(faults=10_000), outsiders.ends))


def test_results_survive_their_file(earlier, tmp_path):
    write_results(earlier, tmp_path / "results.json")
    assert pb.read_results(tmp_path / "results.json") == earlier


@pytest.mark.parametrize(
    ("every", "minimum", "caught"),
    [(40, 0.01, True), (125, 0.01, False), (125, 0, True), (500, 0, False)],
    ids=["two points", "significant but small", "small, with no minimum", "not significant"],
)
def test_a_drop_regresses_only_if_significant_and_large(
    star, few, earlier, monkeypatch, every, minimum, caught
):
    predict = Nearest.predict

    def worse(self, measurements):
        answers = predict(self, measurements)
        answers.line_probabilities[::every] = np.eye(len(star.lines))[star.lines.index("spur")]
        return answers

    monkeypatch.setattr(Nearest, "predict", worse)
    later = pb.run_study(study(star, few.changed(faults=10_000), outsiders.ends))
    assert 0 < earlier.runs[0].location.accuracy - later.runs[0].location.accuracy <= 0.025
    assert baseline.compare(scores(earlier), scores(later), minimum).regressed == caught
    assert not baseline.compare(scores(later), scores(earlier), minimum).regressed


def test_runs_that_met_different_faults_are_not_paired(star, few, earlier):
    for other in (study(star, few, outsiders.ends), study(star, few, outsiders.ends, seeds=[1])):
        with pytest.raises(pb.InputError, match="different faults"):
            baseline.compare(scores(earlier), scores(pb.run_study(other)))


def test_round_off_in_the_phasors_raises_no_alarm(star, few, tmp_path, monkeypatch):
    methods = "separability", "fsnr-svm", "fsnr-correlation"
    plan = study(star, few, *methods, locators=["model-based"])
    exact, draw = pb.run_study(plan), simulating.draw_events

    def disturbed(*arguments):
        drawn = draw(*arguments)
        return replace(
            drawn, during=drawn.during * np.random.default_rng(0).normal(1, 1e-14, drawn.during.shape)
        )

    monkeypatch.setenv("PMUBENCH_CACHE", str(tmp_path))
    monkeypatch.setattr(simulating, "draw_events", disturbed)
    found = baseline.compare(scores(exact), scores(pb.run_study(plan)))
    assert len(found.changes) == len(methods)
    assert not any(change.regressed or change.added for change in found.changes)


def test_saving_some_runs_keeps_a_baselines_others(star, few, earlier, tmp_path):
    baseline.save_baseline(tmp_path / "baseline.json", earlier.runs)
    baseline.save_baseline(tmp_path / "baseline.json", pb.run_study(study(star, few, outsiders.huddles)).runs)
    assert [run.method for run in baseline.read_baseline(tmp_path / "baseline.json").runs] == [
        "ends",
        "huddles",
    ]
