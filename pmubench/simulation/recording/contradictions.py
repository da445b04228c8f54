"""Finds the channels of a record that the others and the model contradict, and names the likely cause."""

import re
from dataclasses import dataclass
from math import sqrt

import numpy as np

from pmubench.errors import InputError, listed
from pmubench.features import to_sequences
from pmubench.feeder import Feeder
from pmubench.sensors import SUBSTATION_CURRENTS, SUBSTATION_VOLTAGES, Quantity
from pmubench.simulation.recording.matching import Expected
from pmubench.simulation.recording.shots import COMPARABLE_SHARE

_MOST_VOLTAGE_SHARE = 0.25
_MOST_DEGREES = 25
_LEAST_CURRENT_RATIO = 0.01
_MOST_CURRENT_RATIO = 50
_LEAST_MODEL_AMPERES = 1.0
_MOST_LOAD_DEGREES = 125  # between a phase's voltage and a current that only loads and capacitors draw
_FAULT_DEGREES, _MOST_FAULT_DEGREES = 45, 80  # by which a fault's current lags, and how far it may stray
_FACTORS = {
    1000: "The values look like V under a heading of kV.",
    0.001: "The values look like kV under a heading of V.",
    sqrt(3): "They look like line-to-line values; give each phase to ground.",
    sqrt(2): "They look like peak values; give rms.",
}
_DER = re.compile(r"(?i)\b(generator|pvsystem|storage|indmach012|isource|windgen)\.")


@dataclass(frozen=True, eq=False)
class Contradiction:
    channels: np.ndarray  # (channels,) which of them to leave out; it may be none
    cause: str  # sentences for the user


def reference_turn(level: np.ndarray, expected: Expected) -> complex:
    """The factor that puts pre-fault phasors, (channels,), on the model's reference.

    The substation's angle depends least on the load, so it is used unless most voltages disagree with it.
    """
    usable = np.flatnonzero(expected.layout.giving(Quantity.VOLTAGE) & (abs(level) > 0))
    if not len(usable):
        return 1
    offsets = np.exp(1j * np.angle(expected.volts[usable] * level[usable].conj()))
    agreeing = abs(np.angle(offsets[:, None] / offsets, deg=True)) <= _MOST_DEGREES
    most = agreeing[agreeing.sum(axis=1).argmax()]
    first_group = most & (usable // 3 == usable[most][0] // 3)
    return np.exp(1j * np.angle(offsets[first_group].sum()))


def contradictions(level: np.ndarray, during: np.ndarray, expected: Expected) -> list[Contradiction]:
    """From a record's mean phasors, on the model's reference. Where most is wrong, that is an error."""
    found = _in_voltages(level, expected)
    wrong = np.any([each.channels for each in found], axis=0) if found else np.zeros(len(level), bool)
    measured = expected.is_voltage & expected.live & np.isfinite(level)
    if 2 * (wrong & measured).sum() > measured.sum():
        raise InputError(found[0].cause)
    turn_known = (measured & ~wrong & expected.layout.giving(Quantity.VOLTAGE)).any()
    current = _in_current_sizes(level, expected) or (turn_known and _in_directions(level, during, expected))
    if current:
        if (
            current.channels[SUBSTATION_CURRENTS].all()
            and not np.isfinite(level[SUBSTATION_CURRENTS.stop :]).any()
        ):
            raise InputError(current.cause)
        found.append(current)
    return found


def _in_voltages(level: np.ndarray, expected: Expected) -> list[Contradiction]:
    """One for each sensor that has any. If two of its phases are wrong, the third is not trusted."""
    with np.errstate(invalid="ignore", divide="ignore"):
        ratios = np.where(expected.is_voltage & expected.live, level / expected.volts, np.nan)
    degrees = abs(np.angle(ratios, deg=True)) * expected.layout.giving(Quantity.VOLTAGE)
    wrong_size = abs(abs(ratios) - 1) > _MOST_VOLTAGE_SHARE
    wrong, groups = wrong_size | (degrees > _MOST_DEGREES), np.arange(len(level)) // 3
    found = []
    for group in np.unique(groups[wrong]):
        own = wrong & (groups == group)
        first, name = own.argmax(), expected.names(own)[0]
        if wrong_size[first]:
            cause = _size_cause(name, abs(level[first]), abs(expected.volts[first]), expected.feeder)
        else:
            cause = _angle_cause(name, degrees[first], expected.feeder)
        found.append(Contradiction(own if own.sum() == 1 else groups == group, cause))
    return found


def _size_cause(name: str, got: float, model: float, feeder: Feeder) -> str:
    causes = _FACTORS | {1 / model: "The values look like per-unit; head them (pu)."}
    factor = min(causes, key=lambda factor: abs(got / model / factor - 1))
    cause = "Check its ratio and unit, and that the recording is this feeder's and starts before the fault."
    return (
        f"Before the fault, {name} is {got:,.5g} V, where the model of {feeder.name} has {model:,.0f} V. "
        + (causes[factor] if abs(got / model / factor - 1) < 0.12 else cause)
    )


def _angle_cause(name: str, degrees: float, feeder: Feeder) -> str:
    cause = (
        "Its polarity looks reversed."
        if degrees > 180 - _MOST_DEGREES
        else "Check the order of the phases, the angles' unit (deg or rad), that all PMUs share one "
        "reference, and that the recording is this feeder's."
    )
    return (
        f"Before the fault, the angle of {name} is {degrees:.0f} degrees from that in the model of "
        f"{feeder.name}. {cause}"
    )


def _in_current_sizes(level: np.ndarray, expected: Expected) -> Contradiction | None:
    amperes = abs(level[SUBSTATION_CURRENTS][expected.live[SUBSTATION_CURRENTS]])
    if np.isnan(amperes).all():
        return None
    got, model = np.nanmax(amperes), abs(expected.substation_amperes).max()
    too_low = model > _LEAST_MODEL_AMPERES and got < _LEAST_CURRENT_RATIO * model
    too_high = got > _MOST_CURRENT_RATIO * model and (
        got / _MOST_CURRENT_RATIO > max(model, _gross_amperes(expected.feeder)) > _LEAST_MODEL_AMPERES
    )
    if not too_low and not too_high:
        return None
    return Contradiction(
        _substation_currents(expected, np.ones(3, bool)),
        f"Before the fault, the substation's current is {got:,.4g} A, where the model of "
        f"{expected.feeder.name} has {model:,.0f} A. Check its unit (A or kA) and CT ratio, and that it is "
        "this feeder's.",
    )


def _in_directions(level: np.ndarray, during: np.ndarray, expected: Expected) -> Contradiction | None:
    """A fault draws power whatever the DERs export. Before it, so does each phase of a feeder without any.

    Currents that are merely reversed are named but kept, because the locator can undo that.
    """
    phases = np.exp(1j * np.angle(expected.volts[SUBSTATION_VOLTAGES]))
    load, faulted = (np.nan_to_num(state[SUBSTATION_CURRENTS]) for state in (level, during))
    degrees = _fault_degrees(phases, load, faulted)
    loaded = abs(load) > np.maximum(0.1 * abs(expected.substation_amperes), _LEAST_MODEL_AMPERES)
    backwards = loaded & (abs(np.angle(phases * load.conj(), deg=True)) > _MOST_LOAD_DEGREES)
    # All three at once may be DERs that the model lacks.
    if backwards.all() or not backwards.any() or _DER.search(expected.feeder.script):
        if degrees <= _MOST_FAULT_DEGREES:
            return None
        backwards = np.ones(3, bool)
    turned = _MOST_FAULT_DEGREES < degrees < 180 - _FAULT_DEGREES or (loaded.all() and _is_swapped(load))
    names = listed(expected.names(_substation_currents(expected, backwards)))
    return Contradiction(
        _substation_currents(expected, np.full(3, turned)),
        f"Power seems to flow backwards in {names}. Check the polarity of the CTs and the order of their "
        "phases against the voltages, and that the fault was not upstream of the substation.",
    )


def _fault_degrees(phases: np.ndarray, load: np.ndarray, faulted: np.ndarray) -> float:
    """How far the change in current is from lagging as a fault's does; 0 if it is too small to tell."""
    change = faulted - load
    if min(abs(change).max(), abs(faulted).max()) <= abs(load).max():
        return 0.0
    power = np.sum(phases * change.conj(), where=abs(change) > COMPARABLE_SHARE * abs(change).max())
    return float(abs(np.angle(power * np.exp(-1j * np.radians(_FAULT_DEGREES)), deg=True)))


def _is_swapped(amperes: np.ndarray) -> bool:
    """Whether three currents follow each other in the order ACB."""
    _, positive, negative = abs(to_sequences(amperes))
    return bool(negative > 2 * positive)


def _substation_currents(expected: Expected, phases: np.ndarray) -> np.ndarray:
    channels = np.zeros(len(expected.live), bool)
    channels[SUBSTATION_CURRENTS] = phases
    return channels


def _gross_amperes(feeder: Feeder) -> float:
    """Loads and DERs added up without their signs, since in the snapshot they may happen to cancel."""
    network = feeder.network
    amperes = (network.admittance - network.unloaded_admittance) @ network.voltages
    volts = network.base_volts[network.phase_nodes(feeder.substation).max()]
    return float(abs(amperes * network.voltages).sum() / (3 * volts))
