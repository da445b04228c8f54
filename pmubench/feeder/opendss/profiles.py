"""A circuit's own load shapes, as 24 hourly multiples of each element's snapshot value."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from pmubench.feeder.opendss.engine import Engine

HOURS = 24


def read_profiles(dss: Engine) -> dict[str, tuple[float, ...]]:
    @cache
    def multiples(shape: str, kilowatts: float) -> tuple[float, ...]:
        day, in_kilowatts = typical_day(shape)
        return tuple((day / kilowatts if in_kilowatts else day).tolist())

    @cache
    def typical_day(shape: str) -> tuple[np.ndarray, bool]:
        shapes = dss.LoadShape
        shapes.Name(shape)
        values = np.array(shapes.PMult())
        step = shapes.HrInterval()
        hours = step * np.arange(len(values) + 1) if step > 0 else np.append(0, shapes.TimeArray())
        return _hourly_means(hours, values), shapes.UseActual()

    return {name: multiples(shape, kw) for name, shape, kw in list(_shaped(dss)) if shape and kw}


def _shaped(dss: Engine) -> Iterator[tuple[str, str, float]]:
    """Each element's name, its daily or else yearly shape, and its snapshot kilowatts."""
    value = dss.Properties.Value
    for kind, elements, kilowatts in (
        ("load", dss.Loads, dss.Loads.kW),
        ("generator", dss.Generators, dss.Generators.kW),
        ("pvsystem", dss.PVsystems, dss.PVsystems.Pmpp),
    ):
        for element in elements:
            shape = value("daily") or value("yearly")
            if shape and (kind == "pvsystem" or value("status").lower() != "fixed"):
                yield f"{kind}.{element.Name()}", shape, kilowatts()


def _hourly_means(hours: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mean in each hour of the day. Value i holds until `hours[i + 1]`, and a short shape repeats."""
    period = hours[-1]
    if len(hours) != len(values) + 1 or not 0 < period < np.inf:
        return np.ones(HOURS)
    days = int(np.clip(period // HOURS, 1, 366))
    energy = np.append(0, np.cumsum(values * np.diff(hours)))
    repeats, within = np.divmod(np.arange(days * HOURS + 1), period)
    so_far = repeats * energy[-1] + np.interp(within, hours, energy)
    return np.diff(so_far).reshape(days, HOURS).mean(axis=0).round(9)
