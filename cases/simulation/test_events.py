from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pmubench as pb
from pmubench.simulation import (
    FAULT_TYPES,
    FIELD,
    IDEAL,
    UTILITY,
    draw_events,
    engine_flow,
    fault_count,
    possible_pairs,
    visits,
)
from pmubench.simulation.events_file import read_events, write_events
from pmubench.simulation.iteration import Attempt
from pmubench.workers import using_cores

FORMAT_1 = Path(__file__).parents[1] / "cli" / "samples" / "events.h5"
SMALL = FIELD.changed(faults=8000)


@pytest.fixture(scope="module")
def events(ieee34):
    return draw_events(ieee34, SMALL, 0, "test")


@pytest.fixture
def one_core():
    """Keeps the work in this process, where a patch reaches it."""
    with using_cores(1):
        yield


def test_no_fault_gives_no_difference(ieee34):
    @given(st.sampled_from(["l1", "l5", "l27", "l32"]), st.sampled_from(FAULT_TYPES), st.floats(0, 1))
    def check(line, fault_type, position):
        quiet = pb.simulate(ieee34, [pb.Fault(line, fault_type, position, r_fault=1e14)])
        for phasors in (quiet.voltages("848"), quiet.substation_currents()):
            assert phasors[0, 1] == pytest.approx(phasors[0, 0], rel=1e-6)

    check()


def test_two_lines_agree_at_the_bus_they_share(ieee34):
    both = pb.simulate(ieee34, [pb.Fault("l3", "BCG", 1, 0, 0), pb.Fault("l5", "BCG", 0, 0, 0)])
    assert both.voltages("848")[0] == pytest.approx(both.voltages("848")[1], abs=0.01)
    assert np.abs(both.voltages("808")[0, 1, 1:]).max() < 0.01


def test_an_absent_phase_reads_zero(ieee34):
    volts = pb.simulate(ieee34, [pb.Fault("L3", "ag")]).voltages("810")
    assert (volts != 0).tolist() == [[[False, True, False]] * 2]


def test_no_faults_give_empty_events(ieee34):
    assert pb.simulate(ieee34, []).voltages("848").shape == (0, 2, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("l8", "BG"), "phase A only.*Choose from: AG"),
        (("l99", "AG"), "Unknown faultable line 'l99'.*l1"),
        (("l1", "XG"), "Unknown fault type.*ABCG"),
        (("l1", "AG", 1.5), "from 0 .* to 1"),
        (("l1", "AG", 0.5, -1), "r_fault.*0 or more"),
        (("l1", "AG", 0.5, 1, float("nan")), "r_ground"),
        (("l1", "AG", 0.5, 1, 1, 24), "0 to 23"),
    ],
)
def test_an_impossible_fault_says_what_would_work(ieee34, arguments, message):
    with pytest.raises(pb.InputError, match=message):
        pb.simulate(ieee34, [pb.Fault(*arguments)])


def test_an_unknown_bus_says_which_are_known(events):
    with pytest.raises(pb.InputError, match=r"Unknown bus '847'.*848"):
        events.voltages("847")


def test_cores_and_recorded_buses_change_no_bit(ieee34, events):
    with using_cores(1):
        alone = draw_events(ieee34, SMALL, 0, "test", buses=["848"])
    assert np.array_equal(alone.measure(["848"]).during, events.measure(["848"]).during)


def test_a_pmu_gives_the_same_frames_in_every_placement(events):
    assert np.array_equal(
        events.measure(["850", "848"]).during[..., -3:], events.measure(["848"]).during[..., -3:]
    )


def test_parts_share_no_operating_point_or_channel_error(ieee34, events):
    other = draw_events(ieee34, SMALL, 0, "validation")
    assert np.abs(events.before[:, None, 0] - other.before[:, 0]).min() > 1e-4
    gains = [
        part.measure([], SMALL.changed(noise=0)).phasors[:, 0, 0] / part.voltages("800")[:, 0, 0]
        for part in (events, other)
    ]
    assert abs(np.corrcoef(np.abs(gains))[0, 1]) < 0.1


def test_field_errors_are_as_stated(events):
    exact = events.voltages("848")[:, :, None]
    measured = events.measure(["848"])
    ratios = np.stack([measured.before, measured.during], axis=1)[..., -3:] / exact
    fixed = ratios.mean(axis=(1, 2), keepdims=True)
    assert np.sqrt(np.mean(np.abs(ratios - fixed) ** 2) * 30 / 29) == pytest.approx(0.001, rel=0.02)
    quiet = events.measure(["848"], SMALL.changed(noise=0)).phasors[..., -3:] / exact[:, :, 0]
    assert np.abs(np.abs(quiet) - 1).max() == pytest.approx(0.003, rel=0.01)
    assert np.abs(np.angle(quiet, deg=True)).max() == pytest.approx(0.25, rel=0.01)
    assert quiet[:, 0] == pytest.approx(quiet[:, 1])


def test_taps_settle_only_where_the_conditions_say(ieee34, events):
    def ratios(part):
        return np.abs(part.voltages("814r")[:, 0, 0] / part.voltages("814")[:, 0, 0])

    assert np.ptp(ratios(events)) > 0.02
    assert np.ptp(ratios(draw_events(ieee34, SMALL.changed(taps="held"), 0, "test"))) < 0.001


def test_the_bundled_feeders_have_the_papers_sizes(ieee34, ieee123):
    assert [fault_count(feeder, IDEAL) for feeder in (ieee34, ieee123)] == [60_000, 80_000]


@pytest.mark.parametrize(("most", "repeats"), [(5000, 24), (1100, 12), (10, 6)])
def test_placement_samples_cover_each_pair_equally_within_their_limit(star, most, repeats):
    events = draw_events(star, UTILITY.changed(most_placement_samples=most), 0, "placement", buses=[])
    pairs, counts = np.unique([events.faults.line, events.faults.fault_type], axis=1, return_counts=True)
    assert np.array_equal(pairs.T, possible_pairs(star))
    assert set(counts) == {repeats}


def test_a_fault_does_not_depend_on_the_others_in_its_block(ieee34):
    faults = [
        pb.Fault(line, kind, 0.3, ohms)
        for line in ("l3", "l27")
        for kind in FAULT_TYPES
        for ohms in (0.001, 300)
    ]
    together = pb.simulate(ieee34, faults).during
    assert np.array_equal(pb.simulate(ieee34, faults[::-3]).during, together[::-3])
    assert np.array_equal(pb.simulate(ieee34, faults[13]).during[0], together[13])


def test_a_fault_that_does_not_converge_is_retried(ieee34, events, monkeypatch, one_core):
    monkeypatch.setattr(visits, "_ATTEMPTS", ((Attempt(6, 0.0, 2), 0), visits._ATTEMPTS[1]))
    retried = draw_events(ieee34, SMALL, 0, "test")
    assert len(retried.unsolved) == 0
    assert np.median(np.abs(retried.voltages("848") - events.voltages("848"))) < 1e-3


def test_a_fault_that_never_converges_is_counted_and_not_stored(ieee34, events, monkeypatch, one_core):
    monkeypatch.setattr(visits, "_ATTEMPTS", ((Attempt(6, 0.0, 5), 0),))
    partial = draw_events(ieee34, SMALL, 0, "test")
    assert 0 < len(partial.unsolved) == len(events) - len(partial) < len(events)
    assert np.array_equal(
        partial.during, events.during[np.isin(events.faults.position, partial.faults.position)]
    )
    monkeypatch.setattr(visits, "_ATTEMPTS", ((Attempt(6, 0.0, 1), 0),))
    with pytest.raises(pb.InputError, match="1 of 1 faults did not converge"):
        pb.simulate(ieee34, [pb.Fault("l3", "AG")])


def test_the_solver_factorises_once_an_operating_point(ieee34, monkeypatch):
    settle, calls = engine_flow.settle, []
    monkeypatch.setattr(engine_flow, "settle", lambda *given, **named: calls.append(settle(*given, **named)))
    pb.simulate(
        ieee34,
        [pb.Fault("l3", "AG", position, hour=hour) for hour in (1, 2) for position in np.linspace(0, 1, 50)],
    )
    assert len(calls) == 3  # the snapshot, whose taps are held, and the two hours


def test_events_come_back_whole_from_their_file(events, tmp_path):
    write_events(tmp_path / "events.h5", [events])
    read = read_events(tmp_path / "events.h5")["test"]
    assert read.conditions == events.conditions
    assert np.array_equal(read.measure(["848"]).during, events.measure(["848"]).during)
    assert all(
        np.array_equal(column, read.faults.columns()[name])
        for name, column in events.faults.columns().items()
    )


def test_line_sensors_and_utility_conditions_come_back_from_their_file(ieee34, tmp_path):
    sensors = ["fci@l8", "meter@822", "recloser@l16"]
    events = draw_events(ieee34, UTILITY.changed(faults=200), 0, "test", sensors)
    write_events(tmp_path / "events.h5", [events])
    read = read_events(tmp_path / "events.h5")["test"]
    assert (read.conditions, read.buses) == (events.conditions, events.buses)
    assert np.array_equal(read.measure(sensors).during, events.measure(sensors).during)


def test_the_sample_of_format_1_holds_the_phasors_that_are_simulated_today():
    with h5py.File(FORMAT_1) as file:
        assert file.attrs["format"] == 1
    for part, old in read_events(FORMAT_1).items():
        new = draw_events(old.feeder, old.conditions, old.seed, part, old.buses)
        assert len(old.buses) > 1
        assert old.substation_currents() == pytest.approx(new.substation_currents(), rel=1e-6)
        for bus in old.buses:
            assert old.voltages(bus) == pytest.approx(new.voltages(bus), rel=1e-6)


def test_a_file_of_format_1_may_list_its_buses_as_they_were_typed(events, tmp_path):
    """Its columns are the substation's currents, and then the phases that each bus has."""
    typed = ["800", "848", "810", "822", "806"]
    write_events(tmp_path / "events.h5", [events])
    phasors = np.concatenate([events.substation_currents(), *map(events.voltages, typed)], axis=2)
    phasors = phasors[..., phasors.any(axis=(0, 1))]
    first_at_point = np.unique(events.point, return_index=True)[1]
    old = {"buses": np.array(typed, "S"), "before": phasors[first_at_point, 0], "during": phasors[:, 1]}
    with h5py.File(tmp_path / "events.h5", "r+") as file:
        file.attrs["format"] = 1
        for name, array in old.items():
            del file["parts/test"][name]
            file["parts/test"][name] = array
    read = read_events(tmp_path / "events.h5")["test"]
    assert np.array_equal(read.measure(typed).phasors, events.measure(typed).phasors)


def test_a_flipped_byte_in_an_events_file_is_noticed(events, tmp_path):
    path = tmp_path / "events.h5"
    write_events(path, [events])
    content = bytearray(path.read_bytes())
    content[content.index(events.during[5].tobytes())] ^= 0xFF
    path.write_bytes(content)
    with pytest.raises(pb.InputError, match=r"events\.h5"):
        read_events(path)
