"""A base case that is dead, collapsed or tripped is refused for its real cause, and can still be examined."""

import pytest

import pmubench as pb
from pmubench.feeder.loading import examine_feeder
from pmubench.feeder.opendss.engine import compiled, settle
from pmubench.feeder.topology import loop_count

SPUR = """\
new line.spur bus1=fork bus2=tip linecode=wire length=1 units=km
new load.town bus1=tip kv=12.47 kw=900 pf=1
"""
REGULATOR = """\
new transformer.boost buses=[tip out] kvs=[12.47 12.47] kvas=[5000 5000] xhl=0.1 taps=[1 1.02]
new line.onward bus1=out bus2=end linecode=wire length=1 units=km
"""


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("line.spur.length=3000", r"collapsed: bus tip is at 0\.1.. pu\. .*lengths may be in other units"),
        ("load.town.kw=900000", "collapsed: bus tip .* loads may be in watts"),
        (
            "new line.far phases=1 bus1=tip.3 bus2=farm.3 r1=300 x1=300 r0=300 x0=300\n"
            "new load.farm phases=1 bus1=farm.3 kv=7.2 kw=400",
            "collapsed: bus farm",
        ),
        (REGULATOR + "transformer.boost.kvs=[34.5 13.8]", "low even with no load.* kV"),
        ("vsource.source.basekv=115", "100% of the load .* town is rated 12.47 kV, .* tip gives it 115 kV"),
        ("load.town.kv=115", "town is rated 115 kV, and bus tip gives it 12.47 kV"),
        (
            REGULATOR + "transformer.boost.kvs=[4.16 0.48]\nload.town.bus1=end kv=0.48 kw=1",
            "town is rated 0.48 kV, and bus end gives it 1.4",
        ),
        ("set defaultbasefrequency=50", "source at bus head is at 60 Hz and the solution at 50 Hz"),
        ("vsource.source.frequency=50", "source at bus head is at 50 Hz and the solution at 60 Hz"),
        ("vsource.source.pu=0", "source at bus head is set to 0 pu"),
        ("new fuse.f7 line.spur", r"fuse f7 \(no rating given\) blows in the base case"),
        ("new fuse.f7 line.spur ratedcurrent=6", r"fuse f7 \(ratedcurrent=6\) blows"),
        ("new fuse.f7 line.spur\nsolve\nset voltagebases=[12.47]\ncalcv", "fuse f7 .* blows"),
        ("new recloser.r1 line.main", r"recloser r1 \(no rating given\) trips .* opens line.main"),
        ("new relay.k1 line.main phasecurve=very_inv phasetrip=5", r"relay k1 \(phasetrip=5\) trips"),
    ],
)
def test_an_unsound_base_case_is_refused_for_its_cause(write, text, cause):
    master = write(SPUR + text)
    assert examine_feeder(master)[0].lines[:2] == ("main", "spur")
    with pytest.raises(pb.InputError, match=cause):
        pb.load_feeder(master)


@pytest.mark.parametrize("holding", ["open line.tie 1", "new swtcontrol.s switchedobj=line.tie action=open"])
def test_a_device_on_a_tie_that_the_file_opens_has_not_tripped(load, holding):
    tie = "new line.tie bus1=tip bus2=head switch=yes\nnew recloser.r line.tie phasetrip=9000\n"
    assert load(SPUR + tie + holding).switches == {"tie": False}


def test_a_fuse_that_holds_in_the_base_case_does_not_blow_at_a_higher_load(load):
    with compiled(load(SPUR + "new fuse.f7 line.spur ratedcurrent=25").script) as dss:
        dss.Text.Command("set loadmult=3")
        settle(dss)
        assert -dss.Circuit.TotalPower()[0] == pytest.approx(2700, rel=0.02)


def test_a_line_across_a_regulator_is_noted_and_makes_a_loop(load):
    across = "new line.across bus1=tip bus2=out linecode=wire length=30 units=m\n"
    shorted, sound = load(SPUR + REGULATOR + across), load(SPUR + REGULATOR + across, open="across")
    assert "The line across shorts the regulator boost" in shorted.notes[0]
    assert (loop_count(shorted), loop_count(sound), sound.notes) == (1, 0, ())


@pytest.mark.parametrize(
    ("text", "noted"),
    [
        ("load.town.kv=7.2", ["100% of the load"]),
        ("new load.farm phases=1 bus1=tip.1 kv=12.47 kw=2700 pf=1", ["75% of the load"]),
        ("new load.shop bus1=tip kv=115 kw=100 pf=1", ["10% of the load"]),
        ("new load.farm phases=1 bus1=tip.1 kv=7.2 kw=900", []),
        ("new load.farm phases=1 bus1=tip.1.2 kv=12.47 kw=900", []),
    ],
)
def test_a_common_slip_in_kv_or_a_few_misrated_loads_are_only_noted(load, text, noted):
    assert [note.partition(" is rated")[0] for note in load(SPUR + text).notes] == noted
