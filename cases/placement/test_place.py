"""The door through which every method goes: names, budgets, and the checks on what comes back."""

import pickle
import subprocess
import sys

import pytest

import pmubench as pb
from pmubench.errors import Declined
from pmubench.placement import METHODS, BrokenRule, Rule, chooses_count
from pmubench.placement.published import TABLE_IV


@pytest.fixture
def problem(star):
    return pb.placement_problem(star, "ideal", require=["a2"], forbid=["b2"])


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    (tmp_path / "my_way.py").write_text(
        "def first(p, budget, rng):\n    return [*p.required, *p.candidates][:budget]\n"
    )
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    yield tmp_path
    sys.modules.pop("my_way", None)


@pytest.mark.parametrize(
    ("returned", "rule", "words"),
    [
        (["sub", "a2", "c2", "hub"], Rule.BUDGET, "over budget"),
        (["sub", "a2", "A2"], Rule.DISTINCT, "duplicate bus: a2"),
        (["sub", "c2"], Rule.REQUIRED, "dropped a required bus: a2"),
        (["a2", "c2"], Rule.REQUIRED, "dropped a required bus: sub"),
        (["sub", "a2", "b2"], Rule.ALLOWED, "not allowed: b2"),
        (["sub", "a2", "nowhere"], Rule.ALLOWED, "not allowed: nowhere"),
    ],
)
def test_a_wrong_answer_is_refused_with_the_rule_that_it_breaks(problem, returned, rule, words):
    with pytest.raises(BrokenRule, match=words) as refusal:
        pb.place(problem, lambda *_: returned, 3)
    assert refusal.value.rule == pickle.loads(pickle.dumps(refusal.value)).rule == rule


@pytest.mark.parametrize("returned", ["sub", None])
def test_an_answer_that_is_no_list_is_refused(problem, returned):
    with pytest.raises(pb.InputError, match="list of bus names"):
        pb.place(problem, lambda *_: returned, 3)


def test_any_collection_of_names_will_do_and_the_substation_comes_first(problem):
    assert pb.place(problem, lambda *_: {"c2", "SUB", "a2"}, 4).buses == ("sub", "a2", "c2")


@pytest.mark.parametrize("budget", [0, -1, 1, 10, 2.5, "3", True])
def test_an_impossible_budget_is_told_the_possible_ones(problem, budget):
    with pytest.raises(pb.InputError, match=r"from 2 .* to 9"):
        pb.place(problem, "random", budget)


@pytest.mark.parametrize(
    ("method", "options", "words"),
    [
        ("fsnr_svm", {}, "Did you mean fsnr-svm"),
        ("no_such_module:best", {}, "Write module:name"),
        ("math:pi", {}, "not a function"),
        (lambda problem: [], {}, r"takes \(problem, budget, rng\)"),
        ("fsnr-svm", {"gama": 5}, "options: C, gamma"),
        ("fsnr-svm", {"C": -5}, "C must be a positive number"),
        ("fsnr-svm", {"multiclass": "ovr"}, "one-vs-rest"),
    ],
)
def test_a_wrong_method_or_option_is_told_what_would_work_before_anything_is_simulated(
    problem, method, options, words
):
    with pytest.raises(pb.InputError, match=words):
        pb.place(problem, method, 3, **options)
    assert "events" not in vars(problem)


def test_a_method_is_found_in_the_working_directory(problem, own_module, monkeypatch):
    monkeypatch.chdir(own_module)
    assert pb.place(problem, "my_way:first", 3).buses == ("sub", "a2", problem.candidates[0])


def test_an_installed_package_adds_a_method_but_cannot_replace_a_built_in_one(
    problem, own_module, monkeypatch
):
    (info := own_module / "my_way-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my_way\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[pmubench.methods]\nMine = my_way:first\nrandom = my_way:first\n")
    monkeypatch.syspath_prepend(own_module)
    assert METHODS.names() == [*METHODS.built_in, "mine"]
    assert pb.place(problem, "mine", 3).buses == ("sub", "a2", problem.candidates[0])
    assert METHODS.load("random").__module__ == "pmubench.placement.baselines"


def test_the_number_of_samples_is_known_before_they_are_simulated(star):
    problem = pb.placement_problem(star, pb.load_conditions("utility").changed(most_placement_samples=800))
    assert problem.sample_count == len(problem.labels) == 89 * 8  # (line, type) pairs, 8 samples each


def test_listing_the_methods_loads_nothing_heavy():
    code = "import sys; from pmubench.placement import METHODS; METHODS.names(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numba", "sklearn", "torch", "opendssdirect", "scipy"} & set(loaded.split())


def test_without_a_budget_the_feeders_default_applies_as_far_as_the_constraints_allow(ieee34):
    def count(**constraints):
        return len(pb.place(pb.placement_problem(ieee34, **constraints), "random").buses)

    assert (count(), count(require=ieee34.candidates[:6]), count(forbid=ieee34.candidates[2:])) == (5, 7, 3)


def test_without_a_default_a_method_chooses_its_count_or_takes_separabilitys(star):
    problem, budgets = pb.placement_problem(star), []
    pb.place(problem, chooses_count(lambda problem, budget, rng: budgets.append(budget) or ["sub"]))
    pb.place(problem, lambda problem, budget, rng: budgets.append(budget) or ["sub"])
    assert budgets == [None, len(pb.place(problem, "separability").buses)]


def test_the_six_bus_row_of_table_iv_stays_as_printed_and_says_so(ieee34):
    placement = pb.place(pb.placement_problem(ieee34), "published-fsnr-correlation", 5)
    assert placement.buses == TABLE_IV["ieee34"]["fsnr-correlation"]
    assert (placement.budget, placement.over_budget) == (5, True)
    assert "6 buses for a budget of 5" in placement.note
    assert not pb.place(pb.placement_problem(ieee34), "published-fsnr-correlation", 6).over_budget
    assert not pb.place(pb.placement_problem(ieee34), "published-fsnr-svm", 5).over_budget


@pytest.mark.parametrize(
    ("feeder", "budget", "constraints", "words"),
    [
        ("star", 5, {}, "ieee34 and ieee123 only"),
        ("ieee34", 4, {}, "printed for 5 PMUs"),
        ("ieee34", 5, {"forbid": ["848"]}, "fixed set"),
        ("ieee34", 5, {"require": ["822"]}, "fixed set"),
    ],
)
def test_a_printed_set_declines_another_problem(request, feeder, budget, constraints, words):
    with pytest.raises(Declined, match=words):
        pb.place(
            pb.placement_problem(request.getfixturevalue(feeder), **constraints), "published-fs-svm", budget
        )
