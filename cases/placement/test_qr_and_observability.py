"""The two placements against their definitions, worked out by brute force."""

from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import qr

import pmubench as pb
from pmubench.placement import observability, place
from pmubench.placement.qr import leading_modes, pivot_buses

RULES = [{}, {"require": ["a1"], "forbid": ["hub", "b2"]}]


def observed(feeder, buses):
    edges = [*((line.bus1, line.bus2) for line in feeder.line_models.values()), *feeder.links]
    return len({*buses, *(bus for edge in edges if set(edge) & set(buses) for bus in edge)})


def most_observed(problem, budget):
    choices = combinations(problem.candidates, budget - len(problem.required))
    return max(observed(problem.feeder, (*problem.required, *choice)) for choice in choices)


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("budget", [2, 3, 4, 6])
def test_observability_observes_as_many_buses_as_any_set(star, budget, rules):
    problem = pb.placement_problem(star, **rules)
    placement = place(problem, "observability", budget)
    assert len(placement.buses) == budget
    assert observed(star, placement.buses) == placement.settings["observed"] == most_observed(problem, budget)


def test_observability_sees_across_regulators_and_transformers(ieee34):
    problem = pb.placement_problem(ieee34)
    assert observed(ieee34, place(problem, "observability", 4).buses) == most_observed(problem, 4)


def test_observability_breaks_ties_toward_the_ends_of_the_feeder(star):
    """Five PMUs observe all ten buses in several ways. The hub's own is then of no use."""
    buses = place(pb.placement_problem(star), "observability", 6).buses
    assert {"a2", "b2", "c2", "s1"} < set(buses)


def test_observability_declines_a_large_feeder(star, monkeypatch):
    monkeypatch.setattr(observability, "MOST_BUSES", 9)
    with pytest.raises(pb.Declined, match="10 buses, and the limit is 9"):
        place(pb.placement_problem(star), "observability", 3)


def complex_normal(*shape):
    return np.random.default_rng(0).normal(size=(*shape, 2)) @ [1, 1j]


def test_the_modes_are_the_leading_singular_vectors():
    snapshots = complex_normal(40, 12)
    modes, expected = leading_modes(snapshots, 5), np.linalg.svd(snapshots)[2][:5]
    assert modes.conj().T @ modes == pytest.approx(expected.conj().T @ expected)


def test_with_one_phase_at_each_bus_the_buses_are_the_pivots_of_plain_qr():
    basis = np.zeros((6, 3 * 15), complex)
    basis[:, ::3] = complex_normal(6, 15)
    assert pivot_buses(basis, required=0, budget=6) == list(qr(basis[:, ::3], pivoting=True)[2][:6])


def test_each_bus_has_the_channel_that_those_before_it_explain_least():
    basis = complex_normal(12, 3 * 10)
    chosen = pivot_buses(basis, required=2, budget=4)
    assert chosen[:2] == [0, 1]
    for count in (2, 3):
        held = np.hstack([basis[:, 3 * bus : 3 * bus + 3] for bus in chosen[:count]])
        assert chosen[count] == np.linalg.lstsq(held, basis)[1].argmax() // 3


def test_qr_spreads_over_the_laterals_and_keeps_the_rules(star):
    buses = place(pb.placement_problem(star), "qr", 4).buses
    assert sorted(bus[0] for bus in buses[1:]) == ["a", "b", "c"]
    ruled = place(pb.placement_problem(star, **RULES[1]), "qr", 4).buses
    assert ruled[:2] == ("sub", "a1")
    assert not {"hub", "b2"} & set(ruled)


def test_qr_refuses_a_bad_option(star):
    with pytest.raises(pb.InputError, match="whole number, 0 or more"):
        place(pb.placement_problem(star), "qr", 3, extra_modes=-1)
