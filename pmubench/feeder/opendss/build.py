"""Turns a solved circuit into the `Feeder` record."""

import numpy as np

from pmubench.errors import InputError
from pmubench.feeder.opendss.circuit import Branch, Circuit, read_circuit, read_feed
from pmubench.feeder.opendss.engine import Engine
from pmubench.feeder.opendss.roles import Roles, assign_roles, conductor_letters
from pmubench.feeder.record import Feeder, Line, Network


def build_feeder(
    dss: Engine,
    script: str,
    profiles: dict[str, tuple[float, ...]],
    substation: str | None,
    secondaries: bool,
) -> Feeder:
    """All that the engine can tell. The name, digest and coordinates are left for the caller."""
    circuit = read_circuit(dss)
    if not np.isfinite(circuit.admittance.data).all():
        raise InputError("The circuit has an element of zero or infinite impedance or rating.")
    roles = assign_roles(circuit, substation, secondaries)
    lines = [_line(circuit, roles, branch) for branch in roles.faultable]
    network = Network(
        nodes=circuit.nodes,
        admittance=circuit.admittance,
        unloaded_admittance=circuit.admittance - circuit.load_admittance,
        voltages=circuit.voltages,
        base_volts=np.array([roles.base_volts[bus] for bus, _ in circuit.nodes]),
        feed=read_feed(dss, circuit.nodes, roles.substation, roles.outgoing),
        outgoing=roles.outgoing,
    )
    return Feeder(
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
    )


def _line(circuit: Circuit, roles: Roles, branch: Branch) -> Line:
    count = branch.nodes.shape[1]
    own, across = branch.admittance[:count, :count], branch.admittance[:count, count:]
    return Line(
        name=branch.name.removeprefix("line."),
        bus1=branch.buses[0],
        bus2=branch.buses[1],
        conductors=conductor_letters(circuit, branch, roles.live_nodes),
        nodes=branch.nodes,
        impedance=branch.impedance(),
        shunt=2 * (own + across),
        metres=branch.span.metres if branch.span else None,
    )
