"""The search for a purchase, on a feeder small enough to try every plan."""

from dataclasses import replace
from itertools import combinations, pairwise

import pytest

import pmubench as pb
from pmubench.planning import Forecast, PlanningProblem, plan_sensors, simple_rule
from pmubench.simulation import IDEAL, UTILITY

MIXED = {"pmu": 4, "recloser": 5, "meter": 2.5, "fci": 1}
SAMPLES = 300


def planned(feeder, prices, spend, conditions=UTILITY, **rules):
    problem = PlanningProblem(feeder, conditions, prices, spend, **rules)
    return plan_sensors(problem, Forecast(problem, SAMPLES))


def affordable(forecast, money, chosen=frozenset(), start=0):
    yield chosen
    for index in range(start, len(forecast.sensors)):
        if forecast.prices[index] <= money:
            yield from affordable(forecast, money - forecast.prices[index], chosen | {index}, index + 1)


def indices(forecast, plan):
    return frozenset(index for index, sensor in enumerate(forecast.sensors) if sensor.name in plan.sensors)


@pytest.mark.parametrize(
    ("feeder", "prices", "spend", "rules"),
    [
        ("star", MIXED, 6, {"detour_metres": 0}),
        ("star", MIXED, 7, {}),
        ("star", {"pmu": 3, "fci": 1}, 8, {"detour_metres": 0}),
        ("star", {"recloser": 2, "meter": 1}, 5, {}),
        ("star", {"pmu": 2, "fci": 1}, 6, {"survive": 1}),
        ("ieee34", {"pmu": 1.5, "fci": 1}, 3, {"detour_metres": 0}),
    ],
)
def test_the_search_is_within_two_percent_of_an_exhaustive_one(request, feeder, prices, spend, rules):
    problem = PlanningProblem(request.getfixturevalue(feeder), UTILITY, prices, spend, **rules)
    forecast = Forecast(problem, SAMPLES)
    least = min(forecast.judged(chosen)[0] for chosen in affordable(forecast, spend))
    plan = plan_sensors(problem, forecast)[-1]
    assert plan.cost <= spend
    assert least <= forecast.judged(indices(forecast, plan))[0] <= 1.02 * least


def test_plans_rise_in_cost_from_what_is_owned(star):
    plans = planned(star, MIXED, 16, owned=["recloser@a1", "fci@spur"], detour_metres=0)
    assert (plans[0].sensors, plans[0].cost) == (("sub", "recloser@a1", "fci@spur"), 0)
    assert len(plans) > 4
    for cheaper, dearer in pairwise(plans):
        assert cheaper.cost < dearer.cost <= 16
        assert cheaper.patrol > dearer.patrol
        assert set(dearer.sensors) == {*plans[0].sensors, *dearer.bought}
        assert dearer.cost == sum(
            MIXED[name.partition("@")[0] if "@" in name else "pmu"] for name in dearer.bought
        )


def test_two_indicators_tell_three_like_laterals_apart(star):
    nothing, *_, plan = planned(star, {"fci": 1}, 2)
    assert set(plan.bought) < {"fci@a1", "fci@b1", "fci@c1"}
    assert len(plan.bought) == 2
    assert plan.patrol < nothing.patrol / 2


def test_what_is_owned_is_not_bought_again(star):
    assert planned(star, {"fci": 1}, 1, owned=["recloser@a1"])[-1].bought in {("fci@b1",), ("fci@c1",)}


def test_site_rules_bind_all_but_indicators(star):
    prices = dict.fromkeys(MIXED, 1)
    plan = planned(star, prices, 30, buses=["a2", "b2"], lines=["c1"], forbidden=["b2", "fci@a1"])[-1]
    others = {name for name in plan.bought if not name.startswith("fci@")}
    assert others == {"a2", "meter@b2", "recloser@c1"}
    assert "fci@b1" in plan.bought
    assert "fci@a1" not in plan.bought


def test_a_plan_made_to_survive_does_better_after_its_worst_loss(star):
    problem = PlanningProblem(star, UTILITY, {"pmu": 2, "fci": 1}, 6, survive=1, detour_metres=0)
    forecast, plain = Forecast(problem, SAMPLES), planned(star, problem.prices, 6, detour_metres=0)[-1]
    sturdy = plan_sensors(problem, forecast)[-1]

    def after_the_worst_loss(plan):
        chosen = indices(forecast, plan)
        return max(map(forecast.burden, map(frozenset, combinations(chosen, len(chosen) - 1))))

    assert plain.lost is None
    assert sturdy.lost in sturdy.bought
    assert sturdy.patrol == pytest.approx(after_the_worst_loss(sturdy))
    assert plain.patrol < sturdy.patrol < after_the_worst_loss(plain)


def test_a_stand_in_is_not_bought_at_the_bus_of_the_sensor_that_it_replaces(star):
    plan = planned(star, {"pmu": 2, "meter": 1}, 3, buses=["a2"], owned=["a2"], survive=1)[-1]
    assert plan.bought == ()


def test_a_plan_holds_on_the_samples_of_another_seed(ieee34):
    problems = [PlanningProblem(ieee34, UTILITY, {"pmu": 20, "fci": 1}, 46, seed=seed) for seed in (0, 1)]
    forecasts = [Forecast(problem) for problem in problems]
    plans = [plan_sensors(*pair)[-1] for pair in zip(problems, forecasts, strict=True)]
    for forecast in forecasts:
        first, second = (forecast.burden(indices(forecast, plan)) for plan in plans)
        assert first == pytest.approx(second, rel=0.02)


def test_indicators_are_worth_nothing_for_faults_too_small_to_set_them(star):
    faint = UTILITY.changed(r_fault=(300, 400))
    assert [plan.cost for plan in planned(star, {"fci": 1}, 5, faint)] == [0]


def test_a_meter_tells_less_than_a_pmu_and_adds_nothing_to_one(star):
    forecast = Forecast(PlanningProblem(star, UTILITY, MIXED), SAMPLES)
    place = {sensor.name: index for index, sensor in enumerate(forecast.sensors)}
    sets = [], ["meter@a2"], ["a2"], ["a2", "meter@a2"]
    nothing, meter, pmu, both = (forecast.burden(frozenset(map(place.get, names))) for names in sets)
    assert nothing > meter > pmu == both


@pytest.mark.parametrize("conditions", [UTILITY, IDEAL], ids=["utility", "ideal"])
def test_without_a_limit_the_curve_ends_where_money_stops_helping(star, conditions):
    plans = planned(star, {"pmu": 20, "fci": 1}, None, conditions)
    assert plans[-1].patrol < plans[0].patrol / 3
    assert plans[-1].cost < 9 * 21  # the price of every sensor on offer


@pytest.mark.parametrize("spend", [0, 0.5])
def test_too_little_money_buys_nothing(star, spend):
    assert [plan.sensors for plan in planned(star, MIXED, spend)] == [("sub",)]


def test_prices_in_tenths_add_up(star):
    assert len(planned(star, {"fci": 0.1}, 0.3)[-1].bought) == 3


def test_the_simple_rule_takes_the_ends_and_the_longest_laterals(star):
    problem = PlanningProblem(star, UTILITY, {"pmu": 20, "fci": 1}, 23)
    forecast = Forecast(problem, SAMPLES)
    assert simple_rule(problem, forecast).bought == ("a2", "fci@a1", "fci@b1", "fci@spur")
    assert simple_rule(replace(problem, spend=2), forecast).bought == ("fci@a1", "fci@b1")


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"prices": {}}, "at least one kind"),
        ({"prices": {"relay": 1}}, "Unknown kind of sensor"),
        ({"prices": {"pmu": 0}}, "above 0"),
        ({"prices": {"pmu": float("nan")}}, "above 0"),
        ({"spend": -1}, "0 or more"),
        ({"detour_metres": -1}, "0 or more"),
        ({"survive": 2}, "0 sensors or 1"),
        ({"owned": ["fci@a1"], "forbidden": ["FCI@A1"]}, "already installed"),
    ],
)
def test_a_problem_that_cannot_be_says_why(star, rules, message):
    with pytest.raises(pb.InputError, match=message):
        PlanningProblem(star, UTILITY, **{"prices": MIXED} | rules)
