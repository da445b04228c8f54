"""Fits every plausible (line, type) to a batch of records, and weighs each by its evidence."""

import math
from typing import NamedTuple

import numpy as np

from pmubench.compiling import dot, entry, summing
from pmubench.locators.model_based.fitting import (
    COLUMNS,
    CURVATURE,
    LINE,
    LOG_GROUND,
    LOG_VOLUME,
    MISFIT,
    POSITION,
    R_FAULT,
    SLOPE,
    TYPE,
    FitArrays,
    fit_fault,
)
from pmubench.simulation.faults import FAULT_TYPES, FAULTED_PHASES, GROUNDED

_HOPELESS = 30.0  # misfit above the best, in units of its variance, beyond which a line has no chance
_DEGREES = 4.0  # of the Student t that lets a record scale its own residuals
_RULED_OUT = -40.0  # log evidence of a line that was not worth fitting


class Lines(NamedTuple):
    """The lines that are in question."""

    labels: np.ndarray  # (lines,) index into `Feeder.lines`
    basis: np.ndarray  # (lines, 12, dimensions) B', whitened; `weigh` overwrites it
    volts: np.ndarray  # (lines, 2, ABC) and
    ohms: np.ndarray  # (lines, 3, ABC, ABC) of the Thevenin equivalent, as polynomials in x
    possible: np.ndarray  # (lines, types)


class Answers(NamedTuple):
    lines: np.ndarray  # (records, lines) log evidence, 0 for the best (line, type)
    types: np.ndarray  # (records, types) evidence
    positions: np.ndarray  # (records, lines) posterior mean
    best_line: np.ndarray  # (records,) and the rest: of the likeliest (line, type)
    best_type: np.ndarray
    r_fault: np.ndarray
    r_ground: np.ndarray

    @classmethod
    def blank(cls, records: int, lines: int) -> "Answers":
        evidence = np.full((records, lines), _RULED_OUT), np.zeros((records, len(FAULT_TYPES)))
        positions = np.full((records, lines), 0.5, np.float32)
        return cls(*evidence, positions, *np.zeros((2, records), np.int64), *np.full((2, records), np.nan))


class _Tables(NamedTuple):
    phases: np.ndarray  # (types, ABC)
    grounded: np.ndarray  # (types,)
    triangles: np.ndarray  # (lines, 12, 12) R
    projections: np.ndarray  # (lines, 12) Q'y of the record at hand
    floors: np.ndarray  # (lines,) its misfit with all 12 coefficients free
    volts: np.ndarray  # (2, ABC) of the line at hand, at the record's scale
    fits: np.ndarray  # (lines x types, COLUMNS)


def weigh(records: np.ndarray, scales: np.ndarray, lines: Lines, answers: Answers, rows: np.ndarray) -> None:
    """Fill `rows` of the answers. Each of the `records` has been multiplied by its complex scale."""
    count = len(lines.labels)
    by_line = np.zeros((count, 12, 12)), np.empty((count, 12)), np.empty(count)
    fits = np.empty((lines.possible.size, COLUMNS))
    tables = _Tables(FAULTED_PHASES, GROUNDED, *by_line, np.empty((2, 3), complex), fits)
    _weigh(records, scales, lines, tables, FitArrays.new(), answers, rows)


@summing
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


@summing
def _orthonormalise(basis: np.ndarray, triangle: np.ndarray) -> None:
    """B' becomes Q' and a zero `triangle` R, by Gram-Schmidt twice. A dependent row becomes zero."""
    for i in range(len(basis)):
        row = basis[i]
        whole = dot(row, row)
        if whole == 0:
            continue
        for _ in range(2):
            for j in range(i):
                overlap = dot(basis[j], row)
                triangle[j, i] += overlap
                for k in range(len(row)):
                    row[k] -= overlap * basis[j, k]
        left = dot(row, row)
        triangle[i, i] = math.sqrt(left)
        scale = 1 / triangle[i, i] if left > 1e-24 * whole else 0.0
        for k in range(len(row)):
            row[k] *= scale


@summing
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


@summing
def _fit_plausible(
    record: np.ndarray, scale: complex, lines: Lines, tables: _Tables, arrays: FitArrays
) -> tuple[int, float]:
    """Fill `tables.fits`. Returns how many rows, and the least misfit."""
    count, floors, energy, first = len(lines.labels), tables.floors, dot(record, record), 0
    for line in range(count):
        for i in range(12):
            tables.projections[line, i] = dot(lines.basis[line, i], record)
        floors[line] = energy - dot(tables.projections[line], tables.projections[line])
        first = line if floors[line] < floors[first] else first
    least, give_up, fitted = math.inf, math.inf, 0
    for turn in range(count):
        line = (first + turn) % count
        if not floors[line] < give_up:  # no fit can do better, which rules most lines out unfitted
            continue
        for power in range(2):
            for phase in range(3):
                tables.volts[power, phase] = lines.volts[line, power, phase] * scale
        for kind in range(len(tables.phases)):
            if lines.possible[line, kind]:
                fit, seen = (
                    tables.fits[fitted],
                    (floors[line], tables.projections[line], tables.triangles[line]),
                )
                fault = tables.volts, lines.ohms[line], tables.phases[kind], tables.grounded[kind]
                fit_fault(seen, fault, give_up, arrays, fit)
                if fit[MISFIT] < give_up:
                    fit[LINE], fit[TYPE], fitted = lines.labels[line], kind, fitted + 1
                    least = min(least, max(fit[MISFIT], 0.0))
                    give_up = least + _HOPELESS * (1 + (_DEGREES + least) / len(record))
    return fitted, least


@entry
def _weigh(
    records: np.ndarray,
    scales: np.ndarray,
    lines: Lines,
    tables: _Tables,
    arrays: FitArrays,
    answers: Answers,
    rows: np.ndarray,
) -> None:
    for line in range(len(lines.labels)):
        _orthonormalise(lines.basis[line], tables.triangles[line])
    for index in range(len(records)):
        fitted, least = _fit_plausible(records[index], scales[index], lines, tables, arrays)
        _tally(tables.fits[:fitted], least, records.shape[1], answers, rows[index])
