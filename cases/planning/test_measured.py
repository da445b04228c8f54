"""Plans against their rivals at equal cost, with trained locators on simulated test faults.

IEEE 123 has a study's default number of faults, and the large feeders have 20,000.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import pmubench as pb
from pmubench.evaluation.answers import score
from pmubench.evaluation.statistics import mcnemar, t_test
from pmubench.locators import Examples, Training, build_locator
from pmubench.locators.learned.mlp import MLP
from pmubench.locators.model_based import ModelBased
from pmubench.placement.published import TABLE_IV
from pmubench.planning import Forecast, PlanningProblem, plan_sensors, simple_rule
from pmubench.sensors import Quantity
from pmubench.simulation import PARTS, UTILITY, draw_events

pytestmark = pytest.mark.full
PRICES, SPEND = {"pmu": 20, "recloser": 25, "fci": 1}, 160
LARGE = {"ckt5": "epri-ckt5/Master_ckt5.dss", "ieee8500": "ieee8500/Master.dss"}


class Trial:
    """One simulation for several sets of sensors, by name."""

    def __init__(self, feeder, faults, **sensors):
        self.feeder, self.sensors, self.conditions = feeder, sensors, UTILITY.changed(faults=faults)
        recorded = sorted(set().union(*sensors.values()))
        self.parts = {part: draw_events(feeder, self.conditions, 0, part, recorded) for part in PARTS}
        self.faults = self.parts["test"].faults
        self.locator, self.answers = cache(self._locator), cache(self._answers)

    def records(self, name):
        return self.parts["test"].measure(self.sensors[name])

    def right(self, name, make=ModelBased):
        return self.answers(name, make).line == self.faults.line

    def _locator(self, name, make):
        train, validation = (self.parts[part] for part in ("train", "validation"))
        examples = (Examples(part.measure(self.sensors[name]), part.faults) for part in (train, validation))
        locator = build_locator(make)
        locator.fit(Training(self.feeder, *examples, 0, conditions=self.conditions))
        return locator

    def _answers(self, name, make):
        answers = score(self.feeder, [self.locator(name, make).predict(self.records(name))], self.faults)
        right, patrol = np.mean(answers.line == self.faults.line), answers.patrol.mean()
        print(f"{self.feeder.name}, {name}, {make.__name__}: {right:.1%} right, {patrol:.1f} m of patrol")
        return answers


@pytest.fixture(scope="module")
def trial(ieee123):
    problem = PlanningProblem(ieee123, UTILITY, PRICES, SPEND)
    forecast = Forecast(problem)
    return Trial(
        ieee123,
        80_000,
        plan=plan_sensors(problem, forecast)[-1].sensors,
        no_detour=plan_sensors(replace(problem, detour_metres=0))[-1].sensors,
        rule=simple_rule(problem, forecast).sensors,
        paper=(paper := TABLE_IV["ieee123"]["fsnr-svm"]),
        paper_and_every_line=[*paper, *(f"fci@{line}" for line in ieee123.lines)],
        every_line=["151", "95", *(f"fci@{line}" for line in ieee123.lines)],
    )


@pytest.fixture(scope="module", params=LARGE)
def large_trial(request, public_feeders):
    mixed = PlanningProblem(pb.load_feeder(public_feeders / LARGE[request.param]), UTILITY, PRICES, SPEND)
    pmus, forecast = replace(mixed, prices={"pmu": PRICES["pmu"]}, detour_metres=0), Forecast(mixed)
    return Trial(
        mixed.feeder,
        20_000,
        mixed=plan_sensors(mixed, forecast)[-1].sensors,
        rule=simple_rule(mixed, forecast).sensors,
        pmus=plan_sensors(pmus)[-1].sensors,
    )


def shorter(trial, name, than, make=ModelBased):
    """Whether the patrol is, by a paired test."""
    saved = t_test(trial.answers(than, make).patrol - trial.answers(name, make).patrol)
    print(f"{name} against {than}: {saved}")
    return saved.interval[0] > 0


def test_ieee123_has_half_the_line_errors_of_the_papers_pmus(trial):
    errors, papers = (1 - trial.right(name).mean() for name in ("plan", "paper"))
    assert errors <= min(papers / 2, 0.08)


TIES = pytest.mark.xfail(strict=True, reason="The default detour buys line accuracy, and the patrols tie")


@pytest.mark.parametrize("name", ["no_detour", pytest.param("plan", marks=TIES)])
def test_ieee123_has_less_patrol_than_the_papers_pmus(trial, name):
    assert shorter(trial, name, than="paper")


@pytest.mark.xfail(
    strict=True, reason="Most of the patrol is along the right line, where indicators cannot help"
)
def test_ieee123_has_half_the_patrol_of_the_papers_pmus(trial):
    assert (
        trial.answers("plan", ModelBased).patrol.mean()
        <= trial.answers("paper", ModelBased).patrol.mean() / 2
    )


def test_not_even_an_indicator_on_every_line_halves_the_patrol_of_the_papers_pmus(trial):
    """That set costs 278, against the plan's 160. It shows that the miss above is not the search's."""
    most, paper = (
        trial.answers(name, ModelBased).patrol.mean() for name in ("paper_and_every_line", "paper")
    )
    assert paper / 2 < most < paper


@pytest.mark.parametrize("make", [ModelBased, MLP])
def test_the_plan_names_the_right_line_more_often_than_the_simple_rule(trial, make):
    plan, rule = trial.right("plan", make), trial.right("rule", make)
    assert plan.mean() > rule.mean()
    assert mcnemar(plan, rule) < 0.05


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("no_detour", ModelBased),
        ("no_detour", MLP),
        pytest.param("plan", ModelBased, marks=TIES),
        pytest.param("plan", MLP, marks=TIES),
    ],
)
def test_the_plan_has_less_patrol_than_the_simple_rule(trial, name, make):
    assert shorter(trial, name, than="rule", make=make)


@pytest.mark.parametrize("name", ["plan", "every_line"])
def test_probabilities_hold_with_many_indicators(trial, name):
    answers = trial.answers(name, ModelBased)
    sure = answers.probability > 0.95
    print(f"{name}: the list holds {answers.in_shortlist.mean():.1%}; {sure.mean():.1%} are above 95%")
    print(f"{name}: {1 - trial.right(name)[sure].mean():.2%} of those are wrong")
    assert answers.in_shortlist.mean() >= 0.93
    assert sure.mean() > 0.5
    assert trial.right(name)[sure].mean() > 0.99


def test_indicators_shorten_the_patrol_and_may_all_be_missing(trial):
    records = trial.records("every_line")
    dark = records.without_channels(records.layout.giving(Quantity.INDICATION))
    without = score(trial.feeder, [trial.locator("every_line", ModelBased).predict(dark)], trial.faults)
    assert without.in_shortlist.mean() >= 0.93
    assert trial.answers("every_line", ModelBased).patrol.mean() < 0.75 * without.patrol.mean()


def test_a_wrong_indicator_does_not_overrule_clear_phasors(trial):
    """Each record has one indicator, that of the faulted line, and it fails to show a one-phase fault."""
    rows = np.flatnonzero(trial.faults.fault_type[:1000] < 3)
    records, lines = trial.records("every_line")[rows], trial.faults.line[rows]
    locator = trial.locator("every_line", ModelBased)
    dark = records.without_channels(records.layout.giving(Quantity.INDICATION))
    clear = locator.predict(dark).line_probabilities[np.arange(len(rows)), lines] > 0.98
    own = np.array([records.layout.of_sensor(f"fci@{trial.feeder.lines[line]}") for line in lines])[:, None]
    wrong = replace(dark, before=np.where(own, 0, dark.before), during=np.where(own, 0, dark.during))
    assert clear.sum() > 50
    assert np.array_equal(locator.predict(wrong).line[clear], lines[clear])


def test_a_mix_has_less_patrol_than_pmus_alone(large_trial):
    assert shorter(large_trial, "mixed", than="pmus")


def test_a_mix_has_less_patrol_than_the_simple_rule(large_trial):
    assert shorter(large_trial, "mixed", than="rule")


@pytest.mark.xfail(
    strict=True, reason="Most of the patrol is along the right branch, where indicators help little"
)
def test_a_mix_has_half_the_patrol_of_pmus_alone(large_trial):
    mixed, pmus = (large_trial.answers(name, ModelBased).patrol.mean() for name in ("mixed", "pmus"))
    assert mixed <= pmus / 2
