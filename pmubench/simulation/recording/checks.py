"""Compares a recording's pre-fault state with the feeder's model, and names what is wrong."""

from math import sqrt

import numpy as np

from pmubench.errors import InputError
from pmubench.simulation.measurements import CURRENTS

_VOLTAGE_RATIOS = (0.75, 1.25)
_CURRENT_RATIOS = (0.01, 50)
_LEAST_MODEL_AMPERES = 1.0
_MOST_DEGREES = 25
_FACTORS = {
    1000: "The values look like V under a heading of kV.",
    0.001: "The values look like kV under a heading of V.",
    sqrt(3): "They look like line-to-line values; give each phase to ground.",
    sqrt(2): "They look like peak values; give rms.",
}


def check_magnitudes(names: list[str], measured: np.ndarray, model: np.ndarray, feeder: str) -> None:
    """Each is (channels,); `measured` has NaN where nothing was."""
    for channel, (name, got, expected) in enumerate(zip(names, abs(measured), abs(model), strict=True)):
        is_current = CURRENTS.start <= channel < CURRENTS.stop
        if is_current or not expected or np.isnan(got) or _within(got / expected, _VOLTAGE_RATIOS):
            continue
        causes = _FACTORS | {1 / expected: "The values look like per-unit; head them (pu)."}
        factor = min(causes, key=lambda factor: abs(got / expected / factor - 1))
        cause = causes[factor] if abs(got / expected / factor - 1) < 0.12 else None
        raise InputError(
            f"Before the fault, {name} is {got:,.5g} V, where the model of {feeder} has {expected:,.0f} V. "
            + (
                cause
                or "Check its unit, and that the recording is this feeder's and starts before the fault."
            )
        )
    got, expected = abs(measured[CURRENTS]).max(), abs(model[CURRENTS]).max()
    if expected > _LEAST_MODEL_AMPERES and not np.isnan(got) and not _within(got / expected, _CURRENT_RATIOS):
        raise InputError(
            f"Before the fault, the substation's current is {got:,.4g} A, where the model of {feeder} has "
            f"{expected:,.0f} A. Check its unit (A or kA) and CT ratio, and that it is this feeder's."
        )


def check_angles(names: list[str], measured: np.ndarray, model: np.ndarray, feeder: str) -> None:
    """`measured` is already on the model's reference."""
    degrees = np.nan_to_num(abs(np.angle(measured * model.conj(), deg=True))) * (model != 0)
    degrees[CURRENTS] = 0
    if degrees.max() > _MOST_DEGREES:
        raise InputError(
            f"Before the fault, the angle of {names[int(degrees.argmax())]} is {degrees.max():.0f} degrees "
            f"from that in the model of {feeder}. Check the angles' unit (deg or rad), the order of the "
            "phases, that all PMUs share one reference, and that the recording is this feeder's."
        )


def _within(ratio: float, limits: tuple[float, float]) -> bool:
    return limits[0] <= ratio <= limits[1]
