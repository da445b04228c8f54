"""The model-based locator trains on a large set without holding its frames."""

import tracemalloc
from dataclasses import replace

import numpy as np

from pmubench.locators import Examples, Training
from pmubench.locators.model_based import ModelBased, locator
from pmubench.simulation import draw_events

SENSORS = ["a2", "b2", "c1"]


def repeated(events, count):
    """Only the number of faults matters here, and each copy still gets errors of its own."""
    rows = np.resize(np.arange(len(events)), count)
    return replace(events, faults=events.faults[rows], point=events.point[rows], during=events.during[rows])


def trained(source, events, validation):
    examples = Examples(source, events.faults), Examples(validation.measure(SENSORS), validation.faults)
    return ModelBased().fit(Training(events.feeder, *examples, seed=0, conditions=events.conditions))


def test_batches_give_the_same_locator_in_less_memory_than_the_frames_take(star, few, monkeypatch):
    train, validation = (draw_events(star, few, 0, part, SENSORS) for part in ("train", "validation"))
    train = repeated(train, 10_000)
    records = train.measure(SENSORS)
    expected = trained(records, train, validation).state()
    monkeypatch.setattr(locator, "BATCH", 500)
    tracemalloc.start()
    try:
        found = trained(train.reports(SENSORS), train, validation).state()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert all(np.array_equal(found[name], expected[name]) for name in expected)
    assert peak < records.before.nbytes + records.during.nbytes
