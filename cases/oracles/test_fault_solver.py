"""The fault solver against plain OpenDSS with the line cut in two, and against Kersting's currents."""

import csv

import numpy as np
import pytest

import pmubench as pb
from cases.oracles.drawn_points import EVERY_KIND, at_first_point, faults_of_first_point
from cases.oracles.plain_opendss import PlainOpenDSS
from pmubench.feeder import master_file
from pmubench.sensors import Layout
from pmubench.simulation import FAULT_TYPES, FIELD, IDEAL, UTILITY, draw_events, possible_pairs
from pmubench.simulation.faults import possible_types
from pmubench.simulation.linear import LinearModel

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
GROUNDED_NEUTRAL = """
new circuit.neutral basekv=12.47 bus1=sub r1=0.1 x1=1 r0=0.2 x0=2
new linecode.four nphases=4 units=km rmatrix=[0.3|0.06 0.3|0.06 0.06 0.3|0.06 0.06 0.06 0.5]
~ xmatrix=[0.9|0.5 0.9|0.45 0.5 0.9|0.48 0.48 0.48 0.95] cmatrix=[9|-2 9|-1 -2 9|-1 -1 -1 9]
new line.first bus1=sub.1.2.3.0 bus2=mid.1.2.3.4 linecode=four length=3 units=km
new line.second bus1=end.1.2.3.0 bus2=mid.1.2.3.4 linecode=four length=2 units=km
new load.far bus1=end kv=12.47 kw=900 pf=0.9
"""
LINEAR = """
new circuit.linear basekv=12.47 bus1=sub r1=0.1 x1=1 r0=0.2 x0=2
new linecode.open r1=0.3 x1=0.6 r0=0.9 x0=1.8 c1=0 c0=0 units=mi
new line.trunk bus1=sub bus2=mid linecode=open length=2 units=mi
new line.backward bus1=end bus2=mid linecode=open length=1 units=mi
new line.spur bus1=mid.2 bus2=tip.2 phases=1 rmatrix=[1] xmatrix=[1.2] cmatrix=[0]
new load.far bus1=end kv=12.47 kw=2000 pf=0.9 model=2
new load.farm bus1=tip.2 phases=1 kv=7.2 kw=100 pf=0.9 model=2
"""


@pytest.fixture(scope="module")
def every_kind():
    return pb.load_feeder(EVERY_KIND, substation="sub")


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


def test_a_conductor_that_is_grounded_at_bus1_matches_a_cut_line(tmp_path):
    (tmp_path / "neutral.dss").write_text(GROUNDED_NEUTRAL)
    feeder = pb.load_feeder(tmp_path / "neutral.dss")
    faults = sampled_faults(feeder)
    assert_agrees(pb.simulate(feeder, faults), faults, PlainOpenDSS(GROUNDED_NEUTRAL), agreement=1e-5)


@pytest.mark.parametrize(
    ("name", "conditions"),
    [("ieee34", FIELD), ("ieee34", UTILITY), ("every_kind", FIELD), ("every_kind", UTILITY)],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_random_operating_point_matches_a_cut_line(request, name, conditions):
    """The inverters stay as written here: test_inverters.py has a reference for the limited ones."""
    feeder = request.getfixturevalue(name)
    conditions = conditions.changed(faults=2000, inverters="as-written")
    events = draw_events(feeder, conditions, seed=0, part="test")
    reference = at_first_point(events)
    far = feeder.candidates[-1]
    for row, fault in faults_of_first_point(events):
        reference.clear_fault(fault.line)
        for state in (0, 1):
            amperes = reference.currents_into_lines(feeder.substation)
            assert events.substation_currents()[row, state] == pytest.approx(amperes, rel=1e-5)
            assert events.voltages(far)[row, state] == pytest.approx(reference.voltages(far), abs=0.1)
            reference.fault(fault)


@pytest.mark.parametrize(
    ("name", "lines", "meter", "faulted"),
    [
        ("ieee34", {"l16": "832", "l8": "816", "l1": "800"}, "822", ["l1", "l3", "l8", "l10", "l16", "l27"]),
        (
            "every_kind",
            {"sequence": "b", "swapped": "b", "cable": "a"},
            "e",
            ["sequence", "swapped", "spacing"],
        ),
    ],
)
def test_each_kind_of_sensor_matches_a_cut_line(request, name, lines, meter, faulted):
    """`lines` gives each line's upstream end. That of `sequence` is its bus2."""
    feeder = request.getfixturevalue(name)
    faults = [
        pb.Fault(line, kind, 0.3, 2.0, 3.0)
        for line in faulted
        for kind in possible_types(feeder.line(line))[::3]
    ]
    pmu = feeder.candidates[-1]
    on_lines = [f"{kind}@{line}" for line in lines for kind in ("recloser", "fci")]
    sensors = [pmu, f"meter@{meter}", *on_lines]
    events = pb.simulate(feeder, faults, sensors)
    measured, reference = events.measure(sensors, IDEAL), PlainOpenDSS(feeder.script)

    def channels():
        found = {f"{bus}.v": reference.voltages(bus) for bus in (pmu, *lines.values())}
        found |= {f"line.{line}.i": reference.currents_into(line, bus) for line, bus in lines.items()}
        return found | {f"{meter}.v": np.abs(reference.voltages(meter))}

    indications = []
    for row, fault in enumerate(faults):
        reference.clear_fault(fault.line)
        before = channels()
        reference.fault(fault)
        expected = {group: np.array([before[group], during]) for group, during in channels().items()}
        for line in lines:
            amperes = expected[f"line.{line}.i"]
            assert events.line_currents(line)[row] == pytest.approx(amperes, rel=1e-5, abs=2e-3), fault
            indications.append(np.abs(amperes[1]) - np.abs(amperes[0]) >= 100)
            expected[f"line.{line}.f"] = np.array([np.zeros(3), indications[-1]])
        for group, values in expected.items():
            columns = [measured.layout.channels.index(group + phase) for phase in "abc"]
            seen = measured.phasors[row][:, columns]
            assert seen == pytest.approx(values, abs=2e-3 + 1e-5 * np.abs(values).max()), (fault, group)
    assert 0 < np.mean(indications) < 1


def test_the_linear_responses_match_a_current_drawn_from_a_cut_line(tmp_path):
    (tmp_path / "linear.dss").write_text(LINEAR)
    feeder, reference = pb.load_feeder(tmp_path / "linear.dss"), PlainOpenDSS(LINEAR)
    layout = Layout.of(feeder, ["end", "recloser@backward", "meter@tip", "fci@spur"])
    responses = LinearModel(feeder).responses(layout)

    def behind_channels():
        return np.concatenate(
            [
                reference.currents_into(group.line or "trunk", group.bus)
                if group.follows_current
                else reference.voltages(group.bus)
                for group in layout.groups
            ]
        )

    assert [sensor.bus for sensor in layout.sensors if sensor.line] == ["mid", "mid"]
    for label, line in enumerate(feeder.lines):
        for phase in feeder.line(line).conductors:
            reference.clear_fault(line)
            before = behind_channels()
            reference.fault(pb.Fault(line, f"{phase}G", 0.3, 2.0, 3.0))
            index = "ABC".index(phase)
            amperes = reference.voltages("joint")[index] / 5.0
            per_ampere = responses[label, 0, index] + 0.3 * responses[label, 1, index]
            assert amperes * per_ampere == pytest.approx(behind_channels() - before, abs=0.01), (line, phase)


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
