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

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pmubench.simulation.conditions import Conditions
from pmubench.simulation.ders import Der, running_legs

_LOCK_LOST = 0.2  # of the rated voltage
_VARIED_LIMIT = (0.85, 1.25)  # times the conditions' limit
_VARIED_LOCK = (-0.5, 0.9)  # of the rated voltage, and never below _LOCK_LOST
_MACHINE_LEAST = 0.9
_LEAST_LEVEL = 1e-12  # keeps an idle unit's figures finite


class Behaviour(NamedTuple):
    limit: float  # times the rated current; 0 for a machine, which has none
    lock_lost: float  # of the rated voltage: below this the current falls
    balanced: bool = False

    def varied(self, rng: np.random.Generator) -> "Behaviour":
        if not self.limit:
            return self
        limit = self.limit * rng.uniform(*_VARIED_LIMIT)
        return Behaviour(limit, max(self.lock_lost, rng.uniform(*_VARIED_LOCK)), rng.random() < 0.5)


def draw_behaviours(
    ders: Sequence[Der], conditions: Conditions, rng: np.random.Generator
) -> dict[Der, Behaviour]:
    """Of the DERs that follow our law at one operating point. The others keep the file's model."""
    if conditions.inverters == "as-written":
        return {}
    inverter, machine = Behaviour(conditions.inverter_limit, _LOCK_LOST), Behaviour(0, _MACHINE_LEAST)
    found = {der: machine if der.regulates else inverter for der in ders if der.is_inverter or der.regulates}
    if conditions.inverters != "varied":
        return found
    found |= {der: inverter for der in ders if der not in found and rng.random() < 0.5}
    return {der: behaviour.varied(rng) for der, behaviour in found.items()}


def limited_legs(
    behaviours: Mapping[Der, Behaviour],
    siemens: Mapping[Der, np.ndarray],
    amperes: Mapping[Der, np.ndarray],
    volts: np.ndarray,
) -> np.ndarray:
    """From the `Der.siemens`, the `Der.amperes` and the node volts of a settled operating point."""
    legs = running_legs({der: siemens[der] for der in behaviours})
    if not behaviours:
        return legs
    counts = np.array([len(der.legs) for der in behaviours])
    limit, lock_lost, balanced = np.repeat(list(behaviours.values()), counts, axis=0).T
    drawn = np.concatenate([amperes[der] for der in behaviours])
    legs["before"] = across = volts[legs["ends"][:, 0]] - volts[legs["ends"][:, 1]]
    power, rated_volts = across * drawn.conj(), legs["rated_volts"]
    legs["nominal"] = power.conj() / rated_volts**2

    # The levels at which the pre-fault power takes the most current allowed, and the pre-fault current.
    share = np.abs(power) / np.repeat([der.leg_rating for der in behaviours], counts)
    at_limit = np.divide(share, limit, out=lock_lost.copy(), where=limit > 0)
    legs["offset"] = 1 / np.maximum(np.minimum(at_limit, np.abs(across) / rated_volts), _LEAST_LEVEL)
    legs["slope"], legs["most"], legs["watts_exponent"], legs["vars_exponent"] = 0, np.inf, 0, 0
    legs["floor"] = np.inf
    _give_way(legs, lock_lost)

    first = np.repeat(np.cumsum(counts) - counts, counts) - np.arange(len(legs))
    peers = np.column_stack([first, first + np.repeat(counts, counts)])
    legs["peers"] = peers * ((balanced > 0) & (power != 0))[:, None]
    return legs


def losing_lock_at(legs: np.ndarray, level: float) -> np.ndarray:
    """With the inverters' current falling below this share of their rated voltage, if not sooner."""
    changed, limited = legs.copy(), legs["most"] == np.inf
    inverters = legs[limited]
    _give_way(inverters, level)
    changed[limited] = inverters
    return changed


def _give_way(legs: np.ndarray, level: np.ndarray | float) -> None:
    """Below `level`, the limit on the current falls in proportion. That is a limit on the admittance."""
    legs["floor"] = np.minimum(legs["floor"], legs["offset"] / level)
    # A small power reaches that limit without ever being held at the limit on the current.
    legs["low"] = np.minimum(legs["offset"] / legs["floor"], legs["floor"] ** -0.5)
    legs["least"] = np.maximum(1 / legs["offset"], legs["low"])
