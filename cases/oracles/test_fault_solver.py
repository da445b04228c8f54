"""The fault solver against plain OpenDSS with the line cut in two, and against Kersting's currents."""

import csv

import numpy as np
import pytest

import pmubench as pb
from cases.oracles.plain_opendss import PlainOpenDSS
from pmubench.feeder import master_file
from pmubench.simulation import FAULT_TYPES, FIELD, IDEAL, draw_events, possible_pairs
from pmubench.simulation.points import Draw, OperatingPoint, PointSetter

AGREEMENT = 1e-3
PUBLIC = [
    "ieee13/IEEE13Nodeckt.dss",
    "ieee34/ieee34Mod1.dss",
    "ieee37/ieee37.dss",
    "ieee123/IEEE123Master.dss",
    "ieee342/Master.dss",
    "european-lv/Master.dss",
    pytest.param("epri-ckt5/Master_ckt5.dss", marks=pytest.mark.full),
    pytest.param("ieee8500/Master.dss", marks=pytest.mark.full),
]


def sampled_faults(feeder, hour=None):
    """Every type on a line at the substation and on two others."""
    rng, pairs = np.random.default_rng(0), possible_pairs(feeder)
    first = next(
        label for label, line in enumerate(feeder.line_models.values()) if line.bus1 == feeder.substation
    )
    others = [pair for kind in range(11) for pair in rng.choice(pairs[pairs[:, 1] == kind], 2).tolist()]
    return [
        pb.Fault(
            feeder.lines[line],
            FAULT_TYPES[kind],
            rng.uniform(0.02, 0.98),
            10 ** rng.uniform(-3, 1),
            5.0,
            hour,
        )
        for line, kind in sorted(pairs[pairs[:, 0] == first].tolist() + others)
    ]


def assert_agrees(events, faults, reference, agreement=AGREEMENT):
    feeder = events.feeder
    buses = feeder.candidates[:: 1 + len(feeder.candidates) // 40]
    volts, amperes = {bus: events.voltages(bus) for bus in buses}, events.substation_currents()
    for row, fault in enumerate(faults):
        reference.clear_fault(fault.line)
        for state in (0, 1):
            for bus in buses:
                error = np.abs(volts[bus][row, state] - reference.voltages(bus)).max()
                assert error < agreement * np.abs(volts[bus][row, 0]).max(), (fault, bus, state)
            expected = reference.currents_into_lines(feeder.substation)
            assert np.abs(amperes[row, state] - expected).max() < agreement * np.abs(expected).max(), fault
            reference.fault(fault)


@pytest.mark.parametrize("name", ["ieee34", "ieee123"])
def test_bundled_feeder_matches_a_cut_line(name):
    feeder = pb.load_feeder(name)
    faults = sampled_faults(feeder)
    assert {fault.fault_type for fault in faults} == set(FAULT_TYPES)
    reference = PlainOpenDSS(f'compile "{master_file(name)}"')
    assert_agrees(pb.simulate(feeder, faults), faults, reference, agreement=1e-5)


@pytest.mark.parametrize("master", PUBLIC)
def test_public_feeder_matches_a_cut_line(public_feeders, master):
    feeder = pb.load_feeder(public_feeders / master)
    faults = sampled_faults(feeder)
    reference = PlainOpenDSS(f'compile "{public_feeders / master}"', tolerance=1e-8)
    assert_agrees(pb.simulate(feeder, faults), faults, reference)


@pytest.mark.parametrize("hour", [3, 10])
def test_an_hour_sets_the_ders_as_opendss_daily_mode_does(ieee34, hour):
    reference = PlainOpenDSS(f'compile "{master_file("ieee34")}"')
    reference.run(f"set mode=daily number=1 stepsize=1h controlmode=off\nset hour={hour}")
    reference.solve()
    events = pb.simulate(ieee34, [pb.Fault("l1", "AG", hour=hour), pb.Fault("l1", "AG")])
    at_hour, snapshot = events.voltages("buspv1")[:, 0]
    assert at_hour == pytest.approx(reference.voltages("buspv1"), rel=1e-6)
    assert at_hour != pytest.approx(snapshot, rel=1e-3)


def test_a_random_operating_point_matches_a_cut_line(ieee34):
    events = draw_events(ieee34, FIELD.changed(faults=2000, taps="held"), seed=0, part="test")
    conditions = events.conditions
    # The reference gets the loads and lengths of point 0, the first that was visited.
    reference = PlainOpenDSS(ieee34.script)
    PointSetter(reference.dss, ieee34, Draw(conditions, 0, "test")).set(OperatingPoint(0, 0))
    reference.solve()
    rows = np.flatnonzero(events.point == 0)
    assert len(rows) > 0
    for row in rows[np.argsort(events.faults.line[rows])]:
        line, kind, *numbers = (column[row] for column in events.faults.columns().values())
        fault = pb.Fault(ieee34.lines[line], FAULT_TYPES[kind], *map(float, numbers))
        reference.clear_fault(fault.line)
        assert events.substation_currents()[row, 0] == pytest.approx(
            reference.currents_into_lines("800"), rel=1e-5
        )
        reference.fault(fault)
        assert events.substation_currents()[row, 1] == pytest.approx(
            reference.currents_into_lines("800"), rel=1e-5
        )
        assert events.voltages("848")[row, 1] == pytest.approx(reference.voltages("848"), abs=0.1)


def test_three_phase_currents_match_kersting(public_feeders):
    folder = public_feeders / "ieee34-short-circuit"
    feeder = pb.load_feeder(folder / "ieee34Mod2_SC_Case_II.dss")
    with (folder / "kersting_three_phase_amps.csv").open() as file:
        published = {row["bus"]: [float(row[phase]) for phase in "ABC"] for row in csv.DictReader(file)}
    ohms = 1e-3
    for bus, amperes in published.items():
        line = next(
            line
            for line in feeder.line_models.values()
            if bus in (line.bus1, line.bus2) and len(line.conductors) == 3
        )
        fault = pb.Fault(line.name, "ABCG", float(bus == line.bus2), r_fault=ohms, r_ground=0)
        volts = pb.simulate(feeder, [fault]).voltages(bus)[0, 1]
        assert np.abs(volts) / ohms == pytest.approx(amperes, rel=0.015), bus


def test_ideal_conditions_change_nothing_but_the_ders(ieee34):
    events = draw_events(ieee34, IDEAL, seed=0, part="placement", buses=["848"])
    fault = pb.Fault(ieee34.lines[0], "AG", position=0.5, r_fault=0.001, r_ground=1, hour=2)
    assert events.voltages("848")[1] == pytest.approx(
        pb.simulate(ieee34, [fault]).voltages("848")[0], rel=1e-7
    )
