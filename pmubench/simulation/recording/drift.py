"""The drift of the common angle reference, which a frequency off its nominal value causes."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import Polynomial

from pmubench.simulation.recording.phasor_series import PhasorSeries

_STANDS_OUT = 3  # standard errors; extrapolating a term that is only noise would add error
_FEWEST_FOR_A_RAMP = 30  # frames


def drift(
    series: PhasorSeries, before: np.ndarray, plateaus: Sequence[np.ndarray]
) -> Callable[[np.ndarray], np.ndarray]:
    """The reference's angle at given seconds, up to a constant. The arguments are rows of steady frames.

    A fault moves every bus's own angle, so its plateaus tell the rate alone, and only if they agree with
    the frames before it.
    """
    seconds, angles = series.seconds[before], series.common_angle[before]
    if len(before) >= _FEWEST_FOR_A_RAMP * series.overlap:
        line, curve = (Polynomial.fit(seconds, angles, degree) for degree in (1, 2))
        straight, curved = (np.sum((fit(seconds) - angles) ** 2) for fit in (line, curve))
        if straight - curved > 25 * series.overlap * curved / (len(before) - 3):
            return curve
    rate, variance = _rate(series, before)
    for rows in plateaus:
        if len(rows) > 3 * series.overlap:
            own, own_variance = _rate(series, rows)
            if (own - rate) ** 2 < _STANDS_OUT**2 * (variance + own_variance):
                share = variance / (variance + own_variance)
                rate, variance = rate + share * (own - rate), (1 - share) * variance
    if rate**2 < _STANDS_OUT**2 * variance:
        rate = 0.0
    return lambda times: rate * (times - seconds[-1])


def _rate(series: PhasorSeries, rows: np.ndarray) -> tuple[float, float]:
    """Radians a second, and the variance of that."""
    seconds, angles = (values[rows] - values[rows].mean() for values in (series.seconds, series.common_angle))
    rate = seconds @ angles / (seconds @ seconds)
    scatter = np.sum((angles - rate * seconds) ** 2) / (len(rows) - 2)
    noise = np.mean(series.noise[series.anchors] ** 2) / (2 * series.anchors.sum())  # of a mean angle
    return float(rate), float(max(scatter, noise, 1e-30) * series.overlap / (seconds @ seconds))
