"""Where a crew should look for a fault, and how far it goes before it finds it.

A crew patrols in order of probability per metre. A line's probability lies along it as a bell about the
locator's position, cut off at the line's ends, or evenly where the locator gives no position. The bell is
Student's t with four degrees of freedom, so a crew finishes a likely line before it tries unlikely ones.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pmubench.feeder import Feeder
from pmubench.json_record import Record
from pmubench.locators.interface import SHORTLIST_COVERAGE, Predictions, Verdict
from pmubench.simulation import Faults
from pmubench.simulation.prior import line_lengths

DEFAULT_SPREAD = 0.1  # of a position that comes without one, as a share of its line

_NARROWEST_SPREAD = 1e-6
_EVEN_SPREAD = 100.0  # a curve this wide is taken as flat
_TIE = 1e-6  # log densities this close are equal: probabilities may come in single precision
_BISECTIONS = 30


class Stretch(Record):
    """The part of one line that is worth patrolling."""

    line: str
    start: float  # as a share of the line: 0 at bus1, 1 at bus2
    end: float
    start_metres: float | None  # from bus1; None where the file gives the line no length
    end_metres: float | None
    probability: float  # that the fault is on this stretch


def stretches(
    feeder: Feeder, predictions: Predictions, record: int = 0, coverage: float = SHORTLIST_COVERAGE
) -> list[Stretch]:
    """The fewest metres that hold the share `coverage`, below 1, of one record's probability.

    A line gives at most one stretch. They come in order of probability per metre.
    """
    lengths = line_lengths(feeder)
    lines = np.flatnonzero(predictions.line_probabilities[record])
    curves = _Densities.of(predictions, np.full(len(lines), record), lines, lengths)
    # Below this density, the whole feeder holds no more than the probability that may be left out.
    low, high = np.log((1 - coverage) / lengths.sum()), curves.log_peak.max()
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        enough = curves.probability(*curves.above(middle)).sum() >= coverage
        low, high = (middle, high) if enough else (low, middle)
    starts, ends = curves.above(low - _TIE)
    held = curves.probability(starts, ends)
    kept = np.flatnonzero(ends > starts)
    density = held[kept] / ((ends - starts) * lengths[lines])[kept]
    return [
        _stretch(feeder, lines[index], starts[index], ends[index], held[index])
        for index in kept[np.argsort(-density, kind="stable")]
    ]


def patrol_metres(feeder: Feeder, predictions: Predictions, faults: Faults) -> np.ndarray | None:
    """(records,) the metres patrolled before each true fault; None if most lines have no length.

    A crew expects to cover half of the metres that are exactly as likely as the fault's own. So a record
    that the locator calls "no fault" costs half the feeder.
    """
    if 2 * sum(line.metres is None for line in feeder.line_models.values()) > len(feeder.lines):
        return None
    lengths, count = line_lengths(feeder), len(faults)
    level = _Densities.of(predictions, np.arange(count), faults.line, lengths).log_density(faults.position)
    records, lines = _may_reach(predictions, level, lengths)
    curves = _Densities.of(predictions, records, lines, lengths)
    starts, ends = curves.above(level[records])
    tied = curves.even & (np.abs(curves.log_peak - level[records]) < _TIE)
    metres = np.bincount(records, np.where(tied, 0.5, ends - starts) * lengths[lines], count)
    # The lines that were given no chance come last, and tie with each other.
    metres = np.where(np.isneginf(level), (metres + lengths.sum()) / 2, metres)
    if predictions.verdicts is not None:
        metres[predictions.verdicts == Verdict.NO_FAULT] = lengths.sum() / 2
    return metres


@dataclass(frozen=True, eq=False)
class _Densities:
    """Probability per metre along some lines of some records. Every array is (pairs of the two,)."""

    line_probability: np.ndarray
    centre: np.ndarray
    spread: np.ndarray  # at most _EVEN_SPREAD
    even: np.ndarray
    log_peak: np.ndarray  # of the probability per metre at the centre

    @classmethod
    def of(
        cls, predictions: Predictions, records: np.ndarray, lines: np.ndarray, lengths: np.ndarray
    ) -> Self:
        centre, spread = np.full(len(lines), np.nan), np.full(len(lines), DEFAULT_SPREAD)
        if predictions.positions is not None:
            centre = predictions.positions[records, lines].astype(float)
        if predictions.position_spreads is not None:
            spread = np.nan_to_num(predictions.position_spreads[records, lines], nan=DEFAULT_SPREAD)
        even = np.isnan(centre) | (spread >= _EVEN_SPREAD)
        centre = np.where(even, 0.5, centre.clip(0, 1))
        spread = np.where(even, _EVEN_SPREAD, spread.astype(float).clip(_NARROWEST_SPREAD))
        probability = predictions.line_probabilities[records, lines].astype(float)
        width = np.where(even, 1, _area(0, 1, centre, spread)) * lengths[lines]
        with np.errstate(divide="ignore"):
            return cls(probability, centre, spread, even, np.log(probability) - np.log(width))

    def log_density(self, position: np.ndarray) -> np.ndarray:
        deviations = (position - self.centre) / self.spread
        return self.log_peak - np.where(self.even, 0, 2.5 * np.log1p(deviations**2 / 2))

    def above(self, log_density: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The start and end of the part of each line that is denser than this. They are equal if none is."""
        excess = np.maximum(self.log_peak - log_density, 0)
        half = np.where(
            self.even, excess > 0, self.spread * np.sqrt(2 * np.expm1(np.minimum(excess / 2.5, 100)))
        )
        return np.maximum(self.centre - half, 0), np.minimum(self.centre + half, 1)

    def probability(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        whole = _area(0, 1, self.centre, self.spread)
        return self.line_probability * _area(start, end, self.centre, self.spread) / whole


def _area(
    start: float | np.ndarray, end: float | np.ndarray, centre: np.ndarray, spread: np.ndarray
) -> np.ndarray:
    """Under the bell (1 + u^2 / 2)^-2.5, whose height is 1 and whose standard deviation is u = 1."""

    def from_centre(position: float | np.ndarray) -> np.ndarray:
        sine = (position - centre) / np.hypot(position - centre, np.sqrt(2) * spread)
        return np.sqrt(2) * spread * (sine - sine**3 / 3)

    return from_centre(end) - from_centre(start)


def _may_reach(predictions: Predictions, level: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, ...]:
    """The records and lines whose curve may reach each record's log density. Most lines are far below it."""
    probabilities, spreads = predictions.line_probabilities, predictions.position_spreads
    # A curve of height 1 has an area of more than half its spread, while that is less than its line.
    narrowest = DEFAULT_SPREAD if spreads is None else np.fmin(spreads, DEFAULT_SPREAD)
    least = np.exp(level)[:, None] * (lengths / 2) * narrowest
    return np.nonzero((probabilities > 0) & (probabilities >= least))


def _stretch(feeder: Feeder, label: int, start: float, end: float, probability: float) -> Stretch:
    line = feeder.line_models[feeder.lines[label]]
    return Stretch(
        line=line.name,
        start=start,
        end=end,
        start_metres=None if line.metres is None else start * line.metres,
        end_metres=None if line.metres is None else end * line.metres,
        probability=probability,
    )
