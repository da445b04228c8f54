"""The stress table: one trained locator under conditions that it was not trained for."""

from pmubench.locators.model import Model
from pmubench.simulation import PARTS, Events, Measurements, fault_count
from pmubench.study.answers import answer
from pmubench.study.events import cached_events
from pmubench.study.metrics import rate
from pmubench.study.records import UNANSWERED, Stress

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

    def drawn(**change: object) -> Events:
        return cached_events(model.feeder, usual.changed(**change), model.seed, "test", model.buses)

    def row(
        kind: str, value: float | str | None, label: str, events: Events, seen: Measurements | None = None
    ) -> Stress:
        heading = Stress(kind=kind, value=value, label=label, unsolved=len(events.unsolved))
        return _filled(heading, model, events, events.measure(model.buses) if seen is None else seen)

    events = drawn()
    frames = events.measure(model.buses)
    rows = [row("unchanged", None, "unchanged", events, frames)]
    for noise in NOISE:
        noisy = events.measure(model.buses, usual.changed(noise=noise))
        rows.append(row("noise", noise, f"noise {100 * noise:g}%", events, noisy))
    rows += [row("lost PMU", bus, f"PMU {bus} lost", events, frames.without(bus)) for bus in model.buses]
    rows += [row("resistance", ohms, f"{ohms} ohm faults", drawn(r_fault=(ohms, ohms))) for ohms in OHMS]
    rows.append(row("load", LOAD_LEVEL, f"load at {LOAD_LEVEL}", drawn(load_level=(LOAD_LEVEL, LOAD_LEVEL))))
    label = f"line impedances up to {IMPEDANCE_ERROR:.0%} off"
    return [*rows, row("impedance", IMPEDANCE_ERROR, label, drawn(impedance_error=IMPEDANCE_ERROR))]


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
