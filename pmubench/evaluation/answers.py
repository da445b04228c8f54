"""A locator's predictions beside the true faults, cut down to what the metrics need."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pmubench.evaluation.records import UNANSWERED
from pmubench.feeder import Feeder
from pmubench.locators import Predictions, Verdict
from pmubench.locators.patrol import patrol_metres
from pmubench.simulation import Faults


@dataclass(frozen=True, eq=False)
class ScoredAnswers:
    """Every array is (faults,)."""

    line: np.ndarray  # or UNANSWERED
    fault_type: np.ndarray  # or UNANSWERED
    likeliest: np.ndarray  # the line, also where the fit was poor
    probability: np.ndarray  # that was stated for that line; 0 for "no fault"
    place: np.ndarray  # of the true line in the ranking, from 0; beyond every line if unanswered
    shortlist_length: np.ndarray
    metres: np.ndarray  # along the feeder from the true point; NaN if unanswered, or without lengths
    patrol: np.ndarray  # metres; NaN without lengths

    @property
    def in_shortlist(self) -> np.ndarray:
        return self.place < self.shortlist_length


def score(feeder: Feeder, batches: Iterable[Predictions], faults: Faults) -> ScoredAnswers:
    """The batches answer the faults in order. Only one is held at a time."""
    from pmubench.feeder.topology import metres_between

    scored, done = [], 0
    for predictions in batches:
        scored.append(_columns(feeder, predictions, faults[done : done + len(predictions)]))
        done += len(predictions)
    columns = {name: np.concatenate([batch[name] for batch in scored]) for name in scored[0]}
    position = columns.pop("position")
    metres = metres_between(feeder, faults.line, faults.position, columns["likeliest"], position)
    return ScoredAnswers(**columns, metres=np.where(columns["line"] == UNANSWERED, np.nan, metres))


def line_and_type(predictions: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """(records,) each. Both are UNANSWERED where the locator found no fault, or none that fits."""
    located = True if predictions.verdicts is None else predictions.verdicts == Verdict.LOCATED
    return (
        np.where(located, predictions.line, UNANSWERED),
        np.where(located, predictions.fault_type.astype(np.int64), UNANSWERED),
    )


def _columns(feeder: Feeder, predictions: Predictions, faults: Faults) -> dict[str, np.ndarray]:
    rows, probabilities = np.arange(len(faults)), predictions.line_probabilities
    verdicts = Verdict.LOCATED if predictions.verdicts is None else predictions.verdicts
    line, fault_type = line_and_type(predictions)
    place = (predictions.ranked == faults.line[:, None]).argmax(axis=1)
    # A line given no chance is in no list, wherever the sort happens to leave it.
    listed = (line != UNANSWERED) & (probabilities[rows, faults.line] > 0)
    patrol = patrol_metres(feeder, predictions, faults)
    return {
        "line": line,
        "fault_type": fault_type,
        "likeliest": predictions.line.copy(),  # a view would keep the whole ranking in memory
        "position": predictions.position,
        "probability": np.where(verdicts == Verdict.NO_FAULT, 0, probabilities[rows, predictions.line]),
        "place": np.where(listed, place, np.iinfo(np.int32).max),
        "shortlist_length": predictions.shortlist_length,
        "patrol": np.full(len(faults), np.nan) if patrol is None else patrol,
    }
