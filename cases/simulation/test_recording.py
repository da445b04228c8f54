"""Recordings as PMUs stream them and people save them."""

import re

import numpy as np
import pytest

import pmubench as pb
from cases.simulation.devices import as_text, frames_of, noisy, polar
from pmubench.recorders import read_frames
from pmubench.simulation.conditions import FIELD, IDEAL, UTILITY
from pmubench.simulation.datasets import draw_events
from pmubench.simulation.recording import find_faults, read_recording, write_recording

BUSES = ("800", "822", "848", "890")


@pytest.fixture(scope="module")
def truth(ieee34):
    return exactly(ieee34, pb.Fault("l14", "BCG", position=0.3, r_fault=2.0, r_ground=5.0))


def exactly(feeder, fault, buses=BUSES):
    return pb.simulate(feeder, [fault], buses).measure(buses, IDEAL)


def stream(truth, share, rate=60, hertz=0.0, ramp=0.0, noise=0.0):
    """Seconds and frames that lie `share` of the way from the healthy state to the faulted one."""
    before, during = truth.phasors[0]
    seconds = np.arange(len(share)) / rate
    frames = before + np.outer(share, during - before)
    errors = np.random.default_rng(0).standard_normal((len(share), 2 * len(before))).view(complex)
    turn = np.exp(2j * np.pi * (0.37 + hertz * seconds + ramp * seconds**2 / 2))
    return seconds, frames * turn[:, None] * (1 + noise * errors / 2**0.5)


def step(before=20, during=20):
    return np.repeat([0.0, 1.0], [before, during])


@pytest.fixture
def read(tmp_path, ieee34):
    def read(text, encoding="utf-8", feeder=ieee34, buses=BUSES):
        (tmp_path / "event.csv").write_bytes(text.encode(encoding))
        return read_recording(tmp_path / "event.csv", feeder, buses)

    return read


def error(recording, truth):
    """The worst channel's, as a share of its size."""
    got, expected = recording.measurements.phasors[0], truth.phasors[0]

    return np.nanmax(abs(got - expected) / np.maximum(abs(expected).max(axis=0), 1))


PUBLIC = ["ieee13/IEEE13Nodeckt.dss", "ieee37/ieee37.dss", "european-lv/Master.dss"]


@pytest.mark.parametrize("name", ["ieee34", "ieee123", *PUBLIC])
def test_every_noisy_fault_comes_back_from_its_recording(request, tmp_path, name):
    feeder = pb.load_feeder(request.getfixturevalue("public_feeders") / name if name in PUBLIC else name)
    buses = feeder.candidates[:: len(feeder.candidates) // 5]
    measured = draw_events(feeder, FIELD.changed(faults=400), 0, "test", buses).measure(buses)
    for record in range(len(measured)):
        write_recording(tmp_path / "event.csv", measured, feeder, record)
        recording = read_recording(tmp_path / "event.csv", feeder, buses)
        got, expected = recording.measurements.phasors[0], measured.phasors[record]
        turn = np.exp(1j * np.angle(np.vdot(got[0, :3], expected[0, :3])))
        assert recording.onset == pytest.approx(0.25)
        assert got * turn == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("rate", "hertz", "ramp"), [(10, 0.4, 0), (25, -0.05, 0), (60, 0.1, 0.2), (240, -1, 0)]
)
def test_a_drifting_reference_is_removed_at_any_rate(read, truth, rate, hertz, ramp):
    recording = read(as_text(truth, *stream(truth, step(300), rate, hertz, ramp), stamp="{:.3f}".format))
    assert error(recording, truth) < 1e-5
    assert (recording.onset, recording.notes) == (pytest.approx(300 / rate, abs=1e-3), ())


def test_the_substations_own_swing_is_not_taken_for_drift(read, tmp_path):
    (tmp_path / "weak.dss").write_text(
        "new circuit.weak bus1=s basekv=12.47 r1=1 x1=6 r0=1 x0=6\nnew line.l s e\nnew load.e bus1=e kw=500"
    )
    weak = pb.load_feeder(tmp_path / "weak.dss")
    truth = exactly(weak, pb.Fault("l", "ABC", r_fault=5.0), ["e"])
    assert np.angle(truth.phasors[0, 0, 0] / truth.phasors[0, 1, 0], deg=True) > 30
    assert (
        error(read(as_text(truth, *stream(truth, step(), hertz=0.3)), feeder=weak, buses=["e"]), truth) < 1e-5
    )


@pytest.mark.parametrize("noise", [0, 0.001])
def test_transition_frames_and_the_clearing_are_left_out(read, truth, noise):
    share = np.concatenate([np.zeros(90), [0.001, 0.2, 0.7, 1.05], np.ones(4), [0.6, 0.1], np.zeros(60)])
    recording = read(as_text(truth, *stream(truth, share, hertz=0.05, noise=noise)))
    assert error(recording, truth) < 1e-5 + 2 * noise
    assert recording.measurements.frame_counts.tolist() == [[60, pytest.approx(4.5, abs=1)]]


def test_a_load_step_a_glitch_and_a_trip_do_not_hide_the_fault(read, truth):
    seconds, frames = stream(truth, step(3000, 600), hertz=-0.02, noise=0.001)
    frames[:700, 3:6] *= 0.9
    frames[1500, 4] *= 500
    frames[2000, 9] *= 3
    frames[3008:, 3:] *= 1e-4
    recording = read(as_text(truth, seconds, frames))
    assert (recording.onset, error(recording, truth) < 0.002) == (pytest.approx(50), True)


def test_dropped_frames_change_nothing(read, truth):
    seconds, frames = stream(truth, step(200, 30), hertz=0.5)
    frames[[150, 199, 200, 204], 6:9] = np.nan
    frames[198:203, :6] = 0
    kept = np.delete(np.arange(230), [*range(110, 180), 190, 205, 206])
    assert error(read(as_text(truth, seconds[kept], frames[kept])), truth) < 1e-5


def test_an_exact_recording_shows_even_a_faint_fault(ieee34, tmp_path):
    faint = exactly(ieee34, pb.Fault("l14", "AG", r_fault=1e6))
    write_recording(tmp_path / "faint.csv", faint, ieee34)
    recording = read_recording(tmp_path / "faint.csv", ieee34, BUSES)
    assert recording.measurements.differences() == pytest.approx(faint.differences(), rel=1e-3, abs=1e-5)
    assert "may be switching" in recording.notes[0]


def test_a_quiet_recording_is_a_record_with_no_change(read, truth):
    recording = read(as_text(truth, *stream(truth, np.zeros(2000), hertz=0.1, noise=0.001)))
    assert (recording.onset, recording.measurements.differences().any()) == (None, False)
    assert "no abrupt change" in recording.notes[0]


@pytest.mark.parametrize("bus", ["848", "800"])
@pytest.mark.parametrize("how", ["absent", "zeros", "nan"])
def test_a_missing_pmu_is_reported_and_reads_nan(read, truth, bus, how):
    def columns(name, values):
        if not name.startswith(bus):
            return polar(name, values)
        return {} if how == "absent" else polar(name, values * {"zeros": 0, "nan": np.nan}[how])

    recording = read(as_text(truth, *stream(truth, step()), columns))
    assert recording.dark == (bus,)
    assert np.array_equal(np.isnan(recording.measurements.phasors), np.isnan(truth.without(bus).phasors))
    assert error(recording, truth) < 1e-5


def changed(channels, change):
    """Columns in which `change` is applied to the channels whose names start so."""
    return lambda name, values: polar(name, change(values) if name.startswith(channels) else values)


def left_out(recording):
    measured = recording.measurements
    return [
        name for name, value in zip(measured.channels, measured.phasors[0, 1], strict=True) if np.isnan(value)
    ]


DEATHS = {
    "empty": lambda values: values * np.nan,
    "zero": lambda values: values * 0,
    "open circuit": lambda values: values * 1e-4,
    "stuck": lambda values: values * 0 + values[0],
    "stuck just before": lambda values: np.where(np.arange(len(values)) < 17, values, values[17]),
}


@pytest.mark.parametrize("channel", ["848.vb", "800.va", "800.ic"])
@pytest.mark.parametrize("how", ["missing", *DEATHS])
def test_one_dead_channel_costs_that_channel_only(read, truth, channel, how):
    def without(name, values):
        return {} if name == channel else polar(name, values)

    columns = changed(channel, DEATHS[how]) if how in DEATHS else without
    recording = read(as_text(truth, *stream(truth, step(), hertz=0.1, noise=0.001), columns))
    assert (left_out(recording), recording.dark) == ([channel], ())
    assert channel in recording.notes[0]
    assert error(recording, truth) < 0.002


def swapped(first, second):
    return lambda name, values: polar({first: second, second: first}.get(name, name), values)


AT_848, CURRENTS = ["848.va", "848.vb", "848.vc"], ["800.ia", "800.ib", "800.ic"]


@pytest.mark.parametrize(
    ("columns", "channels", "cause"),
    [
        (changed("848", lambda v: v * 2), AT_848, "Check its ratio"),
        (changed("848", lambda v: v * 3**0.5), AT_848, "line-to-line"),
        (changed("848.vc", np.negative), ["848.vc"], "polarity looks reversed"),
        (swapped("848.vb", "848.vc"), AT_848, "order of the phases"),
        (changed("800.v", np.negative), ["800.va", "800.vb", "800.vc"], "polarity looks reversed"),
        (changed("800.i", lambda i: i * 1000), CURRENTS, "A or kA"),
        (changed("800.i", lambda i: i * np.exp(2j * np.pi / 3)), CURRENTS, "flow backwards"),
        (changed("800.i", lambda i: i * np.exp(-2j * np.pi / 3)), CURRENTS, "flow backwards"),
    ],
)
def test_a_sensor_that_the_others_contradict_is_named_and_left_out(read, truth, columns, channels, cause):
    recording = read(as_text(truth, *stream(truth, step(), noise=0.001), columns))
    assert left_out(recording) == channels
    assert cause in recording.notes[0]
    assert error(recording, truth) < 0.02  # without the substation's voltage, another sets the reference


@pytest.mark.parametrize("reversed_ones", ["sub.ib", "sub.i"])
def test_reversed_currents_are_named_and_left_to_the_locator(read, star, reversed_ones):
    truth = exactly(star, pb.Fault("b1", "AG"), ["b2"])
    text = as_text(truth, *stream(truth, step()), changed(reversed_ones, np.negative))
    recording = read(text, feeder=star, buses=["b2"])
    assert (left_out(recording), f"backwards in {reversed_ones}" in recording.notes[0]) == ([], True)


def test_turned_currents_are_an_error_where_no_other_sensor_is_left(read, ieee34):
    truth = exactly(ieee34, pb.Fault("l3", "AG"), [])
    turned = changed("800.i", lambda amperes: amperes * np.exp(-2j * np.pi / 3))
    with pytest.raises(pb.InputError, match="the order of their phases"):
        read(as_text(truth, *stream(truth, step()), turned), buses=[])


@pytest.mark.parametrize("ohms", [1, 100])
def test_a_feeder_that_exports_keeps_its_currents_and_its_fault(read, star_file, tmp_path, ohms):
    (tmp_path / "pv.dss").write_text(star_file.read_text() + "new generator.g bus1=c2 kv=12.47 kw=3000 pf=1")
    feeder = pb.load_feeder(tmp_path / "pv.dss")
    truth = exactly(feeder, pb.Fault("b1", "AG", r_fault=ohms), ["b2"])
    share = np.repeat([0, 1, 0], [20, 20, 20])
    recording = read(as_text(truth, *stream(truth, share, noise=0.001)), feeder=feeder, buses=["b2"])
    assert (left_out(recording), [each.stage.onset for each in recording.stages]) == (
        [],
        [pytest.approx(1 / 3)],
    )
    assert error(recording, truth) < 0.002


def test_a_channel_that_is_no_sensor_of_the_model_gets_a_note(read, truth):
    recording = read(as_text(truth, *stream(truth, step())), buses=["822", "848"])
    assert recording.notes == ("The model does not use the channels at bus 890.",)
    text = as_text(truth, *stream(truth, step())).replace("890.v", "pole9.v")
    assert "not used: pole9.va magnitude" in read(text, buses=["822", "848"]).notes[0]


@pytest.mark.parametrize("conditions", [FIELD, UTILITY], ids=["field", "utility"])
def test_every_kind_of_sensor_comes_back_from_the_frames_that_it_sends(star, tmp_path, conditions):
    sensors = ["a2", "recloser@b1", "meter@c2", "fci@b2", "fci@spur"]
    events = draw_events(star, conditions.changed(faults=200), 0, "test", sensors)
    reports = events.reports(sensors)
    simulated = reports.measurements()
    for record in range(len(simulated)):
        write_recording(tmp_path / "event.csv", reports, star, record)
        recording = read_recording(tmp_path / "event.csv", star, sensors)
        got, expected = recording.measurements.phasors[0], simulated.phasors[record]
        assert (len(recording.stages), recording.notes) == (1, ())
        assert (abs(abs(got) - abs(expected)) <= 0.003 * abs(expected).max(axis=0)).all()
        if reports.cycles is not None:
            assert 60 * recording.stages[0].stage.duration == pytest.approx(reports.cycles[record], abs=1)


def test_a_record_has_its_own_number_of_frames(read, truth):
    counts = [
        read(as_text(truth, *stream(truth, step(*frames), noise=0.001))).measurements.frame_counts.tolist()
        for frames in ((5, 3), (200, 45))
    ]
    assert counts == [[[5, 3]], [[60, 45]]]


@pytest.mark.parametrize("hertz", [0, 0.002, 0.05, -0.5])
def test_a_frequency_offset_costs_next_to_no_angle_even_with_15_frames(read, truth, hertz):
    seconds, frames = stream(truth, step(15, 15), hertz=hertz)
    volts, errors = truth.layout.present & ~truth.layout.following_currents, []
    for seed in range(12):
        before, during = read(as_text(truth, seconds, noisy(frames, seed=seed))).measurements.phasors[0][
            :, volts
        ]
        errors.append(
            np.angle(during / before / truth.phasors[0, 1, volts] * truth.phasors[0, 0, volts]).mean()
        )
    noise_alone = 0.001 * np.sqrt(1 / 15 / volts.sum())
    assert np.sqrt(np.mean(np.square(errors))) < (2.6 if hertz else 1.4) * noise_alone


@pytest.mark.parametrize(("ohms", "cycles"), [(300, 2), (1000, 6), (1000, 30)])
def test_a_faint_fault_is_found_under_a_heavy_load(read, ieee123, ohms, cycles):
    truth = exactly(ieee123, pb.Fault("l55", "AG", r_fault=ohms), ["65", "83"])
    before, during = truth.phasors[0]
    assert abs(during[3] / before[3] - 1) < 0.015
    seconds, frames = frames_of([before, during, before], [40.3, 40.3 + cycles], 90, hertz=0.03)
    for seed in range(4):
        recording = read(
            as_text(truth, seconds, noisy(frames, seed=seed)), feeder=ieee123, buses=["65", "83"]
        )
        assert [60 * each.stage.onset for each in recording.stages] == [pytest.approx(40.3, abs=2)]
        assert np.diff(recording.measurements.phasors[0, :, 3]) == pytest.approx(
            during[3] - before[3], rel=0.25
        )


def sequence(truth, other, *steps):
    """Noisy frames of a feeder that passes through these (state, cycles), after 30 healthy cycles."""
    healthy, fault = truth.phasors[0]
    dead = healthy * np.where(np.arange(len(healthy)) < 3, 1.002 * np.exp(0.03j), 0)
    states = {"healthy": healthy, "fault": fault, "other": other.phasors[0, 1], "dead": dead}
    times = 30.4 + np.cumsum([0, *(cycles for _, cycles in steps)])
    seconds, frames = frames_of(
        [healthy, *(states[name] for name, _ in steps)], times[:-1], times[-1], hertz=0.04
    )
    return as_text(truth, seconds, noisy(frames))


def test_every_fault_in_a_file_is_found_with_or_without_a_feeder(read, truth, ieee34, tmp_path):
    other = exactly(ieee34, pb.Fault("l9", "AG", r_fault=200))
    recording = read(sequence(truth, other, ("other", 8), ("healthy", 60), ("fault", 3), ("healthy", 20)))
    assert [each.stage.repeats for each in recording.stages] == [False, False]
    assert (
        max(error(each, known) for each, known in zip(recording.stages, (other, truth), strict=True)) < 0.003
    )
    seen = find_faults(read_frames(tmp_path / "event.csv"))
    assert [(fault.phases, round(60 * fault.onset), round(60 * fault.duration)) for fault in seen] == [
        ("A", 30, 8),
        ("BC", 98, 3),
    ]
    assert seen[1].amperes == pytest.approx(abs(truth.phasors[0, 1, 3:6]).max(), rel=0.003)


@pytest.mark.parametrize("between", ["dead", "healthy"])
def test_shots_are_one_fault_whose_frames_add_up(read, truth, tmp_path, between):
    shots = [("fault", 3), (between, 30), ("fault", 5), (between, 60), ("fault", 20), (between, 30)]
    recording = read(sequence(truth, truth, *shots, ("healthy", 30)))
    assert [each.stage.repeats for each in recording.stages] == [False, True, True]
    assert max(error(each, truth) for each in recording.stages) < 0.002
    assert recording.measurements.frame_counts[0, 1] == pytest.approx(2.6 + 4.6 + 18, abs=2)
    (seen,) = find_faults(read_frames(tmp_path / "event.csv"))
    assert (seen.shots, 60 * seen.duration) == (3, pytest.approx(28, abs=1))


@pytest.mark.parametrize("between", [[], [("dead", 30)]], ids=["at once", "on reclosing"])
def test_a_fault_that_grows_gives_a_record_of_each_stage(read, truth, ieee34, between):
    first = exactly(ieee34, pb.Fault("l14", "BG", position=0.3, r_fault=2.0, r_ground=5.0))
    recording = read(sequence(truth, first, ("other", 8), *between, ("fault", 8), ("dead", 20)))
    assert [each.stage.repeats for each in recording.stages] == [False, True]
    assert (
        max(error(each, known) for each, known in zip(recording.stages, (first, truth), strict=True)) < 0.003
    )


@pytest.mark.parametrize(
    ("pattern", "new", "message"),
    [
        (r"848\.vb angle", "spare", "848.vb has only its magnitude"),
        (r"848\.vb angle", "848.va angle", "Two columns give .*848.va"),
        (r"\(V\)", "(kV)", "look like V under a heading of kV"),
        (r"\(deg\)", "(rad)", "angles' unit"),
        (r" \(V\)", "", "'800.va magnitude' has no unit"),
        (r"(8\d\d)\.([vi])", r"n\1.\2", "n800, n822.*another feeder's"),
        (r"848\.", "8480.", "no columns for the sensors at 848.*8480"),
        (r"(848|890)\.", lambda m: {"848": "890.", "890": "848."}[m[1]], "848.va is .* where the model"),
        (r"(?m)^0\.[0-2].*\n", "", "only 2 steady frames before"),
    ],
)
def test_a_bad_recording_gets_a_message_that_names_the_cause(read, truth, pattern, new, message):
    with pytest.raises(pb.InputError, match=f"event.csv: .*{message}"):
        read(re.sub(pattern, new, as_text(truth, *stream(truth, step()))))


def test_channels_at_the_feeders_other_buses_get_one_short_sentence(read, ieee34):
    everywhere = exactly(ieee34, pb.Fault("l14", "BCG"), (*BUSES, "802", "806", "808"))
    recording = read(as_text(everywhere, *stream(everywhere, step())))
    assert recording.notes == ("The model does not use the channels at 3 other buses.",)


@pytest.mark.parametrize(
    ("written", "expected"),
    [(step(25, 15), 1), (np.zeros(40), 0), (np.ones(40), np.nan), (None, np.nan)],
    ids=["set soon after the fault", "never set", "set before the fault", "missing"],
)
def test_an_indicator_counts_only_if_it_is_there_and_was_clear(read, truth, written, expected):
    text = as_text(truth, *stream(truth, step()))
    if written is not None:
        cells = ["line.l3.fa,line.l3.fb,line.l3.fc", *(f"{state},{state},{state}" for state in written)]
        text = "\n".join(f"{row},{more}" for row, more in zip(text.splitlines(), cells, strict=True))
    recording = read(text, buses=(*BUSES, "fci@l3"))
    assert recording.measurements.phasors[0, 1, -3:].real == pytest.approx([expected] * 3, nan_ok=True)
    assert (recording.onset, recording.dark) == (
        pytest.approx(20 / 60),
        ("fci@l3",) if np.isnan(expected) else (),
    )
