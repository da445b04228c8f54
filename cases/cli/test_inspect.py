"""`pmubench inspect`."""

from pathlib import Path

import pytest

TOY = """\
new circuit.toy basekv=12.47 bus1=head
new line.main bus1=head bus2=fork length=2 units=km
new line.spare bus1=fork bus2=tip enabled=no
new load.town bus1=fork kv=12.47 kw=400 pf=1
show voltages
"""


def test_json_says_what_was_understood(command, ieee123):
    facts = command("inspect", "ieee123", "--json").json
    assert (facts["substation"], facts["converged"], facts["loops"]) == ("149", True, 0)
    assert (facts["buses"], facts["lines"]) == (list(ieee123.buses), list(ieee123.lines))
    assert facts["voltage_levels"] == [{"kv": 4.16, "buses": 137}, {"kv": 0.48, "buses": 1}]
    assert (facts["left_out"]["line.sw2"], facts["estimate"]["faults"]) == ("switch", 80_000)


def test_another_substation_shrinks_the_feeder_and_the_estimate(command):
    whole, part = (
        command("inspect", "ieee34", "--json", *more).json for more in ([], ["--substation", "834"])
    )
    assert (part["substation"], len(part["lines"])) == ("834", 11)
    assert part["estimate"]["seconds"] < whole["estimate"]["seconds"]


def test_the_text_names_what_was_left_out_and_skipped(command, tmp_path):
    (tmp_path / "toy.dss").write_text(TOY)
    shown = command("inspect", "toy.dss").out
    for fact in ("converges: 400 kW", "2.0 km", "Lines, disabled (1): spare", "show (toy.dss, line 5)"):
        assert fact in shown


@pytest.mark.parametrize("json", [[], ["--json"]])
def test_a_base_case_that_diverges_is_described_and_then_refused(command, tmp_path, json):
    (tmp_path / "toy.dss").write_text(TOY + "load.town.kw=900000 vminpu=0.001 vlowpu=0.0001")
    finished = command("inspect", "toy.dss", *json)
    assert (finished.status, "main" in finished.out, "does not converge" in finished.err) == (2, True, True)


def test_switches_are_listed_in_the_state_that_was_asked_for(command):
    moved = ["inspect", "ieee123", "--open", "sw5", "--close", "SW7"]
    facts = command(*moved, "--json").json
    assert (facts["switches"]["sw5"], facts["switches"]["sw7"], facts["loops"]) == ("open", "closed", 0)
    assert "Open switches    2: sw5, sw8" in command(*moved).out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("new recloser.r line.main", "recloser r (no rating given) trips"),
        ("set defaultbasefrequency=50", "is at 60 Hz"),
        ("line.main.length=9000", "collapsed"),
    ],
)
def test_a_dead_base_case_is_described_and_never_said_to_converge(command, tmp_path, text, cause):
    (tmp_path / "toy.dss").write_text(TOY + text)
    finished = command("inspect", "toy.dss")
    assert (finished.status, "converges" in finished.out) == (2, False)
    assert "main" in finished.out
    assert cause in finished.err


def test_a_recording_is_inspected_as_one(command):
    recording = Path(__file__).parent / "samples" / "recording.csv"
    assert command("inspect", recording, "--json").json["channels"]
    assert "need a feeder" in command("inspect", recording, "--open", "sw1").err
    assert "is not a recording" in command("inspect", "ieee34", "--write-map", "map.toml").err
