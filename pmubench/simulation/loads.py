"""The legs of a circuit's loads, for OpenDSS's load models 1 to 5."""

import numpy as np

from pmubench.feeder.opendss.batch import Batch
from pmubench.feeder.opendss.engine import Engine
from pmubench.simulation.legs import LEG, join_ranges, leg_conductors, leg_volts

_EXPONENTIAL = 4  # the model whose first two exponents are the load's own
# By model, the exponents of the watts, of the vars, and of the power that the outer ranges join.
_EXPONENTS = np.array(
    [
        (0, 0, 0),  # 1: constant power
        (2, 2, 2),  # 2: constant impedance
        (0, 2, 0),  # 3: a motor
        (0, 0, 0),  # 4: exponential
        (1, 1, 1),  # 5: constant current
    ],
    float,
)
_VARIABLE = 0  # the status of a load that follows the circuit's multiplier


class Loads:
    """Of one engine context. Only their powers and models may change after this is made."""

    def __init__(self, dss: Engine) -> None:
        self._batch = batch = Batch(dss, dss.Loads)
        self._phases, deltas = batch.codes("phases"), batch.codes("conn")
        self._load = load = np.repeat(np.arange(len(batch)), self._phases)  # of each leg
        ends, volts = [], []
        for _, phases, delta, kv in zip(
            dss.Loads, self._phases.tolist(), deltas.tolist(), batch.numbers("kv").tolist(), strict=True
        ):
            nodes = dss.CktElement.NodeRef()
            ends += [(nodes[start], nodes[end]) for start, end in leg_conductors(phases, len(nodes), delta)]
            volts += [leg_volts(kv, phases, delta)] * phases
        self._legs = np.zeros(len(load), LEG)
        self._legs["ends"], self._legs["rated_volts"] = np.reshape(ends, (-1, 2)), volts
        for field, name in (("low", "vlowpu"), ("least", "vminpu"), ("most", "vmaxpu")):
            self._legs[field] = batch.numbers(name)[load]
        self._own_exponents = np.column_stack([batch.numbers("cvrwatts"), batch.numbers("cvrvars")])
        self._multiple = np.where(batch.codes("status") == _VARIABLE, dss.Solution.LoadMult(), 1)

    def __len__(self) -> int:
        return len(self._batch)

    def legs(self) -> np.ndarray | None:
        """At the present operating point. None if any load has another model."""
        batch, legs, models = self._batch, self._legs.copy(), self._batch.codes("model")
        if np.any(models > len(_EXPONENTS)):
            return None
        exponents, own = _EXPONENTS[models - 1], models == _EXPONENTIAL
        exponents[own, :2] = self._own_exponents[own]
        legs["watts_exponent"], legs["vars_exponent"], joined = exponents[self._load].T
        join_ranges(legs, joined)
        power = 1000 * self._multiple * (batch.numbers("kw") - 1j * batch.numbers("kvar")) / self._phases
        legs["nominal"] = legs["in_matrix"] = power[self._load] / legs["rated_volts"] ** 2
        return legs
