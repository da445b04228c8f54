"""Fits the position and resistances of a fault of one type on one line to a record.

Records and responses arrive whitened, so the misfit is a plain sum of squares. A line's response to fault
currents i at position x is B [i, x i], with real and imaginary parts interleaved: 12 coefficients. With
B = QR the fit needs only R and Q'y, so its cost does not depend on the number of PMUs. The normal equations
would not do: on an ungrounded feeder B's columns nearly cancel.
"""

import math
from typing import NamedTuple

import numpy as np

from pmubench.compiling import dot, summing
from pmubench.locators.model_based.beliefs import GROUND_OFFSET

_MOST_STEPS = 12
_SETTLED = 0.02  # a step that promises less than this fall of the misfit ends the fit
_OHMS_FLOOR = 2.0  # a step in r_fault is held to about its own size plus this

# What a fit's row holds. Around the best fit, a step (dr, dx) in r_fault and position changes the misfit by
# RR dr^2 + 2 RX dr dx + XX dx^2 - 2 (PULL_R dr + PULL_X dx), once r_ground has followed. GG is the same
# curvature in log r_ground, over that of its prior.
COLUMNS = 12
LINE, TYPE, MISFIT, POSITION, R_FAULT, R_GROUND, PULL_R, PULL_X, RR, RX, XX, GG = range(COLUMNS)


class FitArrays(NamedTuple):
    """A fit's working arrays."""

    admittance: np.ndarray
    complex_terms: np.ndarray
    terms: np.ndarray  # the same memory, as real numbers
    images: np.ndarray
    normal: np.ndarray
    step: np.ndarray

    @classmethod
    def new(cls) -> "FitArrays":
        terms = np.empty((4, 6), complex)
        return cls(
            np.empty((3, 3), complex),
            terms,
            terms.view(float),
            np.empty((6, 12)),
            np.empty((6, 6)),
            np.empty(6),
        )


@summing
def _cholesky_solve(matrix: np.ndarray, vector: np.ndarray, size: int) -> float:
    """Overwrite the leading `size` entries with the lower factor and the solution. Returns b' A^-1 b."""
    explained = 0.0
    for i in range(size):
        least = 1e-14 * matrix[i, i] + 1e-300
        for j in range(i + 1):
            total = matrix[i, j]
            for k in range(j):
                total -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = total / matrix[j, j] if j < i else math.sqrt(max(total, least))
        for k in range(i):
            vector[i] -= matrix[i, k] * vector[k]
        vector[i] /= matrix[i, i]
        explained += vector[i] ** 2
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            vector[i] -= matrix[k, i] * vector[k]
        vector[i] /= matrix[i, i]
    return explained


@summing
def _admittance(
    ohms: np.ndarray, phases: np.ndarray, x: float, r_fault: float, r_ground: float, out: np.ndarray
) -> None:
    """(ABC, ABC) from open-circuit volts to the fault's amperes. Ungrounded, `r_ground` is infinite."""
    for p in range(3):
        for q in range(3):
            own = ohms[0, p, q] + x * (ohms[1, p, q] + x * ohms[2, p, q]) + (r_fault if p == q else 0.0)
            out[p, q] = own if phases[p] and phases[q] else 0
    for p in range(3):  # Gauss-Jordan in place; a passive network needs no pivoting
        if phases[p]:
            pivot = out[p, p].conjugate() * (1 / (out[p, p].real ** 2 + out[p, p].imag ** 2))
            out[p, p] = 1
            for q in range(3):
                out[p, q] *= pivot
            for row in range(3):
                if row != p:
                    factor, out[row, p] = out[row, p], 0
                    for q in range(3):
                        out[row, q] -= factor * out[p, q]
    if r_ground != 0:
        sums = (
            out[0, 0] + out[0, 1] + out[0, 2],
            out[1, 0] + out[1, 1] + out[1, 2],
            out[2, 0] + out[2, 1] + out[2, 2],
        )
        star = 1 / (1 / r_ground + sums[0] + sums[1] + sums[2])
        for p in range(3):
            for q in range(3):
                out[p, q] -= sums[p] * sums[q] * star


@summing
def _coefficients(
    volts: np.ndarray, ohms: np.ndarray, admittance: np.ndarray, x: float, ground_step: float, out: np.ndarray
) -> None:
    """Complex (4, 6): [i, x i] and its derivatives by r_fault, r_ground (times `ground_step`) and x."""
    for p in range(3):
        for row in range(4):
            out[row, p] = 0
        for q in range(3):
            out[0, p] += admittance[p, q] * (volts[0, q] + x * volts[1, q])
    ground_volts = ground_step * (out[0, 0] + out[0, 1] + out[0, 2])
    for q in range(3):
        by_position = volts[1, q]
        for k in range(3):
            by_position -= (ohms[1, q, k] + 2 * x * ohms[2, q, k]) * out[0, k]
        for p in range(3):
            out[1, p] -= admittance[p, q] * out[0, q]
            out[2, p] -= admittance[p, q] * ground_volts
            out[3, p] += admittance[p, q] * by_position
    for p in range(3):
        for row in range(4):
            out[row, 3 + p] = x * out[row, p]
        out[3, 3 + p] += out[0, p]


@summing
def _first_guess(
    projection: np.ndarray,
    triangle: np.ndarray,
    volts: np.ndarray,
    ohms: np.ndarray,
    phases: np.ndarray,
    midpoint: np.ndarray,
    normal: np.ndarray,
    amperes: np.ndarray,
) -> tuple[float, float]:
    """r_fault and r_ground from Ohm's law, for the currents that fit best at the midpoint."""
    for i in range(6):
        for k in range(12):
            midpoint[i, k] = (triangle[k, i] + triangle[k, 6 + i] / 2) * phases[i // 2]
        amperes[i] = dot(midpoint[i], projection)
        for j in range(i + 1):
            normal[i, j] = dot(midpoint[i], midpoint[j])
    _cholesky_solve(normal, amperes, 6)
    count, total, star, power, squares = 0, 0j, 0j, 0.0, 1e-300
    for p in range(3):
        if phases[p]:
            current = complex(amperes[2 * p], amperes[2 * p + 1])
            left = volts[0, p] + volts[1, p] / 2
            for q in range(3):
                own = ohms[0, p, q] + ohms[1, p, q] / 2 + ohms[2, p, q] / 4
                left -= own * complex(amperes[2 * q], amperes[2 * q + 1])
            count, total, star = count + 1, total + current, star + left
            power += (left * current.conjugate()).real
            squares += current.real**2 + current.imag**2
    if count == 1:
        return max(power / squares, 0.0), 0.0
    # The currents' common part meets both resistances; the rest meets r_fault alone.
    common_power, common_squares = (star * total.conjugate()).real / count, abs(total) ** 2 / count + 1e-300
    r_fault = max((power - common_power) / (squares - common_squares), 0.0)
    return r_fault, (common_power / common_squares - r_fault) / count


@summing
def _residual_and_slopes(projection: np.ndarray, triangle: np.ndarray, arrays: FitArrays) -> None:
    """`arrays.images`: what the coefficients leave of the record, then their three derivatives as seen."""
    for i in range(12):
        for row in range(4):
            total = 0.0
            for j in range(12):
                total += triangle[i, j] * arrays.terms[row, j]
            arrays.images[row, i] = total
        arrays.images[0, i] = projection[i] - arrays.images[0, i]


@summing
def _bounded_step(
    pull_r: float, pull_x: float, rr: float, rx: float, xx: float, r_fault: float, x: float
) -> tuple[float, float]:
    """The step to the bottom of the misfit's bowl, within r_fault >= 0 and 0 <= x <= 1."""
    dx = min(max((pull_x - rx * pull_r / rr) / max(xx - rx * rx / rr, 1e-6), -x), 1 - x)
    dr = (pull_r - rx * dx) / rr
    if dr >= -r_fault:
        return dr, dx
    return -r_fault, min(max((pull_x + rx * r_fault) / xx, -x), 1 - x)


@summing
def fit_fault(
    seen: tuple[float, np.ndarray, np.ndarray],
    fault: tuple[np.ndarray, np.ndarray, np.ndarray, bool],
    ground_prior: np.ndarray,
    give_up: float,
    arrays: FitArrays,
    fit: np.ndarray,
) -> None:
    """Gauss-Newton over r_fault, g = log(r_ground + GROUND_OFFSET) and x.

    It stops early once the misfit cannot come below `give_up`.
    """
    floor, projection, triangle = seen  # the misfit outside Q, Q'y, and R
    volts, ohms, phases, grounded = fault
    left, by_r, by_g, by_x = arrays.images[0], arrays.images[1], arrays.images[2], arrays.images[3]
    g_mean, g_precision = ground_prior[0], 1 / ground_prior[1] ** 2
    count = int(phases[0]) + int(phases[1]) + int(phases[2])
    free_ground = grounded and count > 1  # on one phase the two resistances are in series
    guess = _first_guess(projection, triangle, volts, ohms, phases, arrays.images, arrays.normal, arrays.step)
    r_fault, x = guess[0], 0.5
    g = math.log(min(max(guess[1], 0.3), 20 + 3 * r_fault)) if free_ground else g_mean
    fit[MISFIT] = math.inf
    for _ in range(_MOST_STEPS):
        ground_step = math.exp(g) if free_ground else 0.0
        r_ground = ground_step - GROUND_OFFSET if free_ground else 0.0 if grounded else math.inf
        _admittance(ohms, phases, x, r_fault, r_ground, arrays.admittance)
        _coefficients(volts, ohms, arrays.admittance, x, ground_step, arrays.complex_terms)
        _residual_and_slopes(projection, triangle, arrays)
        misfit = floor + g_precision * (g - g_mean) ** 2 + dot(left, left)
        # Let g follow the other two, which leaves a bowl in r_fault and x.
        gg, gr, gx = dot(by_g, by_g) + g_precision, dot(by_g, by_r), dot(by_g, by_x)
        pull_g = dot(by_g, left) - g_precision * (g - g_mean)
        pull_r, pull_x = dot(by_r, left) - gr * pull_g / gg, dot(by_x, left) - gx * pull_g / gg
        rr = dot(by_r, by_r) - gr * gr / gg + 1 / (r_fault + _OHMS_FLOOR) ** 2
        rx, xx = dot(by_r, by_x) - gr * gx / gg, dot(by_x, by_x) - gx * gx / gg + 1e-6
        dr, dx = _bounded_step(pull_r, pull_x, rr, rx, xx, r_fault, x)
        bent_r, bent_x = rr * dr + rx * dx, rx * dr + xx * dx
        promised = pull_g**2 / gg + (2 * pull_r - bent_r) * dr + (2 * pull_x - bent_x) * dx
        settled = promised < _SETTLED * max(1.0, misfit / 100)
        if settled or misfit < fit[MISFIT]:
            fit[MISFIT] = misfit - promised if settled else misfit
            fit[POSITION], fit[R_FAULT] = x + dx, r_fault + dr if settled else r_fault
            fit[R_GROUND] = max(r_ground, 0.0) if free_ground else math.nan
            fit[PULL_R], fit[PULL_X] = pull_r - bent_r, pull_x - bent_x
            fit[RR], fit[RX], fit[XX], fit[GG] = rr, rx, xx, gg / g_precision if free_ground else 0.0
        if settled or misfit - 3 * promised > give_up:
            return
        x += dx
        r_fault = min(r_fault + dr, 4 * r_fault + 10)
        g += min(max((pull_g - gr * dr - gx * dx) / gg, -1.5), 1.5)
