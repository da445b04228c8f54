"""Tables II and III: the network and the faults."""

from collections.abc import Iterator
from functools import partial
from math import sqrt
from statistics import NormalDist

import numpy as np

from pmubench.papers.fsnr.experiments import Check, Experiments, Measured, claim
from pmubench.papers.fsnr.printed import CLASSES, FEEDERS, SPLITS, TABLE_II, TABLE_II_TOTALS, TABLE_III
from pmubench.simulation import FAULT_TYPES, PARTS
from pmubench.study.claims import Claim

_count = partial(claim, unit="number", relation="equal to", reason="None: a count.")


def setup_checks() -> Iterator[Check]:
    for column, feeder in enumerate(FEEDERS):
        yield from _network(feeder, column)
        yield from _faults(feeder)


def _network(feeder: str, column: int) -> Iterator[Check]:
    def count(name: str, statement: str, value: int) -> Claim:
        return _count(f"table2-{feeder}-{name}", "Table II", statement, value, feeder=feeder)

    def parameters(row: int, experiments: Experiments) -> Measured:
        return experiments.layers(feeder)[row][1], ""

    def same_lengths(experiments: Experiments) -> Measured:
        rows = zip(experiments.layers(feeder), TABLE_II.values(), strict=True)
        return sum(ours[0] == printed[1][column] for ours, printed in rows), ""

    yield Check(
        count("classes", "lines that can be faulted", CLASSES[feeder]),
        lambda experiments: (len(experiments.feeders[feeder].lines), ""),
    )
    yield Check(count("lengths", "rows whose output has the printed length", len(TABLE_II)), same_lengths)
    for row, (name, (what, _, printed)) in enumerate(TABLE_II.items()):
        yield Check(count(name, f"parameters ({what.lower()})", printed[column]), partial(parameters, row))
    yield Check(
        count("total", "parameters in all", TABLE_II_TOTALS[column]),
        lambda experiments: (sum(row[1] for row in experiments.layers(feeder)), ""),
    )


def _faults(feeder: str) -> Iterator[Check]:
    total = sum(SPLITS[feeder])
    shares = np.sum([TABLE_III[feeder][name] for name in FAULT_TYPES], axis=1) / total

    def size(column: int, experiments: Experiments) -> Measured:
        return int(experiments.types(feeder)[:, column].sum()), ""

    def largest_difference(experiments: Experiments) -> Measured:
        counts = experiments.types(feeder).sum(axis=1)
        differences = np.abs(counts / counts.sum() - shares)
        return float(differences.max()), f"That of {FAULT_TYPES[differences.argmax()]}."

    for column, part in enumerate(PARTS):
        statement, printed = f"faults in the {part} set", SPLITS[feeder][column]
        yield Check(
            _count(f"table3-{feeder}-{part}", "Table III", statement, printed, feeder=feeder),
            partial(size, column),
        )
    z = NormalDist().inv_cdf(1 - 0.025 / len(FAULT_TYPES))
    proportions = claim(
        f"table3-{feeder}-proportions",
        "Table III",
        "the largest difference from the printed share of a fault type",
        0,
        relation="at most",
        tolerance=z * sqrt(2 * shares.max() * (1 - shares.max()) / total),
        reason=f"The 95% sampling error between two draws of {total:,} faults, for 11 types (Bonferroni).",
        feeder=feeder,
    )
    yield Check(proportions, largest_difference)
