"""From answers to figures."""

from itertools import pairwise

import numpy as np

from pmubench.evaluation.answers import Answers
from pmubench.evaluation.records import UNANSWERED, Classification, Confusion, CrewMetrics, Rate
from pmubench.evaluation.statistics import wilson
from pmubench.feeder import Feeder
from pmubench.simulation import FAULT_TYPES, Faults

_OHM_STEPS = (0, 1, 2, 5, 10, 30, 100, 300, 1000, np.inf)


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


def crew(feeder: Feeder, faults: Faults, answers: Answers) -> CrewMetrics:
    from pmubench.feeder.topology import line_hops, metres_between

    answered = answers.line != UNANSWERED
    true, line, position = faults[answered], answers.line[answered], answers.position[answered]
    metres = metres_between(feeder, true.line, true.position, line, position)
    metres = metres[np.isfinite(metres)]
    median, p95 = np.percentile(metres, [50, 95]).round(1).tolist() if len(metres) else (None, None)
    return CrewMetrics(
        top_3=float(np.mean(answers.place < 3)),
        within_one_hop=int((line_hops(feeder, true.line, line) <= 1).sum()) / len(faults),
        median_metres=median,
        p95_metres=p95,
        shortlist_coverage=float(np.mean(answers.place < answers.shortlist_length)),
        shortlist_length=float(answers.shortlist_length.mean()),
        unanswered=int((~answered).sum()),
    )


def by_type(faults: Faults, correct: np.ndarray) -> dict[str, Rate]:
    return _rates({name: faults.fault_type == index for index, name in enumerate(FAULT_TYPES)}, correct)


def by_resistance(faults: Faults, correct: np.ndarray) -> dict[str, Rate]:
    groups = {}
    for low, high in pairwise(_OHM_STEPS):
        name = f"{low} to {high} ohm" if high < np.inf else f"from {low} ohm"
        groups[name] = (low <= faults.r_fault) & (faults.r_fault < high)
    return _rates(groups, correct)


def _rates(groups: dict[str, np.ndarray], correct: np.ndarray) -> dict[str, Rate]:
    return {name: rate(correct[members]) for name, members in groups.items() if members.any()}
