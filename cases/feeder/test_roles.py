"""Which bus is the substation, which lines can be faulted, and where a PMU may go."""

import numpy as np
import pytest

import pmubench as pb
from pmubench.sensors import Layout


def line(name, bus1, bus2, more="linecode=wire length=1 units=km"):
    return f"new line.{name} bus1={bus1} bus2={bus2} {more}\n"


STATION = """\
new circuit.toy basekv=115 bus1=grid
new linecode.wire r1=0.2 x1=0.4 r0=0.6 x0=1.2 c1=0 c0=0 units=km
new transformer.power buses=[yard busbar] conns=[delta wye] kvs=[115 12.47] kvas=[20000 20000] xhl=8
""" + line("supply", "grid", "yard")
SPLIT_PHASE = """\
new transformer.pole phases=1 windings=3 buses=[fork.2 drop.1.0 drop.0.2] kvs=[7.2 0.12 0.12] kvas=[25 25 25]
new line.triplex phases=2 bus1=drop.1.2 bus2=house.1.2 r1=0.5 x1=0.1 r0=0.5 x0=0.1 length=0.03 units=km
new load.house phases=1 bus1=house.1.2 kv=0.24 kw=5
"""


def test_disabled_open_and_dead_lines_are_left_out_with_their_reasons(load):
    feeder = load(
        line("spare", "fork", "a", "enabled=no")
        + line("tie", "fork", "b")
        + line("beyond", "b", "c")
        + line("back", "fork", "d")
        + "open line.tie 1\nopen line.back term=2\nnew generator.island bus1=c kv=12.47 kw=1"
    )
    assert (feeder.lines, feeder.buses, feeder.candidates) == (("main",), ("head", "fork"), ("fork",))
    assert {name: why for name, why in feeder.left_out.items() if name.startswith("line.")} == {
        "line.spare": "disabled",
        "line.tie": "open",
        "line.back": "open",
        "line.beyond": "not connected to a source",
    }
    assert (feeder.network.base_volts > 0).all()


def test_a_phase_c_lateral_has_phase_c_only(load):
    feeder = load(line("spur", "fork.3", "tip.3", "phases=1 r1=0.4 x1=0.4 r0=0.4 x0=0.4"))
    volts = pb.simulate(feeder, [pb.Fault("spur", "CG")]).voltages("tip")[0, 0]
    assert (feeder.line("spur").conductors, (volts != 0).tolist()) == ("C", [False, False, True])
    with pytest.raises(pb.InputError, match="CG"):
        pb.simulate(feeder, [pb.Fault("spur", "AG")])


def test_neutrals_and_phases_behind_an_open_conductor_cannot_be_faulted(load):
    feeder = load(
        line("four", "fork.2.1.3.0", "a.2.1.3.4", "phases=4")
        + line("blown", "fork", "b")
        + line("after", "b", "c")
        + "open line.blown 1 2"
    )
    assert {name: feeder.line(name).conductors for name in feeder.lines[1:]} == {
        "four": "BACN",
        "after": "ANC",
    }
    assert feeder.left_out == {"line.blown": "a conductor is open"}


@pytest.mark.parametrize(
    ("description", "is_switch"),
    [
        ("length=0 switch=yes", True),
        ("r1=1e-3 r0=1e-3 x1=0 x0=0 c1=0 c0=0", True),
        ("r1=1 r0=1 x1=1 x0=1 length=0.001", True),
        ("r1=0.001 r0=0.001 x1=0.01 x0=0.01 length=2 units=m", False),
        ("r1=0.001 r0=0.001 x1=0.01 x0=0.01 length=0.002 units=km", True),
        ("linecode=wire length=10 units=ft", False),
        ("linecode=wire length=0.05 units=m", False),
    ],
)
def test_a_switch_is_told_from_a_short_line_by_its_impedance(load, description, is_switch):
    feeder = load(line("short", "fork", "tip", description))
    assert ("short" not in feeder.lines) == is_switch
    assert feeder.left_out.get("bus.tip") == ("dummy bus behind a switch" if is_switch else None)


def test_a_bus_behind_a_switch_is_a_candidate_if_it_serves_something(load):
    switches = line("s1", "fork", "a", "switch=y") + line("s2", "a", "b", "switch=y")
    assert load(switches).candidates == ("fork",)
    assert load(switches + "new load.b bus1=b kv=12.47").candidates == ("fork", "a", "b")


def test_two_feeders_share_their_busbar_and_its_current(load):
    text = "new load.station bus1=busbar kv=12.47 kw=500\n"
    for side in ("east", "west"):
        text += line(f"{side}_breaker", "busbar", f"{side}1", "switch=yes") + line(
            side, f"{side}1", f"{side}2"
        )
        text += f"new load.{side} bus1={side}2 kv=12.47 kw=1000 pf=1\n"
    both, east = load(text, head=STATION), load(text, head=STATION, substation="EAST1")
    assert (both.substation, both.lines) == ("busbar", ("east", "west"))
    assert (east.substation, east.lines, east.candidates) == ("east1", ("east",), ("east2",))
    assert both.left_out["line.supply"] == east.left_out["line.west"] == "not downstream of the substation"
    for feeder, kilowatts in ((both, 2000), (east, 1000)):
        network = feeder.network
        volts = network.voltages[network.phase_nodes(feeder.substation)]
        assert np.vdot(network.feed @ network.voltages, volts).real / 1000 == pytest.approx(
            kilowatts, rel=0.005
        )


def test_a_substation_that_cannot_work_says_what_would(load):
    with pytest.raises(pb.InputError, match="Did you mean head"):
        load(substation="heads")
    with pytest.raises(pb.InputError, match="nearer the source"):
        load(substation="fork")


def test_a_split_phase_secondary_is_left_out_unless_asked_for(load):
    default, everything = load(SPLIT_PHASE), load(SPLIT_PHASE, secondaries=True)
    assert (default.lines, default.candidates) == (("main",), ("fork",))
    assert default.left_out["line.triplex"] == "low-voltage secondary"
    assert (everything.lines, everything.candidates) == (("main", "triplex"), ("fork", "drop", "house"))
    assert default.network.base_volts[default.network.phase_nodes("house")[0]] == 120


def test_a_low_voltage_feeder_and_a_secondary_network_are_kept(load):
    def service(primary, low):
        return f"new transformer.{low} buses=[{primary} {low}] conns=[delta wye] kvs=[12.47 0.4]\n"

    street = line("street", "a", "b", "length=0.1")
    alone = load(service("grid", "a") + street, head="new circuit.toy basekv=12.47 bus1=grid\n")
    assert (alone.substation, alone.lines) == ("a", ("street",))
    radial = line("spur", "fork", "tip") + service("fork", "a") + street
    assert "street" not in load(radial).lines
    assert "street" in load(radial + service("tip", "b")).lines


def test_the_unloaded_admittance_is_that_of_the_circuit_without_loads(load):
    bank = "new capacitor.bank bus1=fork kv=12.47 kvar=300\n"
    loaded = load(bank + "new load.a bus1=fork kv=12.47 kw=900\nnew pvsystem.b bus1=fork kv=12.47").network
    bare = load(bank).network.admittance
    assert abs(loaded.unloaded_admittance - bare).max() < 1e-12 < 1e-3 < abs(loaded.admittance - bare).max()


@pytest.mark.parametrize("cut", ["disable line.spur", "open line.spur 1"])
def test_a_delta_load_stranded_on_a_dead_part_does_not_stop_the_power_flow(load, cut):
    feeder = load(
        "new line.spur bus1=fork bus2=island linecode=wire length=1 units=km\n"
        f"new load.stranded phases=1 bus1=island.1.2 conn=delta kv=12.47 kw=100\n{cut}\n"
    )
    assert feeder.lines == ("main",)
    volts = pb.simulate(feeder, [pb.Fault("main", "AG", r_fault=1e9)]).voltages("fork")
    assert abs(volts) == pytest.approx(7199.6, rel=1e-4)


def test_a_line_or_bus_that_was_left_out_is_refused_with_the_reason(load):
    feeder = load("new line.tie bus1=fork bus2=stub switch=yes\n")
    with pytest.raises(pb.InputError, match=r"Line tie cannot be faulted: .*switch"):
        feeder.line("tie")
    with pytest.raises(pb.InputError, match="Bus stub cannot hold a PMU"):
        feeder.site("stub")


def test_a_recloser_on_a_switch_is_pointed_to_the_line_that_follows(load):
    feeder = load(
        "new line.tie bus1=stub bus2=fork switch=yes\n"
        "new line.onward bus1=stub bus2=far linecode=wire length=1 units=km\n"
    )
    with pytest.raises(pb.InputError, match=r"is on a switch.*adjoins it: recloser@onward\.$"):
        Layout.of(feeder, ["recloser@tie"])
