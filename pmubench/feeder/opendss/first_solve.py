"""Builds and solves a script once, and says which line of which file the engine objects to."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace

from opendssdirect import DSSException

from pmubench.errors import InputError
from pmubench.feeder.opendss.build import build_feeder
from pmubench.feeder.opendss.circuit import read_circuit
from pmubench.feeder.opendss.devices import Device, is_open, noting_trips, object_names, trip_message
from pmubench.feeder.opendss.engine import Engine, NotConvergedError, blank, compiled, settle
from pmubench.feeder.opendss.options import FeederOptions
from pmubench.feeder.opendss.profiles import read_profiles
from pmubench.feeder.opendss.statements import PROTECTION, PlacedError, Statement
from pmubench.feeder.opendss.supply import find_supply
from pmubench.feeder.opendss.switching import apply_switching
from pmubench.feeder.opendss.syntax import quoted
from pmubench.feeder.record import Feeder

MOST_NODES = 200_000

_CURVE = re.compile(r"""\b(mult|pmult|qmult|hour)=[(\[{"'][^=]*[)\]}"']""")
_LONG_CURVES = 20_000  # characters


def try_script(
    statements: Sequence[Statement], options: FeederOptions, announce: Callable[[int], object]
) -> tuple[Feeder, str | None]:
    """The feeder, as yet unnamed, and what is wrong with its base case, if anything is."""
    tripped: list[Device] = []
    with blank() as dss:
        for index, statement in enumerate(statements):
            announce(index)
            with noting_trips(dss, tripped) if statement.kind == "solve" else nullcontext():
                _run(dss, statement, statements)
        announce(len(statements))
        if dss.Circuit.NumNodes() > MOST_NODES:
            raise InputError(
                f"The circuit has {dss.Circuit.NumNodes():,} nodes; the limit is {MOST_NODES:,}."
            )
        try:
            return _solved(dss, statements, options, tripped)
        except DSSException as error:
            raise InputError(f"OpenDSS cannot use the circuit: {_complaint(error)}") from None


def _solved(
    dss: Engine, statements: Sequence[Statement], options: FeederOptions, tripped: list[Device]
) -> tuple[Feeder, str | None]:
    profiles = read_profiles(dss)
    script = _lightened(statements, dss)
    switching = apply_switching(dss, options)
    with noting_trips(dss, tripped):
        unsettled = _unsettled(dss)
    tripped = [device for device in tripped if is_open(dss, device)]
    trip = trip_message(dss, tripped) if tripped else None
    if disarming := _disarming(dss, tripped):
        dss.Text.Commands("\n".join(disarming))
        unsettled = _unsettled(dss)
    script = "\n".join([script, *switching.commands, *disarming])

    with ExitStack() as contexts:
        if unsettled and (anchors := _anchors(dss)):
            script = f"{script}\n{anchors}"
            dss = contexts.enter_context(compiled(script))
            unsettled = _unsettled(dss)
        feeder, unsound = build_feeder(dss, script, profiles, options)
    return replace(feeder, opened=switching.opened, closed=switching.closed), trip or unsettled or unsound


def _disarming(dss: Engine, tripped: list[Device]) -> list[str]:
    """Commands that keep protection from tripping at a higher load, and close what it has opened."""
    disabling = [f"disable {kind}.*" for kind in PROTECTION if object_names(dss, kind)]
    return disabling + [f"close {quoted(device.element)} {device.terminal}" for device in tripped]


def _unsettled(dss: Engine) -> str | None:
    try:
        settle(dss)
    except NotConvergedError as error:
        return str(error)
    return None


def _anchors(dss: Engine) -> str:
    """Commands that ground each dead node. A dead part that floats, like a delta load, has no solution."""
    circuit = read_circuit(dss)
    dead = sorted(set(range(len(circuit.nodes))) - find_supply(circuit).live)
    nodes = (quoted("{}.{}".format(*circuit.nodes[node])) for node in dead)
    numbered = enumerate(nodes, start=len(object_names(dss, "reactor")))
    grounds = [f"new reactor.dead_node_{n} phases=1 bus1={node} r=1e6 x=0" for n, node in numbered]
    return "\n".join([*grounds, "calcvoltagebases"]) if dead else ""


def _run(dss: Engine, statement: Statement, statements: Sequence[Statement]) -> None:
    try:
        dss.Text.Command(statement.text)
    except DSSException as error:
        complaint, place = _complaint(error), statement.place
        if "." not in statement.text.partition("=")[0]:
            # Some faults of an element show only when the whole network is built.
            named = set(re.findall(r'(\w+)(?:\.| ")([^\s",:]*[^\s",:.])', complaint.lower()))
            place = next((s.place for s in statements if (s.kind, s.name) in named), place)
        raise PlacedError(f"{place}: {complaint}") from None


def _complaint(error: DSSException) -> str:
    return " ".join(str(error.args[-1]).split())[:400]


def _lightened(statements: Sequence[Statement], dss: Engine) -> str:
    """The script without its long load shapes, which every later build would parse and no snapshot uses."""
    script = "\n".join(statement.text for statement in statements)
    if sum(len(s.text) for s in statements if s.kind == "loadshape") < _LONG_CURVES:
        return script
    light = "\n".join(
        re.sub(r"\bnpts=\S+", "npts=1", _CURVE.sub(r"\1=[1]", s.text)) if s.kind == "loadshape" else s.text
        for s in statements
    )
    # A shape in actual kilowatts does set its loads' ratings.
    with compiled(light) as other:
        return light if _ratings(other) == _ratings(dss) else script


def _ratings(dss: Engine) -> list[tuple[float, float]]:
    return [
        (element.kW(), element.kvar()) for elements in (dss.Loads, dss.Generators) for element in elements
    ]
