"""Inverters that limit their current during a fault: PV systems, storage, and generators of model 7.

Each phase holds its pre-fault power until its current reaches the limit, and then holds that current at the
same angle to its own voltage. Near zero volts no such state exists, as the inverter's own current then sets
the angle that it follows. So below a fifth of the rated voltage the current falls in proportion.

A generator of model 3 regulates its voltage, which a machine is too slow to do within a fault, and the engine
holds its power down to zero volts. It gets the same law with the figures of the engine's ordinary generator:
its pre-fault power, and a fixed impedance below 0.9 of the rated voltage.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

import numpy as np

from pmubench.feeder.opendss.engine import Engine
from pmubench.simulation.conditions import Conditions

_LOCK_LOST = 0.2  # of the rated voltage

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

    def losing_lock_at(self, share: float) -> "Inverters":
        """With the current falling below this share of the rated voltage, if not sooner."""
        return self._replace(least_share=np.maximum(self.least_share, share))


_NO_INVERTERS = Inverters(np.empty((0, 2), int), *np.empty((2, 0), complex), *np.empty((3, 0)))


@dataclass(frozen=True, eq=False)
class _Unit:
    name: str
    conductors: np.ndarray  # (branches, from/to)
    shares: np.ndarray  # (branches, conductors): times the conductors' currents, those of the branches
    rated_volts: float  # of a branch
    least_share: float
    most_amperes: float  # 0 for a machine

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


class InverterModels:
    """The inverters of one engine context; none, unless the conditions limit their current."""

    def __init__(self, dss: Engine, conditions: Conditions) -> None:
        self._dss = dss
        self._units: list[_Unit] = []
        if conditions.inverters == "limited":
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

    @contextmanager
    def taken_over(self) -> Iterator[Inverters]:
        """The inverters as they run at the solved point. In the block the engine gives them no current."""
        parts = [_NO_INVERTERS, *map(self._running, self._units)]
        self._enable(False)
        yield Inverters(*map(np.concatenate, zip(*parts, strict=True)))
        self._enable(True)

    def _running(self, unit: _Unit) -> Inverters:
        self._dss.Circuit.SetActiveElement(unit.name)
        element, (start, end) = self._dss.CktElement, unit.conductors.T
        to_ground, currents, primitive = (
            np.array(read()).view(complex) for read in (element.Voltages, element.Currents, element.YPrim)
        )
        amperes = unit.shares @ currents
        power = (to_ground[start] - to_ground[end]) * amperes.conj()
        most = unit.most_amperes or np.abs(power) / (unit.least_share * unit.rated_volts)
        return Inverters(
            ends=np.array(element.NodeRef())[unit.conductors],
            power=power,
            most_amperes=np.maximum(most, np.abs(amperes)),
            rated_volts=np.full(len(start), unit.rated_volts),
            least_share=np.full(len(start), unit.least_share),
            siemens=-primitive.reshape(len(currents), -1)[start, end],
        )

    def _enable(self, enabled: bool) -> None:
        for unit in self._units:
            self._dss.Circuit.SetActiveElement(unit.name)
            self._dss.CktElement.Enabled(enabled)
