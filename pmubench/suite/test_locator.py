"""The checks of a locator."""

import numpy as np
import pytest

from pmubench.evaluation.records import Failure
from pmubench.locators import Predictions, checked_predictions
from pmubench.locators.model import Model
from pmubench.placement import Placement
from pmubench.seeds import stream
from pmubench.sensors import Measurements
from pmubench.suite.checked_cell import CheckedCell

_RECORDS = 200
_ROUND_OFF = 1e-3  # in a probability or a position: single precision changes with the size of a batch


def test_locator_gives_well_formed_predictions(pmu_cell: CheckedCell) -> None:
    if pmu_cell.method_named:  # then its own checks tell why it placed nothing
        _ = pmu_cell.placement
    if isinstance(failure := pmu_cell.measure(), Failure):
        if failure.declined and isinstance(pmu_cell.outcome, Placement):
            pytest.skip(failure.message)
        pmu_cell.fail(f"The locator {failure.locator} gave no predictions. {failure.message}")


def test_locator_repeats_itself_under_one_seed(pmu_locator_cell: CheckedCell) -> None:
    """A built-in locator's second training comes from the cache; any other is trained again."""
    checked = pmu_locator_cell.with_a_trained_locator()
    model, records = checked.evaluator.model, _records(checked)
    first = _ask(model, records)
    if changed := _changed(first, _ask(model, records)):
        how = "were asked about again"
    elif changed := _changed(first, _ask(checked.cell.evaluator(checked.placement).model, records)):
        how = "were put to a second training with the same seed"
    else:
        return
    checked.fail(
        f"{checked.cell.locator.label} is not repeatable: {changed} of {len(records)} answers changed when "
        f"the records {how}. Derive every random number from training.seed."
    )


def test_locator_does_not_depend_on_the_order_of_faults(pmu_locator_cell: CheckedCell) -> None:
    checked = pmu_locator_cell.with_a_trained_locator()
    model, records = checked.evaluator.model, _records(checked)
    order = stream(checked.cell.seed, "order check").permutation(len(records))
    straight = _ask(model, records)
    if changed := _changed(straight, _ask(model, records[order]), order):
        if _changed(straight, _ask(model, records)):
            pytest.skip("the locator does not repeat itself even in one order")
        checked.fail(
            f"The predictions of {checked.cell.locator.label} depend on the order of faults: {changed} "
            f"of {len(records)} answers changed when the records were shuffled. Answer each on its own."
        )


def _records(checked: CheckedCell) -> Measurements:
    evaluator = checked.evaluator
    return evaluator.scored(evaluator.conditions).measure(evaluator.sensors)[:_RECORDS]


def _ask(model: Model, records: Measurements) -> Predictions:
    return checked_predictions(model.locator, records, len(model.feeder.lines))


def _changed(first: Predictions, second: Predictions, order: np.ndarray | slice = slice(None)) -> int:
    """How many answers differ, where the second are about the first's records in that order."""
    moved = np.abs(first.line_probabilities[order] - second.line_probabilities).max(axis=1) > _ROUND_OFF
    moved |= first.fault_type[order] != second.fault_type
    moved |= (first.line[order] == second.line) & (
        np.abs(first.position[order] - second.position) > _ROUND_OFF
    )
    if first.verdicts is not None and second.verdicts is not None:
        moved |= first.verdicts[order] != second.verdicts
    return int(moved.sum())
