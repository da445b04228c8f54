import pytest

import pmubench as pb
from pmubench.placement.separability import indistinguishable_lines
from pmubench.simulation import FIELD

FORK = """
new circuit.demo basekv=12.47 bus1=sub r1=0.1 x1=1 r0=0.2 x0=2
new linecode.oh r1=0.3 x1=0.6 r0=0.9 x0=1.8 c1=0 c0=0 units=mi
new line.trunk bus1=sub bus2=fork linecode=oh length=1 units=mi
new line.left bus1=fork bus2=west linecode=oh length=1 units=mi
new line.right bus1=fork bus2=east linecode=oh length=1 units=mi
"""


@pytest.fixture(scope="module")
def fork(tmp_path_factory):
    path = tmp_path_factory.mktemp("fork") / "fork.dss"
    path.write_text(FORK)
    return pb.load_feeder(path)


def test_twin_branches_need_a_pmu_on_one_of_them(fork):
    assert indistinguishable_lines(fork, ["sub", "fork"], FIELD) == [["left", "right"]]
    assert indistinguishable_lines(fork, ["sub", "west"], FIELD) == []


def test_the_score_is_what_symmetry_demands(fork):
    """The substation alone finds the trunk's faults, and tosses a coin for the other two thirds."""
    placement = pb.place(pb.placement_problem(fork, "field"), "separability", budget=2)
    assert placement.buses[1] in ("east", "west")
    assert [step.score for step in placement.steps] == pytest.approx([2 / 3, 1], abs=0.03)


def test_without_a_budget_it_stops_where_the_curve_flattens(fork):
    assert len(pb.place(pb.placement_problem(fork, "field"), "separability").buses) < 4


def test_required_and_forbidden_buses_are_honoured(ieee34):
    problem = pb.placement_problem(ieee34, "field", require=["810"], forbid=["848", "BusPV1"])
    buses = pb.place(problem, "separability", budget=5).buses
    assert buses[:2] == ("800", "810")
    assert not {"848", "buspv1"} & set(buses)
    assert "events" not in vars(problem)  # nothing was simulated


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forbid": ["800"]}, "always has a PMU"),
        ({"require": ["848"], "forbid": ["848"]}, "both required and forbidden"),
        ({"require": ["sourcebus"]}, "cannot hold a PMU"),
    ],
)
def test_impossible_demands_are_refused(ieee34, options, message):
    with pytest.raises(pb.InputError, match=message):
        pb.placement_problem(ieee34, **options)
