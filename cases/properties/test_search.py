"""Algorithm 1 under arbitrary scores, and the race under arbitrary orders."""

from itertools import chain, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pmubench as pb
from pmubench.feeder.topology import neighbours
from pmubench.placement import Swap
from pmubench.placement.search import Plain, flattens_at, fsnr
from pmubench.seeds import stream
from pmubench.svm.race import CrossValidated, race
from pmubench.workers import using_cores


@st.composite
def searches(draw, feeder):
    """A problem with required and forbidden buses, a budget, and a score that often ties."""
    buses = draw(st.permutations(feeder.candidates))
    required, allowed = draw(st.integers(0, 2)), draw(st.integers(2, 16))
    problem = pb.placement_problem(feeder, "ideal", require=buses[:required], forbid=buses[allowed:])
    seed, growth = draw(st.integers(0, 1000)), draw(st.sampled_from([0, 0.05]))
    score = Plain(lambda chosen: stream(seed, *sorted(chosen)).integers(20) / 100 + growth * len(chosen))
    return problem, score, draw(st.none() | st.integers(1 + required, min(1 + allowed, 8)))


@given(st.data(), st.booleans())
def test_a_search_keeps_its_budget_its_required_buses_and_repeats_none(ieee34, data, refine):
    problem, score, budget = data.draw(searches(ieee34))
    placement = fsnr(problem, score, budget, refine)
    assert len(placement.buses) == (budget or len(placement.buses))
    assert placement.steps[-1].buses == placement.buses
    for count, step in enumerate(placement.steps, start=len(problem.required)):
        assert len(set(step.buses)) == len(step.buses) == count
        assert step.buses[: len(problem.required)] == problem.required
        assert set(step.buses[len(problem.required) :]) <= set(problem.candidates)
        assert step.score == score(step.buses)
    assert refine or not placement.swaps


@given(st.data())
def test_a_swap_takes_a_neighbour_and_never_lowers_the_score(ieee34, data):
    problem, score, budget = data.draw(searches(ieee34))
    placement = fsnr(problem, score, budget)
    swaps = {swap.count: swap for swap in placement.swaps}
    for before, after in pairwise(placement.steps):
        greedy = max(score((*before.buses, bus)) for bus in problem.candidates if bus not in before.buses)
        if swap := swaps.get(len(after.buses)):
            assert after.score > greedy > before.score
            assert swap.gain == pytest.approx(after.score - greedy)
            assert swap.removed == before.buses[-1]
            assert swap.added in chain(*neighbours(ieee34, swap.removed))
        else:
            assert (after.score, after.buses[:-1]) == (greedy, before.buses)


@given(st.data())
def test_round_off_in_the_score_changes_no_pick(ieee34, data):
    problem, score, budget = data.draw(searches(ieee34))
    rng = np.random.default_rng(0)
    jittered = Plain(lambda buses: score(buses) * (1 + 1e-12 * rng.normal()))
    assert fsnr(problem, jittered, budget).buses == fsnr(problem, score, budget).buses


def test_refinement_escapes_a_greedy_first_pick(star):
    worth = {("hub",): 0.5, ("c2", "hub"): 0.7, ("a2", "c2"): 0.9}
    score = Plain(lambda buses: worth.get(tuple(sorted(buses[1:])), 0.1))
    problem = pb.placement_problem(star, "ideal", forbid=["c1", "b1"])
    assert fsnr(problem, score, 3, refine=False).buses == ("sub", "hub", "c2")
    refined = fsnr(problem, score, 3)
    assert refined.buses == ("sub", "a2", "c2")
    assert refined.swaps == (Swap(3, "hub", "a2", pytest.approx(0.2)),)


@pytest.mark.parametrize(
    ("curve", "count"),
    [
        ([0.5, 0.9, 0.99, 0.992, 0.994, 1.0], 3),
        ([0.5, 0.5, 0.9, 0.9, 0.9, 0.9], 3),
        ([0.5, 0.4, 0.3, 0.9, 0.9, 0.9], 1),
        ([0.1, 0.2, 0.3, 0.4, 0.5, 0.6], 6),
    ],
)
def test_without_a_budget_the_search_ends_where_two_more_pmus_add_under_half_a_point(star, curve, count):
    problem = pb.placement_problem(star, "ideal", forbid=star.candidates[5:])
    assert flattens_at(curve) == count - 1
    assert len(fsnr(problem, Plain(lambda buses: curve[len(buses) - 1]), None).buses) == count


@pytest.mark.parametrize(
    ("flat_from", "words"), [(20, "flattens at 20"), (21, "still rising"), (99, "--budget")]
)
def test_without_a_budget_the_search_stops_at_twenty_pmus(ieee34, flat_from, words):
    score = Plain(lambda buses: min(len(buses), flat_from) / 100)
    placement = fsnr(pb.placement_problem(ieee34, "ideal"), score, None)
    assert (len(placement.buses), len(placement.steps), words in placement.note) == (20, 20, True)


def test_a_search_that_runs_out_of_buses_does_not_say_that_the_curve_flattens(star):
    problem = pb.placement_problem(star, "ideal", forbid=star.candidates[2:])
    placement = fsnr(problem, Plain(lambda buses: len(buses) / 10), None)
    assert (len(placement.buses), placement.note) == (3, "Every allowed bus has a PMU.")


@given(st.lists(st.integers(0, 6), min_size=1, max_size=12), st.integers(-1, 6), st.integers(1, 4))
def test_a_race_is_won_by_the_earliest_entry_with_the_fewest_errors(errors, limit, cores):
    with using_cores(cores):
        winner = race(
            errors, lambda entry, most: CrossValidated(np.arange(8) < min(entry, most + 1), 1), limit
        )
    expected = (errors.index(min(errors)), min(errors)) if min(errors) <= limit else None
    assert (winner and (winner[0], winner[1].errors)) == expected
