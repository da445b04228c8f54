"""The check against the stored baseline."""

import pytest

from pmubench.errors import InputError
from pmubench.study.baseline import change, read_baseline
from pmubench.suite.checked_cell import CheckedCell


def test_no_regression_from_the_baseline(pmu_cell: CheckedCell) -> None:
    checked, gate = pmu_cell, pmu_cell.gate
    run = checked.run
    if gate.saving:
        return
    if not gate.path.exists() and not gate.required:
        pytest.skip("no baseline yet: store one with --pmu-save-baseline")
    try:
        if (old := read_baseline(gate.path).find(run)) is None:
            pytest.skip(f"{gate.path.name} does not hold this run: add it with --pmu-save-baseline")
        checked.change = change(old, run, gate.minimum_drop)
    except InputError as error:
        checked.fail(f"{error} --pmu-save-baseline stores a baseline.")
    if checked.change.regressed:
        checked.fail(f"{checked.change}\nIf the drop is intended, accept it with --pmu-save-baseline.")
