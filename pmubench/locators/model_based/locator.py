"""Trains, calibrates and applies the model-based locator."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from threadpoolctl import threadpool_limits

from pmubench.errors import InputError, listed
from pmubench.feeder import Feeder
from pmubench.locators.interface import SHORTLIST_COVERAGE, Examples, Predictions, Training, Verdict
from pmubench.locators.model_based.evidence import Answers, Lines, weigh
from pmubench.locators.model_based.residuals import Residuals, Table, real
from pmubench.locators.model_based.signature import Channels, Signatures
from pmubench.seeds import stream
from pmubench.sensors import Layout, Measurements
from pmubench.simulation import FAULT_TYPES, Faults, possible_pairs
from pmubench.simulation.linear import LinearModel
from pmubench.workers import in_threads

_MOST_CALIBRATION_FAULTS = 6000
_KEPT_BASIS_BYTES = 2**26  # each set of fault types keeps a copy of the basis, which grows with the feeder
_LEAST_TOLERANCE = 0.1  # of a record's change, which a fit may leave unexplained


@dataclass(frozen=True)
class Calibration:
    """Measured on validation faults."""

    temperature: float = 1.0
    shortlist_floor: float = 0.0
    tolerance: float = np.inf  # share of a record's change that a fit may leave unexplained


class ModelBased:
    """Fits line, position, type and resistances to the feeder's nominal network model."""

    def fit(self, training: Training) -> Self:
        self._model(training.feeder, training.train.measurements.buses)
        seen, faults = self._channels.signatures(training.train.measurements), training.train.faults
        if not np.isfinite(seen.change).all():
            raise InputError("The training records have missing values. Train on complete records.")
        columns = seen.change, seen.context, seen.change - self._modelled(faults)
        change, context, residual = (column.astype(np.complex64) for column in columns)
        self._learn(Table(change, context, residual, seen.noise, faults.fault_type))
        with threadpool_limits(1):
            everything = self._residuals_for(np.ones(seen.change.shape[1], bool))
            self._centres = everything.choose_centres(stream(training.seed, "model-based"))
        self._calibration = self._calibrate(training.validation)
        return self

    def predict(self, measurements: Measurements) -> Predictions:
        if measurements.buses != self._buses:
            raise InputError(
                f"This locator was trained on PMUs at {listed(self._buses)}, in that order, not at "
                f"{listed(measurements.buses)}. Mark a missing PMU with NaN."
            )
        seen = self._channels.signatures(measurements)
        answers, unexplained = self._weigh(seen)
        verdicts = np.where(unexplained <= self._calibration.tolerance, Verdict.LOCATED, Verdict.DOES_NOT_FIT)
        verdicts[seen.quiet & np.isfinite(seen.change).any(axis=1)] = Verdict.NO_FAULT
        answers.lines[verdicts != Verdict.LOCATED] = 0  # no line is likelier than another
        return Predictions(
            line_probabilities=softmax(answers.lines / self._calibration.temperature, axis=1),
            fault_type=answers.types.argmax(axis=1),
            positions=answers.positions,
            r_fault=answers.r_fault,
            r_ground=answers.r_ground,
            verdicts=verdicts,
            shortlist_floor=self._calibration.shortlist_floor,
        )

    def state(self) -> dict[str, np.ndarray]:
        numbers = {name: np.array(value) for name, value in asdict(self._calibration).items()}
        buses = np.frombuffer("\n".join(self._buses).encode(), np.uint8)
        return vars(self._table) | numbers | {"centres": self._centres, "buses": buses}

    @classmethod
    def restore(cls, feeder: Feeder, state: Mapping[str, np.ndarray]) -> Self:
        locator = cls()
        locator._model(feeder, tuple(state["buses"].tobytes().decode().split("\n")))
        locator._learn(Table(*(state[column.name] for column in fields(Table))))
        locator._centres = state["centres"]
        locator._calibration = Calibration(*(float(state[number.name]) for number in fields(Calibration)))
        return locator

    def _model(self, feeder: Feeder, buses: tuple[str, ...]) -> None:
        model, layout = LinearModel(feeder), Layout.of(feeder, buses)
        self._buses, self._channels, self._sources = buses, Channels(feeder, layout), model.sources()
        self._responses = model.responses(layout)[..., self._channels.live] / self._channels.volts
        self._possible = np.zeros((len(feeder.lines), len(FAULT_TYPES)), bool)
        self._possible[*possible_pairs(feeder).T] = True

    def _learn(self, table: Table) -> None:
        self._table = table
        self._by_channels: dict[bytes, Residuals] = {}
        # Currents are weighted to count as much as the voltages' sag.
        is_current, size = self._channels.is_current, np.abs(table.change)
        sag, siemens = (float(np.median(size[:, part].max(axis=1))) for part in (~is_current, is_current))
        self._weights = np.where(is_current, max(sag, 0.05) / siemens, 1.0)

    def _residuals_for(self, present: np.ndarray) -> Residuals:
        key = present.tobytes()
        if key not in self._by_channels:
            if len(self._by_channels) > 1:  # keep the first, which is of all channels, and the latest
                self._by_channels.popitem()
            self._by_channels[key] = Residuals(self._table, self._weights, self._channels.is_current, present)
        return self._by_channels[key]

    def _modelled(self, faults: Faults) -> np.ndarray:
        """(faults, channels) the change that the linear model gives."""
        amperes = self._sources.currents(faults)
        change = np.zeros((len(faults), self._responses.shape[-1]), complex)
        for power, phase in np.ndindex(2, 3):
            change += (
                self._responses[faults.line, power, phase]
                * (amperes[:, phase] * faults.position**power)[:, None]
            )
        return change

    def _weigh(self, seen: Signatures) -> tuple[Answers, np.ndarray]:
        """Each record's evidence, and the share of its change that the best fit and noise leave."""
        count = len(seen.change)
        answers, unexplained = Answers.blank(count, len(self._possible)), np.full(count, np.inf)
        present = np.isfinite(seen.change) & ~seen.quiet[:, None]
        with threadpool_limits(1):
            for rows in _groups(np.packbits(present, axis=1)):
                if present[rows[0]].any():
                    unexplained[rows] = self._weigh_alike(
                        seen[rows], self._residuals_for(present[rows[0]]), answers, rows
                    )
        return answers, unexplained

    def _weigh_alike(
        self, seen: Signatures, residuals: Residuals, answers: Answers, rows: np.ndarray
    ) -> np.ndarray:
        """Fill `rows` of the answers, for records that have the same channels."""
        shapes = residuals.shapes(seen)
        weights = self._weights[residuals.present]
        responses = self._responses[..., residuals.present] * weights
        basis = np.stack([real(responses), real(1j * responses)], axis=3).reshape(len(responses), 12, -1)
        centres = residuals.nearest(shapes, self._centres)
        corrected = np.empty_like(shapes.unit)
        noise, scales = seen.noise / np.abs(shapes.scale), 1 / shapes.scale
        inputs = residuals.inputs(shapes)

        @lru_cache(1 + _KEPT_BASIS_BYTES // basis.nbytes)
        def lines_with(fault_types: bytes) -> Lines:
            possible = self._possible & np.frombuffer(fault_types, bool)
            labels = np.flatnonzero(possible.any(axis=1))
            sources = self._sources.volts[labels], self._sources.ohms[labels]
            return Lines(labels, basis[labels].reshape(-1, basis.shape[2]), *sources, possible[labels])

        def weigh_around(records: np.ndarray) -> None:
            around = residuals.neighbourhood(centres[records[0]])
            corrected[records] = shapes.unit[records] - around.expected(inputs[records])
            lines = lines_with(around.fault_types.tobytes())
            for whitening, alike in around.whitenings(noise[records]):
                whitened = (lines.basis @ whitening).reshape(len(lines.labels), 12, -1)
                at = records[alike]
                weigh(
                    corrected[at] @ whitening, scales[at], lines._replace(basis=whitened), answers, rows[at]
                )

        in_threads(weigh_around, _groups(centres[:, None]))
        line = answers.best_line[rows]
        best = Faults(
            line,
            answers.best_type[rows],
            answers.positions[rows, line].astype(float),
            np.nan_to_num(answers.r_fault[rows]),
            np.nan_to_num(answers.r_ground[rows]),
        )
        left = corrected - real(self._modelled(best)[:, residuals.present] * weights / shapes.scale[:, None])
        return np.sqrt(np.maximum(np.square(left).sum(axis=1) - 3 * len(weights) * noise**2, 0))

    def _calibrate(self, validation: Examples) -> Calibration:
        part = slice(_MOST_CALIBRATION_FAULTS)
        answers, unexplained = self._weigh(self._channels.signatures(validation.measurements[part]))
        truth = np.arange(len(unexplained)), validation.faults.line[part]

        def surprise(temperature: float) -> float:
            return -float(log_softmax(answers.lines / temperature, axis=1)[truth].mean())

        # Where no validation fault is missed, the optimum would be certainty; the lower bound stops that.
        temperature = float(minimize_scalar(surprise, bounds=(1, 8), options={"xatol": 0.02}).x)
        probabilities = softmax(answers.lines / temperature, axis=1)
        needed = np.where(probabilities.argmax(axis=1) == truth[1], 1, probabilities[truth])
        # One standard error of margin, so that the list holds the fault that often on new records too.
        missed = 1 - SHORTLIST_COVERAGE
        floor = np.quantile(
            needed, max(missed - np.sqrt(missed * SHORTLIST_COVERAGE / len(needed)), 0), method="lower"
        )
        usual = np.quantile(unexplained[np.isfinite(unexplained)], 0.999)
        return Calibration(temperature, min(float(floor), 0.45), max(2 * float(usual), _LEAST_TOLERANCE))


def _groups(keys: np.ndarray) -> Iterator[np.ndarray]:
    """The rows of a matrix, grouped by equal content."""
    order = np.lexsort(keys.T)
    if len(order):
        yield from np.split(order, 1 + np.flatnonzero((keys[order[1:]] != keys[order[:-1]]).any(axis=1)))
