"""Current-limited inverters against plain OpenDSS: with its own limited models, and with current sources."""

import numpy as np
import pytest
from scipy.optimize import root

import pmubench as pb
from cases.oracles.drawn_points import EVERY_KIND, at_first_point, faults_of_first_point
from cases.oracles.plain_opendss import PlainOpenDSS
from pmubench.feeder import master_file
from pmubench.simulation import IDEAL, UTILITY, draw_events, inverters

WEAK = """
new circuit.weak basekv=12.47 bus1=sub r1=0.3 x1=2 r0=0.5 x0=3
new linecode.open r1=0.3 x1=0.5 r0=0.8 x0=1.5 units=km
new line.trunk bus1=sub bus2=mid linecode=open length=4 units=km
new line.tie bus1=mid bus2=farm linecode=open length=3 units=km
new load.town bus1=mid kv=12.47 kw=1500 pf=0.95
set voltagebases=[12.47]
calcvoltagebases
"""
PV = "pvsystem.farm bus1=farm kv=12.47 kva=2000 pmpp=1500 irradiance=1 pf=1 %cutin=0 %cutout=0"
WYE, DELTA = [(1, 0), (2, 0), (3, 0)], [(1, 2), (2, 3), (3, 1)]
PHASE_VOLTS = 12470 / 3**0.5


def events_with(tmp_path, unit, conditions):
    (tmp_path / "weak.dss").write_text(f"{WEAK}new {unit}")
    return draw_events(pb.load_feeder(tmp_path / "weak.dss"), conditions, 0, "test")


def test_above_a_fifth_of_its_voltage_a_pv_system_is_the_engines_limited_one(tmp_path):
    """The engine limits the current to the output's over `vminpu`: here 0.75 / 0.5 of the rated current."""
    conditions = IDEAL.changed(faults=200, inverters="limited", inverter_limit=1.5, r_fault=(1.5, 6))
    events = events_with(tmp_path, PV, conditions)
    reference = PlainOpenDSS(f"{WEAK}new {PV} limitcurrent=yes vminpu=0.5 vmaxpu=2")
    assert 0.2 < np.abs(events.voltages("farm")).min() / PHASE_VOLTS < 0.5
    for row, fault in faults_of_first_point(events):
        reference.clear_fault(fault.line)
        reference.fault(fault)
        assert events.voltages("farm")[row, 1] == pytest.approx(reference.voltages("farm"), abs=0.1), fault


@pytest.mark.parametrize(
    ("unit", "branches", "kva"),
    [
        (PV, WYE, 2000),
        (f"{PV} conn=delta pf=-0.9", DELTA, 2000),
        ("pvsystem.farm bus1=farm.1 phases=1 kv=7.19956 kva=400 pmpp=390 irradiance=1", [(1, 0)], 400),
        ("storage.farm bus1=farm kv=12.47 kva=2000 kwrated=2000 kwhrated=9000", WYE, 2000),
        ("generator.farm bus1=farm kv=12.47 kw=1200 kvar=500 kva=1500 model=7", WYE, 1500),
        ("generator.farm bus1=farm kv=12.47 kw=1200 model=3 vpu=1.2 maxkvar=300", WYE, None),
    ],
    ids=["pv", "delta", "one-phase", "storage", "generator", "machine"],
)
@pytest.mark.parametrize("balanced", [False, True], ids=["by phase", "balanced"])
def test_faults_at_a_utility_point_match_current_sources_that_follow_the_law(
    tmp_path, monkeypatch, unit, branches, kva, balanced
):
    """Plain OpenDSS solves the network, and scipy finds the currents that suit the voltages."""
    monkeypatch.setattr(inverters.Behaviour, "varied", lambda usual, rng: usual._replace(balanced=balanced))
    events = events_with(tmp_path, unit, UTILITY.changed(faults=2000))
    reference, name = at_first_point(events), unit.split()[0]
    reference.dss.Circuit.SetActiveElement(name)
    power = -1000 * np.array(reference.dss.CktElement.Powers()).view(complex).sum() / len(branches)
    assert abs(power) > 2e4
    rated_volts = 12470 if branches == DELTA else PHASE_VOLTS
    least_volts = (0.2 if kva else 0.9) * rated_volts
    limit = 1.2 * 1000 * kva / len(branches) / rated_volts if kva else abs(power) / least_volts

    def across():
        to_ground = np.append(0, reference.voltages("farm"))
        return np.array([to_ground[start] - to_ground[end] for start, end in branches])

    before = across()
    reference.run(f"disable {name}\nset tolerance=1e-10")
    for n, (start, end) in enumerate(branches):
        reference.run(f"new isource.s{n} phases=1 bus1=farm.{start} bus2=farm.{end} amps=0")

    def surplus(parts):
        given = parts.view(complex)
        edits = (
            f"edit isource.s{n} amps={abs(i)} angle={np.angle(i, deg=True)}" for n, i in enumerate(given)
        )
        reference.solve("\n".join(edits))
        volts = before * np.vdot(before, across()) / np.vdot(before, before) if balanced else across()
        unlimited = (power / volts).conj()
        most = limit * np.minimum(1, np.abs(volts) / least_volts)
        return (given - unlimited * np.minimum(1, most / np.abs(unlimited))).view(float)

    for row, fault in faults_of_first_point(events):
        reference.fault(fault)
        found = root(surplus, np.ones(2 * len(branches)), options={"eps": 1e-8})
        assert np.abs(surplus(found.x)).max() < 1e-3
        assert events.voltages("farm")[row, 1] == pytest.approx(reference.voltages("farm"), abs=0.1), fault
    lowest = np.abs(events.voltages("farm")[events.point == 0, 1]).min(axis=1) / PHASE_VOLTS
    assert lowest.min() < 0.2 < lowest.max()


def test_limiting_changes_the_faults_and_no_operating_point():
    feeder, few = pb.load_feeder(EVERY_KIND, substation="sub"), UTILITY.changed(faults=400, r_fault=(2, 3))
    limited, written = (
        draw_events(feeder, few.changed(inverters=kind), 0, "test") for kind in ("limited", "as-written")
    )
    assert limited.before == pytest.approx(written.before, rel=1e-7)
    assert np.abs(limited.voltages("e") - written.voltages("e")).max() > 10
    varied = draw_events(feeder, few, 0, "test")
    assert varied.before == pytest.approx(written.before, rel=1e-7)
    assert np.abs(varied.voltages("e") - limited.voltages("e")).max() > 1


@pytest.mark.parametrize(
    ("name", "farm", "count"),
    [
        pytest.param("ieee34", "new pvsystem.farm bus1=840 kv=24.9 kva=2000 pmpp=1800", 2000, id="much-pv"),
        pytest.param("ieee34", "", 15_000, id="ieee34", marks=pytest.mark.full),
        pytest.param("ieee123", "", 15_000, id="ieee123", marks=pytest.mark.full),
    ],
)
def test_under_one_fault_in_a_thousand_stays_unsolved(tmp_path, name, farm, count):
    """With every generator an inverter too, and every fault below an ohm."""
    (tmp_path / "all.dss").write_text(
        f"{master_file(name).read_text()}\nbatchedit generator..* model=7\n{farm}"
    )
    feeder = pb.load_feeder(tmp_path / "all.dss")
    bolted = UTILITY.changed(faults=count, r_fault=(0.001, 1), r_ground=(0.001, 1), fault_lines="by-types")
    events = draw_events(feeder, bolted.changed(type_shares=None), 0, "train", buses=[])
    assert len(events.unsolved) < 0.001 * len(events)
