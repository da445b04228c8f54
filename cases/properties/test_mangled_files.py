"""Whatever is done to a file, reading it ends in a sound result or in pmubench's own error."""

import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pmubench as pb
from pmubench.simulation.conditions import load_conditions
from pmubench.simulation.recording import read_recording, write_recording

FEEDER = """\
clear
new circuit.toy basekv=69 bus1=grid pu=1.02
new transformer.sub phases=3 windings=2 buses=[grid head] conns=[delta wye] kvs=[69 12.47] kvas=[9000 9000]
new regcontrol.sub transformer=sub winding=2 vreg=122 band=2 ptratio=60
new linecode.wire nphases=2 rmatrix=[0.3 | 0.1 0.3] xmatrix=[0.6 | 0.2 0.6] units=km
new wiredata.bare rac=0.3 runits=km gmrac=0.7 gmrunits=cm diam=2 radunits=cm
new linegeometry.pole nconds=2 nphases=1 reduce=yes
~ cond=1 wire=bare x=0 h=9 units=m cond=2 wire=bare x=1 h=8
new line.main bus1=head bus2=fork r1=0.2 x1=0.4 length=2 units=km
new line.pair bus1=fork.1.3 bus2=east.1.3 linecode=wire length=(3 2 /)
new line.spur bus1=fork.2 bus2=west.2 geometry=pole length=900 units=ft
new loadshape.day npts=3 interval=8 mult=(file=day.csv)
new load.farm bus1=west.2 phases=1 kv=7.2 kw=90 daily=day
new generator.mill bus1=fork kv=12.47 kw=50
new capacitor.bank bus1=fork kv=12.47 kvar=300
close line.pair 1
set voltagebases=[69 12.47] loadmult=0.9
solve
"""
JUNK = [
    *"\n\t ,;.=\"'()[]|!~@*#:-\\\0é",
    "",
    "0",
    "-1",
    "1",
    "2",
    "4",
    "99",
    "1e300",
    "1e-300",
    "nan",
    "inf",
    "no",
]
# (where, what to put there, or where to copy a word from)
EDITS = st.lists(
    st.tuples(st.integers(0, 9999), st.sampled_from(JUNK) | st.integers(0, 9999)), min_size=1, max_size=4
)


def mangled(text, edits):
    words = re.findall(r"[\w.]+|[^\w.]", text)
    for where, what in edits:
        words[where * len(words) // 10_000] = what if isinstance(what, str) else words[what % len(words)]
    return "".join(words)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mangled")
    (folder / "day.csv").write_text("0.5\n1\n0.7\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PMUBENCH_CACHE", str(folder))
        yield folder


@pytest.fixture(scope="module")
def recording(folder, ieee34):
    write_recording(
        folder / "clean.csv", pb.simulate(ieee34, [pb.Fault("l9", "AG")]).measure(["822"]), ieee34
    )
    return (folder / "clean.csv").read_text()


def test_the_files_are_sound_before_they_are_mangled(folder, recording, ieee34):
    (folder / "toy.dss").write_text(FEEDER)
    assert pb.load_feeder(folder / "toy.dss").lines == ("main", "pair", "spur")
    assert read_recording(folder / "clean.csv", ieee34, ["822"]).onset == pytest.approx(0.25)


@settings(max_examples=300)
@given(EDITS)
def test_a_mangled_feeder_loads_or_is_refused(folder, edits):
    (folder / "toy.dss").write_text(mangled(FEEDER, edits), encoding="utf-8")
    with suppress(pb.InputError):
        feeder = pb.load_feeder(folder / "toy.dss")
        assert np.isfinite(feeder.network.voltages).all()
        assert (feeder.network.base_volts > 0).all()
        assert {end for line in feeder.line_models.values() for end in (line.bus1, line.bus2)} <= set(
            feeder.buses
        )


@settings(max_examples=300)
@given(EDITS, EDITS | st.just([]), st.integers(0, 8000) | st.none())
@pytest.mark.filterwarnings("error")
def test_a_mangled_recording_is_read_or_refused(folder, recording, ieee34, in_rows, in_header, length):
    header, _, rows = recording.partition("\n")
    text = f"{mangled(header, in_header)}\n{mangled(rows, in_rows)}"[:length]
    (folder / "event.csv").write_text(text, encoding="utf-8")
    with suppress(pb.InputError):
        read = read_recording(folder / "event.csv", ieee34, ["822"])
        assert read.measurements.phasors.shape == (1, 2, 9)
        assert np.isfinite(read.measurements.phasors).all() or read.dark or read.notes


@settings(max_examples=100)
@given(EDITS)
def test_mangled_settings_are_read_or_refused(folder, edits):
    text = 'base = "ideal"\nnoise = 0.002\nload_level = [0.4, 0.9]\ntaps = "held"\nfaults = 900\n'
    (folder / "mine.toml").write_text(mangled(text, edits), encoding="utf-8")
    with suppress(pb.InputError):
        assert 0 <= load_conditions(folder / "mine.toml").noise < 1
