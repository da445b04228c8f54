"""What is live, and at which nominal voltage, across each kind of element."""

import pytest

import pmubench as pb
from pmubench.feeder.topology import loop_count

PRIMARY = 12470 / 3**0.5


def line(name, bus1, bus2, phases=3):
    return f"new line.{name} phases={phases} bus1={bus1} bus2={bus2} r1=0.2 x1=0.4 length=1 units=km\n"


def tail(kv, connection="wye"):
    return line("tail", "out", "end") + f"new load.town bus1=end kv={kv} kw=600 conn={connection}\n"


def each_phase(text):
    return "".join(text.replace("#", str(phase)) + "\n" for phase in (1, 2, 3))


def autotransformers(series_kv, jumper="reactor"):
    """One can a phase, whose second winding lies in series between its nodes 1 and 2."""
    impedance = "r=1e-4 x=1e-4" if jumper == "reactor" else "switch=yes"
    return each_phase(
        f"new {jumper}.in# phases=1 bus1=fork.# bus2=can#.1 {impedance}\n"
        f"new transformer.can# phases=1 buses=[can#.1.0 can#.2.1] kvs=[7.2 {series_kv}] kvas=[900 900]\n"
        f"new {jumper}.out# phases=1 bus1=can#.2 bus2=out.# {impedance}"
    )


def bank(windings, kvs):
    return "".join(
        f"new transformer.t{n} phases=1 buses=[{buses}] kvs=[{kvs}] kvas=[2000 2000] xhl=1\n"
        for n, buses in enumerate(windings)
    )


# What lies between the buses fork and out, and the nominal kV between phases beyond it.
BETWEEN = {
    "series reactor": ("new reactor.r bus1=fork bus2=out r=0.1 x=1\n", 12.47),
    "series capacitor": ("new capacitor.c bus1=fork bus2=out cuf=3000\n", 12.47),
    "regulator of three cans": (autotransformers(0.36), 12.47),
    "cans wired by switches": (autotransformers(0.36, "line"), 12.47),
    "cans that double the voltage": (autotransformers(7.2), 24.94),
    "series winding on a bus of its own": (
        each_phase(
            "new transformer.t# phases=1 buses=[fork.# coil#.2.1] kvs=[7.2 0.36] kvas=[900 900] xhl=1\n"
            "new reactor.in# phases=1 bus1=fork.# bus2=coil#.1 r=1e-4 x=1e-4\n"
            "new reactor.out# phases=1 bus1=coil#.2 bus2=out.# r=1e-4 x=1e-4"
        ),
        12.47,
    ),
    "AutoTrans": ("new autotrans.a buses=[fork out] kvs=[12.47 4.16] kvas=[5000 5000] xhx=3\n", 4.16),
    "AutoTrans that steps up": ("new autotrans.a buses=[out fork] kvs=[22 12.47] kvas=[5000 5000]\n", 22),
    "one-phase AutoTrans": (
        each_phase("new autotrans.a# phases=1 buses=[fork.# out.#] kvs=[7.2 2.4] kvas=[900 900] xhx=2"),
        4.157,
    ),
    "delta secondary": ("new transformer.t buses=[fork out] conns=[wye delta] kvs=[12.47 4.8] xhl=1\n", 4.8),
    "open delta": (bank(["fork.1.2 out.1.2", "fork.3.2 out.3.2"], "12.47 4.8"), 4.8),
    "open wye": (bank(["fork.1.0 out.1.2", "fork.2.0 out.2.3"], "7.2 4.8"), 4.8),
    "shared neutral": (
        "new transformer.t buses=[fork.1.2.3.4 out.1.2.3.4] kvs=[12.47 4.16] xhl=1\n"
        "new reactor.bond phases=1 bus1=fork.4 bus2=out.4 r=0.01 x=0\n"
        "new reactor.earth phases=1 bus1=fork.4 r=1 x=0\n",
        4.16,
    ),
    "nodes 4 to 6": (line("east", "fork", "pole.4.5.6") + line("west", "pole.4.5.6", "out"), 12.47),
}


@pytest.mark.parametrize(("between", "kv"), BETWEEN.values(), ids=BETWEEN)
def test_the_line_beyond_an_element_is_live_at_its_own_voltage(load, between, kv):
    feeder = load(between + tail(kv, "delta"))
    assert {line.conductors for line in feeder.line_models.values()} == {"ABC"}
    assert (feeder.lines[0], feeder.lines[-1], loop_count(feeder)) == ("main", "tail", 0)
    assert feeder.network.bus_volts["end"] == pytest.approx(kv * 1000 / 3**0.5, rel=1e-3)
    assert not feeder.notes
    assert not [bus for bus in feeder.candidates if bus.startswith("can")]


def test_a_single_wire_behind_an_isolating_transformer_has_its_windings_voltage(load):
    feeder = load(
        bank(["fork.1.2 out.1.2"], "12.47 19.1")
        + "new reactor.stake phases=1 bus1=out.2 r=0.5 x=0\n"
        + line("swer", "out.1", "farm.1", 1)
    )
    assert (feeder.line("swer").conductors, feeder.network.bus_volts["farm"]) == ("A", 19_100)


OPEN_PHASE = line("blown", "fork", "a") + "open line.blown 1 2\n" + line("after", "a", "b")


@pytest.mark.parametrize(
    "holding_it_up",
    [
        "edit line.after c1=300 c0=100",
        "new capacitor.c bus1=b conn=delta kv=12.47 kvar=30",
        "new load.motor bus1=b conn=delta kv=12.47 kw=30",
        "new transformer.t buses=[b low] conns=[delta wye] kvs=[12.47 0.4] %imag=2",
    ],
)
def test_an_opened_phase_is_dead_though_it_shows_a_voltage(load, holding_it_up):
    feeder = load(f"{OPEN_PHASE}{holding_it_up}\n{line('spur', 'b.2', 'c.2', 1)}")
    assert abs(feeder.network.voltages[feeder.network.phase_nodes("b")[1]]) > 0.1 * PRIMARY
    assert feeder.line("after").conductors == "ANC"
    assert feeder.left_out["line.spur"] == "has a voltage, but no path to a voltage source"


def test_a_dead_phase_stays_dead_through_a_transformer(load):
    feeder = load(OPEN_PHASE + "new transformer.t buses=[b out] kvs=[12.47 4.16]\n" + tail(4.16))
    assert (feeder.line("after").conductors, feeder.line("tail").conductors) == ("ANC", "ANC")


@pytest.mark.parametrize(
    ("supply", "reason"),
    [
        ("new generator.g bus1=out kv=12.47 kw=600", "not connected to a source"),
        ("new isource.i bus1=out amps=28", "has a voltage, but no path to a voltage source"),
        ("new vsource.other bus1=out basekv=12.47", "not downstream of the substation"),
    ],
)
def test_an_island_is_left_out_for_a_true_reason(load, supply, reason):
    feeder = load(f"{supply}\n{tail(12.47)}")
    assert (feeder.lines, feeder.left_out["line.tail"]) == (("main",), reason)


def test_a_second_source_on_the_feeder_leaves_every_line_in(load):
    feeder = load(line("on", "fork", "out") + tail(12.47) + "new vsource.far bus1=end basekv=12.47")
    assert (feeder.substation, feeder.lines) == ("head", ("main", "on", "tail"))


def test_three_one_phase_sources_make_one_supply(load):
    head = "new circuit.toy phases=1 basekv=7.2 bus1=head.1\n" + line("main", "head", "fork")
    others = "new vsource.b phases=1 basekv=7.2 bus1=head.2 angle=-120\n"
    others += "new vsource.c phases=1 basekv=7.2 bus1=head.3 angle=120\n"
    feeder = load(others + BETWEEN["open delta"][0] + tail(4.8, "delta"), head=head)
    assert feeder.line("tail").conductors == "ABC"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "new vsource.second bus1=head.4.5.6 basekv=12.47\n" + line("side", "head.4.5.6", "out"),
            "nodes 4, 5, 6",
        ),
        ("new isource.converter bus1=out bus2=fork amps=28\n", "kW is drawn at buses .* most of it at end"),
    ],
)
def test_load_that_the_kept_lines_do_not_account_for_is_refused(load, text, message):
    with pytest.raises(pb.InputError, match=message):
        load(text + tail(12.47))
