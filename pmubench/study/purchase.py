"""The record of a purchase: which sensors to buy, and what they were measured to gain."""

from typing import Self

import numpy as np

from pmubench.evaluation.statistics import Interval
from pmubench.json_record import Record
from pmubench.study.validating import accuracy_of, mean_of


class ValidationFigures(Record):
    """Intervals are at 95%. The figures in metres are None where most lines have no length."""

    faults: int
    accuracy: float  # the share on the right line
    accuracy_interval: Interval
    patrol_mean_metres: float | None
    patrol_interval: Interval | None  # of the mean
    patrol_median_metres: float | None
    patrol_p90_metres: float | None
    unanswered: int  # too faint, or fitting no line

    @classmethod
    def of(cls, outcomes: np.ndarray, **others: object) -> Self:
        patrol, (low, high) = outcomes["patrol"], accuracy_of(outcomes)
        metres = dict.fromkeys(name for name in cls.model_fields if name.startswith("patrol"))
        if np.isfinite(patrol).all():
            ends = mean_of(patrol, outcomes["point"]).interval
            metres = {
                "patrol_mean_metres": patrol.mean().round(1),
                "patrol_interval": np.maximum(ends, 0).round(1).tolist(),
                "patrol_median_metres": np.median(patrol).round(1),
                "patrol_p90_metres": np.percentile(patrol, 90).round(1),
            }
        counts = {"faults": len(outcomes), "unanswered": (~outcomes["answered"]).sum()}
        shares = {"accuracy": outcomes["right"].mean(), "accuracy_interval": (round(low, 6), round(high, 6))}
        return cls.model_validate(counts | shares | metres | others)


class CurvePoint(ValidationFigures):
    """A plan, as measured."""

    cost: float
    locator: str
    sensors: list[str]  # the substation first, and those owned among them
    bought: list[str]
    lost: str | None  # under `survive`, the sensor without which it was measured
    chosen: bool
    tied_with_chosen: bool  # a paired test cannot tell the two apart
    reaches_target: bool | None  # None: there is no target, or the interval holds it


class PurchaseTarget(Record):
    accuracy: float | None
    patrol_metres: float | None
    reached: bool  # by the whole interval. If not, the chosen plan is the one that came nearest.
    pmus: int  # of the chosen plan, the substation's included


class AmbiguousGroup(Record):
    """Lines whose faults the sensors confuse."""

    lines: list[str]
    metres: float | None
    from_bus: str  # its bus that is nearest to the substation
    metres_from_substation: float | None


class VoltageLevel(ValidationFigures):
    """The chosen plan, on the faults of one voltage level."""

    kv: float
    metres: float


class Purchase(Record):
    feeder: str
    method: str = "planning"
    locator: str
    conditions: str
    seed: int
    prices: dict[str, float] | None  # None: the money is a count of PMUs
    spend: float | None
    cost: float
    sensors: list[str]  # the substation first
    buses: list[str]  # those with a PMU
    owned: list[str]
    bought: list[str]
    curve: list[CurvePoint]  # the substation's relay, and then the plans by rising cost
    simple_rule: CurvePoint | None  # for the same money: PMUs at the ends, indicators on the longest laterals
    intact: ValidationFigures | None  # under `survive`, the chosen plan with every sensor working
    target: PurchaseTarget | None
    feeder_metres: float | None
    ambiguous_metres: float | None
    ambiguous: list[AmbiguousGroup]  # the longest first
    voltage_levels: list[VoltageLevel]  # empty if the lines have only one
    note: str

    @property
    def chosen(self) -> CurvePoint:
        return next(point for point in self.curve if point.chosen)
