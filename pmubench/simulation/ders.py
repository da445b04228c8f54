"""The legs of a circuit's DERs: its PV systems, storage units and generators."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pmubench.feeder.opendss.engine import Engine
from pmubench.simulation.legs import LEG, joined, leg_conductors, leg_volts, set_outer_ranges

_POWER, _IMPEDANCE, _REGULATING, _INVERTER = 1, 2, 3, 7  # the engine's models; the last two of a generator


@dataclass(frozen=True, eq=False)
class Der:
    name: str
    conductors: np.ndarray  # (legs, from/to)
    shares: np.ndarray  # (legs, conductors): times the conductors' currents, those of the legs
    legs: np.ndarray  # with all but the admittances
    leg_rating: float  # volt-amperes
    is_inverter: bool
    regulates: bool  # its voltage
    is_plain: bool  # a constant power or impedance, for which `legs` holds the file's model

    @classmethod
    def active(cls, dss: Engine) -> "Der":
        element, value = dss.CktElement, dss.Properties.Value
        name, phases, count = element.Name(), element.NumPhases(), element.NumConductors()
        delta, model = value("conn").lower() in ("delta", "ll"), int(value("model"))
        is_generator = name.lower().startswith("generator.")
        is_special = not is_generator and "Yes" in (value("limitcurrent"), value("balanced"))

        conductors = np.array(leg_conductors(phases, count, delta))
        incidence = np.eye(count)[:, conductors[:, 0]] - np.eye(count)[:, conductors[:, 1]]
        legs, exponent = np.zeros(phases, LEG), 2.0 if model == _IMPEDANCE else 0.0
        legs["ends"] = np.array(element.NodeRef())[conductors]
        legs["rated_volts"] = leg_volts(float(value("kv")), phases, delta)
        legs["least"], legs["most"] = float(value("vminpu")), float(value("vmaxpu"))
        legs["watts_exponent"] = legs["vars_exponent"] = exponent
        set_outer_ranges(legs, exponent)
        return cls(
            name=name,
            conductors=conductors,
            shares=np.linalg.pinv(incidence),
            legs=legs,
            leg_rating=1000 * float(value("kva")) / phases,
            is_inverter=not is_generator or model == _INVERTER,
            regulates=is_generator and model == _REGULATING,
            is_plain=model in (_POWER, _IMPEDANCE) and not is_special,
        )

    @property
    def is_storage(self) -> bool:
        return self.name.lower().startswith("storage.")

    def amperes(self, dss: Engine) -> np.ndarray:
        """(legs,) what each draws in the engine's latest solution."""
        dss.Circuit.SetActiveElement(self.name)
        return self.shares @ np.array(dss.CktElement.Currents()).view(complex)

    def siemens(self, dss: Engine) -> np.ndarray:
        """(legs,) what stands for each in the engine's matrix."""
        dss.Circuit.SetActiveElement(self.name)
        primitive = np.array(dss.CktElement.YPrim()).view(complex).reshape(self.shares.shape[1], -1)
        return -primitive[*self.conductors.T]


def read_ders(dss: Engine) -> list[Der]:
    return [Der.active(dss) for kind in (dss.PVsystems, dss.Storages, dss.Generators) for _ in kind]


def running_legs(siemens: Mapping[Der, np.ndarray]) -> np.ndarray:
    """Of DERs with these `Der.siemens`, as the file describes them. That holds only for a plain DER."""
    legs = joined(*(der.legs for der in siemens))
    legs["nominal"] = legs["in_matrix"] = np.concatenate([[], *siemens.values()])
    return legs
