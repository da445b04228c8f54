"""The stress table: one trained locator under conditions that it was not trained for."""

from typing import Any

from pmubench.evaluation.answers import answer
from pmubench.evaluation.metrics import rate
from pmubench.evaluation.records import UNANSWERED, Stress
from pmubench.locators.model import Model
from pmubench.progress import bar
from pmubench.sensors import Measurements
from pmubench.simulation import PARTS, Events, fault_count
from pmubench.study.simulating import cached_events

NOISE = (0.0001, 0.0003, 0.001, 0.003, 0.01)
OHMS = (10, 30, 100, 300)
LOAD_LEVEL = 1.3
IMPEDANCE_ERROR = 0.1

_FEWEST_FAULTS, _MOST_FAULTS = 100, 1000  # a row; between them, a ninth of the test set


def stress_table(model: Model) -> list[Stress]:
    """Each row changes one figure of the model's own conditions."""
    test_faults = PARTS["test"] * fault_count(model.feeder, model.conditions)
    sample = min(max(test_faults / 9, _FEWEST_FAULTS), _MOST_FAULTS)
    usual = model.conditions.changed(faults=round(sample / PARTS["test"]))
    headings, rows = _headings(model.buses), []
    with bar("Stress table", len(headings)) as advance:
        for heading in headings:
            changed = usual.changed(**_change(heading))
            drawn = usual if heading.kind == "noise" else changed  # noise needs no new simulation
            events = cached_events(model.feeder, drawn, model.seed, "test", model.buses)
            seen = events.measure(model.buses, changed)
            if heading.kind == "lost PMU":
                seen = seen.without(str(heading.value))
            rows.append(
                _filled(heading.model_copy(update={"unsolved": len(events.unsolved)}), model, events, seen)
            )
            advance(1)
    return rows


def _headings(buses: tuple[str, ...]) -> list[Stress]:
    return [
        Stress(kind="unchanged", value=None, label="unchanged"),
        *(Stress(kind="noise", value=noise, label=f"noise {100 * noise:g}%") for noise in NOISE),
        *(Stress(kind="lost PMU", value=bus, label=f"PMU {bus} lost") for bus in buses),
        *(Stress(kind="resistance", value=ohms, label=f"{ohms} ohm faults") for ohms in OHMS),
        Stress(kind="load", value=LOAD_LEVEL, label=f"load at {LOAD_LEVEL}"),
        Stress(kind="impedance", value=IMPEDANCE_ERROR, label=f"impedances up to {IMPEDANCE_ERROR:.0%} off"),
    ]


def _change(heading: Stress) -> dict[str, Any]:
    value = heading.value
    changes: dict[str, dict[str, Any]] = {
        "noise": {"noise": value},
        "resistance": {"r_fault": (value, value)},
        "load": {"load_level": (value, value)},
        "impedance": {"impedance_error": value},
    }
    return changes.get(heading.kind, {})


def _filled(heading: Stress, model: Model, events: Events, seen: Measurements) -> Stress:
    if not len(events):
        return heading.model_copy(update={"note": "No fault converged."})
    try:
        answers = answer(model, seen, events.faults)
    except Exception as error:  # a locator that cannot cope with a row, such as a lost PMU, keeps its others
        return heading.model_copy(update={"note": f"{type(error).__name__}: {error}"})
    figures = {
        "location": rate(answers.line == events.faults.line),
        "fault_type": rate(answers.fault_type == events.faults.fault_type),
        "unanswered": int((answers.line == UNANSWERED).sum()),
    }
    return heading.model_copy(update=figures)
