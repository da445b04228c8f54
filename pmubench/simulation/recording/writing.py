"""Writes one simulated fault as a CSV recording."""

import csv
from os import PathLike

import numpy as np

from pmubench.errors import InputError
from pmubench.feeder import Feeder
from pmubench.file_kinds import SIMULATED_RECORDING
from pmubench.sensors import Measurements, Quantity
from pmubench.sensors.instruments import Reports
from pmubench.storage import as_text, atomic


def write_recording(
    path: str | PathLike[str],
    measurements: Measurements | Reports,
    feeder: Feeder,
    record: int = 0,
    rate: float | None = None,
) -> None:
    """One fault's frames at `rate` a second, as magnitudes and angles. Absent phases get no columns.

    `Reports` give every frame that the sensors send, with the fault's edges and its clearing, at their own
    rate. `Measurements` give the record's frames, by default at 60 a second.
    """
    if rate is None:
        rate = measurements.instruments.frame_rate if isinstance(measurements, Reports) else 60
    if not 0 < rate <= 10_000:
        raise InputError(f"The reporting rate must be above 0 and at most 10,000 a second, not {rate}.")
    frames, layout = _frames(measurements, record).astype(complex), measurements.layout
    columns = {"time (s)": np.arange(len(frames)) / rate}
    for index in np.flatnonzero(layout.present):
        columns |= _columns(layout.channels[index], layout.groups[index // 3].quantity, frames[:, index])
    with atomic(path, SIMULATED_RECORDING) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(
            ["" if np.isnan(value) else f"{value:.12g}" for value in row]
            for row in np.transpose(list(columns.values()))
        )


def _frames(source: Measurements | Reports, record: int) -> np.ndarray:
    records = source.streams() if isinstance(source, Reports) else source.before
    if not 0 <= record < len(records):
        raise InputError(f"There is no record {record}. Choose from 0 to {len(records) - 1}.")
    if isinstance(source, Reports):
        return records[record]
    halves = (source.before, source.before_weights), (source.during, source.during_weights)
    return np.vstack(
        [np.delete(frames[record], np.flatnonzero(weights[record] == 0), 0) for frames, weights in halves]
    )


def _columns(channel: str, quantity: Quantity, values: np.ndarray) -> dict[str, np.ndarray]:
    name = channel if as_text(channel) == channel else f"bus {channel}"  # or a spreadsheet would evaluate it
    if quantity == Quantity.INDICATION:
        return {name: values.real}
    magnitude = {f"{name} magnitude ({'A' if quantity == Quantity.CURRENT else 'V'})": abs(values)}
    if quantity == Quantity.MAGNITUDE:
        return magnitude
    return magnitude | {f"{name} angle (deg)": np.angle(values, deg=True)}
