"""Rankings of invented methods whose true accuracies are known."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest, bootstrap, norm, ttest_rel

import pmubench as pb
from pmubench.evaluation.ranking import rank
from pmubench.evaluation.records import Pairing, TaskStamp
from pmubench.evaluation.statistics import PROCEDURE, Sample, interval_in_words, mcnemar
from pmubench.evaluation.sweeps import sweeps
from pmubench.placement import Placement

ROOT = Path(__file__).parents[2]
TEMPLATE = pb.read_results(ROOT / "cases/cli/samples/results.json").runs[0]
FAULTS, POINTS = 1500, 30


def run(method, correct, seed=0, point=None, **fields):
    """Without `point` it is as format 1 stored it."""
    right, by_point = int(correct.sum()), {}
    if point is not None:
        counts = np.bincount(point).tolist(), np.bincount(point, correct).astype(int).tolist()
        by_point = dict(zip(("point_faults", "point_right"), counts, strict=True))
    own = {
        "location": TEMPLATE.location.model_copy(update={"right": right, "total": len(correct)}),
        "pairing": Pairing.of(f"seed {seed}", correct, correct, **by_point),
    }
    return TEMPLATE.model_copy(update={"method": method, "seed": seed} | own | fields)


def wrong_on(count, faults=1000):
    return np.arange(faults) >= count


def simulated_study(rng, accuracies, seeds, *, seed_effect=0.15, point_effect=0.3, labelled=True):
    """A fault is right if a normal variable, the sum of all that bears on it, stays below a threshold.

    Each fault and operating point has an effect that the methods share and one for each method, and so has
    each seed. One seed's ranking is about what that seed gave, so there the seed has no effect.
    """
    seed_effect *= seeds > 1
    spread = np.sqrt(1 + seed_effect**2 + point_effect**2)
    runs = []
    for seed in range(seeds):
        point = rng.integers(POINTS, size=FAULTS)

        def effects(point=point):
            of_points = point_effect * rng.normal(size=POINTS)
            return rng.normal(size=FAULTS) + of_points[point] + seed_effect * rng.normal()

        shared = effects()
        for number, threshold in enumerate(norm.ppf(accuracies) * spread):
            correct = (shared + effects()) / np.sqrt(2) < threshold
            runs.append(run(f"method {number}", correct, seed, point if labelled else None))
    (ranking,) = rank(runs)
    return ranking


def holds(interval, value):
    return interval[0] <= value <= interval[1]


def check_equal_methods(studies, accuracy, methods, seeds, **effects):
    rng = np.random.default_rng(0)
    rankings = [simulated_study(rng, [accuracy] * methods, seeds, **effects) for _ in range(studies)]
    false_winners = np.mean([ranking.standings[-1].rank > 1 for ranking in rankings])
    covered = np.mean([holds(it.interval, accuracy) for ranking in rankings for it in ranking.standings])
    gaps_covered = np.mean([holds(it.behind_interval, 0) for each in rankings for it in each.standings[1:]])
    print(f"false winners {false_winners:.3f}, coverage {covered:.3f}, of gaps {gaps_covered:.3f}")
    assert false_winners <= 0.06
    assert min(covered, gaps_covered) >= 0.93


@pytest.mark.parametrize("seeds", [1, 3, 5])
def test_equal_methods_tie_and_their_intervals_hold(seeds):
    check_equal_methods(250, 0.9, 3, seeds)


@pytest.mark.full
@pytest.mark.parametrize("seeds", [1, 3, 5])
@pytest.mark.parametrize(("accuracy", "methods"), [(0.9, 2), (0.997, 3), (0.7, 8)])
def test_equal_methods_tie_in_a_larger_simulation(accuracy, methods, seeds):
    check_equal_methods(4000 // methods, accuracy, methods, seeds)


def test_equal_methods_tie_in_a_file_that_names_no_operating_points():
    check_equal_methods(100, 0.9, 3, seeds=1, labelled=False)


@pytest.mark.parametrize("seeds", [1, 3, 5])
def test_a_much_worse_method_is_found_and_neither_of_two_equals_wins(seeds):
    rng = np.random.default_rng(0)
    rankings = [simulated_study(rng, [0.95, 0.95, 0.7], seeds, seed_effect=0.05) for _ in range(40)]
    assert np.mean([[it.rank for it in ranking.standings] == [1, 1, 3] for ranking in rankings]) >= 0.85


def test_over_seeds_the_test_is_scipys_paired_t_test():
    wrong = {"good": (50, 80, 60), "poor": (150, 290, 200)}
    (ranking,) = rank(run(name, wrong_on(n), seed) for name in wrong for seed, n in enumerate(wrong[name]))
    assert ranking.clusters == "seeds"
    assert ranking.standings[1].p_value == pytest.approx(ttest_rel(*wrong.values()).pvalue)
    reference = ttest_rel(wrong["poor"], wrong["good"]).confidence_interval()
    assert ranking.standings[1].behind_interval == pytest.approx(np.array(reference) / 1000)


def test_over_operating_points_the_interval_agrees_with_a_bootstrap_of_them():
    rng = np.random.default_rng(0)
    faults = rng.integers(10, 90, 200)
    right = rng.binomial(faults, rng.beta(8, 2, 200))
    ours = Sample.of(np.arange(faults.sum()) < right.sum(), right, faults).interval()
    drawn = bootstrap((right, faults), lambda r, n, axis: r.sum(axis) / n.sum(axis), paired=True, rng=rng)
    assert ours == pytest.approx(tuple(drawn.confidence_interval), abs=2e-3)


@pytest.mark.parametrize("wrong", [(100, 0, 0), (1, 1, 1)], ids=["a lucky seed", "one fault at every seed"])
def test_what_chance_explains_wins_nothing(wrong):
    runs = [run("good", wrong_on(0), seed) for seed in range(3)]
    (ranking,) = rank([*runs, *(run("other", wrong_on(count), seed) for seed, count in enumerate(wrong))])
    assert [it.rank for it in ranking.standings] == [1, 1]
    assert holds(ranking.standings[1].behind_interval, 0)


def test_a_loss_at_one_operating_point_wins_nothing():
    point = np.arange(1000) // 50
    (ranking,) = rank([run("good", wrong_on(0), point=point), run("other", wrong_on(50), point=point)])
    assert (ranking.clusters, [it.rank for it in ranking.standings]) == ("operating points", [1, 1])


def test_with_one_operating_point_the_faults_are_independent():
    point = np.zeros(1000, int)
    (ranking,) = rank([run("good", wrong_on(0), point=point), run("other", wrong_on(50), point=point)])
    assert [it.rank for it in ranking.standings] == [1, 2]
    assert ranking.standings[0].interval == tuple(binomtest(1000, 1000).proportion_ci(method="wilson"))


def test_mcnemars_test_has_its_hand_value():
    assert mcnemar(wrong_on(0), wrong_on(6)) == pytest.approx(2 / 2**6)
    assert mcnemar(wrong_on(6), wrong_on(6)) == 1


def test_a_placement_over_budget_is_ranked_apart():
    six = Placement(buses=tuple("abcdef"), budget=5)
    within, over = rank([run("six", wrong_on(0), placement=six), run("five", wrong_on(90))])
    assert (within.over_budget, [(it.method, it.rank) for it in within.standings]) == (False, [("five", 1)])
    assert (over.over_budget, [it.method for it in over.standings]) == (True, ["six"])


def test_runs_trained_under_other_conditions_are_ranked_apart():
    rankings = rank([run("same", wrong_on(10)), run("same", wrong_on(300), trained_under="ideal")])
    assert [(it.trained_under, it.standings[0].accuracy) for it in rankings] == [(None, 0.99), ("ideal", 0.7)]


def test_a_standing_has_the_patrol_of_its_seeds():
    crews = [TEMPLATE.crew.model_copy(update={"patrol_mean_metres": metres}) for metres in (100, 300)]
    (ranking,) = rank(run("one", wrong_on(0), seed, crew=crew) for seed, crew in enumerate(crews))
    assert (ranking.standings[0].patrol_mean_metres, ranking.standings[0].patrol_p90_metres) == (200, None)


def rows_of(rankings):
    return [(it.compares, [it.name_of(row) for row in it.standings]) for it in rankings]


def test_locators_get_the_same_test_as_methods():
    wrong = {"good": (50, 80, 60), "close": (55, 75, 66), "poor": (150, 185, 158)}
    cells = [(name, wrong_on(count), seed) for name in wrong for seed, count in enumerate(wrong[name])]
    (methods,) = rank(run(*cell) for cell in cells)
    (locators,) = rank(run(None, correct, seed, locator=name) for name, correct, seed in cells)
    assert rows_of([locators]) == [("locators", ["good", "close", "poor"])]
    tested = {"rank", "interval", "behind_interval", "p_value", "ties"}
    for one, other in zip(methods.standings, locators.standings, strict=True):
        assert one.model_dump(include=tested) == other.model_dump(include=tested)
    assert [it.rank for it in locators.standings] == [1, 1, 3]


def test_locators_on_the_same_sensors_are_rivals_whatever_chose_the_sensors():
    task = TaskStamp(name="toy-v1", digest="0")
    scored = run(None, wrong_on(0), locator="mine", buses=TEMPLATE.buses[::-1], task=task)
    (ranking,) = rank([run("separability", wrong_on(90), locator="ours"), scored])
    assert (rows_of([ranking]), ranking.task) == ([("locators", ["mine", "ours"])], task)
    assert ranking.runs_among([scored, run("separability", wrong_on(90), locator="ours")])["mine"] == [scored]


@pytest.mark.parametrize(
    "unlike",
    [
        {"split": "validation"},
        {"budget": 9},
        {"training_size": 100},
        {"pairing": Pairing.of("other faults", wrong_on(0), wrong_on(0))},
    ],
    ids=lambda unlike: next(iter(unlike)),
)
def test_runs_that_are_not_alike_are_never_ranked_together(unlike):
    for rival in (run("other", wrong_on(0), **unlike), run("one", wrong_on(0), locator="other", **unlike)):
        runs = [run("one", wrong_on(9)), rival]
        assert [len(it.standings) for it in rank(runs)] == [1, 1]


def test_locators_on_other_sensors_are_no_rivals():
    runs = [run("a", wrong_on(9), locator="x"), run("b", wrong_on(0), locator="y", buses=["elsewhere"])]
    assert rows_of(rank(runs)) == [("methods", ["a"]), ("methods", ["b"])]


def test_each_swept_axis_is_one_figure():
    grid = product((10, 2), (5, 3), ("a", "b"))
    runs = [run(name, wrong_on(k + n), locator=f"net,depth={k},wide=(4, 4)", budget=n) for k, n, name in grid]
    by_axis = {sweep.axis: sweep for sweep in sweeps(rank(runs))}
    assert by_axis.keys() == {"budget", "depth of net"}
    curve = by_axis["depth of net"].curves["a, budget 3"]
    assert [(depth, it.accuracy) for depth, it in curve.items()] == [(2, 0.995), (10, 0.987)]
    assert list(by_axis["budget"].curves["b, net,depth=2,wide=(4, 4)"]) == [3, 5]
    assert (by_axis["budget"].warning, "--split validation" in by_axis["depth of net"].warning) == ("", True)


def test_the_patrols_interval_is_the_t_interval_of_its_batches():
    batches = [90, 110, 100, 120, 80, 95, 105, 100, 130, 70]
    pairing = Pairing.of("faults", wrong_on(0), wrong_on(0), batches={"patrol_mean_metres": batches})
    (ranking,) = rank([run("one", wrong_on(0), pairing=pairing)])
    half_width = 2.262 * np.std(batches, ddof=1) / np.sqrt(10)
    assert ranking.standings[0].patrol_interval == pytest.approx(
        (100 - half_width, 100 + half_width), abs=0.1
    )


def test_the_manual_quotes_the_procedure():
    assert PROCEDURE in (ROOT / "docs/metrics.md").read_text()


def test_an_interval_that_was_cut_off_shows_no_upper_bound():
    assert interval_in_words((0.971, 1)) == "97.10% or more"
    assert interval_in_words((0.971, 0.99999)) == "97.10% to 99.99%"
