"""What pmubench knows about a feeder. Plain data: using it needs neither OpenDSS nor the files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from pmubench.errors import InputError, known, listed

GROUND = -1
UPSTREAM = "not downstream of the substation"  # a reason in `Feeder.left_out`


@dataclass(frozen=True, eq=False)
class Line:
    """A line that can be faulted, as one pi section."""

    name: str
    bus1: str
    bus2: str
    conductors: str  # a letter each, in the matrices' order: A, B, C, or N for any other
    nodes: np.ndarray  # (bus1/bus2, conductors) indices into `Network.nodes`, or GROUND
    impedance: np.ndarray  # (conductors, conductors) series ohms of the whole line
    shunt: np.ndarray  # (conductors, conductors) siemens of the whole line; half sits at each end
    metres: float | None  # None where the file gives no length unit


@dataclass(frozen=True)
class ProtectiveDevice:
    """A fuse, recloser or relay of the feeder's files."""

    kind: str  # "fuse", "recloser" or "relay"
    name: str
    line: str | None  # the line or switch that it opens; None for another element, such as a transformer
    buses: tuple[str, ...]  # of what it opens; the device stands at the first
    phases: str  # "ABC", "B"


@dataclass(frozen=True, eq=False)
class Network:
    """The linear model of the file's own snapshot, with its controls settled."""

    nodes: tuple[tuple[str, int], ...]  # (bus, node number) in the engine's matrix order
    admittance: sparse.csc_array  # (nodes, nodes) siemens, with source, loads and DERs as impedances
    unloaded_admittance: sparse.csc_array  # the same without loads and DERs
    voltages: np.ndarray  # (nodes,) complex volts
    base_volts: np.ndarray  # (nodes,) nominal volts to ground; positive on dead nodes too
    feed: sparse.csr_array  # (ABC, nodes): `feed @ voltages` are the substation's amperes into the feeder
    outgoing: tuple[str, ...]  # the elements that carry those amperes: "line.l1"

    @cached_property
    def node_index(self) -> dict[tuple[str, int], int]:
        return {node: index for index, node in enumerate(self.nodes)}

    @cached_property
    def bus_volts(self) -> dict[str, float]:
        """Each bus's nominal volts to ground."""
        return {bus: volts for (bus, _), volts in zip(self.nodes, self.base_volts.tolist(), strict=True)}

    def phase_nodes(self, bus: str) -> np.ndarray:
        """(ABC,) indices into `nodes`; GROUND on an absent phase."""
        return np.array([self.node_index.get((bus, number), GROUND) for number in (1, 2, 3)])


@dataclass(frozen=True, eq=False)
class Feeder:
    """All names are lower-case."""

    name: str
    digest: str  # of everything that defines the feeder; equal digests give equal results
    substation: str
    buses: tuple[str, ...] = field(repr=False)  # every live bus
    candidates: tuple[str, ...] = field(repr=False)  # where a PMU may go, besides the substation
    line_models: Mapping[str, Line] = field(repr=False)
    links: tuple[tuple[str, str], ...] = field(repr=False)  # buses joined by a closed switch or transformer
    left_out: Mapping[str, str] = field(repr=False)  # "line.sw1" or "bus.610": why it is not used
    coordinates: Mapping[str, tuple[float, float]] = field(repr=False)  # may be empty or partial
    # By element, such as "generator.dg1": 24 multiples of its snapshot.
    profiles: Mapping[str, tuple[float, ...]] = field(repr=False)
    frequency: float = field(repr=False)  # hertz
    network: Network = field(repr=False)
    script: str = field(repr=False)  # OpenDSS commands that rebuild the circuit and name no file
    default_budget: int | None = field(default=None, repr=False)
    default_faults: int | None = field(default=None, repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)  # what was skipped, or looks wrong
    secondaries: bool = field(default=False, repr=False)  # whether they were asked for
    opened: tuple[str, ...] = field(default=(), repr=False)  # the lines that `open` named, sorted
    closed: tuple[str, ...] = field(default=(), repr=False)  # the lines that `close` named, sorted
    # Every line that is a switch, is out of service or has a device to operate it: True where it is closed.
    switches: Mapping[str, bool] = field(default_factory=dict, repr=False)
    # Each open switch that has a live bus on both sides, and those two buses.
    ties: Mapping[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    # The two buses of each closed switch.
    switch_buses: Mapping[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    protection: tuple[ProtectiveDevice, ...] = field(default=(), repr=False)

    @cached_property
    def lines(self) -> tuple[str, ...]:
        """The lines that can be faulted. A line's label is its position here."""
        return tuple(self.line_models)

    def line(self, name: str) -> Line:
        if reason := self.left_out.get(f"line.{str(name).strip().lower()}"):
            raise InputError(f"Line {name} cannot be faulted: {reason}. Choose from: {listed(self.lines)}.")
        return self.line_models[known("faultable line", name, self.line_models)]

    def site(self, name: str) -> str:
        """The bus of that name, which must be one that can hold a PMU."""
        if reason := self.left_out.get(f"bus.{str(name).strip().lower()}"):
            raise InputError(
                f"Bus {name} cannot hold a PMU: {reason}. Choose from: {listed(self.candidates)}."
            )
        return known("bus", name, (self.substation, *self.candidates))

    def bus(self, name: str) -> str:
        return known("bus", name, self._buses)

    def has_bus(self, name: str) -> bool:
        return name in self._buses

    @cached_property
    def _buses(self) -> dict[str, None]:
        """The live buses in order, and quick to look up."""
        return dict.fromkeys(self.buses)
