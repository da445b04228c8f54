"""The check against the stored baseline, or against another locator."""

import pytest

from pmubench.errors import InputError
from pmubench.evaluation.records import Failure
from pmubench.study.baseline import Baseline, StoredRun, change, read_baseline
from pmubench.suite.checked_cell import CheckedCell
from pmubench.suite.request import Gate


def test_no_regression_from_the_baseline(pmu_cell: CheckedCell) -> None:
    """It skips only where no baseline was named, and the default one does not hold this cell."""
    checked, gate = pmu_cell, pmu_cell.gate
    outcome = checked.measure()
    if gate is None:  # the run is being saved as the baseline
        if isinstance(outcome, Failure) and not outcome.declined:
            checked.fail(f"There is no run to save. {outcome.message}")
        return
    try:
        against = gate.against.label if gate.against else None
        checked.change = change(_held_to(checked, gate), outcome, gate.minimum_drop, against)
    except InputError as error:
        checked.fail(f"{error} --pmu-save-baseline stores a baseline.")
    if checked.change.regressed:
        remedy = "" if against else "\nIf that is intended, accept it with --pmu-save-baseline."
        checked.fail(f"{checked.change}{remedy}")


def _held_to(checked: CheckedCell, gate: Gate) -> Baseline:
    if gate.named:
        return read_baseline(gate.path)
    if gate.against:
        return Baseline(runs=[StoredRun.model_validate(checked.rival_run(gate.against))])
    if not gate.path.exists():
        pytest.skip("no baseline yet: store one with --pmu-save-baseline")
    if (baseline := read_baseline(gate.path)).find(checked.measure()) is None:
        pytest.skip(f"{gate.path.name} does not hold this run: add it with --pmu-save-baseline")
    return baseline
