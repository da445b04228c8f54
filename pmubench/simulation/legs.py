"""The current of a *leg*: one phase of a load or DER, between two of its conductors.

A leg draws its voltage times an admittance: the nominal one, times a multiple that depends on the `level`,
which is that voltage over the rated one. The multiple has four ranges, as OpenDSS's loads have.

    level up to `low`     floor
    up to `least`         slope + offset / level     (the current is a straight line in the voltage)
    up to `most`          level ** (exponent - 2)    (the power follows level ** exponent)
    above                 ceiling

The watts and the vars each have their own exponent.
"""

from math import sqrt

import numpy as np

from pmubench.compiling import compiled, entry
from pmubench.simulation.fault_lanes import (
    Lanes,
    if_at_most,
    inner,
    load,
    raised,
    reciprocal,
    spread,
    square_root,
    store,
)

LEG = np.dtype(
    [
        ("ends", np.int64, 2),  # from and to, in the engine's numbering of nodes
        ("rated_volts", float),
        ("nominal", complex),  # siemens
        ("in_matrix", complex),  # the siemens that stand for it in the factorised matrix
        *((name, float) for name in ("low", "least", "most", "floor", "slope", "offset", "ceiling")),
        ("watts_exponent", float),
        ("vars_exponent", float),
        # The phases of a balanced inverter all follow their mean sag. Any other leg has no peers.
        ("peers", np.int64, 2),  # the range of their rows, counted from this one
        ("before", complex),  # volts across it before the fault
    ]
)


def joined(*legs: np.ndarray) -> np.ndarray:
    """`np.concatenate` spends far longer on comparing the fields."""
    return np.frombuffer(bytearray().join(part.tobytes() for part in legs), LEG)


def leg_conductors(phases: int, conductors: int, delta: bool) -> list[tuple[int, int]]:
    """The two conductors of each leg of an element."""
    return [(phase, (phase + 1) % conductors if delta else conductors - 1) for phase in range(phases)]


def leg_volts(kv: float, phases: int, delta: bool) -> float:
    """The rated voltage of each leg of an element."""
    return 1000 * kv / (1 if delta or phases == 1 else sqrt(3))


def set_outer_ranges(legs: np.ndarray, exponent: float) -> None:
    """As the engine does for a power that follows `level ** exponent` from `least` to `most`."""
    low, least, most = legs["low"], legs["least"], legs["most"]
    with np.errstate(divide="ignore", invalid="ignore"):  # in a range that is empty
        slope = np.where(least > low, (least ** (exponent - 1) - low) / (least - low), 1)
        legs["ceiling"] = np.where(most > 0, most ** (exponent - 2), 1)
    legs["floor"], legs["slope"], legs["offset"] = 1, slope, low * (1 - slope)


@compiled
def _normal_multiple(per_level: Lanes, exponent: float) -> Lanes:
    """The usual exponents need no power function, which is slow."""
    if exponent == 0:
        return per_level * per_level
    if exponent == 1:
        return per_level
    if exponent == 2:
        return spread(1.0)
    if exponent == 3:
        return reciprocal(per_level)
    return raised(per_level, 2 - exponent)


@compiled
def _siemens(leg: np.void, volts: Lanes) -> Lanes:
    level = square_root(inner(volts, volts)) * (1 / leg["rated_volts"])
    per_level, nominal = reciprocal(level), leg["nominal"]
    conductance = nominal.real * _normal_multiple(per_level, leg["watts_exponent"])
    susceptance = nominal.imag * _normal_multiple(per_level, leg["vars_exponent"])
    siemens = if_at_most(level, leg["most"], conductance + 1j * susceptance, nominal * leg["ceiling"])
    siemens = if_at_most(level, leg["least"], nominal * (leg["slope"] + leg["offset"] * per_level), siemens)
    return if_at_most(level, leg["low"], nominal * leg["floor"], siemens)


@compiled
def _mean_sag(legs: np.ndarray, first: int, stop: int, volts: np.ndarray) -> Lanes:
    """The complex multiple of these legs' pre-fault voltages that comes closest to their present ones."""
    overlap, size = spread(0j), 0.0
    for row in range(first, stop):
        before = legs[row]["before"]
        overlap = overlap + load(volts, row) * before.conjugate()
        size += before.real**2 + before.imag**2
    return overlap * (1 / size)


@entry
def inject_legs(legs: np.ndarray, volts: np.ndarray, amperes: np.ndarray) -> None:
    """From the volts across each leg, the amperes that it gives beyond its share of the matrix."""
    for row in range(len(legs)):
        leg = legs[row]
        followed = across = load(volts, row)
        first, stop = row + leg["peers"][0], row + leg["peers"][1]
        if stop > first:
            followed = _mean_sag(legs, first, stop, volts) * leg["before"]
        store(amperes, row, leg["in_matrix"] * across - _siemens(leg, followed) * followed)
