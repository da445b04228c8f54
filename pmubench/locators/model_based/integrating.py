"""From a fit to its evidence: the likelihood, integrated over the resistances and along the line."""

import math

import numpy as np

from pmubench.compiling import summing
from pmubench.locators.model_based.fitting import GG, MISFIT, POSITION, PULL_R, PULL_X, R_FAULT, RR, RX, XX

_NEGLIGIBLE = 18.0  # an exponent this far below the best adds nothing


@summing
def _along_line(x: float, pull: float, curvature: float) -> tuple[float, float, float]:
    """The log area, the mean and the variance of exp(pull (t - x) - curvature (t - x)^2 / 2) on [0, 1]."""
    vertex, width = x + pull / curvature, math.sqrt(2 / curvature)
    mirrored = vertex > 0.5
    near = 1 - vertex if mirrored else vertex  # from the nearer end, and negative outside the line
    low, high = -near / width, (1 - near) / width
    to_end = (1.0 if mirrored else 0.0) - x
    at_end = to_end * (pull - curvature * to_end / 2)
    slope = max(-near * curvature, 0.0)
    if low > 5 or width > 100:  # only an exponential tail reaches the line
        share = -math.expm1(-slope - 1e-4)
        log_area, inward = at_end + math.log(share / (slope + 1e-4)), 1 / (slope + 1e-4) - (1 - share) / share
    elif low < -4:  # the whole bell lies on it
        log_area, inward = pull**2 / (2 * curvature) + math.log(width * math.sqrt(math.pi)), near
    else:
        area = math.sqrt(math.pi) / 2 * (math.erfc(low) - math.erfc(high))
        inward = width * ((math.exp(-(low**2)) - math.exp(-(high**2))) / (2 * area) - low)
        log_area = at_end + low**2 + math.log(width * area)
    return log_area, 1 - inward if mirrored else inward, 1 / (12 + curvature + slope**2)


@summing
def integrate(
    fit: np.ndarray, least: float, variance: float, mixture: np.ndarray
) -> tuple[float, float, float]:
    """The fit's evidence beside a misfit of `least`, and that times the mean of x and of x squared.

    The likelihood is exp(-misfit / (2 variance)), and `mixture` is the prior of r_fault.
    """
    excess = (fit[MISFIT] - least) / (2 * variance)
    evidence, first, second = 0.0, 0.0, 0.0
    if excess > _NEGLIGIBLE:
        return evidence, first, second
    # At each x the likelihood is Gaussian in r_fault, around `ohms` less `trade` for each step in x.
    ohms, trade, width = fit[R_FAULT] + fit[PULL_R] / fit[RR], fit[RX] / fit[RR], variance / fit[RR]
    height = fit[PULL_R] ** 2 / (2 * variance * fit[RR]) - excess
    pull = (fit[PULL_X] - trade * fit[PULL_R]) / variance
    curvature = max(fit[XX] - trade * fit[RX], 1e-6) / variance
    ground = math.sqrt(variance / (fit[GG] - 1 + variance)) if fit[GG] else 1.0
    for part in range(mixture.shape[1]):
        spread, off = width + mixture[2, part] ** 2, ohms - mixture[1, part]
        own_height = height - off**2 / (2 * spread)
        own_pull, own_curvature = pull + off * trade / spread, curvature + trade**2 / spread
        step = min(max(own_pull / own_curvature, -fit[POSITION]), 1 - fit[POSITION])
        if own_height + step * (own_pull - own_curvature * step / 2) > -_NEGLIGIBLE:
            log_area, mean, scatter = _along_line(fit[POSITION], own_pull, own_curvature)
            share = (
                mixture[0, part]
                * ground
                * math.sqrt(width / spread)
                * math.exp(min(own_height + log_area, 0.0))
            )
            evidence, first, second = (
                evidence + share,
                first + share * mean,
                second + share * (mean**2 + scatter),
            )
    return evidence, first, second
