"""Keeps a whole `Feeder` in an HDF5 group. Reading it back needs no OpenDSS."""

import json
import re
from dataclasses import astuple
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from pmubench.feeder.opendss.syntax import printable
from pmubench.feeder.record import Feeder, Line, Network, ProtectiveDevice

_PLAIN = ("name", "digest", "substation", "frequency", "script", "default_budget", "default_faults")
_MATRICES = {
    "admittance": sparse.csc_array,
    "unloaded_admittance": sparse.csc_array,
    "feed": sparse.csr_array,
}
_SPARSE_PARTS = ("data", "indices", "indptr")


def write_feeder(group: h5py.Group, feeder: Feeder) -> None:
    network, lines = feeder.network, feeder.line_models.values()
    description = {
        name: getattr(feeder, name) for name in (*_PLAIN, "buses", "candidates", "links", "notes")
    } | {
        "left_out": dict(feeder.left_out),
        "coordinates": dict(feeder.coordinates),
        "profiles": dict(feeder.profiles),
        "secondaries": feeder.secondaries,
        "opened": feeder.opened,
        "closed": feeder.closed,
        "switches": dict(feeder.switches),
        "ties": dict(feeder.ties),
        "switch_buses": dict(feeder.switch_buses),
        "protection": [astuple(device) for device in feeder.protection],
        "nodes": network.nodes,
        "outgoing": network.outgoing,
        "lines": [(line.name, line.bus1, line.bus2, line.conductors, line.metres) for line in lines],
    }
    arrays = {
        "description": np.frombuffer(json.dumps(description).encode(), np.uint8),
        "voltages": network.voltages,
        "base_volts": network.base_volts,
    }
    for name in ("nodes", "impedance", "shunt"):
        arrays[f"line_{name}"] = np.concatenate([getattr(line, name).ravel() for line in lines])
    for name in _MATRICES:
        arrays |= {f"{name}_{part}": getattr(getattr(network, name), part) for part in _SPARSE_PARTS}
    for name, values in arrays.items():
        group.create_dataset(name, data=values, compression="gzip", compression_opts=1, fletcher32=True)


def read_feeder(group: h5py.Group) -> Feeder:
    description = json.loads(group["description"][()].tobytes())
    _check_text([value for key, value in description.items() if key != "script"])
    nodes = tuple(map(tuple, description["nodes"]))
    matrices = {}
    for name, kind in _MATRICES.items():
        parts = tuple(group[f"{name}_{part}"][()] for part in _SPARSE_PARTS)
        matrices[name] = kind(parts, shape=(3 if name == "feed" else len(nodes), len(nodes)))
        matrices[name].check_format()
    return Feeder(
        **{name: description[name] for name in _PLAIN},
        buses=tuple(description["buses"]),
        candidates=tuple(description["candidates"]),
        line_models=_read_lines(group, description["lines"]),
        links=tuple(map(tuple, description["links"])),
        notes=tuple(description["notes"]),
        left_out=description["left_out"],
        coordinates={bus: tuple(xy) for bus, xy in description["coordinates"].items()},
        profiles={element: tuple(day) for element, day in description["profiles"].items()},
        # The first files of format 1 have none of these six.
        secondaries=description.get("secondaries", False),
        opened=tuple(description.get("opened", ())),
        closed=tuple(description.get("closed", ())),
        switches=description.get("switches", {}),
        ties={name: tuple(buses) for name, buses in description.get("ties", {}).items()},
        switch_buses={name: tuple(buses) for name, buses in description.get("switch_buses", {}).items()},
        protection=tuple(
            ProtectiveDevice(kind, name, line, tuple(buses), phases)
            for kind, name, line, buses, phases in description.get("protection", ())
        ),
        network=Network(
            nodes,
            outgoing=tuple(description["outgoing"]),
            voltages=group["voltages"][()],
            base_volts=group["base_volts"][()],
            **matrices,
        ),
    )


def _check_text(values: list[Any]) -> None:
    """The reader lets no control character into a name or note, so one here was put in afterwards."""
    text = json.dumps(values, ensure_ascii=False).replace("\\\\", "")
    if re.search(r"\\[bfnrtu]", text) or printable(text) != text:
        raise ValueError("its feeder has control characters in a name")


def _read_lines(group: h5py.Group, rows: list[list[Any]]) -> dict[str, Line]:
    nodes, impedance, shunt = (group[f"line_{name}"][()] for name in ("nodes", "impedance", "shunt"))
    lines, node, entry = {}, 0, 0
    for name, bus1, bus2, conductors, metres in rows:
        count = len(conductors)
        ends = nodes[node : node + 2 * count].reshape(2, count)
        series, parallel = (
            flat[entry : entry + count**2].reshape(count, count) for flat in (impedance, shunt)
        )
        lines[name] = Line(name, bus1, bus2, conductors, ends, series, parallel, metres)
        node, entry = node + 2 * count, entry + count**2
    return lines
