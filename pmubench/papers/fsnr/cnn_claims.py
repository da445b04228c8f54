"""Table V, and what section IV says of the CNN's mistakes. Each of these needs a trained CNN."""

from collections.abc import Iterator
from functools import partial
from math import hypot

import numpy as np

from pmubench.evaluation.records import Run
from pmubench.evaluation.statistics import sampling_error
from pmubench.papers.fsnr.experiments import Check, Experiments, Measured, claim
from pmubench.papers.fsnr.printed import FEEDERS, SPLITS, TABLE_V
from pmubench.simulation import FAULT_TYPES

WHOSE_CNN = (
    "The network is the paper's. Its fast training recipe is ours, and so is the input transform, which is "
    "fitted with labels and gives much of the accuracy. The paper's own 400-epoch recipe has never been run "
    "in full here."
)
_cnn_claim = partial(claim, ours="the recipe and input transform")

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

    def accuracy(experiments: Experiments) -> Measured:
        return experiments.cnn(feeder, method).location.accuracy, ""

    def recall(experiments: Experiments) -> Measured:
        return experiments.cnn(feeder, method).location.recall, ""

    def type_accuracy(experiments: Experiments) -> Measured:
        run = experiments.cnn(feeder, method)
        mistakes, excused = _mistakes_of_type(run)
        return run.fault_type.accuracy, f"Of the {mistakes} mistakes, {excused} are between ABC and ABCG."

    for name, statement, measure, value, trials, reason in (
        ("line", "accuracy for the line", accuracy, location.accuracy, faults, of_all),
        (
            "recall",
            "macro recall for the line",
            recall,
            location.recall,
            _equivalent_faults(feeder),
            of_lines,
        ),
        ("type", "accuracy for the type", type_accuracy, fault_type.accuracy, faults, of_all),
    ):
        printed = _cnn_claim(
            f"{row_id(feeder, method)}-{name}",
            "Table V",
            f"the CNN's {statement}",
            value,
            tolerance=sampling_error(value, trials),
            reason=reason,
            feeder=feeder,
            method=method,
        )
        yield Check(printed, measure, long=True)


def _mistakes_of_type(run: Run) -> tuple[int, int]:
    """All of them, and those between ABC and ABCG."""
    confusion = run.fault_type.confusion.matrix()
    np.fill_diagonal(confusion, 0)
    return int(confusion.sum()), int(confusion[np.ix_(_THREE_PHASE, _THREE_PHASE)].sum())


def _equivalent_faults(feeder: str) -> float:
    """The number of faults whose plain mean is as certain as the mean over lines."""
    lines = _LINES_BY_TYPES[feeder]
    a_pair = SPLITS[feeder][2] / sum(types * count for types, count in lines.items())
    return sum(lines.values()) ** 2 / sum(count / (types * a_pair) for types, count in lines.items())


def _type_mistakes(feeder: str) -> Check:
    def measure(experiments: Experiments) -> Measured:
        mistakes, excused = _mistakes_of_type(experiments.cnn(feeder, "published-fsnr-svm"))
        return mistakes - excused, f"{excused} more are between ABC and ABCG."

    only = _cnn_claim(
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
    printed = [TABLE_V[feeder, method][0].accuracy for method in others]
    second = max(printed)

    def measure(experiments: Experiments) -> Measured:
        found = {
            name: experiments.cnn(feeder, f"published-{name}").location.accuracy
            for name in ["fsnr-svm", *others]
        }
        best = max(others, key=found.__getitem__)
        return found["fsnr-svm"] - found[best], (
            f"The best of them is {best}. These sets reach {min(found.values()):.1%} to "
            f"{max(found.values()):.1%} here, and {min(printed):.1%} to {first:.1%} in the paper."
        )

    lead = _cnn_claim(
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
    def measure(experiments: Experiments) -> Measured:
        location = experiments.cnn("ieee123", "published-fsnr-svm").location
        confusion, lines = location.confusion, list(experiments.feeders["ieee123"].line_models.values())
        one_phase = other_adjoining = 0
        for true, predicted, count in zip(confusion.true, confusion.predicted, confusion.count, strict=True):
            one, other = lines[true], lines[predicted]
            if true == predicted or not {one.bus1, one.bus2} & {other.bus1, other.bus2}:
                continue
            if len(one.conductors) == len(other.conductors) == 1:
                one_phase += count
            else:
                other_adjoining += count
        mistakes = location.total - location.right
        return one_phase / max(mistakes, 1), (
            f"{one_phase} of {mistakes} mistakes; {other_adjoining} more are between adjoining lines of "
            f"which one has several phases. Macro recall is {location.recall:.1%}, against the paper's "
            f"{TABLE_V['ieee123', 'fsnr-svm'][0].recall:.1%}."
        )

    most = _cnn_claim(
        "section4-ieee123-published-fsnr-svm-line-mistakes",
        "Section IV",
        "mistakes of line that are between one-phase lines on one bus",
        0.5,
        reason='None: the paper says "most", which is taken as half.',
        feeder="ieee123",
        method="published-fsnr-svm",
    )
    return Check(most, measure, long=True)
