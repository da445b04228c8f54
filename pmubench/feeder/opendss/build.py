"""Turns a solved circuit into the `Feeder` record."""

import numpy as np

from pmubench.errors import InputError
from pmubench.feeder.opendss.base_case import base_case_problem, bypass_notes
from pmubench.feeder.opendss.circuit import METRES, Branch, Circuit, FeedReader, read_circuit
from pmubench.feeder.opendss.devices import Device, read_devices, read_protection
from pmubench.feeder.opendss.engine import Engine
from pmubench.feeder.opendss.load_ratings import rating_notes, read_load_ratings
from pmubench.feeder.opendss.options import FeederOptions
from pmubench.feeder.opendss.roles import assign_roles
from pmubench.feeder.opendss.supply import find_supply
from pmubench.feeder.opendss.switching import open_points
from pmubench.feeder.opendss.syntax import parameters, unquoted
from pmubench.feeder.record import Feeder, Line, Network

_LONG_UNITS = {"mile": "mi", "miles": "mi", "meter": "m"}


def build_feeder(
    dss: Engine, script: str, profiles: dict[str, tuple[float, ...]], options: FeederOptions
) -> tuple[Feeder, str | None]:
    """All that the engine can tell, and what is wrong with its solution, if anything is.

    The name, digest and coordinates are left for the caller.
    """
    circuit = read_circuit(dss)
    if not np.isfinite(circuit.admittance.data).all():
        raise InputError("The circuit has an element of zero or infinite impedance or rating.")
    supply = find_supply(circuit)
    roles = assign_roles(circuit, supply, options.substation, options.secondaries)
    devices = read_devices(dss)
    ratings = read_load_ratings(dss, circuit, supply, roles)
    all_have_metres = all(branch.span and branch.span.metres for branch in roles.faultable)
    units = {} if all_have_metres else _written_units(script)
    lines = [_line(branch, letters, units.get(branch.name)) for branch, letters in roles.faultable.items()]
    network = Network(
        nodes=circuit.nodes,
        admittance=circuit.admittance,
        unloaded_admittance=circuit.admittance - circuit.load_admittance,
        voltages=circuit.voltages,
        base_volts=np.array([roles.base_volts[bus] for bus, _ in circuit.nodes]),
        feed=FeedReader(dss, circuit.nodes, roles.substation, roles.outgoing).read().tocoo().tocsr(),
        outgoing=roles.outgoing,
    )
    switches = _switches(circuit, devices)
    feeder = Feeder(
        name="",
        digest="",
        substation=roles.substation,
        buses=roles.live_buses,
        candidates=roles.candidates,
        line_models={line.name: line for line in lines},
        links=roles.links,
        left_out=roles.left_out,
        coordinates={},
        profiles=profiles,
        frequency=circuit.frequency,
        network=network,
        script=script,
        switches=switches,
        ties=_ties(dss, circuit, switches, set(roles.live_buses)),
        switch_buses=_switch_buses(circuit, switches),
        protection=read_protection(dss, devices),
        secondaries=options.secondaries,
        notes=(*bypass_notes(circuit, supply), *rating_notes(ratings)),
    )
    return feeder, base_case_problem(dss, circuit, supply, roles, ratings)


def _switches(circuit: Circuit, devices: list[Device]) -> dict[str, bool]:
    operated, drawn_open = {device.element for device in devices}, open_points(circuit).keys()
    states = {}
    for line in (branch for branch in circuit.branches if branch.span):
        closed = bool(line.closed.all()) and drawn_open.isdisjoint(line.buses)
        if not closed or line.name in operated or line.switch_reason():
            states[line.name] = closed
    states |= dict.fromkeys(circuit.disabled_lines, False)
    return {name.removeprefix("line."): closed for name, closed in states.items()}


def _switch_buses(circuit: Circuit, switches: dict[str, bool]) -> dict[str, tuple[str, ...]]:
    buses = {branch.name: tuple(branch.buses) for branch in circuit.branches}
    return {name: buses[f"line.{name}"] for name, closed in switches.items() if closed}


def _ties(
    dss: Engine, circuit: Circuit, switches: dict[str, bool], live: set[str]
) -> dict[str, tuple[str, ...]]:
    partners, ties = open_points(circuit), {}
    for name in (name for name, closed in switches.items() if not closed):
        dss.Circuit.SetActiveElement(f"line.{name}")
        written = (terminal.partition(".")[0].lower() for terminal in dss.CktElement.BusNames())
        ties[name] = tuple(partners.get(bus, bus) for bus in written)
    return {name: buses for name, buses in ties.items() if live.issuperset(buses)}


def _written_units(script: str) -> dict[str, float | None]:
    """The metres in each line's unit. The engine forgets a unit that stands before the line's impedances."""
    units = {}
    for command in script.split("\n"):
        if " units=" in command:
            _verb, (_, label), *given = parameters(command)
            for unit in (unquoted(value) for name, value in given if name == "units"):
                units[unquoted(label)] = METRES.get(_LONG_UNITS.get(unit, unit))
    return units


def _line(branch: Branch, conductors: str, written_unit: float | None) -> Line:
    assert branch.span
    count = branch.nodes.shape[1]
    own, across = branch.admittance[:count, :count], branch.admittance[:count, count:]
    return Line(
        name=branch.name.removeprefix("line."),
        bus1=branch.buses[0],
        bus2=branch.buses[1],
        conductors=conductors,
        nodes=branch.nodes,
        impedance=branch.impedance(),
        shunt=2 * (own + across),
        metres=branch.span.metres or (written_unit and branch.span.length * written_unit),
    )
