"""Planning a purchase, beside placing PMUs alone."""

import pytest

import pmubench as pb
from pmubench.planning import PlanningProblem, plan_sensors
from pmubench.simulation import UTILITY


@pytest.mark.full
def test_planning_8500(versus, public_feeders):
    feeder = pb.load_feeder(public_feeders / "ieee8500/Master.dss")
    problem = PlanningProblem(feeder, UTILITY, {"pmu": 20, "recloser": 25, "fci": 1}, spend=160)
    plans, _ = versus(
        "Plan a purchase of three kinds of sensor, IEEE 8500",
        lambda: plan_sensors(problem),
        lambda: pb.place(pb.placement_problem(feeder), budget=12),
        "placing 12 PMUs",
        baseline_kind="floor",
        target=1 / 5,
    )
    assert plans[-1].patrol < plans[0].patrol / 10
