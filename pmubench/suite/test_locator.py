"""The checks of a locator."""

import numpy as np

from pmubench.locators import checked_predictions
from pmubench.seeds import stream
from pmubench.suite.checked_cell import CheckedCell

_RECORDS = 200
_ROUND_OFF = 1e-3  # in a probability: single precision changes with the size of a batch


def test_locator_gives_well_formed_predictions(pmu_cell: CheckedCell) -> None:
    if failure := pmu_cell.measure():
        pmu_cell.fail(f"The locator {failure.locator} failed. {failure.message}")


def test_locator_does_not_depend_on_the_order_of_faults(pmu_locator_cell: CheckedCell) -> None:
    checked = pmu_locator_cell
    _ = checked.run
    model = checked.model
    records = checked.events("test").measure(model.buses)[:_RECORDS]
    order = stream(checked.cell.seed, "order check").permutation(len(records))
    straight, shuffled = (
        checked_predictions(model.locator, given, len(model.feeder.lines))
        for given in (records, records[order])
    )
    moved = np.abs(straight.line_probabilities[order] - shuffled.line_probabilities).max(axis=1) > _ROUND_OFF
    moved |= straight.fault_type[order] != shuffled.fault_type
    if moved.any():
        checked.fail(
            f"The predictions of {checked.cell.locator.label} depend on the order of faults: {moved.sum()} "
            f"of {len(records)} answers changed when the records were shuffled. Answer each on its own."
        )
