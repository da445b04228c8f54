"""From a planner's question to a purchase: search for plans, measure a few, and choose one."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pmubench.errors import InputError, expect
from pmubench.feeder import Feeder
from pmubench.locators import DEFAULT_LOCATOR, LOCATORS, build_locator
from pmubench.name_lists import split_names
from pmubench.planning import Forecast, PlanningProblem, SensorPlan, plan_sensors, simple_rule
from pmubench.planning.question import DETOUR_METRES
from pmubench.sensors import Layout
from pmubench.simulation import DEFAULT_CONDITIONS, Conditions, load_conditions
from pmubench.study.algorithms import Algorithm
from pmubench.study.evaluating import RELAY
from pmubench.study.purchase import CurvePoint, Purchase, PurchaseTarget, ValidationFigures, VoltageLevel
from pmubench.study.resolution import ambiguous_groups, metres_of, why_lines_mislead
from pmubench.study.site_rules import forbidden_sensors
from pmubench.study.validating import Goal, Validator, first_batch, tied

_SHARES_MEASURED = (0, 0.25, 0.5, 1)  # of the chosen plan's cost: the plans nearest to these are measured
_TRAINING_BATCHES = 6  # unless the conditions give a number of faults, this many times a first batch
_SPAN_METRES = 30.0  # a crew sees this far, so with neither money nor a target no more is bought
_REFINEMENTS = 4  # further searches for a target, between a plan that misses it and one that reaches it
_NEAR_ENOUGH = 0.05  # of the cost
_FEWEST_FAULTS = 30


def plan_purchase(
    feeder: Feeder,
    cost: Mapping[str, float] | None = None,
    spend: float | None = None,
    *,
    budget: int | None = None,
    target: str | float | None = None,
    require: Sequence[str] = (),
    only: Sequence[str] = (),
    forbid: Sequence[str] = (),
    survive: int = 0,
    detour: float | None = None,
    locator: Any = DEFAULT_LOCATOR,
    conditions: str | Path | Conditions = DEFAULT_CONDITIONS,
    seed: int = 0,
) -> Purchase:
    """The sensors that shorten the patrol most for `spend`, or the cheapest that reach `target`.

    `cost` prices the kinds of sensor. Without it, only PMUs are bought, up to `budget` with those owned.
    The other arguments are as the options of `pmubench place`.
    """
    expect(feeder, Feeder, "pb.load_feeder")
    require, only, forbid = ([it] if isinstance(it, str) else it for it in (require, only, forbid))
    goal, algorithm = None if target is None else Goal.of(target), Algorithm.of(LOCATORS, locator)
    if goal and goal.patrol_metres and metres_of(feeder, feeder.lines) is None:
        raise InputError(
            f"Most lines of {feeder.name} have no length unit, so a target cannot be in metres. In the "
            "feeder's files, add the unit to each line, as in `length=0.7 units=kft` (or ft, mi, m, km). "
            "Or give a share of faults, such as --target 0.95."
        )
    build_locator(algorithm.load(LOCATORS), **algorithm.options)
    owned = Layout.installed(feeder, split_names(require, (*feeder.buses, *feeder.lines)))
    problem = PlanningProblem(
        feeder,
        load_conditions(conditions),
        prices={"pmu": 1} if cost is None else cost,
        spend=_money(cost, spend, budget, len(_pmu_buses(owned))),
        seed=seed,
        owned=owned.names[1:],
        forbidden=forbidden_sensors(feeder, only, forbid, owned.names),
        survive=survive,
        detour_metres=DETOUR_METRES if detour is None else detour,
    )
    forecast = Forecast(problem)
    plans = plan_sensors(problem, forecast)
    if goal is None:
        plans = _a_handful(plans if problem.spend is not None else _until_in_sight(plans))
    rule = simple_rule(problem, forecast) if problem.spend and goal is None else None
    trials = _Trials(problem, algorithm, goal, [*plans, *filter(None, [rule])])
    for plan in plans if goal is None else plans[:1]:
        trials.outcomes(plan)
    chosen = plans[-1] if goal is None else trials.cheapest(goal, plans, forecast)
    return _purchase(trials, chosen, rule, priced=cost is not None)


def _money(cost: object, spend: float | None, budget: int | None, pmus_owned: int) -> float | None:
    if cost is not None and budget is not None:
        raise InputError("--budget counts PMUs, and does not go with --cost. Give the money as --spend.")
    if cost is None and spend is not None:
        raise InputError("--spend needs prices, as in --cost pmu=20,recloser=25,fci=1.")
    if budget is not None and budget < pmus_owned:
        raise InputError(
            f"A budget of {budget} is impossible: it counts the substation and the required PMUs. "
            f"Give a whole number from {pmus_owned}."
        )
    return spend if budget is None else budget - pmus_owned


def _pmu_buses(layout: Layout) -> list[str]:
    return [sensor.bus for sensor in layout.sensors if sensor.kind in ("substation", "pmu")]


def _until_in_sight(plans: list[SensorPlan]) -> list[SensorPlan]:
    enough = (index for index, plan in enumerate(plans) if plan.patrol <= _SPAN_METRES)
    return plans[: next(enough, len(plans)) + 1]


def _a_handful(plans: list[SensorPlan]) -> list[SensorPlan]:
    costs = np.array([plan.cost for plan in plans])
    nearest = {int(abs(costs - share * costs[-1]).argmin()) for share in _SHARES_MEASURED}
    return [plans[index] for index in sorted(nearest | {len(plans) - 1})]


class _Trials:
    """Measures plans for one problem, each once."""

    def __init__(
        self, problem: PlanningProblem, locator: Algorithm, goal: Goal | None, plans: Sequence[SensorPlan]
    ) -> None:
        self.problem, self.locator, self.goal = problem, locator, goal
        faults = problem.conditions.faults or _TRAINING_BATCHES * first_batch(problem.feeder)
        union = Layout.of(problem.feeder, {name for plan in plans for name in plan.sensors}).names
        self.validator = Validator(
            problem.feeder, problem.conditions.changed(faults=faults), problem.seed, union
        )
        self.measured: dict[SensorPlan, np.ndarray] = {}

    def outcomes(self, plan: SensorPlan) -> np.ndarray:
        if plan not in self.measured:
            self.measured[plan] = self.validator.outcomes(self.locator, plan.sensors, self.goal, plan.lost)
        return self.measured[plan]

    def cheapest(self, goal: Goal, plans: Sequence[SensorPlan], forecast: Forecast) -> SensorPlan:
        """That reaches the goal, or else the nearest. It bisects, and so takes it that money never hurts."""

        def reaches(plan: SensorPlan) -> bool:
            return bool(goal.reached(self.outcomes(plan)))

        index = 0 if reaches(plans[0]) else bisect_left(plans, True, lo=1, key=reaches)
        if index == len(plans):
            return min(self.measured, key=lambda plan: (goal.shortfall(self.measured[plan]), plan.cost))
        best, too_little = plans[index], plans[max(index - 1, 0)].cost
        least_price = min(self.problem.prices.values())
        for _ in range(_REFINEMENTS):
            steps = round((best.cost - too_little) / least_price) // 2
            if not steps or best.cost - too_little <= _NEAR_ENOUGH * best.cost:
                break
            money = too_little + steps * least_price
            plan = plan_sensors(replace(self.problem, spend=money), forecast)[-1]
            if plan.cost > too_little and reaches(plan):
                best = plan
            else:
                too_little = money
        return best

    def point(
        self, plan: SensorPlan, locator: Algorithm, outcomes: np.ndarray, best: SensorPlan
    ) -> CurvePoint:
        return CurvePoint.of(
            outcomes,
            cost=plan.cost,
            locator=locator.label,
            sensors=plan.sensors,
            bought=plan.bought,
            lost=plan.lost,
            chosen=plan is best,
            tied_with_chosen=plan is not best and tied(outcomes, self.measured[best], self.goal),
            reaches_target=self.goal and self.goal.reached(outcomes),
        )


def _purchase(trials: _Trials, chosen: SensorPlan, rule: SensorPlan | None, priced: bool) -> Purchase:
    problem, goal, outcomes = trials.problem, trials.goal, trials.measured[chosen]
    feeder, validator = problem.feeder, trials.validator
    today = SensorPlan((feeder.substation,), (), cost=0, patrol=np.nan)
    curve = [trials.point(today, RELAY, validator.outcomes(RELAY, today.sensors), chosen)]
    for plan in sorted(trials.measured, key=lambda plan: plan.cost):
        curve.append(trials.point(plan, trials.locator, trials.measured[plan], chosen))
    buses = _pmu_buses(Layout.of(feeder, chosen.sensors))
    groups, whole = (
        ambiguous_groups(feeder, chosen.sensors, problem.conditions),
        metres_of(feeder, feeder.lines),
    )
    intact = ValidationFigures.of(validator.outcomes(trials.locator, chosen.sensors)) if chosen.lost else None
    target = None
    if goal:
        target = PurchaseTarget(**vars(goal), reached=bool(goal.reached(outcomes)), pmus=len(buses))
    return Purchase(
        feeder=feeder.name,
        locator=trials.locator.label,
        conditions=problem.conditions.name,
        seed=problem.seed,
        prices=dict(problem.prices) if priced else None,
        spend=problem.spend,
        cost=chosen.cost,
        sensors=list(chosen.sensors),
        buses=buses,
        owned=list(problem.installed.names),
        bought=list(chosen.bought),
        curve=curve,
        simple_rule=trials.point(rule, trials.locator, trials.outcomes(rule), chosen) if rule else None,
        intact=intact,
        target=target,
        feeder_metres=whole,
        ambiguous_metres=whole and round(sum(group.metres or 0 for group in groups), 1),
        ambiguous=groups,
        voltage_levels=_by_voltage(feeder, outcomes),
        note=why_lines_mislead(feeder),
    )


def _by_voltage(feeder: Feeder, outcomes: np.ndarray) -> list[VoltageLevel]:
    """A network's primary and secondary are different problems. A level needs a few faults to be shown."""
    volts = np.array([feeder.network.bus_volts[line.bus1] for line in feeder.line_models.values()])
    kilovolts, levels = (volts * 3**0.5 / 1000).round(2), []
    for kv in np.unique(kilovolts)[::-1]:
        own = outcomes[kilovolts[outcomes["line"]] == kv]
        metres = metres_of(feeder, np.array(feeder.lines)[kilovolts == kv])
        if len(own) >= _FEWEST_FAULTS and metres:
            levels.append(VoltageLevel.of(own, kv=kv, metres=metres))
    return levels if len(levels) > 1 else []
