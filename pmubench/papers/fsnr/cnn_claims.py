"""Table V, and what section IV says of the CNN's mistakes. Each of these needs a trained CNN."""

from collections.abc import Iterator
from functools import partial
from math import hypot

import numpy as np

from pmubench.evaluation.statistics import sampling_error
from pmubench.papers.fsnr.experiments import Check, Experiments, claim
from pmubench.papers.fsnr.printed import FEEDERS, SPLITS, TABLE_V
from pmubench.simulation import FAULT_TYPES

# How many lines have 11, 4 and 1 possible fault types. Faults are uniform over (line, type).
_LINES_BY_TYPES = {"ieee34": {11: 26, 1: 8}, "ieee123": {11: 60, 4: 3, 1: 55}}
_THREE_PHASE = [FAULT_TYPES.index("ABC"), FAULT_TYPES.index("ABCG")]

# Table V's rows on their printed buses, then the paper's own method on the buses that it picks here.
ROWS = {(feeder, f"published-{method}"): printed for (feeder, method), printed in TABLE_V.items()}
ROWS |= {(feeder, "fsnr-svm"): TABLE_V[feeder, "fsnr-svm"] for feeder in FEEDERS}


def cnn_checks() -> Iterator[Check]:
    for feeder, method in ROWS:
        yield from _row(feeder, method)
    for feeder in FEEDERS:
        yield _type_mistakes(feeder)
        yield _lead(feeder)
    yield _line_mistakes()


def row_id(feeder: str, method: str) -> str:
    return f"table5-{feeder}-{method}"


def _row(feeder: str, method: str) -> Iterator[Check]:
    location, fault_type = ROWS[feeder, method]
    faults = SPLITS[feeder][2]
    of_all = f"The 95% sampling error of the paper's figure on its {faults:,} test faults."
    of_lines = "The 95% sampling error of a mean over lines, given how few test faults fall on some."

    def measure(head: str, metric: str, experiments: Experiments) -> tuple[float, str]:
        return getattr(getattr(experiments.cnn(feeder, method), head), metric), ""

    for name, statement, head, metric, value, trials, reason in (
        ("line", "accuracy for the line", "location", "accuracy", location.accuracy, faults, of_all),
        (
            "recall",
            "macro recall for the line",
            "location",
            "recall",
            location.recall,
            _worth(feeder),
            of_lines,
        ),
        ("type", "accuracy for the type", "fault_type", "accuracy", fault_type.accuracy, faults, of_all),
    ):
        printed = claim(
            f"{row_id(feeder, method)}-{name}",
            "Table V",
            f"the CNN's {statement}",
            value,
            tolerance=sampling_error(value, trials),
            reason=reason,
            feeder=feeder,
            method=method,
        )
        yield Check(printed, partial(measure, head, metric), long=True)


def _worth(feeder: str) -> float:
    """The number of faults whose plain mean is as certain as the mean over lines."""
    lines = _LINES_BY_TYPES[feeder]
    a_pair = SPLITS[feeder][2] / sum(types * count for types, count in lines.items())
    return sum(lines.values()) ** 2 / sum(count / (types * a_pair) for types, count in lines.items())


def _type_mistakes(feeder: str) -> Check:
    def measure(experiments: Experiments) -> tuple[float, str]:
        confusion = experiments.cnn(feeder, "published-fsnr-svm").fault_type.confusion.matrix()
        np.fill_diagonal(confusion, 0)
        excused = int(confusion[np.ix_(_THREE_PHASE, _THREE_PHASE)].sum())
        return int(confusion.sum()) - excused, f"{excused} are between ABC and ABCG."

    only = claim(
        f"section4-{feeder}-published-fsnr-svm-type-mistakes",
        "Figure 2" if feeder == "ieee34" else "Figure 3",
        "mistakes of type other than between ABC and ABCG",
        0,
        unit="number",
        relation="at most",
        tolerance=3,
        reason="The 95% upper bound on the mean of a count that was seen as zero.",
        feeder=feeder,
        method="published-fsnr-svm",
    )
    return Check(only, measure, long=True)


def _lead(feeder: str) -> Check:
    """FS-SVM is left out: the paper's own margin over it lies within sampling error."""
    others = [method for name, method in TABLE_V if name == feeder and not method.endswith("svm")]
    first, faults = TABLE_V[feeder, "fsnr-svm"][0].accuracy, SPLITS[feeder][2]
    second = max(TABLE_V[feeder, method][0].accuracy for method in others)

    def measure(experiments: Experiments) -> tuple[float, str]:
        found = {
            name: experiments.cnn(feeder, f"published-{name}").location.accuracy
            for name in ["fsnr-svm", *others]
        }
        best = max(others, key=found.__getitem__)
        return found["fsnr-svm"] - found[best], f"The best of them is {best}."

    lead = claim(
        f"section4-{feeder}-lead",
        "Section IV",
        "the lead in line accuracy of the printed FSNR-SVM buses over those of every method without an SVM",
        first - second,
        tolerance=hypot(sampling_error(first, faults), sampling_error(second, faults)),
        reason=f"The 95% sampling error of a difference of the two printed accuracies on {faults:,} faults.",
        feeder=feeder,
    )
    return Check(lead, measure, long=True)


def _line_mistakes() -> Check:
    def measure(experiments: Experiments) -> tuple[float, str]:
        confusion = experiments.cnn("ieee123", "published-fsnr-svm").location.confusion
        lines = list(experiments.feeders["ieee123"].line_models.values())
        mistakes = alike = 0
        for true, predicted, count in zip(confusion.true, confusion.predicted, confusion.count, strict=True):
            one, other = lines[true], lines[predicted]
            meet = {one.bus1, one.bus2} & {other.bus1, other.bus2}
            if true != predicted:
                mistakes += count
                alike += count if meet and len(one.conductors) == len(other.conductors) == 1 else 0
        return alike / max(mistakes, 1), f"{alike} of {mistakes} mistakes."

    most = claim(
        "section4-ieee123-published-fsnr-svm-line-mistakes",
        "Section IV",
        "mistakes of line that are between one-phase lines on one bus",
        0.5,
        reason='None: the paper says "most", which is taken as half.',
        feeder="ieee123",
        method="published-fsnr-svm",
    )
    return Check(most, measure, long=True)
