"""A record as ratios of its phasors, which depend on where the fault is and little on anything else.

Dividing a change by a phasor from before the fault cancels a channel's fixed errors and the reference of the
angles. Dividing by the substation's change of current then cancels most of the fault's resistance.
"""

from dataclasses import dataclass

import numpy as np

from pmubench.locators.interface import Verdict
from pmubench.sensors import SUBSTATION_CURRENTS, SUBSTATION_VOLTAGES, Layout, Measurements, Quantity

_SUBSTATION_CURRENT = SUBSTATION_CURRENTS.start // 3  # among a layout's groups
_PARTNERS = 4  # each voltage is compared with this many others: every pair, up to nine PMUs
_FAULTED_SHARE = 0.5  # a phase counts as faulted from this share of the largest change of current
_PICKUP = 0.01  # of the load current: a smaller change is no fault


@dataclass(frozen=True, eq=False)
class Ratio:
    """One quantity, for the groups of channels that have it. What a record cannot give is NaN."""

    groups: np.ndarray  # indices into `Layout.groups`
    values: np.ndarray  # (records, groups, parts) real
    whitened: bool = False  # whether it is also given with the correlation between its columns removed
    logarithmic: bool = False  # whether its size matters over many decades around zero


@np.errstate(divide="ignore", invalid="ignore")
def ratios(measurements: Measurements) -> list[Ratio]:
    """Which ratios there are, and their shapes, depend on the layout alone."""
    seen = measurements.without_indicators
    layout, (before, during) = seen.layout, _by_group(seen)
    reference = np.where(layout.following_currents.reshape(-1, 3), before[:, :1], before)
    reference = np.where(layout.present.reshape(-1, 3), reference, 1)
    change = (during - before) / reference  # a voltage's sag per unit, and a current's rise in siemens
    current = change[:, [_SUBSTATION_CURRENT]]
    size, mean_current = np.linalg.norm(current, axis=2, keepdims=True), current.mean(axis=2, keepdims=True)

    def along_current(values: np.ndarray) -> np.ndarray:
        """For a voltage this is an impedance, which hardly depends on the fault's type."""
        return (values * current.conj()).sum(axis=2, keepdims=True) / size**2

    # The impedance of the path that a sensor shares with the fault, and that of what lies beyond it
    shared, beyond = along_current(change), along_current(during / reference)
    shared[:, [_SUBSTATION_CURRENT]] = np.log(mean_current)  # in place of the current's own, which is 1
    turned = np.take_along_axis(change, _special_phase_first(abs(current)), axis=2)
    zero_sequence = ((during - before) / abs(reference)).sum(axis=2, keepdims=True) / size
    zero_sequence *= np.exp(-1j * np.angle(before[:, :1, :1]))
    load = (before / reference)[:, [_SUBSTATION_CURRENT]].mean(axis=2, keepdims=True)
    faulted, frames = abs(current) / size, np.log(seen.frame_counts[:, None, 1:])

    every, substation = np.arange(len(layout.groups)), np.array([_SUBSTATION_CURRENT])
    voltages, meters = _giving(layout, Quantity.VOLTAGE), _giving(layout, Quantity.MAGNITUDE)
    with_angles = np.setdiff1d(every, meters)
    indications = measurements.indications.reshape(len(measurements), -1, 3)
    indicators = _giving(measurements.layout, Quantity.INDICATION)
    return [
        Ratio(every, _parts(turned / mean_current), whitened=True),
        Ratio(every, _parts(shared, beyond), whitened=True),
        Ratio(with_angles, _parts(zero_sequence[:, with_angles]), logarithmic=True),
        Ratio(voltages, _parts(_differences(shared[:, voltages])), logarithmic=True),
        Ratio(meters, turned[:, meters].real, whitened=True),
        Ratio(indicators, (indications * faulted**2).sum(axis=2, keepdims=True)),
        Ratio(substation, np.concatenate([faulted, _parts(load), frames], axis=2)),
    ]


def verdicts(measurements: Measurements) -> np.ndarray:
    """(records,) every ratio needs the substation's phasors, and a change of its current."""
    phasors = measurements.without_indicators.phasors
    volts = phasors[:, 0, SUBSTATION_VOLTAGES]
    load, during = phasors[..., SUBSTATION_CURRENTS].swapaxes(0, 1)
    complete = np.isfinite(volts + load + during).all(axis=1)
    picked_up = abs(during - load).max(axis=1) > _PICKUP * abs(load).max(axis=1)
    return np.select([~complete, ~picked_up], [Verdict.DOES_NOT_FIT, Verdict.NO_FAULT])


def _by_group(measurements: Measurements) -> np.ndarray:
    """(before/during, records, groups, ABC)."""
    return measurements.phasors.swapaxes(0, 1).reshape(2, len(measurements), -1, 3)


def _giving(layout: Layout, quantity: Quantity) -> np.ndarray:
    return np.flatnonzero([group.quantity == quantity for group in layout.groups])


def _special_phase_first(amperes: np.ndarray) -> np.ndarray:
    """The phases in turn from the one that is faulted or spared alone, so that AG, BG and CG look alike."""
    several = np.median(amperes, axis=2) > _FAULTED_SHARE * amperes.max(axis=2)
    special = np.where(several, amperes.argmin(axis=2), amperes.argmax(axis=2))
    return (special[..., None] + np.arange(3)) % 3


def _differences(impedances: np.ndarray) -> np.ndarray:
    """(records, sensors, partners) each sensor's value less that of the few before it in the layout."""
    sensors = np.arange(impedances.shape[1])
    steps = 1 + np.arange(min(_PARTNERS, len(sensors) // 2))
    return impedances - impedances[:, sensors[:, None] - steps, 0]


def _parts(*values: np.ndarray) -> np.ndarray:
    """Real and imaginary parts, side by side on the last axis."""
    return np.concatenate([part for value in values for part in (value.real, value.imag)], axis=2)
