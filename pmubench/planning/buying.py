"""The search for the plans that shorten the patrol most for their cost."""

import numpy as np

from pmubench.planning.plans import SensorPlan
from pmubench.planning.question import PlanningProblem
from pmubench.sensors import Layout
from pmubench.sensors.fault_paths import passes
from pmubench.simulation.prior import line_lengths


def plan_sensors(problem: PlanningProblem) -> list[SensorPlan]:
    """Plans at rising cost. The first buys nothing, and the last is the best for the money.

    Sensors are taken evenly from those on offer, and the forecast counts only the sensors on lines.
    """
    feeder, plans = problem.feeder, []
    metres = line_lengths(feeder)
    spend = 8 * max(problem.prices.values()) if problem.spend is None else problem.spend
    for money in np.linspace(0, spend, 5):
        bought = []
        for kind, price in problem.prices.items():
            offered = [sensor for sensor in problem.offered if sensor.kind == kind]
            count = min(int(money / len(problem.prices) / price), len(offered))
            bought += [offered[index * len(offered) // count] for index in range(count)]
        names = tuple(sensor.name for sensor in bought)
        layout = Layout.of(feeder, (*problem.installed.names, *names))
        zone = np.unique(passes(feeder, layout), axis=0, return_inverse=True)[1]
        cost = sum(problem.prices[sensor.kind] for sensor in bought)
        if not plans or cost > plans[-1].cost:
            plans.append(SensorPlan(layout.names, names, cost, np.bincount(zone, metres)[zone] / 2))
    return plans
