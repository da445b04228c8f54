"""A set of sensors, what it costs, and the patrol that is forecast for it."""

from dataclasses import dataclass, field

import numpy as np

_STANDARD_ERRORS = 1.96  # a two-sided test at 5%


@dataclass(frozen=True, eq=False)
class SensorPlan:
    sensors: tuple[str, ...]  # the substation first, and those owned among them
    bought: tuple[str, ...]
    cost: float
    # (sample faults,) the metres forecast for each; every plan for one problem meets the same faults
    patrols: np.ndarray = field(repr=False)
    lost: str | None = None  # under `survive`, the sensor whose loss costs most; `patrols` are without it

    @property
    def patrol(self) -> float:
        """The forecast of the mean patrol, in metres."""
        return float(self.patrols.mean())

    @property
    def patrol_error(self) -> float:
        """The standard error of `patrol` that comes from the choice of sample faults."""
        return _standard_error(self.patrols)

    def differs_from(self, other: "SensorPlan") -> bool:
        """Whether the forecasts tell two plans for one problem apart, by a paired test."""
        difference = self.patrols - other.patrols
        return bool(abs(difference.mean()) > _STANDARD_ERRORS * _standard_error(difference))


def _standard_error(values: np.ndarray) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))
