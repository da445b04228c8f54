"""Finding the entry with the fewest errors without scoring the others in full."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Lock

import numpy as np

from pmubench.workers import Item, in_threads


@dataclass(frozen=True, eq=False)
class CrossValidated:
    """One cross-validation, which may have stopped as soon as it had too many errors."""

    wrong: np.ndarray  # (samples,) bool: proven to be misclassified
    models: int  # trained on the way: two-class machines, or whole classifiers

    @property
    def errors(self) -> int:
        return int(self.wrong.sum())

    @property
    def accuracy(self) -> float:
        return (len(self.wrong) - self.errors) / len(self.wrong)


def race(
    entries: Sequence[Item], attempt: Callable[[Item, int], CrossValidated], most_errors: int
) -> tuple[int, CrossValidated] | None:
    """The index and outcome of the entry with the fewest errors, the earliest of equals.

    `attempt(entry, most)` may stop once it has proven more than `most` errors. An entry is dropped only when
    it cannot win, so the number of threads changes nothing but the time.
    Returns None if every entry has more than `most_errors`.
    """
    lock = Lock()
    record = (most_errors, len(entries))  # errors, index
    winner = None

    def run(index: int) -> None:
        nonlocal record, winner
        errors, holder = record
        outcome = attempt(entries[index], errors - (index > holder))
        with lock:
            if (outcome.errors, index) < record:
                record, winner = (outcome.errors, index), (index, outcome)

    in_threads(run, range(len(entries)))
    return winner
