"""How far the model-based locator leads the baselines under `utility`, on the leaderboard's tasks."""

from functools import cache

import pytest

import pmubench as pb

pytestmark = pytest.mark.full

BASELINES = ("takagi", "voltage-sag", "mlp", "gcn", "cnn")
FEEDERS = ("ieee34", "ieee123")
SMALLER_LEAD = pytest.mark.xfail(
    strict=True, raises=AssertionError, reason="mlp comes closer than that: see the leaderboard in reports/"
)


@cache
def measured(name, locator):
    (run,) = pb.run_study(pb.Study.of(task=f"{name}-utility-v1", locators=[locator])).runs
    return run


def line_errors(name, locator):
    return 1 - measured(name, locator).location.accuracy


def patrol(name, locator):
    return measured(name, locator).crew.patrol_mean_metres


def share_of_the_best_baselines(figure, name):
    return figure(name, "model-based") / min(figure(name, baseline) for baseline in BASELINES)


@pytest.mark.parametrize("figure", [line_errors, patrol])
@pytest.mark.parametrize("name", FEEDERS)
def test_it_beats_every_baseline(name, figure):
    assert share_of_the_best_baselines(figure, name) < 1


@SMALLER_LEAD
def test_it_makes_at_most_half_the_line_errors_of_the_best_baseline_on_ieee34():
    assert share_of_the_best_baselines(line_errors, "ieee34") <= 1 / 2


@SMALLER_LEAD
@pytest.mark.parametrize("name", FEEDERS)
def test_its_patrol_is_at_most_half_of_the_best_baselines(name):
    assert share_of_the_best_baselines(patrol, name) <= 1 / 2


@pytest.mark.parametrize("name", FEEDERS)
def test_its_patrol_is_at_most_a_fifth_of_takagis(name):
    assert patrol(name, "model-based") <= patrol(name, "takagi") / 5
