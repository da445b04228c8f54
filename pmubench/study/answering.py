"""Asking a trained locator about many faults. It is shown their measurements alone, a batch at a time."""

import time
from collections.abc import Iterator
from contextlib import nullcontext

from pmubench.evaluation.answers import ScoredAnswers, score
from pmubench.locators import Predictions, checked_predictions
from pmubench.locators.model import Model
from pmubench.progress import bar
from pmubench.sensors import Measurements
from pmubench.simulation import Faults

_BATCH_ENTRIES = 2**22  # of a (records, lines) table
_BATCH_RECORDS = 8192


def answer(model: Model, measurements: Measurements, faults: Faults) -> ScoredAnswers:
    return timed_answer(model, measurements, faults)[0]


def timed_answer(model: Model, measurements: Measurements, faults: Faults) -> tuple[ScoredAnswers, float]:
    """Also the seconds that the locator took, without those of scoring it."""
    lines, seconds = len(model.feeder.lines), []
    size = min(_BATCH_ENTRIES // lines + 1, _BATCH_RECORDS)
    starts = range(0, len(faults), size)

    def batches() -> Iterator[Predictions]:
        shown = bar(f"Locating {len(faults):,} faults", len(starts))
        with shown if len(starts) > 1 else nullcontext(lambda amount: None) as advance:
            for start in starts:
                began = time.perf_counter()
                predictions = checked_predictions(model.locator, measurements[start : start + size], lines)
                seconds.append(time.perf_counter() - began)
                yield predictions
                advance(1)

    return score(model.feeder, batches(), faults), sum(seconds)
