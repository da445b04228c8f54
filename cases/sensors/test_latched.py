"""Records keep one number for an indicator's channel, and still give its frames."""

from dataclasses import replace

import numpy as np
import pytest

import pmubench as pb
from pmubench.sensors import Layout, Measurements
from pmubench.sensors.fault_paths import passes
from pmubench.simulation import UTILITY, draw_events

SENSORS = ["a2", "fci@a1", "fci@spur"]


@pytest.fixture(scope="module")
def events(star):
    return draw_events(star, UTILITY.changed(faults=400), 0, "test", SENSORS)


def test_the_frames_are_those_that_the_indicators_end_on(events):
    records, sent = events.measure(SENSORS), events.reports(SENSORS).streams()
    assert records.before.shape == records.during.shape == (len(events), 15, 15)
    assert not records.before[..., 9:].any()
    assert (records.during[..., 9:] == sent[:, -1:, 9:]).all()
    assert 0 < records.indications.mean() < 1
    assert np.array_equal(records.during[..., :9], events.measure(["a2"]).during)


@pytest.mark.parametrize(
    "change",
    [
        lambda records: records,
        lambda records: records[5:20],
        lambda records: records.without("fci@spur"),
        lambda records: records.without("a2")[np.array([3, 1])],
        lambda records: replace(records, during=records.during * 0)[:4],
    ],
    ids=["whole", "slice", "no-indicator", "no-pmu", "replaced"],
)
def test_they_behave_as_records_with_every_frame(events, change):
    compact = events.measure(SENSORS)
    frames = compact.before, compact.during, compact.before_weights, compact.during_weights
    plain, compact = change(Measurements(compact.layout, *frames, compact.size_error)), change(compact)
    for name in ("before", "during", "phasors", "indications"):
        np.testing.assert_allclose(getattr(compact, name), getattr(plain, name), rtol=1e-12)


def test_no_frames_are_made_for_the_means(events):
    records = events.measure(SENSORS)[:50].without("a2")
    assert records.differences().shape == (len(records), 30)
    assert not {"before", "during"} & set(vars(records))


def test_no_fault_has_to_pass_a_sensor_in_a_loop(star_file, tmp_path):
    tie = "new line.tie bus1=a2 bus2=b2 linecode=three length=1 units=km\nset voltagebases"
    (tmp_path / "loop.dss").write_text(star_file.read_text().replace("set voltagebases", tie))
    feeder = pb.load_feeder(tmp_path / "loop.dss")
    in_loop, before_it = (passes(feeder, Layout.of(feeder, [name]))[:, -1] for name in ("fci@a1", "fci@t2"))
    assert not in_loop.any()
    assert set(np.array(feeder.lines)[~before_it]) == {"t1", "spur"}
