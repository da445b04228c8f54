"""A set of sensors, what it costs, and the patrol that is forecast for it."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class SensorPlan:
    sensors: tuple[str, ...]  # the substation first, and those owned among them
    bought: tuple[str, ...]
    cost: float
    patrol: float  # the forecast of the mean, in metres
    lost: str | None = None  # under `survive`, the sensor whose loss costs most; `patrol` is without it
