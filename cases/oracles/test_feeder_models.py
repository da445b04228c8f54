"""Feeders as pmubench reads them, against plain OpenDSS reading the same files."""

from contextlib import suppress

import numpy as np
import pytest
from opendssdirect import DSSException

import pmubench as pb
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
