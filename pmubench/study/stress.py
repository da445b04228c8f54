"""The stress table: test conditions that each differ from the usual ones in one figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pmubench.evaluation.metrics import rate
from pmubench.evaluation.records import UNANSWERED, Split, Stress
from pmubench.feeder import Feeder
from pmubench.locators.model import Model
from pmubench.progress import bar
from pmubench.simulation import PARTS, Conditions, fault_count
from pmubench.study.simulating import cached_events
from pmubench.study.testing import answers_of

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
    cases, rows = stress_cases(model.feeder, model.buses, conditions), []
    with bar("Stress table", len(cases)) as advance:
        for case in cases:
            rows.append(_measured(model, case, split))
            advance(1)
    return rows


def _measured(model: Model, case: StressCase, split: Split) -> Stress:
    events = cached_events(model.feeder, case.conditions, model.seed, split, model.buses)
    row, faults = case.heading.model_copy(update={"unsolved": len(events.unsolved)}), events.faults
    if not len(events):
        return row.model_copy(update={"note": "No fault converged."})
    try:
        seen = events.measure(model.buses)
        answers, _ = answers_of(model, seen if case.lost is None else seen.without(case.lost), faults)
    except Exception as error:  # a locator that cannot cope with a row, such as a lost PMU, keeps its others
        return row.model_copy(update={"note": f"{type(error).__name__}: {error}"})
    figures = {
        "location": rate(answers.line == faults.line),
        "fault_type": rate(answers.fault_type == faults.fault_type),
        "unanswered": int((answers.line == UNANSWERED).sum()),
    }
    return row.model_copy(update=figures)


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
