"""`voltage-sag`: the fault is where simulated faults give the sags that were measured.

The training faults are the library of simulated sags. Each sag is taken per ampere of the substation's change
of current, so that a match need not have the same resistance.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.neighbors import NearestNeighbors

from pmubench.locators.interface import Predictions, Training
from pmubench.locators.learned.discriminants import discriminant_axes
from pmubench.locators.learned.learner import Count, Learner
from pmubench.simulation import FAULT_TYPES

_TEMPERATURES = np.geomspace(0.01, 10, 16)
_UNMATCHED = 0.002  # of the probability is shared among all lines, since the library has gaps
_LEAST_SPREAD = 0.01  # of a line


@dataclass(frozen=True, eq=False)
class _Library:
    """Simulated faults, in coordinates in which plain distance is the mismatch of two faults' sags."""

    axes: np.ndarray  # (features, coordinates)
    sags: np.ndarray  # (faults, coordinates)

    @classmethod
    def of(cls, features: np.ndarray, label: np.ndarray, place: np.ndarray, most_axes: int) -> Self:
        axes = discriminant_axes(features, label, place, most_axes)
        return cls(axes, (features @ axes).astype(np.float32))

    def matches(self, features: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """(records, matches) the rows of the closest faults, and each one's mismatch over the closest's."""
        search = NearestNeighbors(n_neighbors=min(count, len(self.sags)), algorithm="brute")
        distances, rows = search.fit(self.sags.astype(float)).kneighbors(features @ self.axes)
        distances = distances.clip(1e-6)
        return rows, distances / distances[:, :1]


@dataclass(kw_only=True, eq=False)
class VoltageSag(Learner):
    """The closest `matches` vote. The mismatch is summed over the `axes` that best tell places apart."""

    name = "voltage-sag"

    matches: Count = 64
    axes: Count = 40

    def _learn(self, training: Training, train: np.ndarray, validation: np.ndarray) -> None:
        """Keeps the temperature under which the validation faults' lines are least surprising."""
        faults, truth = training.train.faults, training.validation.faults.line
        self._line, self._type, self._position = faults.line, faults.fault_type, faults.position
        self._by_place = _Library.of(train, faults.line, faults.position, self.axes)
        self._by_type = _Library.of(train, faults.fault_type, faults.line, len(FAULT_TYPES))
        rows, mismatches = self._by_place.matches(validation, self.matches)
        right = self._line[rows] == truth[:, None]
        surprises = [
            -np.log(self._with_gaps((_votes(mismatches, temperature) * right).sum(axis=1))).mean()
            for temperature in _TEMPERATURES
        ]
        self._temperature = _TEMPERATURES[np.argmin(surprises)]
        line = self._by_line(rows, _votes(mismatches, self._temperature)).argmax(axis=1)
        self.history = [
            {"epoch": 1, "validation_loss": min(surprises), "validation_location": (line == truth).mean()}
        ]

    def _answer(self, features: np.ndarray) -> Predictions:
        rows, mismatches = self._by_place.matches(features, self.matches)
        votes, places = _votes(mismatches, self._temperature), self._position[rows]
        shares = self._by_line(rows, votes)
        with np.errstate(invalid="ignore"):  # a line without a match has no position
            positions = self._by_line(rows, votes * places) / shares
            variances = self._by_line(rows, votes * places**2) / shares - positions**2
            # The weight of one vote for "anywhere on the line" keeps a lone match from looking exact.
            variances += (self._by_line(rows, votes**2) / shares**2) ** 2 / 12
        rows, mismatches = self._by_type.matches(features, self.matches)
        types = _totals(self._type[rows], _votes(mismatches, self._temperature), len(FAULT_TYPES))
        return Predictions(
            line_probabilities=self._with_gaps(shares),
            fault_type=types.argmax(axis=1),
            positions=np.nan_to_num(positions, nan=0.5).clip(0, 1),
            position_spreads=np.sqrt(np.nan_to_num(variances, nan=1).clip(_LEAST_SPREAD**2)),
        )

    def _by_line(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return _totals(self._line[rows], values, len(self._feeder.lines))

    def _with_gaps(self, shares: np.ndarray) -> np.ndarray:
        return (1 - _UNMATCHED) * shares + _UNMATCHED / len(self._feeder.lines)

    def _learned(self) -> dict[str, np.ndarray]:
        return {
            "line": self._line,
            "type": self._type,
            "position": self._position,
            "temperature": np.array(self._temperature),
            "place_axes": self._by_place.axes,
            "place_sags": self._by_place.sags,
            "type_axes": self._by_type.axes,
            "type_sags": self._by_type.sags,
        }

    def _recall(self, learned: Mapping[str, np.ndarray]) -> None:
        self._line, self._type, self._position = learned["line"], learned["type"], learned["position"]
        self._temperature = learned["temperature"].item()
        self._by_place = _Library(learned["place_axes"], learned["place_sags"])
        self._by_type = _Library(learned["type_axes"], learned["type_sags"])


def _votes(mismatches: np.ndarray, temperature: float) -> np.ndarray:
    """(records, matches) adding up to 1 for each record. The colder, the more the closest match decides."""
    weights = mismatches ** (-1 / temperature)
    return weights / weights.sum(axis=1, keepdims=True)


def _totals(labels: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """(records, count) each record's sum of the (records, matches) values that have each label."""
    totals = np.zeros((len(labels), count))
    np.add.at(totals, (np.arange(len(labels))[:, None], labels), values)
    return totals
