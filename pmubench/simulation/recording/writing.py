"""Writes one record as a CSV recording."""

import csv
from os import PathLike

import numpy as np

from pmubench.errors import InputError
from pmubench.feeder import Feeder
from pmubench.sensors import SUBSTATION_CURRENTS, Measurements
from pmubench.storage import atomic

_FORMULA_STARTS = "=+-@"


def write_recording(
    path: str | PathLike[str], measurements: Measurements, feeder: Feeder, record: int = 0, rate: float = 60
) -> None:
    """The record's frames at `rate` a second, as magnitudes and angles. Absent phases get no columns."""
    if not 0 <= record < len(measurements):
        raise InputError(f"There is no record {record}. Choose from 0 to {len(measurements) - 1}.")
    if not 0 < rate <= 10_000:
        raise InputError(f"The reporting rate must be above 0 and at most 10,000 a second, not {rate}.")
    frames = np.vstack([measurements.before[record], measurements.during[record]]).astype(complex)
    present = measurements.layout.present
    headings, columns = ["time (s)"], [np.arange(len(frames)) / rate]
    for index in np.flatnonzero(present):
        name = measurements.channels[index]
        name = f"bus {name}" if name[0] in _FORMULA_STARTS else name  # or a spreadsheet would evaluate it
        unit = "A" if SUBSTATION_CURRENTS.start <= index < SUBSTATION_CURRENTS.stop else "V"
        headings += [f"{name} magnitude ({unit})", f"{name} angle (deg)"]
        columns += [abs(frames[:, index]), np.angle(frames[:, index], deg=True)]
    with atomic(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(headings)
        writer.writerows(
            ["" if np.isnan(value) else f"{value:.12g}" for value in row] for row in np.transpose(columns)
        )
