"""Today's practice: the substation's relay alone, with Takagi's method walked along every branch.

At the fault, the loop's voltage is a resistance times the fault's current, and the superposition current
(the change at the substation) has that current's angle. So the fault is where the voltage that is left,
divided by the superposition current, has no reactance.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from pmubench.feeder import Feeder
from pmubench.locators.branches import branch_impedances
from pmubench.locators.interface import Predictions, Training, Verdict
from pmubench.sensors import SUBSTATION_CURRENTS, SUBSTATION_VOLTAGES, Measurements
from pmubench.simulation import FAULT_TYPES, fault_prior

_PAIRS = np.array([[0, 1, -1], [-1, 0, 1], [1, -1, 0]])  # the loop of two phases that leaves out A, B or C
_ONE_PHASE, _THREE_PHASES = 0.25, 0.78  # the weakest pair's change over the strongest's: below, and above
_GROUNDED = 0.04  # of the largest change: a residual current above the current transformers' errors
_PICKUP = 0.01  # of the load current: a smaller change is no fault
_WRONG_TYPE = 0.01  # how often the type is taken to be misread
_LEAST_OHMS = 1e-6


class Takagi:
    """Every branch at the measured electrical distance is a candidate, as likely as faults are there."""

    def fit(self, training: Training) -> Self:
        self._impedances = branch_impedances(training.feeder)
        self._prior = fault_prior(training.feeder, training.conditions)
        loops, faults = _Loops.of(training.validation.measurements), training.validation.faults
        at_ends = self._impedances[faults.line]
        at_fault = at_ends[:, 0] + faults.position[:, None] * (at_ends[:, 1] - at_ends[:, 0])
        errors = loops.ohms.imag - (loops.currents * at_fault).sum(axis=1).imag
        usable = loops.verdicts == Verdict.LOCATED
        self._spread = _fitted_spread(errors[usable], loops.error_sources[usable])
        return self

    def predict(self, measurements: Measurements) -> Predictions:
        loops = _Loops.of(measurements)
        spread = (loops.error_sources @ self._spread)[:, None]
        # (records, lines) the reactance that is left at each end of a line, in spreads
        at_bus1, at_bus2 = (
            (loops.ohms[:, None] - loops.currents @ impedances.T).imag / spread
            for impedances in self._impedances.swapaxes(0, 1)
        )
        span = np.where(abs(at_bus1 - at_bus2) > 1e-4, at_bus1 - at_bus2, 1e-4)
        likelihood = (_error_share_below(at_bus1) - _error_share_below(at_bus1 - span)) / span
        prior = self._prior.T[loops.fault_type] + _WRONG_TYPE * self._prior.sum(axis=1)
        located = (loops.verdicts == Verdict.LOCATED)[:, None]
        weights = np.where(located, prior * np.maximum(likelihood, 1e-30), self._prior.sum(axis=1))
        return Predictions(
            line_probabilities=weights / weights.sum(axis=1, keepdims=True),
            fault_type=loops.fault_type,
            positions=np.where(located, (at_bus1 / span).clip(0, 1), 0.5),
            position_spreads=np.where(located, 1 / abs(span), 1e4),
            verdicts=loops.verdicts,
        )

    def state(self) -> dict[str, np.ndarray]:
        return {"prior": self._prior, "spread": self._spread}

    @classmethod
    def restore(cls, feeder: Feeder, state: Mapping[str, np.ndarray]) -> Self:
        locator = cls()
        locator._impedances = branch_impedances(feeder)
        locator._prior, locator._spread = state["prior"], state["spread"]
        return locator


@dataclass(frozen=True, eq=False)
class _Loops:
    """The faulted loop of each record, divided by its superposition current."""

    fault_type: np.ndarray  # (records,)
    verdicts: np.ndarray  # (records,)
    ohms: np.ndarray  # (records,) the loop's voltage
    currents: np.ndarray  # (records, 18): times `branch_impedances`, the loop's voltage drop

    @classmethod
    def of(cls, measurements: Measurements) -> Self:
        volts = measurements.phasors[:, 1, SUBSTATION_VOLTAGES]
        load, during = measurements.phasors[:, :, SUBSTATION_CURRENTS].swapaxes(0, 1)
        complete = np.isfinite(volts + load + during).all(axis=1)
        volts, load, change = np.nan_to_num([volts, load, during - load])
        fault_type, loop = _faulted_loops(change)
        superposition = (loop * change).sum(axis=1)
        picked_up = abs(superposition) > _PICKUP * abs(load).max(axis=1)
        loop = loop / np.where(picked_up, superposition, 1)[:, None]
        # A whole row of the phase impedance matrix is zero-sequence compensation, for any line.
        currents = np.einsum("rp,krq->rkpq", loop, [change, load]).reshape(-1, 18)
        verdicts = np.select([~complete, ~picked_up], [Verdict.DOES_NOT_FIT, Verdict.NO_FAULT])
        return cls(fault_type, verdicts, (loop * volts).sum(axis=1), currents)

    @property
    def error_sources(self) -> np.ndarray:
        """(records, 3) what the error grows with: nothing, the distance, and the fault's resistance."""
        return np.column_stack([np.ones(len(self.ohms)), abs(self.ohms.imag), abs(self.ohms.real)])


def _faulted_loops(change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each record's type, and the (records, ABC) signs of its loop, from the change of the currents.

    Differences between phases hold no zero-sequence current, of which the substation may see only a part.
    """
    pairs = abs(change @ _PAIRS.T)
    evenness = pairs.min(axis=1) / np.maximum(pairs.max(axis=1), 1e-30)
    alone, healthy = pairs.argmin(axis=1), pairs.argmax(axis=1)
    grounded = abs(change.sum(axis=1)) > _GROUNDED * abs(change).max(axis=1)
    one, three = evenness < _ONE_PHASE, evenness > _THREE_PHASES
    two_phases = np.array([[FAULT_TYPES.index(it + end) for end in ("", "G")] for it in ("BC", "AC", "AB")])
    several = np.where(three, FAULT_TYPES.index("ABC") + grounded, two_phases[healthy, grounded.astype(int)])
    return np.where(one, alone, several), np.where(one[:, None], np.eye(3)[alone], _PAIRS[healthy])


def _error_share_below(spreads: np.ndarray) -> np.ndarray:
    """Errors follow Student's t with two degrees of freedom: a few faults are far off."""
    return (1 + spreads / np.sqrt(2 + spreads**2)) / 2


def _fitted_spread(errors: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """The weights of the (faults, 3) sources whose sum is the likeliest scale of the errors."""
    from scipy.optimize import minimize

    def surprise(logarithms: np.ndarray) -> float:
        spread = sources @ np.exp(logarithms)
        return np.sum(np.log(spread) + 1.5 * np.log(2 + (errors / spread) ** 2))

    return np.exp(minimize(surprise, np.log([0.01] * 3), bounds=[(np.log(_LEAST_OHMS), 5)] * 3).x)
