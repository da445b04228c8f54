"""Simulated faults, through the cache."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pmubench.cache import cached_file, digest, trim
from pmubench.feeder import Feeder
from pmubench.sensors import Layout
from pmubench.sensors.instruments import Instruments
from pmubench.simulation import Conditions, Events, draw_events, fault_count

MOST_SHARED_BYTES = 600e6  # up to here, one simulation records every candidate and serves every placement
_MOST_KEPT_BYTES = 8 * 2**30
# Any other key enters a digest only where it differs from `field`, so a new key leaves baselines valid.
_ALWAYS_DIGESTED = {
    *("noise", "gain_error", "angle_error_degrees", "load_level", "load_spread"),
    *("der_output", "impedance_error", "taps", "r_fault", "r_ground"),
}


def cached_events(
    feeder: Feeder, conditions: Conditions, seed: int, part: str, buses: Sequence[str] | None = None
) -> Events:
    """As `draw_events`. One simulation serves every set of sensors and every instrument that it can."""
    from pmubench.simulation.events_file import read_events, write_events

    wanted = Layout.of(feeder, feeder.candidates if buses is None else buses)
    recorded = _to_record(feeder, wanted, fault_count(feeder, conditions)).names
    # Instruments add their errors later. Only the choice of placement samples depends on them.
    simulated = conditions if part == "placement" else _of_the_network(feeder, conditions)

    def simulate(scratch: object) -> Events:
        trim("events", _MOST_KEPT_BYTES)
        return draw_events(feeder, simulated, seed, part, recorded)

    events = cached_file(
        "events",
        [feeder.digest, simulated, seed, part, recorded],
        make=simulate,
        write=lambda path, events: write_events(path, [events]),
        read=lambda path: read_events(path)[part],
    )
    return replace(events.at_buses(wanted.names), feeder=feeder, conditions=conditions)


def _to_record(feeder: Feeder, wanted: Layout, faults: int) -> Layout:
    """PMUs at all candidates, if that is small enough and has every phasor behind the wanted channels."""
    everywhere = Layout.of(feeder, feeder.candidates)
    serves = {group.signal for group in wanted.groups} <= {group.signal for group in everywhere.groups}
    size = faults * everywhere.present.sum() * np.dtype(complex).itemsize
    return everywhere if serves and size <= MOST_SHARED_BYTES else wanted


def _of_the_network(feeder: Feeder, conditions: Conditions) -> Conditions:
    """The conditions with their name and their instruments' figures set aside."""
    return conditions.changed(name="", faults=fault_count(feeder, conditions), **Instruments().model_dump())


def faults_digest(events: Events) -> str:
    """Names the faults and how they are measured, whatever the buses. It is the same on any processor."""
    figures = digested_figures(events.conditions)
    columns = [column.astype("<f4") for column in events.faults.columns().values()]
    circuit = [events.feeder.script, events.feeder.substation, events.feeder.lines]
    # Baselines store this digest, so its shape is fixed, the two empty tables included.
    return digest([[circuit, figures, events.seed, _of_arrays(columns)], {}, {}])[:16]


def digested_figures(conditions: Conditions) -> dict[str, Any]:
    """The conditions as a digest takes them: without their name and their number of faults."""
    figures = conditions.model_dump(exclude={"name", "faults"}, exclude_defaults=True)
    return figures | conditions.model_dump(include=_ALWAYS_DIGESTED)


def contents_digest(events: Events) -> str:
    """Names the phasors too, to the last bit."""
    phasors = _of_arrays([events.point, events.before, events.during])
    return digest([faults_digest(events), events.part, events.buses, phasors])


def _of_arrays(arrays: Sequence[np.ndarray]) -> str:
    found = hashlib.sha256()
    for array in arrays:
        found.update(np.ascontiguousarray(array).data)
    return found.hexdigest()
