"""The bundled feeders, the contexts that hold them, and their stored form."""

from dataclasses import fields, is_dataclass

import h5py
import numpy as np
import pytest
from scipy import sparse

from pmubench.feeder.feeder_file import read_feeder, write_feeder
from pmubench.feeder.opendss.engine import compiled, settle


def test_the_bundled_feeders_are_the_papers(ieee34, ieee123):
    facts = [(f.substation, len(f.lines), f.default_budget, f.default_faults) for f in (ieee34, ieee123)]
    assert facts == [("800", 34, 5, 60_000), ("149", 118, 9, 80_000)]
    assert (len(ieee34.profiles), len(ieee123.profiles)) == (3, 6)
    for feeder in (ieee34, ieee123):
        assert {feeder.substation, *feeder.candidates} <= feeder.coordinates.keys()
        assert all(len(day) == 24 and max(day) == 1 > min(day) for day in feeder.profiles.values())


@pytest.mark.parametrize(("name", "kilowatts"), [("ieee34", 670), ("ieee123", 730)])
def test_the_ders_give_table_i_ratings(request, name, kilowatts):
    with compiled(request.getfixturevalue(name).script) as dss:
        settle(dss)
        given = sum(
            -sum(dss.CktElement.Powers()[::2]) for kind in (dss.Generators, dss.PVsystems) for _ in kind
        )
    assert given == pytest.approx(kilowatts, rel=1e-3)


def test_reused_contexts_give_the_same_bits(ieee34, ieee123, load):
    def rebuilt(feeder):
        with compiled(feeder.script) as dss:
            settle(dss)
            nodes = [name.lower() for name in dss.Circuit.YNodeOrder()]
            volts = np.array(dss.Circuit.YNodeVArray()).view(complex)
            dss.Text.Command(
                "set loadmult=0.3 earthmodel=carson defaultbasefrequency=50 longlinecorrection=yes"
            )
        same_nodes = nodes == [f"{bus}.{number}" for bus, number in feeder.network.nodes]
        return same_nodes and np.array_equal(volts, feeder.network.voltages)

    overhead = load("""\
new wiredata.bare rac=0.3 runits=km gmrac=0.7 gmrunits=cm diam=2 radunits=cm
new linegeometry.pole nconds=1 nphases=1 cond=1 wire=bare x=0 h=9 units=m
new line.spur bus1=fork.1 bus2=tip.1 geometry=pole length=9 units=km
new load.farm bus1=tip.1 phases=1 kv=7.2 kw=90
""")
    assert all(map(rebuilt, [ieee34, ieee123, overhead] * 2))


def same(a, b):
    if is_dataclass(a):
        return all(same(getattr(a, field.name), getattr(b, field.name)) for field in fields(a))
    if isinstance(a, dict):
        return list(a) == list(b) and all(same(a[key], b[key]) for key in a)
    if sparse.issparse(a):
        return a.format == b.format and (a != b).nnz == 0
    return np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b


def test_a_stored_feeder_comes_back_whole(ieee123, load, tmp_path):
    for feeder in (ieee123, load("new line.bare bus1=fork bus2=tip\nshow voltages")):
        with h5py.File(tmp_path / "feeder.h5", "w") as file:
            write_feeder(file, feeder)
            assert same(feeder, read_feeder(file))
