"""The stress table: test conditions that each differ from the usual ones in one figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from pmubench.evaluation.answers import line_and_type
from pmubench.evaluation.metrics import rate
from pmubench.evaluation.records import UNANSWERED, Split, Stress
from pmubench.feeder import Feeder
from pmubench.locators.model import Model
from pmubench.progress import bar
from pmubench.sensors import Measurements
from pmubench.simulation import PARTS, Conditions, Events, Faults, fault_count
from pmubench.study.absolute_paths import without_folders
from pmubench.study.simulating import cached_events
from pmubench.study.testing import predictions_of

NOISE = (0.0001, 0.0003, 0.001, 0.003, 0.01)
OHMS = (10, 30, 100, 300)
LOAD_LEVEL = 1.3
IMPEDANCE_ERROR = 0.1
EARTH_RETURN_ERROR = 0.3
CYCLES = (2, 3)

_FEWEST_FAULTS, _MOST_FAULTS = 100, 1000  # a row; between them, a ninth of the test set


@dataclass(frozen=True)
class StressCase:
    heading: Stress  # the row, without its figures
    conditions: Conditions
    lost: str | None = None  # the sensor that reports nothing


def stress_table(model: Model, conditions: Conditions, split: Split) -> list[Stress]:
    @cache  # the unchanged faults also serve every row that loses a sensor
    def drawn(changed: Conditions) -> tuple[Events, Measurements | None]:
        events = cached_events(model.feeder, changed, model.seed, split, model.buses)
        return events, events.measure(model.buses) if len(events) else None

    cases, rows = stress_cases(model.feeder, model.buses, conditions), []
    with bar("Stress table", len(cases)) as advance:
        for case in cases:
            events, seen = drawn(case.conditions)
            figures = (
                {"note": "No fault converged."}
                if seen is None
                else _figures(model, case, seen, events.faults)
            )
            rows.append(case.heading.model_copy(update=figures | {"unsolved": len(events.unsolved)}))
            advance(1)
    return rows


def _figures(model: Model, case: StressCase, seen: Measurements, faults: Faults) -> dict[str, Any]:
    try:
        batches = predictions_of(model, seen if case.lost is None else seen.without(case.lost), len(faults))
        line, fault_type = np.hstack([line_and_type(predictions) for predictions, _ in batches])
    except Exception as error:  # a locator that cannot cope with a row, such as a lost PMU, keeps its others
        return {"note": without_folders(f"{type(error).__name__}: {error}")}
    return {
        "location": rate(line == faults.line),
        "fault_type": rate(fault_type == faults.fault_type),
        "unanswered": int((line == UNANSWERED).sum()),
    }


def stress_cases(feeder: Feeder, sensors: Sequence[str], conditions: Conditions) -> list[StressCase]:
    """The earth return and the duration get rows only under conditions that draw them, such as `utility`."""
    test_faults = PARTS["test"] * fault_count(feeder, conditions)
    sample = min(max(test_faults / 9, _FEWEST_FAULTS), _MOST_FAULTS)
    usual = conditions.changed(faults=round(sample / PARTS["test"]))

    def case(kind: str, value: Any, label: str, lost: str | None = None, **change: Any) -> StressCase:
        return StressCase(Stress(kind=kind, value=value, label=label), usual.changed(**change), lost)

    cases = [case("unchanged", None, "unchanged")]
    cases += [case("noise", noise, f"noise {100 * noise:g}%", noise=noise) for noise in NOISE]
    cases += [case("lost PMU", name, f"{_in_words(feeder, name)} lost", lost=name) for name in sensors]
    cases += [case("resistance", ohms, f"{ohms} ohm faults", r_fault=(ohms, ohms)) for ohms in OHMS]
    cases.append(case("load", LOAD_LEVEL, f"load at {LOAD_LEVEL}", load_level=(LOAD_LEVEL, LOAD_LEVEL)))
    label = f"impedances up to {IMPEDANCE_ERROR:.0%} off"
    cases.append(case("impedance", IMPEDANCE_ERROR, label, impedance_error=IMPEDANCE_ERROR))
    if conditions.earth_return_error:
        label = f"earth return up to {EARTH_RETURN_ERROR:.0%} off"
        cases.append(case("impedance", EARTH_RETURN_ERROR, label, earth_return_error=EARTH_RETURN_ERROR))
    if conditions.cycles:
        cases += [case("duration", count, f"{count}-cycle faults", cycles=(count, count)) for count in CYCLES]
    return cases


def _in_words(feeder: Feeder, sensor: str) -> str:
    """A PMU goes by its bus's name alone; any other sensor's name tells its kind."""
    return f"PMU {sensor}" if feeder.has_bus(sensor) else sensor
