"""The legs of a circuit's loads, for OpenDSS's load models 1 to 5."""

from collections.abc import Mapping

import numpy as np

from pmubench.feeder.opendss.batch import Batch
from pmubench.feeder.opendss.engine import Engine
from pmubench.simulation.legs import LEG, leg_conductors, leg_volts, set_outer_ranges

_VARIABLE = 0  # the status of a load that follows the circuit's multiplier


class Loads:
    """Of one engine context. Only their powers and models may change after this is made."""

    def __init__(self, dss: Engine) -> None:
        self._batch = batch = Batch(dss, dss.Loads)
        self._phases = batch.codes("phases")
        self._load = load = np.repeat(np.arange(len(batch)), self._phases)  # of each leg
        self._multiple = np.where(batch.codes("status") == _VARIABLE, dss.Solution.LoadMult(), 1)
        # By model, the exponents of the watts, of the vars, and of the power that the outer ranges join.
        exponents = [
            (0, 0, 0),  # 1: constant power
            (2, 2, 2),  # 2: constant impedance
            (0, 2, 0),  # 3: a motor
            (batch.numbers("cvrwatts")[load], batch.numbers("cvrvars")[load], 0),  # 4: exponential
            (1, 1, 1),  # 5: constant current
        ]
        self._by_model = np.tile(self._wired_legs(dss), (len(exponents), 1))
        for legs, (of_watts, of_vars, outer) in zip(self._by_model, exponents, strict=True):
            legs["watts_exponent"], legs["vars_exponent"] = of_watts, of_vars
            set_outer_ranges(legs, outer)

    def __len__(self) -> int:
        return len(self._batch)

    def properties(self) -> dict[str, np.ndarray]:
        """Those that may change, as the engine now holds them."""
        batch = self._batch
        return {"kw": batch.numbers("kw"), "kvar": batch.numbers("kvar"), "model": batch.codes("model")}

    def has_models(self, properties: Mapping[str, np.ndarray]) -> bool:
        return bool(np.all(properties["model"] <= len(self._by_model)))

    def legs(self, properties: Mapping[str, np.ndarray]) -> np.ndarray:
        load = self._load
        legs = self._by_model.take((properties["model"][load] - 1) * len(load) + np.arange(len(load)))
        power = 1000 * self._multiple * (properties["kw"] - 1j * properties["kvar"]) / self._phases
        legs["nominal"] = legs["in_matrix"] = power[load] / legs["rated_volts"] ** 2
        return legs

    def _wired_legs(self, dss: Engine) -> np.ndarray:
        """With what holds for every model."""
        batch, ends, volts = self._batch, [], []
        columns = self._phases.tolist(), batch.codes("conn").tolist(), batch.numbers("kv").tolist()
        for _, phases, delta, kv in zip(dss.Loads, *columns, strict=True):
            nodes = dss.CktElement.NodeRef()
            ends += [(nodes[start], nodes[end]) for start, end in leg_conductors(phases, len(nodes), delta)]
            volts += [leg_volts(kv, phases, delta)] * phases
        legs = np.zeros(len(ends), LEG)
        legs["ends"], legs["rated_volts"] = np.reshape(ends, (-1, 2)), volts
        for field, name in (("low", "vlowpu"), ("least", "vminpu"), ("most", "vmaxpu")):
            legs[field] = batch.numbers(name)[self._load]
        return legs
