"""The checks of a placement method. One fault fails one check; those that need a placement then skip."""

import pytest

from pmubench.evaluation.statistics import SIGNIFICANCE, mcnemar
from pmubench.placement import BrokenRule, Rule
from pmubench.suite.checked_cell import RANDOM_DRAWS, CheckedCell


def _keeps(checked: CheckedCell, rule: Rule) -> None:
    if isinstance(checked.outcome, BrokenRule) and checked.outcome.rule == rule:
        checked.fail(str(checked.outcome))
    _ = checked.placement


def test_method_runs(pmu_method_cell: CheckedCell) -> None:
    checked = pmu_method_cell
    if isinstance(checked.outcome, BaseException) and (failure := checked.failure):
        if failure.declined:
            pytest.skip(failure.message)
        if not isinstance(checked.outcome, BrokenRule):
            checked.fail(f"{failure.method} gave no placement. {failure.message}")


def test_method_keeps_its_budget(pmu_method_cell: CheckedCell) -> None:
    _keeps(pmu_method_cell, Rule.BUDGET)


def test_method_returns_distinct_buses(pmu_method_cell: CheckedCell) -> None:
    _keeps(pmu_method_cell, Rule.DISTINCT)


def test_method_returns_allowed_buses(pmu_method_cell: CheckedCell) -> None:
    _keeps(pmu_method_cell, Rule.ALLOWED)


def test_method_keeps_the_required_buses(pmu_method_cell: CheckedCell) -> None:
    _keeps(pmu_method_cell, Rule.REQUIRED)


def test_method_repeats_itself_under_one_seed(pmu_method_cell: CheckedCell) -> None:
    checked = pmu_method_cell
    first, (second, _) = checked.placement.buses, checked.repeat
    if second is None or set(first) != set(second):
        checked.fail(
            f"{checked.method.label} is not repeatable: with one seed it chose {' '.join(first)}, then "
            f"{' '.join(second or ['failed'])}. Draw every random number from the rng argument."
        )


def test_method_leaves_the_problem_unchanged(pmu_method_cell: CheckedCell) -> None:
    checked = pmu_method_cell
    if changed := checked.repeat[1]:
        checked.fail(f"{checked.method.label} changed the problem's {', '.join(changed)}. Copy first.")


def test_method_is_not_worse_than_random(pmu_method_cell: CheckedCell) -> None:
    """One random placement may be lucky, so a method fails only if it loses to several in a row."""
    checked, beaten_by = pmu_method_cell, []
    run = checked.run
    for random in checked.random_runs():
        behind = run.location.right < random.location.right
        if not behind or mcnemar(run.correct(), random.correct()) >= SIGNIFICANCE:
            return
        beaten_by.append(f"{random.location.accuracy:.2%}")
    checked.fail(
        f"{run.method} is significantly worse than random: its buses {' '.join(run.buses)} locate "
        f"{run.location.accuracy:.2%} of faults, and {RANDOM_DRAWS} random placements {', '.join(beaten_by)}."
    )
