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

_MOST_STEPS = 12
_SETTLED = 0.02  # a step that promises less than this fall of the misfit ends the fit
_OHMS_FLOOR = 2.0  # r_fault's prior is flat up to about here, and falls as 1 / r beyond
_GROUND_MEAN, _GROUND_SPREAD = math.log(6.0), 1.2  # r_ground's prior is log-normal

# What a fit's row holds. SLOPE and CURVATURE are of half the misfit in x, once the resistances have followed.
COLUMNS = 9
LINE, TYPE, MISFIT, POSITION, R_FAULT, LOG_GROUND, SLOPE, CURVATURE, LOG_VOLUME = range(COLUMNS)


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
    ohms: np.ndarray, phases: np.ndarray, x: float, r_fault: float, ground: float, out: np.ndarray
) -> None:
    """(ABC, ABC) from open-circuit volts to the fault's amperes. `ground` is the star point's siemens."""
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
    if ground < math.inf:
        sums = (
            out[0, 0] + out[0, 1] + out[0, 2],
            out[1, 0] + out[1, 1] + out[1, 2],
            out[2, 0] + out[2, 1] + out[2, 2],
        )
        star = 1 / (ground + sums[0] + sums[1] + sums[2])
        for p in range(3):
            for q in range(3):
                out[p, q] -= sums[p] * sums[q] * star


@summing
def _coefficients(
    volts: np.ndarray, ohms: np.ndarray, admittance: np.ndarray, x: float, r_ground: float, out: np.ndarray
) -> None:
    """Complex (4, 6): [i, x i] and its derivatives by r_fault, log r_ground and x."""
    for p in range(3):
        for row in range(4):
            out[row, p] = 0
        for q in range(3):
            out[0, p] += admittance[p, q] * (volts[0, q] + x * volts[1, q])
    ground_volts = r_ground * (out[0, 0] + out[0, 1] + out[0, 2])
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
def fit_fault(
    seen: tuple[float, np.ndarray, np.ndarray],
    fault: tuple[np.ndarray, np.ndarray, np.ndarray, bool],
    give_up: float,
    arrays: FitArrays,
    fit: np.ndarray,
) -> None:
    """Gauss-Newton over (r_fault, log r_ground, x), kept within r_fault >= 0 and 0 <= x <= 1.

    It stops early once the misfit cannot come below `give_up`.
    """
    floor, projection, triangle = seen  # the misfit outside Q, Q'y, and R
    volts, ohms, phases, grounded = fault
    admittance, complex_terms, terms, images, normal, step = arrays
    count = int(phases[0]) + int(phases[1]) + int(phases[2])
    free_ground = grounded and count > 1  # on one phase the two resistances are in series
    r_fault, r_ground = _first_guess(projection, triangle, volts, ohms, phases, images, normal, step)
    x, log_ground = 0.5, math.log(min(max(r_ground, 1.0), 20 + 3 * r_fault)) if free_ground else _GROUND_MEAN
    fit[MISFIT] = math.inf
    for _ in range(_MOST_STEPS):
        r_ground = math.exp(log_ground) if free_ground else 0.0
        _admittance(ohms, phases, x, r_fault, 1 / r_ground if grounded else 0.0, admittance)
        _coefficients(volts, ohms, admittance, x, r_ground, complex_terms)
        for i in range(12):
            for row in range(4):
                total = 0.0
                for j in range(12):
                    total += triangle[i, j] * terms[row, j]
                images[row, i] = total
            images[0, i] = projection[i] - images[0, i]
        off_prior = (log_ground - _GROUND_MEAN) / _GROUND_SPREAD
        misfit = floor + off_prior**2 + dot(images[0], images[0])
        for row in range(3):
            step[row] = dot(images[1 + row], images[0])
            for column in range(row + 1):
                normal[row, column] = dot(images[1 + row], images[1 + column])
        normal[0, 0] += 1 / (r_fault + _OHMS_FLOOR) ** 2
        normal[1, 1] += 1 / _GROUND_SPREAD**2
        normal[2, 2] += 1e-6
        step[1] -= off_prior / _GROUND_SPREAD
        if r_fault == 0 and step[0] < 0:
            normal[1, 0] = normal[2, 0] = step[0] = 0
        promised = _cholesky_solve(normal, step, 3)
        # With x last, the factor gives the misfit as a parabola in x once the resistances have followed.
        curvature, free = normal[2, 2] ** 2, step[2]
        moved = min(max(free, -x), 1 - x)
        promised -= curvature * (free - moved) ** 2
        ground_step = (free - moved) * normal[2, 1] / normal[1, 1]
        step[0] += ((free - moved) * normal[2, 0] - ground_step * normal[1, 0]) / normal[0, 0]
        step[1] += ground_step
        settled = promised < _SETTLED * max(1.0, misfit / 100)
        if settled or misfit < fit[MISFIT]:
            fit[MISFIT] = misfit - promised if settled else misfit
            fit[POSITION], fit[R_FAULT] = x + moved, r_fault
            fit[LOG_GROUND] = log_ground if free_ground else math.nan
            fit[SLOPE], fit[CURVATURE] = curvature * (moved - free), curvature
            fit[LOG_VOLUME] = -math.log(
                normal[0, 0] * (r_fault + _OHMS_FLOOR) * normal[1, 1] * _GROUND_SPREAD
            )
        if settled or misfit - 3 * promised > give_up:
            return
        x += moved
        r_fault = min(max(r_fault + step[0], 0.0), 4 * r_fault + 10)
        log_ground += min(max(step[1], -1.5), 1.5)
