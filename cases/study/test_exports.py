"""One set of sensors has one order of channels: in data sets, events files, models and `predict`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import pmubench as pb
from cases.study.outsiders import Nearest
from pmubench.simulation import PARTS
from pmubench.simulation.events_file import read_events, write_events
from pmubench.study import exporting
from pmubench.study.simulating import cached_events

BACKWARDS = ["s1", "c2", "b2", "a2"]
EVERY_KIND = ["fci@spur", "meter@a2", "meter@c2", "recloser@b1", "a2"]


def simulated(star, conditions, sensors):
    conditions = pb.load_conditions(conditions).changed(faults=2000)
    return [cached_events(star, conditions, 0, part, sensors) for part in PARTS]


def features(before, during):
    change = before - during
    return np.abs(change) / np.abs(change).sum(axis=1, keepdims=True)


@pytest.mark.parametrize("conditions", ["field", "utility"])
def test_a_classifier_fitted_on_an_export_answers_the_same_inside_predict(star, conditions, tmp_path):
    parts = simulated(star, conditions, BACKWARDS)
    exporting.write_npz(tmp_path / "faults.npz", parts)
    data = np.load(tmp_path / "faults.npz")
    rows, train, test = (
        features(data["before"], data["during"]),
        data["part"] == "train",
        data["part"] == "test",
    )
    classifier = KNeighborsClassifier(1).fit(rows[train], data["line"][train])

    class Fitted:
        def fit(self, training):
            assert training.train.measurements.channels == data["channels"].tolist()

        def predict(self, measurements):
            lines = classifier.predict(features(*measurements.phasors.swapaxes(0, 1)))
            return pb.Predictions(1.0 * np.equal.outer(lines, star.lines), np.zeros(len(lines), int))

    right = classifier.predict(rows[test]) == data["line"][test]
    assert right.mean() > 0.5
    np.testing.assert_array_equal(pb.evaluate(star, BACKWARDS, Fitted, parts[0].conditions).correct(), right)


def test_the_order_typed_changes_no_file_and_no_model(star, tmp_path):
    found = []
    for sensors in (BACKWARDS, ["sub", "PMU@a2", *BACKWARDS[::-1]]):
        parts = simulated(star, "field", sensors)
        exporting.write_csv(tmp_path / "faults.csv", parts)
        write_events(tmp_path / "events.h5", parts)
        events = read_events(tmp_path / "events.h5")["test"]
        model = pb.train(star, sensors, Nearest, events.conditions)
        assert model.buses == events.buses == ("sub", "a2", "b2", "c2", "s1")
        found.append(((tmp_path / "faults.csv").read_bytes(), events.during.tobytes()))
    assert found[0] == found[1]


def test_exports_hold_what_every_kind_of_sensor_reports(star, tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "_SENSORS_AT_ONCE", 2)  # which parts the meter at a2 from the PMU there
    parts = simulated(star, "utility", EVERY_KIND)
    exporting.write_npz(tmp_path / "faults.npz", parts)
    exporting.write_csv(tmp_path / "faults.csv", parts)
    data, table = np.load(tmp_path / "faults.npz"), pd.read_csv(tmp_path / "faults.csv")
    seen, test = parts[-1].measure(EVERY_KIND), data["part"] == "test"

    assert data["channels"].tolist() == seen.channels
    np.testing.assert_array_equal(np.stack([data["before"], data["during"]], axis=1)[test], seen.phasors)
    np.testing.assert_array_equal(data["frames_during"][test], seen.frame_counts[:, 1])
    assert data["frames_during"].min() < 3 < 10 < data["frames_during"].max()

    during = dict(zip(seen.channels, data["during"].T, strict=True))
    np.testing.assert_allclose(table["line.b1.ib.during.im"], during["line.b1.ib"].imag)
    np.testing.assert_allclose(table["a2.va.during.im"], during["a2.va"].imag)
    np.testing.assert_allclose(table["c2.vc.during.magnitude"], np.abs(during["c2.vc"]))
    np.testing.assert_allclose(table["line.spur.fa"], during["line.spur.fa"].real)
    np.testing.assert_allclose(table["frames_during"], data["frames_during"], rtol=1e-6)
    assert table["line.spur.fa"][table["line"] == "spur"].mean() > 0.9
    assert not {"line.spur.fb", "c2.vc.during.im"} & set(table)
