"""Inverters that limit their current during a fault: PV systems, storage, and generators of model 7.

Each phase holds its pre-fault power until its current reaches the limit, and then holds that current at the
same angle to its own voltage. Near zero volts no such state exists, as the inverter's own current then sets
the angle that it follows. So below a fifth of the rated voltage the current falls in proportion.

Real inverters differ, and a file does not say how. Where they are "varied", each draws its behaviour at each
operating point: its limit, the voltage at which it gives way, and whether its phases follow their own
voltages or stay balanced. An ordinary generator is then an inverter half of the time, as a wind turbine is.

A generator of model 3 regulates its voltage, which a machine is too slow to do within a fault, and the engine
holds its power down to zero volts. It gets the same law with the figures of the engine's ordinary generator:
its pre-fault power, and a fixed impedance below 0.9 of the rated voltage.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import sqrt
from typing import NamedTuple

import numpy as np

from pmubench.feeder.opendss.engine import Engine
from pmubench.simulation.conditions import Conditions

_LOCK_LOST = 0.2  # of the rated voltage
_VARIED_LIMIT = (0.85, 1.25)  # times the conditions' limit
_VARIED_LOCK = (-0.5, 0.9)  # of the rated voltage, and never below _LOCK_LOST
_MACHINE_LEAST = 0.9
_REGULATING_MODEL, _INVERTER_MODEL = 3, 7  # of a generator


class Inverters(NamedTuple):
    """Every array has a row for each branch: one phase of one inverter, between two of its conductors."""

    ends: np.ndarray  # (branches, from/to) in the engine's vectors
    power: np.ndarray  # complex volt-amperes drawn before the fault
    siemens: np.ndarray  # that stand for the branch in the factorised matrix
    most_amperes: np.ndarray
    rated_volts: np.ndarray
    least_share: np.ndarray  # of those, below which the current falls
    before: np.ndarray  # complex volts across it before the fault
    # (branches, 2): it follows the mean sag of the branches in this range around its own row
    peers: np.ndarray

    def losing_lock_at(self, share: float) -> "Inverters":
        """With the current falling below this share of the rated voltage, if not sooner."""
        return self._replace(least_share=np.maximum(self.least_share, share))


_NO_INVERTERS = Inverters(
    ends=np.empty((0, 2), int),
    power=np.empty(0, complex),
    siemens=np.empty(0, complex),
    most_amperes=np.empty(0),
    rated_volts=np.empty(0),
    least_share=np.empty(0),
    before=np.empty(0, complex),
    peers=np.empty((0, 2), int),
)


@dataclass(frozen=True, eq=False)
class _Unit:
    name: str
    conductors: np.ndarray  # (branches, from/to)
    shares: np.ndarray  # (branches, conductors): times the conductors' currents, those of the branches
    rated_volts: float  # of a branch
    least_share: float
    most_amperes: float  # 0 for a machine
    balanced: bool = False

    @classmethod
    def active(cls, dss: Engine, least: float, limit: float) -> "_Unit":
        """The engine's active element. `least` and `limit` are multiples of its rated volts and amperes."""
        element, value = dss.CktElement, dss.Properties.Value
        phases, count = element.NumPhases(), element.NumConductors()
        delta, starts = value("conn").lower() in ("delta", "ll"), np.arange(phases)
        ends = (starts + 1) % count if delta else np.full(phases, count - 1)
        incidence = np.eye(count)[:, starts] - np.eye(count)[:, ends]
        volts = 1000 * float(value("kv")) / (1 if delta or phases == 1 else sqrt(3))
        amperes = 1000 * float(value("kva")) / phases / volts
        conductors = np.column_stack([starts, ends])
        return cls(element.Name(), conductors, np.linalg.pinv(incidence), volts, least, limit * amperes)

    def varied(self, rng: np.random.Generator) -> "_Unit":
        if not self.most_amperes:
            return self
        return replace(
            self,
            most_amperes=self.most_amperes * rng.uniform(*_VARIED_LIMIT),
            least_share=max(self.least_share, rng.uniform(*_VARIED_LOCK)),
            balanced=rng.random() < 0.5,
        )


class InverterModels:
    """The inverters of one engine context; none, unless the conditions limit their current."""

    def __init__(self, dss: Engine, conditions: Conditions) -> None:
        self._dss = dss
        self._units: list[_Unit] = []
        self._undeclared: list[_Unit] = []  # generators that may or may not be inverters
        self._varied = conditions.inverters == "varied"
        if conditions.inverters != "as-written":
            inverter = _LOCK_LOST, conditions.inverter_limit
            by_model = {_INVERTER_MODEL: inverter, _REGULATING_MODEL: (_MACHINE_LEAST, 0.0)}
            self._units += [
                _Unit.active(dss, *inverter) for kind in (dss.PVsystems, dss.Storages) for _ in kind
            ]
            self._units += [
                _Unit.active(dss, *by_model[unit.Model()])
                for unit in dss.Generators
                if unit.Model() in by_model
            ]
            self._undeclared += [
                _Unit.active(dss, *inverter) for unit in dss.Generators if unit.Model() not in by_model
            ]

    @contextmanager
    def taken_over(self, rng: np.random.Generator) -> Iterator[Inverters]:
        """The inverters as they run at the solved point. In the block the engine gives them no current."""
        units = self._units
        if self._varied:
            units = [*units, *(unit for unit in self._undeclared if rng.random() < 0.5)]
            units = [unit.varied(rng) for unit in units]
        parts = [_NO_INVERTERS, *map(self._running, units)]
        self._enable(units, False)
        yield Inverters(*map(np.concatenate, zip(*parts, strict=True)))
        self._enable(units, True)

    def _running(self, unit: _Unit) -> Inverters:
        self._dss.Circuit.SetActiveElement(unit.name)
        element, (start, end) = self._dss.CktElement, unit.conductors.T
        to_ground, currents, primitive = (
            np.array(read()).view(complex) for read in (element.Voltages, element.Currents, element.YPrim)
        )
        amperes = unit.shares @ currents
        across, rows = to_ground[start] - to_ground[end], np.arange(len(start))[:, None]
        power = across * amperes.conj()
        most = unit.most_amperes or np.abs(power) / (unit.least_share * unit.rated_volts)
        return Inverters(
            ends=np.array(element.NodeRef())[unit.conductors],
            power=power,
            most_amperes=np.maximum(most, np.abs(amperes)),
            rated_volts=np.full(len(start), unit.rated_volts),
            least_share=np.full(len(start), unit.least_share),
            siemens=-primitive.reshape(len(currents), -1)[start, end],
            before=across,
            peers=[0, len(start)] - rows if unit.balanced else np.tile([0, 1], rows.shape),
        )

    def _enable(self, units: list[_Unit], enabled: bool) -> None:
        for unit in units:
            self._dss.Circuit.SetActiveElement(unit.name)
            self._dss.CktElement.Enabled(enabled)
