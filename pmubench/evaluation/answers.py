"""A locator's predictions, cut down to what the metrics need."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from pmubench.evaluation.records import UNANSWERED
from pmubench.locators import Predictions, Verdict, checked_predictions
from pmubench.locators.model import Model
from pmubench.progress import bar
from pmubench.sensors import Measurements
from pmubench.simulation import Faults

_BATCH_ENTRIES = 2**22  # of a (records, lines) table
_BATCH_RECORDS = 8192


@dataclass(frozen=True, eq=False)
class Answers:
    """Every array is (faults,)."""

    line: np.ndarray  # or UNANSWERED
    fault_type: np.ndarray  # or UNANSWERED
    position: np.ndarray
    place: np.ndarray  # of the true line in the ranking, from 0; beyond every line if unanswered
    shortlist_length: np.ndarray


def answer(model: Model, measurements: Measurements, faults: Faults) -> Answers:
    """The locator is shown the measurements alone, a batch at a time."""
    lines = len(model.feeder.lines)
    size = min(_BATCH_ENTRIES // lines + 1, _BATCH_RECORDS)
    batches = [slice(start, start + size) for start in range(0, len(faults), size)]
    columns = []
    shown = bar(f"Locating {len(faults):,} faults", len(batches))
    with shown if len(batches) > 1 else nullcontext(lambda amount: None) as advance:
        for rows in batches:
            predictions = checked_predictions(model.locator, measurements[rows], lines)
            columns.append(_columns(predictions, faults.line[rows]))
            advance(1)
    return Answers(*map(np.concatenate, zip(*columns, strict=True)))


def _columns(predictions: Predictions, true_line: np.ndarray) -> tuple[np.ndarray, ...]:
    located = True if predictions.verdicts is None else predictions.verdicts == Verdict.LOCATED
    place = (predictions.ranked == true_line[:, None]).argmax(axis=1)
    # A line given no chance is in no list, wherever the sort happens to leave it.
    listed = located & (predictions.line_probabilities[np.arange(len(place)), true_line] > 0)
    return (
        np.where(located, predictions.line, UNANSWERED),
        np.where(located, predictions.fault_type.astype(np.int64), UNANSWERED),
        predictions.position,
        np.where(listed, place, np.iinfo(np.int32).max),
        predictions.shortlist_length,
    )
