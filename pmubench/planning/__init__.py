"""Which sensors to buy for some money, and where they go, so that crews patrol the fewest metres."""

from pmubench.planning.buying import plan_sensors
from pmubench.planning.forecast import Forecast
from pmubench.planning.plans import SensorPlan
from pmubench.planning.question import FOR_SALE, PlanningProblem
from pmubench.planning.rule_of_thumb import simple_rule

__all__ = ["FOR_SALE", "Forecast", "PlanningProblem", "SensorPlan", "plan_sensors", "simple_rule"]
