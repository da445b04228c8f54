"""Feeder files as people publish them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pmubench as pb
from pmubench.feeder.opendss.engine import compiled, settle
from pmubench.storage import cache_folder

SPUR = "new line.spur bus1=fork bus2=tip linecode=wire length=1 units=km\n"
HOME = "new load.home bus1=fork kv=12.47 kw=200 pf=1"
REGULATOR = """\
new transformer.boost phases=3 buses=[fork tip] kvs=[12.47 12.47] kvas=[9000 9000] xhl=0.01
new regcontrol.boost transformer=boost winding=2 vreg=126 band=1 ptratio=60 maxtapchange=1
"""
HUNTING = """\
new capacitor.bank bus1=fork kv=12.47 kvar=3000
new capcontrol.bank capacitor=bank element=line.main terminal=2 type=voltage ptratio=60 on=121
~ off=122 deadtime=0
"""


def per_unit(feeder, bus):
    nodes = feeder.network.phase_nodes(bus)
    return abs(feeder.network.voltages[nodes]) / feeder.network.base_volts[nodes] * (nodes >= 0)


@pytest.mark.parametrize(
    "command",
    [
        r"redirect more parts\spur.dss",
        r'redirect "more parts\spur.dss"',
        "redirect (MORE PARTS/Spur.DSS)",
        r"redir '.\more parts\spur'",
        r'compile "C:\Users\ana\models\more parts\spur.dss"',
        r'redirect "\\office\share\more parts\spur.dss"',
        'cd "more parts"\nredirect spur.dss',
        'var @where="more parts/spur.dss"\nredirect @where',
    ],
)
def test_a_redirect_finds_its_file_as_on_windows(load, command):
    here = Path.cwd()
    assert load(command, {"more parts/spur.dss": SPUR}).lines == ("main", "spur")
    assert Path.cwd() == here


def test_compile_stays_in_its_folder_and_redirect_comes_back(load):
    files = {"a/empty.dss": "", "a/next.dss": SPUR, "next.dss": SPUR.replace("spur", "other")}
    assert load("compile a/empty.dss\nredirect next.dss", files).lines[1] == "spur"
    assert load("redirect a/empty.dss\nredirect next.dss", files).lines[1] == "other"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_accented_names_survive_any_encoding(load, encoding):
    assert load(SPUR.replace("tip", "Estação"), encoding=encoding).buses[-1] == "estação"


@pytest.mark.parametrize(
    "text",
    [
        "NEW LINE.SPUR Fork TIP wire 1 units=KM",
        "n object=line.spur bus1 = fork, bus2 = tip, linec=wire, len=(4 4 /), un=km ! note",
        "new line.spur bus1=fork\r\n~ bus2=tip // note\rmore linecode=wire\n~length=1000 units=m\x00\n\x1a",
        "/* new line.not bus1=a bus2=b\nnonsense */\n" + SPUR,
        SPUR.replace("length=1", "length=7") + "line.spur.length=1",
        SPUR.replace("length=1", "length=7") + "select line.spur\nlength=1",
        SPUR.replace("length=1", "length=7") + "batchedit line.^sp length=1",
        "var @far=tip @km=0.5\nnew line.spur bus1=fork bus2=@far.1.2.3 linecode=wire length=(@km 2 *)",
        "new line.spur bus1=fork bus2=tip linecode=wire length=3280.839895 units=ft",
        "new line.spur bus1=fork bus2=tip linecode=wire length=1",
        "new line.spur bus1=fork bus2=tip length=1 units=km\n~ r1=0.2 x1=0.4 r0=0.6 x0=1.2",
    ],
)
def test_every_spelling_of_a_line_gives_the_same_line(load, text):
    line = load(text).line("spur")
    assert (line.bus1, line.bus2, line.metres) == ("fork", "tip", pytest.approx(1000))
    assert line.impedance[0, 0] == pytest.approx((2 * (0.2 + 0.4j) + 0.6 + 1.2j) / 3, rel=1e-6)


def test_mixed_length_units_give_the_fault_current_of_ohms_law(load):
    feeder = load("new line.spur bus1=fork bus2=tip linecode=wire length=6561.68 units=ft")
    amperes = pb.simulate(feeder, [pb.Fault("spur", "ABC", position=0.5, r_fault=1.0)]).substation_currents()
    ohms = 0.2 + 0.8j + 3 * (0.2 + 0.4j) + 1
    assert abs(amperes[0, 1]) == pytest.approx([12470 / 3**0.5 / abs(ohms)] * 3, rel=1e-5)


def test_a_line_with_no_unit_anywhere_has_no_metres(load):
    assert load("new line.spur bus1=fork bus2=tip r1=1 x1=1 length=2").line("spur").metres is None


def test_a_file_that_never_solves_and_sets_no_bases_is_at_one_per_unit(load):
    feeder = load()
    assert feeder.buses == ("head", "fork")
    assert abs(feeder.network.voltages) == pytest.approx([7199.56] * 6, rel=1e-5)
    assert per_unit(feeder, "fork") == pytest.approx([1] * 3)


def test_fifty_hertz_does_not_leak_into_the_next_feeder(load):
    toy = "new circuit.toy bus1=head\nnew line.main bus1=head bus2=fork"
    european = load(toy, head="set defaultbasefrequency=50\nclear\n")
    with compiled(european.script):
        pass
    american = load(toy, head="")
    with compiled(american.script) as dss:
        assert (european.frequency, american.frequency, dss.Solution.Frequency()) == (50, 60, 60)


def test_regulators_settle_though_the_file_allows_too_few_rounds(load):
    assert per_unit(load(REGULATOR + "set maxcontroliter=2\nsolve"), "tip") == pytest.approx(
        [1.05] * 3, abs=0.005
    )


def test_controls_that_the_file_turns_off_keep_the_state_it_gave_them(load):
    fixed = load(REGULATOR + "transformer.boost.taps=[1 1.02]\nset controlmode=off\nsolve")
    solved_first = load(REGULATOR + "solve\nset controlmode=off\nsolve")
    assert per_unit(fixed, "tip")[0] == pytest.approx(1.02, abs=1e-4)
    assert per_unit(solved_first, "tip")[0] == pytest.approx(1.05, abs=0.005)


@pytest.mark.parametrize(
    "study",
    [
        "new fault.mine bus1=fork phases=3\n~ r=0.1\nsolve\ndisable fault.mine\nenable fault.mine",
        "new monitor.m line.main 1\nnew energymeter.e line.main 1\nsolve mode=yearly number=8760",
        "solve mode=faultstudy\nshow faults",
        "set mode=daily hour=3 loadmodel=admittance\nsolve\nsolve mode=harmonics\nset frequency=300",
    ],
)
def test_the_users_own_studies_leave_the_snapshot_alone(load, study):
    circuit = f"new loadshape.half npts=1 mult=[0.5]\n{HOME} daily=half\n"
    assert np.array_equal(load(circuit + study).network.voltages, load(circuit).network.voltages)


RAMP = np.arange(1, 25) / 32
DAYS = "\n".join(map(str, np.concatenate([RAMP * 0.5, RAMP * 1.5])))


@pytest.mark.parametrize(
    ("shape", "content"),
    [
        (f"npts=24 interval=1 mult={RAMP.tolist()}", ""),
        ("npts=96 minterval=15 mult=(file=Day.CSV)", "\n".join(map(str, RAMP.repeat(4)))),
        ("npts=8760 interval=1 csvfile=day.csv", DAYS),
        ("npts=24 mult=(file=day.csv, col=2, header=yes)", "h,p\n" + "\n".join(f"0,{p}" for p in RAMP)),
        ("npts=24 mult=(file=day.csv col=2)", "\n".join(f"0;{p}".replace(".", ",") for p in RAMP)),
        ("npts=24 interval=0 csvfile=day.csv", "\n".join(f"{h + 1},{p}" for h, p in enumerate(RAMP))),
        ("npts=24 mult=(sng=day.csv)", RAMP.astype("<f4").tobytes()),
        ("npts=24 dblfile=day.csv", RAMP.tobytes()),
    ],
    ids=["inline", "15 minutes", "two days", "column", "decimal comma", "uneven", "single", "double"],
)
def test_a_load_shape_becomes_24_hourly_multiples(load, shape, content):
    feeder = load(f"new loadshape.day {shape}\n{HOME} yearly=day", {"day.csv": content})
    assert feeder.profiles == {"load.home": pytest.approx(tuple(RAMP))}
    assert "day.csv" not in feeder.script


@pytest.mark.parametrize("in_kilowatts", [False, True])
def test_long_shapes_leave_the_script_only_if_the_snapshot_is_unchanged(load, in_kilowatts):
    year = "\n".join(map(str, np.tile(RAMP * 400, 365)))
    shape = f"new loadshape.year npts=8760 csvfile=year.csv useactual={in_kilowatts}"
    feeder = load(f"{shape}\n{HOME} yearly=year", {"year.csv": year})
    with compiled(feeder.script) as dss:
        settle(dss)
        kilowatts = -dss.Circuit.TotalPower()[0]
    assert kilowatts == pytest.approx(300 if in_kilowatts else 200, rel=0.01)
    assert feeder.profiles["load.home"] == pytest.approx(tuple(RAMP * 400 / (300 if in_kilowatts else 1)))
    assert (len(feeder.script) < 1000) != in_kilowatts


def test_coordinates_are_read_and_their_absence_is_only_noted(load):
    feeder = load("buscoords XY.csv\nsetbusxy fork y=4 x=3", {"xy.csv": "bus,x,y\nHEAD, 1, 2\nnowhere,0,0"})
    assert feeder.coordinates == {"head": (1, 2), "fork": (3, 4)}
    assert "lost.csv" in load("buscoords lost.csv").notes[0]


@pytest.mark.parametrize(
    "row",
    [
        '"pole 7",1.5,2',
        "'Pole 7' 1.5 2",
        "[pole 7], 1.5, 2",
        "pole 7,1.5,2",
        "pole 7;1,5;2",
        '"pole 7";"1,5";"2"',
    ],
)
def test_a_bus_with_a_space_in_its_name_keeps_its_coordinates(load, row):
    spur = 'new line.spur bus1=fork bus2="pole 7" linecode=wire\nbuscoords xy.csv'
    feeder = load(spur, {"xy.csv": f"head 3, 4\n{row}"})
    assert (feeder.coordinates, feeder.notes) == ({"head": (3, 4), "pole 7": (1.5, 2)}, ())


def test_a_row_of_coordinates_that_cannot_be_read_is_noted(load):
    (note,) = load("buscoords xy.csv", {"xy.csv": "bus,x,y\nhead,1,2\nfork,3"}).notes
    assert "the first is line 3" in note


def test_allowed_duplicates_stay_two_lines(load):
    assert load(f"set allowduplicates=yes\n{SPUR}{SPUR}").lines == ("main", "spur", "spur_copy2")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("new line.spur bus1=fork bus2=tip linecode=copper", r'toy.dss, line 5: .*"copper" not found'),
        (
            "\nnew loadshape.day npts=24 mult=(file=lost.csv)",
            "toy.dss, line 6: Cannot find the file lost.csv",
        ),
        ("redirect part.dss", "part.dss, line 2: Unknown line property 'lenght'. Did you mean length"),
        ("new loadshape.day npts=2 csvfile=part.dss", "toy.dss, line 5: part.dss, line 2 needs a number"),
        ("new wire.spur", "line 5: Unknown class 'wire'"),
        ("frobnicate", "line 5: Unknown command"),
        ("set loadmlt=2", "line 5: Unknown option 'loadmlt'. Did you mean loadmult"),
        ("new line.main bus1=fork bus2=tip", "line 5: .*Duplicate"),
        ("new line.spur bus1=fork bus2=tip length=-1", "line 5: .*above zero"),
        ("new line.spur bus1=fork bus2=tip length=0", "line 5: .*spur"),
        ("new line.spur bus1=fork bus2=tip r1=0 x1=0 r0=0 x0=0\nnew load.a bus1=tip", "line 5: .*spur"),
        ("new load.a bus1=@where", "line 5: The variable @where is not set"),
        ("clear", "defines no circuit"),
        ("line.main.switch=yes", "no line in service"),
        (HUNTING, "controls are still moving"),
        ("new load.vast bus1=fork kv=12.47 kw=90000 vminpu=0.001 vlowpu=0.0001", "does not converge"),
    ],
)
def test_an_error_says_where_and_why(load, text, message):
    with pytest.raises(pb.InputError, match=message):
        load(text, {"part.dss": "! part\nnew line.spur lenght=1"})


def test_an_unknown_feeder_says_what_would_work(write):
    with pytest.raises(pb.InputError, match="Did you mean ieee34"):
        pb.load_feeder("ieee-34")
    with pytest.raises(pb.InputError, match=r"Did you mean .*toy\.dss"):
        pb.load_feeder(write().parent)


def test_the_digest_follows_the_circuit_and_not_its_comments(load):
    first = load("redirect spur.dss", {"spur.dss": SPUR})
    assert load("redirect spur.dss", {"spur.dss": "! a note\n" + SPUR.upper()}).digest == first.digest
    longer = load("redirect spur.dss", {"spur.dss": SPUR.replace("length=1", "length=3")})
    assert (longer.digest != first.digest, longer.line("spur").metres) == (True, 3000)
    assert load("redirect spur.dss", substation="fork").digest != longer.digest


def test_a_damaged_cache_entry_is_rebuilt(load):
    first = load(HOME)
    (entry,) = cache_folder().glob("feeders/*/*.entry")
    whole = entry.read_bytes()
    entry.write_bytes(whole[: len(whole) // 2])
    assert np.array_equal(load(HOME).network.voltages, first.network.voltages)
    assert [file.stat().st_size for file in entry.parent.glob("*.entry")] == [len(whole)]


def test_a_second_load_needs_no_opendss():
    pb.load_feeder("ieee34")
    check = "import sys, pmubench; pmubench.load_feeder('ieee34'); sys.exit('opendssdirect' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize(("pattern", "changed"), [(r"^\D+$", "main"), (r"^L\d$", "l7"), (r"^[A-Z]\S$", "l7")])
def test_a_batchedit_pattern_keeps_its_meaning(load, pattern, changed):
    feeder = load(SPUR.replace("spur", "L7") + f'batchedit "line.{pattern}" length=9')
    assert [name for name in feeder.lines if feeder.line(name).metres == 9000] == [changed]


def test_a_count_may_be_calculated_and_its_limit_still_holds(load):
    assert load("new line.spur bus1=fork bus2=tip phases=(1 1 +)").line("spur").conductors == "AB"
    with pytest.raises(pb.InputError, match="phases must be a whole number from 1 to 32"):
        load("new line.spur bus1=fork bus2=tip phases=(1000 sqr)")


@pytest.mark.parametrize(
    ("text", "skipped"),
    [
        (
            "new recloser.r line.main PhFastCurve=A PhFastPickup=400 State=[closed, closed, closed]",
            "phfastcurve",
        ),
        ("new fuse.f line.main CurveMultiplier=65\nsolve\ncalcv", "curvemultiplier"),
        ("new relay.k line.main phasecurve=none", "phasecurve"),
        ("line.main.HeightOffset=0 EpsRMedium=1", "heightoffset"),
        ("set AllowForms=no loadmult=1", "allowforms"),
    ],
)
def test_what_only_the_newer_engine_knows_is_skipped_if_it_changes_nothing(load, text, skipped):
    feeder = load(f"{HOME}\n{text}")
    assert skipped in feeder.notes[0]
    assert feeder.network.voltages == pytest.approx(load(HOME).network.voltages, rel=1e-8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "new WindGen.w bus1=fork kw=900",
            "line 5: .*a wind turbine of EPRI's newer OpenDSS.* as a Generator",
        ),
        ("line.main.HeightOffset=2", "line 5: heightoffset=2 sets a change in the wires' height"),
        ("new recloser.r line.main state=[open closed closed]", "differs between phases"),
        ("new recloser.r line.main swichedobj=line.main", "Did you mean switchedobj"),
    ],
)
def test_what_only_the_newer_engine_could_solve_is_named(load, text, message):
    with pytest.raises(pb.InputError, match=message):
        load(text)
