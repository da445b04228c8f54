"""A feeder file defines a circuit, and does nothing else."""

from dataclasses import replace

import pytest

import pmubench as pb
from pmubench.feeder.feeder_file import read_feeder, write_feeder
from pmubench.feeder.opendss import first_solve, isolation, script, script_files
from pmubench.feeder.opendss.options import FeederOptions
from pmubench.feeder.opendss.statements import Statement
from pmubench.storage import reading, writing


def test_reports_plots_and_exports_are_skipped_and_noted(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    feeder = load(f"""\
set editor=an-editor tracecontrol=yes recorder=yes log=yes demandinterval=yes
new loadshape.day npts=2 mult=[1 2] act=dblsave
new generator.unit bus1=fork kv=12.47 kw=10 debugt=yes
new energymeter.meter line.main 1 save
solve
sh voltages
expo voltages {tmp_path / "volts.csv"}
save circuit dir={tmp_path / "saved"}
dump
plot profile
fileedit toy.dss
doscmd echo
""")
    assert [path.name for path in tmp_path.iterdir()] == ["toy.dss"]
    assert {line.split()[0] for line in feeder.script.splitlines()} == {"new", "calcvoltagebases"}
    assert not any(word in feeder.script for word in ("save", "debug", "editor"))
    assert "Skipped the command export (toy.dss, line 11)." in feeder.notes


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("new generator.g bus1=fork model=6 userm=model.so", "UserModel"),
        ("new generator.g bus1=fork d=1 model.so", "UserModel"),
        ("new generator.g bus1=fork ShaftModel='model.so'", "ShaftModel"),
        ("new storage.s bus1=fork dynad=model.so", "DynaDLL"),
        ("batchedit pvsystem..* usermodel=model.so", "UserModel"),
        ("capcontrol.c.usermodel=model.so", "UserModel"),
    ],
)
def test_native_code_is_refused_however_it_is_named(load, text, name):
    with pytest.raises(pb.InputError, match=f"toy.dss, line 5: {name}=model.so would load native code"):
        load(text)


@pytest.mark.parametrize(
    "text", ["set voltagebases=(file=bases.csv)", "var @list=[file=bases.csv]\nset voltagebases=@list"]
)
def test_no_file_name_reaches_the_engine(load, text):
    with pytest.raises(pb.InputError, match="not supported here"):
        load(text, {"bases.csv": "12.47"})


@pytest.mark.parametrize(
    ("text", "files", "message"),
    [
        ("redirect toy.dss", {}, "toy.dss, line 5: toy.dss is already being read"),
        ("redirect a.dss", {"a.dss": "\nredirect TOY.dss"}, "a.dss, line 2: toy.dss is already being read"),
        ("redirect 0.dss", {f"{n}.dss": f"redirect {n + 1}.dss" for n in range(40)}, "limit of 32 files"),
        (
            "redirect 0.dss",
            {f"{n}.dss": f"redirect {n + 1}.dss\n" * 2 * (n < 25) for n in range(26)},
            "limit of 200 times",
        ),
        ("var @a=x\n" + "var @a=(@a @a @a @a)\n" * 40, {}, "Variables expand to more than"),
        ("new line.wide bus1=fork bus2=tip phases=100000", {}, "phases must be a whole number from 1 to 32"),
        ("new load.a bus1=fork.-1", {}, "line 5: .*node numbers start at 0"),
        ("new transformer.t windings=-1", {}, "windings must be"),
        ("redirect picture.png", {"picture.png": b"\x89PNG\0\0\0\0" * 99}, "not a text file"),
    ],
)
def test_endless_or_vast_input_is_refused(load, text, files, message):
    with pytest.raises(pb.InputError, match=message):
        load(text, files)


@pytest.mark.parametrize(
    ("module", "limit"), [(script_files, "MOST_BYTES"), (script_files, "MOST_FILES"), (script, "MOST_LINES")]
)
def test_each_size_limit_is_enforced(load, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(pb.InputError, match="limit of"):
        load("redirect part.dss", {"part.dss": ""})


def test_the_node_limit_is_enforced(write, monkeypatch):
    monkeypatch.setattr(first_solve, "MOST_NODES", 5)
    with pytest.raises(pb.InputError, match="6 nodes; the limit is 5"):
        first_solve.try_script(script.read_script(write()).statements, FeederOptions(), lambda _: None)


def test_an_engine_that_overruns_is_stopped_and_the_next_load_works(load, monkeypatch):
    endless = [
        Statement("new circuit.slow", "slow.dss, line 1", "vsource"),
        Statement("solve mode=yearly number=2000000000", "slow.dss, line 2", "study"),
    ]
    with monkeypatch.context() as patch:
        patch.setattr(isolation, "SECONDS", 0.5)
        with pytest.raises(pb.InputError, match=r"slow\.dss, line 2: OpenDSS did not finish in time"):
            isolation.try_in_child(endless, FeederOptions())
    assert load().lines == ("main",)


def test_a_child_that_died_while_waiting_is_replaced(load):
    load()
    isolation._waiting[-1][0].process.kill()
    assert load("line.main.length=5").line("main").metres == 5000


CONTROLS = "\x1b\x07\x7f\x9b\u202e"


def test_no_control_character_gets_into_a_name_or_note(write):
    text = "".join(f"new line.a{c}z bus1=fork bus2=b{c}z\n" for c in "\x7f\x9b\u202e") + "buscoords x\x9by"
    master = write(text, encoding="utf-16")
    feeder = pb.load_feeder(master.rename(master.with_name(f"{CONTROLS}.dss")))
    assert feeder.lines == ("main", "a%7fz", "a%9bz", "az")
    assert "".join([feeder.name, *feeder.buses, *feeder.notes]).isprintable()


@pytest.mark.parametrize("text", ["frob\x9bnicate", "redirect lost.dss", "clear", "vsource.source.pu=0"])
def test_no_control_character_gets_into_an_error(write, text):
    master = write(files={f"{CONTROLS}/Master.dss": f"redirect ../toy.dss\n{text}"}).parent / CONTROLS
    with pytest.raises(pb.InputError) as refusal:
        pb.load_feeder(master / "Master.dss")
    assert str(refusal.value).isprintable()


@pytest.mark.parametrize("character", CONTROLS)
def test_a_stored_feeder_with_a_control_character_is_refused(ieee34, tmp_path, character):
    with writing(tmp_path / "feeder.h5", "feeder", 1) as file:
        write_feeder(file, replace(ieee34, name=f"a{character}"))
    with pytest.raises(pb.InputError, match="control"), reading(tmp_path / "feeder.h5", "feeder", 1) as file:
        read_feeder(file)
