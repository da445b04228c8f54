"""The baseline: PMUs at the feeder's ends, and indicators at the heads of the longest laterals."""

import numpy as np

from pmubench.errors import InputError
from pmubench.planning.forecast import Chosen, Forecast
from pmubench.planning.plans import SensorPlan
from pmubench.planning.question import PlanningProblem
from pmubench.planning.sites import metres_at_buses
from pmubench.sensors.fault_paths import sums_between


def simple_rule(problem: PlanningProblem, forecast: Forecast | None = None) -> SensorPlan:
    """The rule's plan, with the money split between its two kinds in the way that is forecast to do best."""
    if problem.spend is None:
        raise InputError("The simple rule needs to know how much money there is to spend.")
    forecast = forecast or Forecast(problem)
    return forecast.plan(best_split(forecast, problem.spend))


def best_split(forecast: Forecast, money: float) -> Chosen:
    """Where PMUs have no price, meters stand in for them, and likewise reclosers for indicators."""
    at_ends = _for_sale(forecast, "pmu", "meter")
    on_laterals = _by_lateral(forecast, _for_sale(forecast, "fci", "recloser"))
    splits = []
    for count in range(_affordable(forecast, at_ends, money) + 1):
        chosen = forecast.owned.union(at_ends[:count].tolist())
        rest = _affordable(forecast, on_laterals, money - forecast.cost(chosen))
        splits.append(chosen.union(on_laterals[:rest].tolist()))
    return min(splits, key=lambda chosen: forecast.judged(chosen)[0])


def _for_sale(forecast: Forecast, kind: str, stand_in: str) -> np.ndarray:
    kind = kind if kind in forecast.problem.prices else stand_in
    return np.flatnonzero((forecast.kinds == kind) & (forecast.prices > 0))


def _affordable(forecast: Forecast, sensors: np.ndarray, money: float) -> int:
    return int(np.sum(forecast.prices[sensors].cumsum().round(9) <= round(money, 9)))


def _by_lateral(forecast: Forecast, sensors: np.ndarray) -> np.ndarray:
    """Those at the head of a lateral, the longest first, and then the others by the length of their line.

    At a fork, the branch with the most conductor carries on, and the others are laterals.
    """
    paths = forecast.paths
    metres = metres_at_buses(forecast.problem, paths)
    beyond = sums_between(metres, np.arange(len(metres)), paths.stop)
    carries_on = {paths.parent[bus]: bus for bus in 1 + np.argsort(beyond[1:], kind="stable")}
    bus, stop = paths.sides(forecast.sensors[index].line for index in sensors)
    is_head = ~np.isin(bus, list(carries_on.values()))
    order = np.lexsort((-np.where(is_head, beyond[bus], metres[bus]), ~is_head))
    return sensors[order[(stop > bus)[order]]]
