"""How sensors are written, and the one order of their channels."""

import pytest

import pmubench as pb
from pmubench.sensors import Layout
from pmubench.sensors.fault_paths import passes

MIXED = ["fci@L8", "meter@822", "848", "Recloser@l16", "pmu@814"]


def test_each_kind_gives_the_channels_that_the_manual_lists(ieee34):
    layout = Layout.of(ieee34, MIXED)
    assert layout.names == ("800", "814", "848", "recloser@l16", "meter@822", "fci@l8")
    assert layout.channels[::3] == [
        *("800.va", "800.ia", "814.va", "848.va"),
        *("832.va", "line.l16.ia", "822.va", "line.l8.fa"),
    ]
    assert layout.present[-6:].tolist() == [True, False, False] * 2  # both sit on a lateral of phase A


def test_order_spelling_and_repeats_change_nothing(ieee34):
    assert Layout.of(ieee34, MIXED) == Layout.of(ieee34, ["814", "800", *MIXED[::-1], " 848 "])


def test_a_bus_gives_its_voltage_once(ieee34):
    channels = Layout.of(ieee34, ["832", "recloser@l16", "meter@832", "recloser@l1"]).channels
    assert channels[::3] == ["800.va", "800.ia", "832.va", "line.l1.ia", "line.l16.ia"]


@pytest.mark.parametrize(
    ("written", "message"),
    [("relay@l8", "kind of sensor.*recloser"), ("fci@848", "faultable line"), ("meter@l8", "Unknown bus")],
)
def test_a_sensor_that_cannot_be_says_what_would_work(ieee34, written, message):
    with pytest.raises(pb.InputError, match=message):
        Layout.of(ieee34, [written])


def test_a_fault_passes_the_sensors_on_its_way_from_the_substation(ieee34):
    on_the_way = passes(ieee34, Layout.of(ieee34, ["fci@l8"]))[:, -1]
    assert {line for line, passed in zip(ieee34.lines, on_the_way, strict=True) if passed} == {
        "l8",
        "l10",
        "l11",
    }
