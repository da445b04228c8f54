"""Fits every plausible (line, type) to a batch of records, and weighs each by its evidence."""

import math
from typing import NamedTuple

import numpy as np

from pmubench.compiling import dot, entry, summing
from pmubench.locators.model_based.beliefs import Prior
from pmubench.locators.model_based.fitting import (
    COLUMNS,
    LINE,
    MISFIT,
    TYPE,
    FitArrays,
    fit_fault,
)
from pmubench.locators.model_based.integrating import integrate
from pmubench.simulation.faults import FAULT_TYPES, FAULTED_PHASES, GROUNDED

# Each record is weighed at these multiples of its errors' variance. Calibration mixes the results.
WIDTHS = np.array([1.0, 2.5, 10.0])
_HOPELESS = 30.0  # misfit above the best, in units of its variance, beyond which a line has no chance
# Of a record's energy. Lines often tie in their least possible misfit, and round-off must not pick the one
# that is fitted first: it changes with the order of a batch.
_ROUND_OFF = 1e-11
DEGREES = 4.0  # of the Student t that lets a record scale its own residuals


class Candidates(NamedTuple):
    """The lines that are in question."""

    labels: np.ndarray  # (lines,) index into `Feeder.lines`
    basis: np.ndarray  # (lines, 12, dimensions) B', whitened; `weigh` overwrites it
    # The Thevenin equivalent, as polynomials in x. Its volts are (lines, 2, ABC, 4): those before the fault,
    # then what each phase of the source's own change adds.
    volts: np.ndarray
    ohms: np.ndarray  # (lines, 3, ABC, ABC)
    possible: np.ndarray  # (lines, types)


class Posterior(NamedTuple):
    """What the fits say of each record."""

    lines: np.ndarray  # (records, WIDTHS, lines) evidence, times the prior
    types: np.ndarray  # (records, types) the same at the first width
    # (records, 2, lines) the evidence at the second width, times the mean of x and of x^2
    moments: np.ndarray
    best: np.ndarray  # (records, COLUMNS) the likeliest fit
    misfit: np.ndarray  # (records,) the least
    variance: np.ndarray  # (records,) of the record's errors, as a multiple of its neighbourhood's

    @classmethod
    def blank(cls, records: int, lines: int) -> "Posterior":
        by_line = (np.zeros((records, size, lines), np.float32) for size in (len(WIDTHS), 2))
        types, best = np.zeros((records, len(FAULT_TYPES))), np.zeros((records, COLUMNS))
        return cls(next(by_line), types, next(by_line), best, *np.full((2, records), np.inf))


class _Tables(NamedTuple):
    phases: np.ndarray  # (types, ABC)
    grounded: np.ndarray  # (types,)
    widths: np.ndarray
    triangles: np.ndarray  # (lines, 12, 12) R
    projections: np.ndarray  # (lines, 12) Q'y of the record at hand
    floors: np.ndarray  # (lines,) its misfit with all 12 coefficients free
    volts: np.ndarray  # (2, ABC) of the line at hand, at the record's scale
    fits: np.ndarray  # (lines x types, COLUMNS)


def weigh(
    records: np.ndarray,
    drives: np.ndarray,
    lines: Candidates,
    prior: Prior,
    posterior: Posterior,
    rows: np.ndarray,
) -> None:
    """Fill `rows` of the posterior. `drives`, (records, 4), multiply the lines' volts for each record."""
    count = len(lines.labels)
    by_line = np.zeros((count, 12, 12)), np.empty((count, 12)), np.empty(count)
    fits = np.empty((lines.possible.size, COLUMNS))
    tables = _Tables(FAULTED_PHASES, GROUNDED, WIDTHS, *by_line, np.empty((2, 3), complex), fits)
    _weigh(records, drives, lines, prior, tables, FitArrays.new(), posterior, rows)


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
            if dot(row, row) > 1e-6 * whole:  # little was lost to cancellation, so once is enough
                break
        left = dot(row, row)
        triangle[i, i] = math.sqrt(left)
        scale = 1 / triangle[i, i] if left > 1e-24 * whole else 0.0
        for k in range(len(row)):
            row[k] *= scale


@summing
def _variance(least: float, dimensions: int) -> float:
    return (DEGREES + least) / (DEGREES + max(dimensions - 3, 0))


@summing
def _tally(fits: np.ndarray, prior: Prior, tables: _Tables, posterior: Posterior, row: int) -> None:
    """Add up the evidence of one record's fits."""
    top = -1.0
    for fit in fits:
        line, kind = int(fit[LINE]), int(fit[TYPE])
        several = int(tables.phases[kind, 0]) + int(tables.phases[kind, 1]) + int(tables.phases[kind, 2]) > 1
        belief, mixture = prior.pairs[line, kind], prior.resistance[int(several)]
        for index, width in enumerate(tables.widths):
            evidence, first, second = integrate(
                fit, posterior.misfit[row], width * posterior.variance[row], mixture
            )
            posterior.lines[row, index, line] += belief * evidence
            if index == 1:
                posterior.moments[row, 0, line] += belief * first
                posterior.moments[row, 1, line] += belief * second
            if index == 0:
                posterior.types[row, kind] += belief * evidence
                if belief * evidence > top:
                    top = belief * evidence
                    for column in range(COLUMNS):
                        posterior.best[row, column] = fit[column]


@summing
def _fit_plausible(
    record: np.ndarray, drive: np.ndarray, lines: Candidates, prior: Prior, tables: _Tables, arrays: FitArrays
) -> tuple[int, float]:
    """Fill `tables.fits`. Returns how many rows, and the least misfit."""
    count, floors, energy, first = len(lines.labels), tables.floors, dot(record, record), 0
    for line in range(count):
        for i in range(12):
            tables.projections[line, i] = dot(lines.basis[line, i], record)
        floors[line] = energy - dot(tables.projections[line], tables.projections[line])
        first = line if floors[line] < floors[first] - _ROUND_OFF * energy else first
    least, give_up, fitted = math.inf, math.inf, 0
    for turn in range(count):
        line = (first + turn) % count
        if not floors[line] < give_up:  # no fit can do better, which rules most lines out unfitted
            continue
        for power in range(2):
            for phase in range(3):
                tables.volts[power, phase] = 0
                for part in range(4):
                    tables.volts[power, phase] += lines.volts[line, power, phase, part] * drive[part]
        seen = floors[line], tables.projections[line], tables.triangles[line]
        for kind in range(len(tables.phases)):
            if lines.possible[line, kind]:
                fit = tables.fits[fitted]
                fault = tables.volts, lines.ohms[line], tables.phases[kind], tables.grounded[kind]
                fit_fault(seen, fault, prior.ground, give_up, arrays, fit)
                if fit[MISFIT] < give_up:
                    fit[LINE], fit[TYPE], fitted = lines.labels[line], kind, fitted + 1
                    least = min(least, max(fit[MISFIT], 0.0))
                    give_up = least + _HOPELESS * (1 + _variance(least, len(record)))
    return fitted, least


@entry
def _weigh(
    records: np.ndarray,
    drives: np.ndarray,
    lines: Candidates,
    prior: Prior,
    tables: _Tables,
    arrays: FitArrays,
    posterior: Posterior,
    rows: np.ndarray,
) -> None:
    for line in range(len(lines.labels)):
        _orthonormalise(lines.basis[line], tables.triangles[line])
    for index, row in enumerate(rows):
        fitted, least = _fit_plausible(records[index], drives[index], lines, prior, tables, arrays)
        posterior.misfit[row], posterior.variance[row] = least, _variance(least, records.shape[1])
        _tally(tables.fits[:fitted], prior, tables, posterior, row)
