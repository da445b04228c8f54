"""The check against the stored baseline."""

import pytest

from pmubench.errors import InputError
from pmubench.evaluation.records import Failure
from pmubench.study.baseline import change, read_baseline
from pmubench.suite.checked_cell import CheckedCell


def test_no_regression_from_the_baseline(pmu_cell: CheckedCell) -> None:
    """It skips only where no baseline was named, and the default one does not hold this cell."""
    checked, gate = pmu_cell, pmu_cell.gate
    outcome = checked.measure()
    if gate is None:  # the run is being saved as the baseline
        if isinstance(outcome, Failure) and not outcome.declined:
            checked.fail(f"There is no run to save. {outcome.message}")
        return
    if not gate.named and not gate.path.exists():
        pytest.skip("no baseline yet: store one with --pmu-save-baseline")
    try:
        baseline = read_baseline(gate.path)
        if not gate.named and baseline.find(outcome) is None:
            pytest.skip(f"{gate.path.name} does not hold this run: add it with --pmu-save-baseline")
        checked.change = change(baseline, outcome, gate.minimum_drop)
    except InputError as error:
        checked.fail(f"{error} --pmu-save-baseline stores a baseline.")
    if checked.change.regressed:
        checked.fail(f"{checked.change}\nIf that is intended, accept it with --pmu-save-baseline.")
