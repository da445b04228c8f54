"""From scored answers to figures."""

from itertools import pairwise

import numpy as np

from pmubench.evaluation.answers import ScoredAnswers
from pmubench.evaluation.records import (
    UNANSWERED,
    Band,
    Classification,
    Confusion,
    CrewMetrics,
    Pairing,
    Rate,
)
from pmubench.evaluation.statistics import wilson
from pmubench.feeder import Feeder
from pmubench.simulation import FAULT_TYPES, Faults
from pmubench.simulation.faults import GROUNDED

_OHM_STEPS = (0, 1, 2, 5, 10, 30, 100, 300, 1000, np.inf)
_OHM_DECADES = (0, 0.01, 0.1, 1, 10, 100, 1000, np.inf)
_CYCLE_STEPS = (0, 3, 6, np.inf)
_CONFIDENT = 0.95
_BATCHES = 10


def rate(correct: np.ndarray) -> Rate:
    right, total = int(correct.sum()), len(correct)
    low, high = wilson(right, total)
    return Rate(accuracy=right / total, interval=(round(low, 6), round(high, 6)), right=right, total=total)


def classification(true: np.ndarray, predicted: np.ndarray, classes: int) -> Classification:
    cells, count = np.unique(np.stack([true, predicted]), axis=1, return_counts=True)
    confusion = Confusion(
        classes=classes, true=cells[0].tolist(), predicted=cells[1].tolist(), count=count.tolist()
    )
    right, actual = confusion.by_class()
    called = np.bincount(predicted[predicted != UNANSWERED], minlength=classes)
    right, called, actual = (counts[actual > 0] for counts in (right, called, actual))
    precision, recall = float(np.mean(right / np.maximum(called, 1))), float(np.mean(right / actual))
    return Classification(
        **dict(rate(true == predicted)),
        precision=precision,
        recall=recall,
        f1=2 * precision * recall / (precision + recall) if recall else 0,
        specificity=float(1 - np.mean((called - right) / np.maximum(len(true) - actual, 1))),
        confusion=confusion,
    )


def crew(feeder: Feeder, faults: Faults, answers: ScoredAnswers) -> CrewMetrics:
    from pmubench.feeder.topology import line_hops

    answered, confident = answers.line != UNANSWERED, answers.probability > _CONFIDENT
    hops = line_hops(feeder, faults.line[answered], answers.line[answered])
    wrong = answers.likeliest != faults.line
    return CrewMetrics(
        top_3=float(np.mean(answers.place < 3)),
        within_one_hop=int((hops <= 1).sum()) / len(faults),
        shortlist_coverage=float(answers.in_shortlist.mean()),
        shortlist_length=float(answers.shortlist_length.mean()),
        unanswered=int((~answered).sum()),
        confident=int(confident.sum()),
        wrong_when_confident=float(wrong[confident].mean()) if confident.any() else None,
        **_in_metres(answers.metres, answers.patrol),
    )


def by_type(faults: Faults, correct: np.ndarray) -> dict[str, Rate]:
    types = {name: faults.fault_type == index for index, name in enumerate(FAULT_TYPES)}
    return {name: rate(correct[members]) for name, members in types.items() if members.any()}


def by_resistance(faults: Faults, correct: np.ndarray) -> dict[str, Rate]:
    ranges = _ranges(faults.r_fault, _OHM_STEPS, "ohm")
    return {name: rate(correct[members]) for name, members in ranges.items()}


def by_resistance_decade(faults: Faults, answers: ScoredAnswers) -> dict[str, Band]:
    ohms = faults.r_fault + GROUNDED[faults.fault_type] * faults.r_ground
    return _bands(_ranges(ohms, _OHM_DECADES, "ohm"), faults, answers)


def by_duration(cycles: np.ndarray | None, faults: Faults, answers: ScoredAnswers) -> dict[str, Band]:
    return {} if cycles is None else _bands(_ranges(cycles, _CYCLE_STEPS, "cycles"), faults, answers)


def pairing(digest: str, faults: Faults, point: np.ndarray, answers: ScoredAnswers) -> Pairing:
    """`digest` names the faults, and `point` gives each one's operating point."""
    correct = answers.line == faults.line
    _, point = np.unique(point, return_inverse=True)
    batches = [
        _in_metres(answers.metres[rows], answers.patrol[rows])
        for rows in np.array_split(np.arange(len(faults)), _BATCHES)
    ]
    return Pairing.of(
        digest,
        correct,
        answers.fault_type == faults.fault_type,
        point_faults=np.bincount(point).tolist(),
        point_right=np.bincount(point, correct).astype(int).tolist(),
        batches={figure: [batch[figure] for batch in batches] for figure in batches[0]},
    )


def _in_metres(errors: np.ndarray, patrol: np.ndarray) -> dict[str, float | None]:
    """The crew's figures in metres, by their names in `CrewMetrics`."""
    patrol_mean = round(float(patrol.mean()), 1) if np.isfinite(patrol).any() else None
    return {
        "median_metres": _percentile(errors, 50),
        "p95_metres": _percentile(errors, 95),
        "patrol_mean_metres": patrol_mean,
        "patrol_p90_metres": _percentile(patrol, 90),
    }


def _percentile(metres: np.ndarray, percent: float) -> float | None:
    known = metres[np.isfinite(metres)]
    return float(np.percentile(known, percent).round(1)) if len(known) else None


def _ranges(values: np.ndarray, steps: tuple[float, ...], unit: str) -> dict[str, np.ndarray]:
    """Which values lie in each range that holds any, by the range in words. It includes its lower end."""
    ranges = {}
    for low, high in pairwise(steps):
        name = f"{low} to {high} {unit}" if high < np.inf else f"from {low} {unit}"
        ranges[name] = (low <= values) & (values < high)
    return {name: members for name, members in ranges.items() if members.any()}


def _bands(ranges: dict[str, np.ndarray], faults: Faults, answers: ScoredAnswers) -> dict[str, Band]:
    return {
        name: Band(
            **dict(rate((answers.line == faults.line)[members])),
            shortlist_coverage=float(answers.in_shortlist[members].mean()),
            median_metres=_percentile(answers.metres[members], 50),
        )
        for name, members in ranges.items()
    }
