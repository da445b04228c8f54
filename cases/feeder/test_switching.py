"""Opening and closing switches without editing the files, and the devices that protect each line."""

import json

import h5py
import numpy as np
import pytest

import pmubench as pb
from pmubench.feeder import ProtectiveDevice, switched
from pmubench.feeder.feeder_file import read_feeder, write_feeder
from pmubench.feeder.opendss.engine import compiled, settle
from pmubench.feeder.topology import upstream_bus, upstream_protection

# Two branches from the fork. The tie joins their far ends.
BRANCHES = """\
new line.west bus1=fork bus2=w linecode=wire length=1 units=km
new line.sectionaliser bus1=fork bus2=e1 switch=yes
new line.east bus1=e1 bus2=e2 linecode=wire length=3 units=km
new load.e bus1=e1 kv=12.47 kw=900
"""
TIE = "new line.tie bus1=w bus2=e2 switch=yes\n"
HELD_OPEN = {
    "open": TIE + "open line.tie 2",
    "one conductor": TIE + "open line.tie 1 2",
    "disabled": TIE + "~ enabled=no",
    "control's state": TIE + "new swtcontrol.s switchedobj=line.tie state=open lock=yes",
    "control's action": TIE + "new swtcontrol.s switchedobj=line.tie action=open",
    "recloser": TIE + "new recloser.s line.tie phasetrip=900 state=open",
    "frozen controls": TIE + "new recloser.s line.tie phasetrip=900\nopen line.tie 1\nset controlmode=off",
    "empty bus": TIE.replace("e2", "E2_OPEN"),
}


def volts_at(feeder, bus):
    return feeder.network.voltages[feeder.network.phase_nodes(bus)]


@pytest.mark.parametrize("tie", HELD_OPEN.values(), ids=HELD_OPEN)
def test_a_tie_closes_however_the_file_holds_it_open(load, tie):
    edited = load(BRANCHES + TIE + "open line.sectionaliser 1")
    normal = load(BRANCHES + tie)
    moved = load(BRANCHES + tie, open=["Sectionaliser"], close=["LINE.tie"])
    assert normal.switches == {"sectionaliser": True, "tie": False}
    assert moved.switches == {"sectionaliser": False, "tie": True}
    assert (normal.ties, moved.ties) == ({"tie": ("w", "e2")}, {"sectionaliser": ("fork", "e1")})
    assert (moved.opened, moved.closed, moved.digest != normal.digest) == (("sectionaliser",), ("tie",), True)
    assert upstream_bus(moved, moved.line("east")) == "e2"
    assert volts_at(moved, "e1") == pytest.approx(volts_at(edited, "e1"), rel=1e-8)
    with compiled(moved.script) as dss:
        settle(dss)
        assert np.array(dss.Circuit.YNodeVArray()).view(complex) == pytest.approx(moved.network.voltages)


@pytest.mark.parametrize("name", ["r1", "Recloser.R1", "swtcontrol.s", "line.sectionaliser"])
def test_a_switch_is_named_by_its_line_or_by_what_operates_it(load, name):
    devices = "new recloser.r1 line.sectionaliser phasetrip=900\n"
    devices += "new swtcontrol.s switchedobj=line.sectionaliser action=close"
    feeder = load(BRANCHES + devices, open=name)
    assert (feeder.opened, feeder.lines) == (("sectionaliser",), ("main", "west"))
    assert feeder.digest == load(BRANCHES + devices, open=["sectionaliser"] * 2).digest


def test_ieee_123s_tie_moves_a_branch():
    feeder = pb.load_feeder("ieee123", open=["sw5"], close=["sw7"])
    assert feeder.lines == pb.load_feeder("ieee123").lines
    assert (("151", "300") in feeder.links, ("97", "197") in feeder.links) == (True, False)
    assert [name for name, closed in feeder.switches.items() if not closed] == ["sw5", "sw8"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TIE, {"open": "tye"}, "Unknown switch or line 'tye'. Did you mean tie"),
        (TIE, {"open": "tie 1\nnew line.more bus1=w bus2=x"}, "Unknown switch or line"),
        (TIE, {"open": "tie", "close": "line.tie"}, "both opened and closed"),
        (TIE + "new fuse.tie line.west ratedcurrent=99", {"open": "tie"}, "could be line.tie or line.west"),
        (TIE.replace("e2", "stub"), {"close": "tie"}, "would change nothing.* bus stub has nothing else"),
        (TIE.replace("e2", "e2_open.1.2.4"), {"close": "tie"}, "bus e2, which has no node 4"),
    ],
)
def test_switching_that_cannot_be_done_says_why(load, text, options, message):
    with pytest.raises(pb.InputError, match=message):
        load(BRANCHES + text, **options)


def test_a_name_with_a_space_and_brackets_is_one_name(load):
    feeder = load(BRANCHES + 'new "line.tap (3)" bus1=w bus2=x linecode=wire', open="Tap (3)")
    assert feeder.left_out["line.tap (3)"] == "open"


PROTECTED = (
    BRANCHES
    + """\
new line.tie bus1=w bus2=e2 switch=yes enabled=no
new line.link_a phases=1 bus1=w.1 bus2=x.1 switch=yes
new line.link_b phases=1 bus1=w.2 bus2=x.2 switch=yes
new line.lateral phases=1 bus1=x.2 bus2=y.2 length=0.1
new recloser.r1 line.sectionaliser phasetrip=900
new relay.far_end line.west 2 phasetrip=900
new fuse.a line.link_a ratedcurrent=40
new fuse.b line.link_b ratedcurrent=40 enabled=no
"""
)


def test_each_line_has_the_nearest_device_on_its_way_to_the_source(load):
    def protectors(feeder):
        return {line: getattr(upstream_protection(feeder, line), "name", None) for line in feeder.lines}

    feeder = load(PROTECTED)
    assert ProtectiveDevice("relay", "far_end", "west", ("w", "fork"), "ABC") in feeder.protection
    assert protectors(feeder) == {"main": None, "west": None, "east": "r1", "lateral": "b"}
    assert protectors(load(PROTECTED, open="r1", close="tie"))["east"] == "far_end"


def test_the_stations_breaker_protects_the_first_line(load):
    breaker = "edit vsource.source bus1=yard\nnew line.breaker bus1=yard bus2=head switch=yes\n"
    feeder = load(breaker + "new relay.k1 line.breaker phasetrip=900")
    assert (feeder.substation, upstream_protection(feeder, "main").name) == ("head", "k1")


def test_the_state_is_stored_and_a_file_without_it_still_reads(load, tmp_path):
    feeder = load(PROTECTED, open="r1", close="tie")
    fields = ("secondaries", "opened", "closed", "switches", "protection")
    with h5py.File(tmp_path / "feeder.h5", "w") as file:
        write_feeder(file, feeder)
        assert all(getattr(read_feeder(file), name) == getattr(feeder, name) for name in fields)
        description = json.loads(file.pop("description")[()].tobytes())
        older = json.dumps({key: value for key, value in description.items() if key not in fields})
        file["description"] = np.frombuffer(older.encode(), np.uint8)
        assert not any(getattr(read_feeder(file), name) for name in fields)


def test_a_loaded_feeder_is_switched_as_its_files_would_be(load):
    text = BRANCHES + HELD_OPEN["disabled"]
    normal, from_files = load(text), load(text, open="sectionaliser", close="tie")
    moved = switched(normal, open="sectionaliser", close="tie")
    assert (moved.script, moved.opened, moved.closed) == (from_files.script, ("sectionaliser",), ("tie",))
    assert moved.digest != normal.digest
    assert switched(moved, open="tie", close="sectionaliser").switches == normal.switches


def test_one_entry_may_name_several_switches(load):
    assert load(BRANCHES + TIE, open=["tie, line.sectionaliser"]).opened == ("sectionaliser", "tie")
