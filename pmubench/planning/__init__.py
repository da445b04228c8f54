"""Which sensors to buy for some money, and where they go, so that crews patrol the fewest metres."""

from pmubench.planning.buying import plan_sensors
from pmubench.planning.plans import SensorPlan
from pmubench.planning.question import FOR_SALE, PlanningProblem

__all__ = ["FOR_SALE", "PlanningProblem", "SensorPlan", "plan_sensors"]
