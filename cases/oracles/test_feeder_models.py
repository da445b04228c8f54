"""Feeders as pmubench reads them, against plain OpenDSS reading the same files."""

from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from opendssdirect import DSSException

import pmubench as pb
from cases.oracles.perturbed_feeder import PerturbedFeeder
from pmubench.feeder import master_file
from pmubench.feeder.opendss.engine import blank
from pmubench.feeder.opendss.syntax import position, vocabulary

# master file: substation, live buses, faultable lines
PUBLIC = {
    "ieee13/IEEE13Nodeckt.dss": ("rg60", 16, 11),
    "ieee34/ieee34Mod1.dss": ("800", 37, 32),
    "ieee37/ieee37.dss": ("799r", 39, 35),
    "ieee123/IEEE123Master.dss": ("149", 132, 118),
    "ieee342/Master.dss": ("p1", 390, 1165),
    "european-lv/Master.dss": ("1", 907, 905),
    "epri-ckt5/Master_ckt5.dss": ("mdv201_hn_2_793_abc1023346_int", 2998, 910),
    "ieee8500/Master.dss": ("hvmv_sub_48332", 4876, 2473),
}


def plain_voltages(master, then=""):
    with blank() as dss:
        dss.Text.Commands(f'redirect "{master}"\n{then}')
        dss.Text.Command("solve maxiterations=500 maxcontroliter=300 tolerance=1e-8")
        assert dss.Solution.Converged()
        volts = np.array(dss.Circuit.YNodeVArray()).view(complex)
        return dict(zip(map(str.lower, dss.Circuit.YNodeOrder()), volts, strict=True))


def worst_per_unit(feeder, reference):
    network = feeder.network
    expected = [reference[f"{bus}.{number}"] for bus, number in network.nodes]
    return np.max(abs(network.voltages - expected) / network.base_volts)


@pytest.mark.parametrize("name", ["ieee34", "ieee123"])
def test_plain_opendss_reads_a_bundled_feeder_the_same(name):
    assert worst_per_unit(pb.load_feeder(name), plain_voltages(master_file(name))) < 1e-6


@pytest.mark.parametrize(
    ("name", "public"), [("ieee34", "ieee34/ieee34Mod1.dss"), ("ieee123", "ieee123/IEEE123Master.dss")]
)
def test_without_ders_a_bundled_feeder_matches_the_public_model(public_feeders, name, public):
    no_ders = "batchedit generator..* enabled=no\nbatchedit pvsystem..* enabled=no"
    ours = plain_voltages(master_file(name), no_ders)
    assert worst_per_unit(pb.load_feeder(public_feeders / public), ours) < 1e-4


@pytest.mark.parametrize("master", PUBLIC)
def test_a_public_feeder_loads_as_in_plain_opendss_and_is_left_unchanged(public_feeders, master):
    def listing():
        return {path: path.stat().st_mtime_ns for path in public_feeders.rglob("*")}

    before = listing()
    feeder = pb.load_feeder(public_feeders / master)
    assert listing() == before
    assert (feeder.substation, len(feeder.buses), len(feeder.lines)) == PUBLIC[master]
    assert worst_per_unit(feeder, plain_voltages(public_feeders / master)) < 1e-6


UNUSUAL = """\
new circuit.toy basekv=12.47 bus1=head r1=0.2 x1=0.8 r0=0.3 x0=1.5
new line.main bus1=head bus2=fork r1=0.2 x1=0.4 r0=0.6 x0=1.2 length=2 units=km
{}
new line.last bus1={} bus2=end r1=0.2 x1=0.4 r0=0.6 x0=1.2 length=3 units=km
new load.town bus1=end kv={} kw=600
"""
CANS = "\n".join(
    f"new reactor.in{n} phases=1 bus1=fork.{n} bus2=can{n}.1 r=1e-4 x=1e-4\n"
    f"new transformer.can{n} phases=1 buses=[can{n}.1.0 can{n}.2.1] kvs=[7.2 0.36] kvas=[900 900] xhl=1\n"
    f"new reactor.out{n} phases=1 bus1=can{n}.2 bus2=out.{n} r=1e-4 x=1e-4"
    for n in (1, 2, 3)
)


@pytest.mark.parametrize(
    "parts",
    [
        (CANS, "out", 12.47),
        ("new autotrans.a buses=[fork out] kvs=[12.47 4.16] kvas=[5000 5000] xhx=3", "out", 4.16),
        ("new line.both phases=6 bus1=fork.1.2.3.1.2.3 bus2=pole length=1 units=km", "pole.4.5.6", 12.47),
    ],
    ids=["regulator of cans", "AutoTrans", "second circuit"],
)
def test_faults_beyond_an_unusual_element_agree_with_plain_opendss(tmp_path, parts):
    master = tmp_path / "toy.dss"
    master.write_text(UNUSUAL.format(*parts))
    feeder = pb.load_feeder(master)
    plain = PerturbedFeeder(master, feeder.lines)
    for line, fault_type in product(feeder.lines, ["AG", "BC", "ABCG"]):
        events = pb.simulate(feeder, [pb.Fault(line, fault_type, position=0.3, r_fault=0.5, r_ground=2)])
        plain.rebuild()
        plain.cut(line, 0.3)
        plain.solve()
        plain.fault(feeder.line(line).conductors, fault_type, 0.5, 2)
        amperes, volts = plain.currents("head", ["line.main"]), plain.voltages("end")
        assert events.substation_currents()[0, 1] == pytest.approx(list(amperes.values()), rel=1e-4)
        assert events.voltages("end")[0, 1] == pytest.approx(list(volts.values()), rel=1e-4)


def test_the_vocabulary_is_the_engines():
    with blank() as dss:
        dss.Text.Command("new circuit.probe")
        words = dss.Executive
        found = {
            "commands": [words.Command(n + 1) for n in range(words.NumCommands())],
            "options": [words.Option(n + 1) for n in range(words.NumOptions())],
        }
        for kind in vocabulary().keys() - found.keys():
            with suppress(DSSException):  # a control complains that it has nothing to control
                dss.Text.Command(f"new {kind}.probe")
            found[kind] = dss.Element.AllPropertyNames()
    assert {kind: tuple(map(str.lower, names)) for kind, names in found.items()} == vocabulary()


@pytest.mark.parametrize("short", ["k", "kva", "v", "vmax", "%", "x", "pf", "cv"])
def test_an_abbreviation_means_what_it_means_to_the_engine(short):
    with blank() as dss:
        dss.Text.Commands(f"new circuit.probe\nnew load.probe {short}=0.625")
        value = dss.Properties.Value(vocabulary()["load"][position("load", short)])
    assert float(value) == 0.625
