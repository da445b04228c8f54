"""What all commands' options have in common: repeats, lists of names, and their help."""

import shlex
from pathlib import Path

import pytest
import typer

from pmubench.cli import app
from pmubench.simulation import DEFAULT_CONDITIONS

NEAREST = "cases.study.outsiders:Nearest"
SINGLE_OPTIONS = [
    (name, option.opts[0])
    for name, subcommand in typer.main.get_command(app).commands.items()
    for option in subcommand.params
    if option.opts[0].startswith("--") and not option.multiple and not option.is_flag
]
ODD_NAMES = """\
new circuit.odd basekv=12.47 bus1=head r1=0.2 x1=1 r0=0.3 x0=2
new linecode.wire r1=0.3 x1=0.6 r0=0.9 x0=1.8 units=km
new line.a(1) bus1=head bus2=k(5)%x linecode=wire length=1 units=km
new line.b bus1=k(5)%x bus2=m#2/n linecode=wire length=1 units=km
new "line.tap 3" bus1=m#2/n bus2="pole 7" linecode=wire length=1 units=km
new load.end bus1="pole 7" kv=12.47 kw=500
"""


@pytest.mark.parametrize(("name", "option"), SINGLE_OPTIONS)
def test_a_second_value_of_a_single_option_is_refused(command, name, option):
    done = command(name, option, 3, f"{option}=4")
    assert done.status == 2
    assert f"takes one {option}," in done.err


def test_opposite_flags_are_refused(command):
    assert "one --stress or --no-stress" in command("run", "ieee34", "--stress", "--no-stress").err


def test_an_option_may_repeat_its_value_and_a_list_adds_up(command, star_file):
    twice = "--budget", 4, "--budget", 4, "--json", "--json", "--require", "a2", "--require", "b2"
    assert command("place", star_file, "--method", "random", *twice).json["buses"][:3] == ["sub", "a2", "b2"]


@pytest.fixture
def odd(command):
    Path("odd.dss").write_text(ODD_NAMES)
    return "odd.dss", "--conditions", "field", "--faults", 200


def trained_sensors(command, odd, *options):
    return command("train", *odd, "--locator", NEAREST, *options, "--json").json["buses"]


@pytest.mark.parametrize(
    "typed",
    [
        '--buses "pole 7" --buses m#2/n',
        '--buses "pole 7 m#2/n"',
        "--buses m#2/n,pole 7",
        '--sensors "Pole 7, m#2/n"',
        "--sensors @sites.txt",
    ],
)
def test_a_bus_whose_name_holds_a_space_can_be_named(command, odd, typed):
    Path("sites.txt").write_text("pole 7\nm#2/n\n")
    assert trained_sensors(command, odd, *shlex.split(typed)) == ["head", "m#2/n", "pole 7"]


def test_what_place_prints_can_be_pasted_back(command, odd):
    printed = command("place", *odd, "--method", "random", "--budget", 4).out
    (pasted,) = shlex.split(printed.splitlines()[1].partition(": ")[2])
    assert trained_sensors(command, odd, "--buses", pasted) == ["head", "k(5)%x", "m#2/n", "pole 7"]


def test_required_and_forbidden_buses_are_lists_of_the_same_kind(command, odd):
    Path("not.txt").write_text("k(5)%x\n")
    lists = "--require", "pole 7", "--forbid", "@not.txt"
    placed = command("place", *odd, "--method", "random", "--budget", 3, *lists, "--json").json
    assert placed["buses"] == ["head", "pole 7", "m#2/n"]


@pytest.mark.parametrize("name", ["run", "place", "simulate", "train"])
def test_help_names_the_default_conditions(command, name):
    assert f"{DEFAULT_CONDITIONS} (default)" in " ".join(command(name, "--help").out.split())
