"""Compares a recording's pre-fault state with the feeder's model, and names what is wrong."""

from math import sqrt

import numpy as np

from pmubench.errors import InputError
from pmubench.feeder import Feeder
from pmubench.sensors import SUBSTATION_CURRENTS

_MOST_VOLTAGE_SHARE = 0.25
_LEAST_CURRENT_RATIO = 0.01
_MOST_CURRENT_RATIO = 50
_LEAST_MODEL_AMPERES = 1.0
_MOST_DEGREES = 25
_FACTORS = {
    1000: "The values look like V under a heading of kV.",
    0.001: "The values look like kV under a heading of V.",
    sqrt(3): "They look like line-to-line values; give each phase to ground.",
    sqrt(2): "They look like peak values; give rms.",
}


def check_magnitudes(names: list[str], measured: np.ndarray, model: np.ndarray, feeder: Feeder) -> None:
    """Each is (channels,); `measured` has NaN where nothing was."""
    for channel, (name, got, expected) in enumerate(zip(names, abs(measured), abs(model), strict=True)):
        is_current = SUBSTATION_CURRENTS.start <= channel < SUBSTATION_CURRENTS.stop
        if is_current or not expected or np.isnan(got) or abs(got / expected - 1) <= _MOST_VOLTAGE_SHARE:
            continue
        causes = _FACTORS | {1 / expected: "The values look like per-unit; head them (pu)."}
        factor = min(causes, key=lambda factor: abs(got / expected / factor - 1))
        cause = causes[factor] if abs(got / expected / factor - 1) < 0.12 else None
        raise InputError(
            f"Before the fault, {name} is {got:,.5g} V, where the model of {feeder.name} has "
            f"{expected:,.0f} V. "
            + (
                cause
                or "Check its unit, and that the recording is this feeder's and starts before the fault."
            )
        )
    got, expected = abs(measured[SUBSTATION_CURRENTS]).max(), abs(model[SUBSTATION_CURRENTS]).max()
    gross = max(expected, _gross_amperes(feeder))
    too_low = expected > _LEAST_MODEL_AMPERES and got < _LEAST_CURRENT_RATIO * expected
    if too_low or (gross > _LEAST_MODEL_AMPERES and got > _MOST_CURRENT_RATIO * gross):
        raise InputError(
            f"Before the fault, the substation's current is {got:,.4g} A, where the model of {feeder.name} "
            f"has {expected:,.0f} A. Check its unit (A or kA) and CT ratio, and that it is this feeder's."
        )


def check_angles(names: list[str], measured: np.ndarray, model: np.ndarray, feeder: str) -> None:
    """`measured` is already on the model's reference."""
    degrees = np.nan_to_num(abs(np.angle(measured * model.conj(), deg=True))) * (model != 0)
    degrees[SUBSTATION_CURRENTS] = 0
    if degrees.max() > _MOST_DEGREES:
        raise InputError(
            f"Before the fault, the angle of {names[int(degrees.argmax())]} is {degrees.max():.0f} degrees "
            f"from that in the model of {feeder}. Check the angles' unit (deg or rad), the order of the "
            "phases, that all PMUs share one reference, and that the recording is this feeder's."
        )


def _gross_amperes(feeder: Feeder) -> float:
    """Loads and DERs added up without their signs, since in the snapshot they may happen to cancel."""
    network = feeder.network
    amperes = (network.admittance - network.unloaded_admittance) @ network.voltages
    volts = network.base_volts[network.phase_nodes(feeder.substation).max()]
    return float(abs(amperes * network.voltages).sum() / (3 * volts))
