"""Trains, calibrates, stores and applies the model-based locator."""

from collections.abc import Mapping
from dataclasses import fields
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from pmubench.errors import InputError, listed
from pmubench.feeder import Feeder
from pmubench.locators.interface import Examples, Predictions, Training, Verdict
from pmubench.locators.model_based.beliefs import Prior
from pmubench.locators.model_based.calibration import Calibration
from pmubench.locators.model_based.fitting import R_FAULT, R_GROUND
from pmubench.locators.model_based.indicators import Indicators
from pmubench.locators.model_based.interpretations import Interpreter
from pmubench.locators.model_based.nominal_model import NominalModel
from pmubench.locators.model_based.residuals import BATCH, TrainingFaults
from pmubench.locators.model_based.signature import LiveChannels
from pmubench.locators.model_based.surroundings import Surroundings
from pmubench.locators.model_based.weighing import Weigher
from pmubench.seeds import stream
from pmubench.sensors import Layout, Measurements
from pmubench.simulation import Conditions

_MOST_CALIBRATION_FAULTS = 5000


class ModelBased:
    """Fits line, position, type and resistances to the feeder's nominal network model."""

    def fit(self, training: Training) -> Self:
        self._build(training.feeder, training.train.source.layout)
        prior = Prior.under(training.feeder, training.conditions)
        parts = (self._training_faults(batch, training.conditions) for batch in training.train.batches(BATCH))
        table = TrainingFaults.joined(parts, len(training.train.faults))
        self._weigher = Weigher(self._model, prior, table, self._channels.is_current)
        self._weigher.choose_centres(stream(training.seed, "model-based"))
        validation = next(training.validation.batches(_MOST_CALIBRATION_FAULTS))
        weighed = self._weigher.weigh(self._channels.signatures(validation.measurements))
        indicated = self._indicators.log_likelihood(validation.measurements)
        self._calibration = Calibration.measured(weighed, indicated, validation.faults.line, prior.lines)
        return self

    def predict(self, measurements: Measurements) -> Predictions:
        if measurements.buses != (trained := self._channels.layout.names):
            raise InputError(
                f"This locator was trained on PMUs at {listed(trained)}, not at "
                f"{listed(measurements.buses)}. Mark a missing PMU with NaN."
            )
        seen = self._channels.signatures(measurements)
        read, suspects = self._interpreter.interpret(seen, measurements.size_error)
        verdicts = np.where(
            read.unexplained <= self._calibration.tolerance, Verdict.LOCATED, Verdict.DOES_NOT_FIT
        )
        verdicts[seen.quiet & np.isfinite(seen.change).any(axis=1)] = Verdict.NO_FAULT
        positions, squares = (read.moments / read.probabilities[:, None].astype(np.float32)).transpose(
            1, 0, 2
        )
        evidence = np.log(read.probabilities) + self._indicators.log_likelihood(measurements)
        probabilities, fitted = softmax(evidence, axis=1), np.isfinite(read.unexplained)
        probabilities[fitted] = self._surroundings.added_to(probabilities[fitted])
        return Predictions(
            line_probabilities=self._calibration.stated(probabilities),
            fault_type=read.types.argmax(axis=1),
            positions=positions.clip(0, 1),
            position_spreads=np.sqrt(np.maximum(squares - positions**2, 1e-7)),
            r_fault=read.best[:, R_FAULT],
            r_ground=read.best[:, R_GROUND],
            verdicts=verdicts,
            suspects=suspects,
            log_evidence=read.log_weight,
        )

    def state(self) -> dict[str, np.ndarray]:
        sensors = np.frombuffer("\n".join(self._channels.layout.names).encode(), np.uint8)
        learnt: dict[str, np.ndarray] = vars(self._weigher.table) | {
            "centres": self._weigher.centres,
            "buses": sensors,
        }
        return learnt | _beliefs(self._weigher.prior, self._calibration)

    @classmethod
    def restore(cls, feeder: Feeder, state: Mapping[str, np.ndarray]) -> Self:
        locator = cls()
        locator._build(feeder, Layout.of(feeder, state["buses"].tobytes().decode().split("\n")))
        table = TrainingFaults(*(state[column.name] for column in fields(TrainingFaults)))
        prior = Prior(*(np.asarray(state[name], float) for name in Prior._fields))
        locator._weigher = Weigher(locator._model, prior, table, locator._channels.is_current)
        locator._weigher.centres = state["centres"]
        weights, *limits = (state[part.name] for part in fields(Calibration))
        locator._calibration = Calibration(weights, *map(float, limits))
        return locator

    @staticmethod
    def from_format_1(
        feeder: Feeder, conditions: Conditions, state: Mapping[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Format 1 holds the training faults, but neither the prior nor a calibration of this kind."""
        beliefs = _beliefs(Prior.under(feeder, conditions), Calibration.cautious(float(state["tolerance"])))
        return {**state, **beliefs, "from_source": state["residual"][:0]}

    def _build(self, feeder: Feeder, layout: Layout) -> None:
        self._channels, self._indicators = LiveChannels(feeder, layout), Indicators(feeder, layout)
        self._model, self._surroundings = NominalModel(feeder, self._channels), Surroundings(feeder)

    def _training_faults(self, examples: Examples, conditions: Conditions) -> TrainingFaults:
        seen, faults = self._channels.signatures(examples.measurements), examples.faults
        if not np.isfinite(seen.change).all():
            raise InputError("The training records have missing values. Train on complete records.")
        modelled = self._model.change(faults)
        from_source = modelled[:0]
        if conditions.source_impedance != (1, 1):
            source_change, _ = self._model.source_change(seen.change, seen.noise)
            from_source = self._model.change(faults, source_change) - modelled
        arrays = seen.change, seen.context, seen.change - modelled, from_source
        change, context, residual, from_source = (array.astype(np.complex64) for array in arrays)
        return TrainingFaults(change, context, residual, seen.noise, faults.fault_type, from_source)

    @cached_property
    def _interpreter(self) -> Interpreter:
        return Interpreter(self._channels, self._weigher, self._calibration)


def _beliefs(prior: Prior, calibration: Calibration) -> dict[str, np.ndarray]:
    return prior._asdict() | {name: np.array(value) for name, value in vars(calibration).items()}
