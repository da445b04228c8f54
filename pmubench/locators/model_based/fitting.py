"""Fits position and resistances of every plausible (line, type) to a record, and weighs each by its evidence.

Records and responses arrive whitened, so the misfit is a plain sum of squares. A line's response to fault
currents i at position x is B [i, x i], with real and imaginary parts interleaved: 12 coefficients. With
B = QR the fit needs only R and Q'y, so its cost does not depend on the number of PMUs. The normal equations
would not do: on an ungrounded feeder B's columns nearly cancel.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

_compiled = njit(cache=True, nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")

_MOST_STEPS = 12
_SETTLED = 0.02  # a step that promises less than this fall of the misfit ends the fit
_HOPELESS = 30.0  # misfit above the best, in units of its variance, beyond which a line has no chance
_DEGREES = 4.0  # of the Student t that lets a record scale its own residuals
_OHMS_FLOOR = 2.0  # r_fault's prior is flat up to about here, and falls as 1 / r beyond
_GROUND_MEAN, _GROUND_SPREAD = math.log(6.0), 1.2  # r_ground's prior is log-normal

# Columns of a fit.
_COLUMNS = 9
LINE, TYPE, MISFIT, POSITION, R_FAULT, LOG_GROUND, SLOPE, CURVATURE, LOG_VOLUME = range(_COLUMNS)


class Lines(NamedTuple):
    basis: np.ndarray  # (lines, 12, dimensions) B', whitened; `weigh` overwrites it
    volts: np.ndarray  # (lines, 2, ABC) and
    ohms: np.ndarray  # (lines, 3, ABC, ABC) of the Thevenin equivalent, as polynomials in x
    possible: np.ndarray  # (lines, types)
    phases: np.ndarray  # (types, ABC)
    grounded: np.ndarray  # (types,)


class Answers(NamedTuple):
    lines: np.ndarray  # (records, lines) log evidence, 0 for the best (line, type)
    types: np.ndarray  # (records, types) evidence
    positions: np.ndarray  # (records, lines) posterior mean
    best_line: np.ndarray  # (records,) and the rest: of the likeliest (line, type)
    best_type: np.ndarray
    r_fault: np.ndarray
    r_ground: np.ndarray

    @classmethod
    def blank(cls, records: int, lines: int, evidence: float) -> "Answers":
        by_line = (
            np.full((records, lines), evidence),
            np.zeros((records, 11)),
            np.full((records, lines), 0.5, np.float32),
        )
        return cls(*by_line, *np.zeros((2, records), np.int64), *np.full((2, records), np.nan))


@_compiled
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@_compiled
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


@_compiled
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


@_compiled
def _coefficients(
    volts: np.ndarray, ohms: np.ndarray, admittance: np.ndarray, x: float, r_ground: float, out: np.ndarray
) -> None:
    """Complex (4, 6): [i, x i] and its derivatives by r_fault, log r_ground and x."""
    out.fill(0)
    for p in range(3):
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


@_compiled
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
        amperes[i] = _dot(midpoint[i], projection)
        for j in range(i + 1):
            normal[i, j] = _dot(midpoint[i], midpoint[j])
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


@_compiled
def _fit(
    floor: float,
    projection: np.ndarray,
    triangle: np.ndarray,
    volts: np.ndarray,
    ohms: np.ndarray,
    phases: np.ndarray,
    grounded: bool,
    give_up: float,
    work: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    fit: np.ndarray,
) -> None:
    """Gauss-Newton over (r_fault, log r_ground, x), kept within r_fault >= 0 and 0 <= x <= 1."""
    admittance, complex_terms, terms, images, normal, step = work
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
        misfit = floor + off_prior**2 + _dot(images[0], images[0])
        for row in range(3):
            step[row] = _dot(images[1 + row], images[0])
            for column in range(row + 1):
                normal[row, column] = _dot(images[1 + row], images[1 + column])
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


@_compiled
def _along_line(x: float, slope: float, curvature: float) -> tuple[float, float]:
    """The log area and the mean of exp(-slope (t - x) - curvature (t - x)^2 / 2) over 0 <= t <= 1."""
    if abs(slope) + curvature < 1e-3:
        return 0.0, 0.5
    width = math.sqrt(2 / curvature)
    beyond = abs(slope) * width / 2  # how far outside the line the parabola's vertex lies, in widths
    if beyond > 5:  # only the exponential tail reaches the line
        share = -math.expm1(-abs(slope))
        inward = 1 / abs(slope) - (1 - share) / share
        return math.log(share / abs(slope)), inward if slope > 0 else 1 - inward
    low, high = (beyond, beyond + 1 / width) if beyond > 0 else (-x / width, (1 - x) / width)
    area = math.sqrt(math.pi) / 2 * (math.erfc(low) - math.erfc(high))
    inward = width * ((math.exp(-(low**2)) - math.exp(-(high**2))) / (2 * area) - low)
    return beyond**2 + math.log(width * area), 1 - inward if slope < 0 else inward


@_compiled
def _orthonormalise(basis: np.ndarray, triangle: np.ndarray) -> None:
    """B' becomes Q' and a zero `triangle` R, by Gram-Schmidt twice. A dependent row becomes zero."""
    for i in range(len(basis)):
        row = basis[i]
        whole = _dot(row, row)
        if whole == 0:
            continue
        for _ in range(2):
            for j in range(i):
                overlap = _dot(basis[j], row)
                triangle[j, i] += overlap
                for k in range(len(row)):
                    row[k] -= overlap * basis[j, k]
        left = _dot(row, row)
        triangle[i, i] = math.sqrt(left)
        scale = 1 / triangle[i, i] if left > 1e-24 * whole else 0.0
        for k in range(len(row)):
            row[k] *= scale


@_compiled
def _tally(fits: np.ndarray, least: float, dimensions: int, answers: Answers, row: int) -> None:
    """Turn one record's fits into evidence: each integrates over its parameters by Laplace's method."""
    variance = (_DEGREES + least) / (_DEGREES + dimensions - 3)
    top = -math.inf
    for fit in fits:
        area, fit[POSITION] = _along_line(fit[POSITION], fit[SLOPE] / variance, fit[CURVATURE] / variance)
        fit[LOG_VOLUME] += (least - fit[MISFIT]) / (2 * variance) + area
        if fit[LOG_VOLUME] > top:
            top = fit[LOG_VOLUME]
            answers.best_line[row], answers.best_type[row] = fit[LINE], fit[TYPE]
            answers.r_fault[row], answers.r_ground[row] = fit[R_FAULT], math.exp(fit[LOG_GROUND])
    for fit in fits:
        line, evidence = int(fit[LINE]), math.exp(fit[LOG_VOLUME] - top)
        if evidence > 0:
            total = math.exp(answers.lines[row, line]) + evidence
            answers.positions[row, line] += (
                (min(max(fit[POSITION], 0.0), 1.0) - answers.positions[row, line]) * evidence / total
            )
            answers.lines[row, line] = math.log(total)
            answers.types[row, int(fit[TYPE])] += evidence


@_compiled
def weigh(records: np.ndarray, scales: np.ndarray, lines: Lines, answers: Answers, rows: np.ndarray) -> None:
    """Fill `rows` of the answers. Each of the `records` has been multiplied by its complex scale."""
    count, dimensions = len(lines.basis), records.shape[1]
    triangles, open_lines = np.zeros((count, 12, 12)), np.zeros(count, np.bool_)
    for line in range(count):
        for kind in range(len(lines.phases)):
            open_lines[line] |= lines.possible[line, kind]
        if open_lines[line]:
            _orthonormalise(lines.basis[line], triangles[line])
    projections, floors = np.empty((count, 12)), np.full(count, np.inf)
    fits = np.empty((lines.possible.size, _COLUMNS))
    volts, terms = np.empty((2, 3), np.complex128), np.empty((4, 6), np.complex128)
    admittance = np.empty((3, 3), np.complex128)
    work = (admittance, terms, terms.view(np.float64), np.empty((6, 12)), np.empty((6, 6)), np.empty(6))
    for index, record in enumerate(records):
        # With its 12 coefficients free a line fits at least as well, which rules most out unfitted.
        energy, first = _dot(record, record), 0
        for line in range(count):
            if open_lines[line]:
                for i in range(12):
                    projections[line, i] = _dot(lines.basis[line, i], record)
                floors[line] = energy - _dot(projections[line], projections[line])
                first = line if floors[line] < floors[first] else first
        least, give_up, fitted = math.inf, math.inf, 0
        for turn in range(count):
            line = (first + turn) % count
            for kind in range(len(lines.phases)):
                if lines.possible[line, kind] and floors[line] < give_up:
                    for power in range(2):
                        for phase in range(3):
                            volts[power, phase] = lines.volts[line, power, phase] * scales[index]
                    fit, source = fits[fitted], (volts, lines.ohms[line], lines.phases[kind])
                    _fit(
                        floors[line],
                        projections[line],
                        triangles[line],
                        *source,
                        lines.grounded[kind],
                        give_up,
                        work,
                        fit,
                    )
                    if fit[MISFIT] < give_up:
                        fit[LINE], fit[TYPE], fitted = line, kind, fitted + 1
                        least = min(least, max(fit[MISFIT], 0.0))
                        give_up = least + _HOPELESS * (1 + (_DEGREES + least) / dimensions)
        _tally(fits[:fitted], least, dimensions, answers, rows[index])
