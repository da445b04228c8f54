"""Copies what pmubench needs out of a solved engine, as plain data."""

from collections.abc import Collection, Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from itertools import chain, product
from math import sqrt

import numpy as np
from scipy import sparse

from pmubench.errors import InputError
from pmubench.feeder.opendss.engine import Engine
from pmubench.feeder.record import GROUND

METRES = {
    "mi": 1609.344,
    "kft": 304.8,
    "km": 1000.0,
    "m": 1.0,
    "ft": 0.3048,
    "in": 0.0254,
    "cm": 0.01,
    "mm": 0.001,
}
_METRES_BY_CODE = (None, *METRES.values())  # the engine numbers the units in that order
_SWITCH_OHMS = 0.002
_LEAST_OHMS_PER_METRE = 3e-5  # less than any real conductor has
_TOKEN_LENGTH = 0.001  # what OpenDSS itself gives a switch
_SERIES_CONVERTER = "upfc."  # the engine lists it with the loads
_WINDING_CLASSES = ("transformer.", "autotrans.")


@dataclass(frozen=True, eq=False)
class Span:
    """How the file describes a line."""

    length: float  # in the file's own unit
    metres: float | None
    marked_switch: bool
    named_conductors: bool  # by a line code, geometry or spacing


@dataclass(frozen=True, eq=False)
class Branch:
    """An enabled element that joins buses, or the nodes of one bus."""

    name: str  # "line.l1"
    buses: tuple[str, ...]  # one per terminal
    nodes: np.ndarray  # (terminals, conductors) node indices, or GROUND
    closed: np.ndarray  # (terminals, conductors)
    admittance: np.ndarray  # (terminals * conductors,) * 2 siemens
    phases: int
    span: Span | None = None  # lines only
    winding_volts: tuple[float, ...] = ()  # transformers only: each winding's kV rating, in volts

    @property
    def is_wire(self) -> bool:
        """Whether it is a line, a switch or a series reactor."""
        return self.name.startswith(("line.", "reactor.")) and len(set(self.buses)) > 1

    def conductors(self) -> list[tuple[int, int]]:
        """The nodes at the two ends of each closed conductor. A transformer has none."""
        if self.winding_volts or len(self.nodes) != 2:
            return []
        near, far = np.where(self.closed, self.nodes, GROUND).tolist()
        return [pair for pair in zip(near, far, strict=True) if GROUND not in pair]

    def impedance(self) -> np.ndarray:
        """A line's (conductors, conductors) series ohms, which are right however the file describes it."""
        count = self.nodes.shape[1]
        try:
            return np.linalg.inv(-self.admittance[:count, count:])
        except np.linalg.LinAlgError:
            raise InputError(f"{self.name} has an infinite impedance. Check its values.") from None

    def switch_reason(self) -> str | None:
        """Why this is taken for a switch. Many files draw one as a line of an impedance that no wire has."""
        span = self.span
        if span is None:
            return None
        if span.marked_switch:
            return "switch"
        count = self.nodes.shape[1]
        if abs(self.admittance[0, count]) < 0.5 / _SWITCH_OHMS or not self.closed.all():
            return None
        ohms = self.impedance()[0, 0]
        # With no unit, feet give the most ohms per metre, and so the benefit of the doubt.
        too_good = abs(ohms) < _LEAST_OHMS_PER_METRE * (span.metres or span.length * METRES["ft"])
        no_reactance = abs(ohms.imag) < 1e-6 * abs(ohms)
        token = span.length <= _TOKEN_LENGTH and not span.named_conductors
        is_switch = abs(ohms) <= _SWITCH_OHMS and (too_good or no_reactance or token)
        return "switch, judging by its impedance" if is_switch else None


@dataclass(frozen=True, eq=False)
class Source:
    bus: str
    nodes: np.ndarray  # (terminals, phases) node indices, or GROUND
    admittance: np.ndarray  # (terminals * phases,) * 2 siemens
    volts: float  # nominal, to ground
    per_unit: float
    degrees: float
    frequency: float

    def short_circuit_amperes(self) -> np.ndarray:
        """(terminals * phases,) at its nominal voltage."""
        phases = self.nodes.shape[1]
        angles = np.radians(self.degrees - 360 * np.arange(phases) / phases)
        return self.admittance[:, :phases] @ (self.volts * np.exp(1j * angles))


@dataclass(frozen=True, eq=False)
class Circuit:
    nodes: tuple[tuple[str, int], ...]
    sources: tuple[Source, ...]
    branches: tuple[Branch, ...]
    disabled_lines: tuple[str, ...]
    occupied: frozenset[str]  # buses with a load, DER, capacitor or source
    admittance: sparse.csc_array
    load_admittance: sparse.csc_array  # the share of loads and DERs
    voltages: np.ndarray
    frequency: float


def read_circuit(dss: Engine) -> Circuit:
    nodes = read_nodes(dss)
    branches = list(_lines(dss, nodes))
    in_service = {branch.name for branch in branches}
    occupied = set()
    for name in _each(dss, dss.Circuit.FirstPDElement, dss.Circuit.NextPDElement):
        if name.startswith("line."):
            continue
        branch = _branch(dss, name, nodes)
        is_shunt = len(set(branch.buses)) == 1 and not branch.winding_volts
        if is_shunt:
            occupied.add(branch.buses[0])
        if not (is_shunt and name.startswith("capacitor.")):
            branches.append(branch)
    loads = []
    for name in _each(dss, dss.Circuit.FirstPCElement, dss.Circuit.NextPCElement):
        if name.startswith(_SERIES_CONVERTER):
            branches.append(_branch(dss, name, nodes))
        elif not name.startswith("vsource."):
            ends = _element_nodes(dss)
            loads.append((ends, _primitive(dss, ends.size)))
    loaded = {node for ends, _ in loads for node in ends.ravel().tolist()} - {GROUND}
    sources = tuple(_source(dss, nodes) for _ in dss.Vsources)
    lines = [f"line.{name}" for name in dss.Lines.AllNames()] if dss.Lines.Count() else []
    return Circuit(
        nodes=nodes,
        sources=sources,
        branches=tuple(branches),
        disabled_lines=tuple(name for name in lines if name not in in_service),
        occupied=frozenset(occupied | {nodes[node][0] for node in loaded} | {s.bus for s in sources}),
        admittance=sparse.csc_array(dss.YMatrix.getYsparse(False), shape=(len(nodes), len(nodes))),
        load_admittance=assembled(loads, len(nodes)),
        voltages=_complex(dss.Circuit.YNodeVArray()),
        frequency=dss.Solution.Frequency(),
    )


def read_nodes(dss: Engine) -> tuple[tuple[str, int], ...]:
    return tuple(_node(name) for name in dss.Circuit.YNodeOrder())


class FeedReader:
    """Reads `Network.feed` for the taps and line impedances that the engine holds at the time."""

    def __init__(
        self, dss: Engine, nodes: tuple[tuple[str, int], ...], substation: str, outgoing: tuple[str, ...]
    ) -> None:
        self._dss, self._outgoing = dss, outgoing
        phases, columns = [], []  # of each entry of the elements' own matrices; -1 where it feeds no phase
        for name in outgoing:
            dss.Circuit.SetActiveElement(name)
            ends = _element_nodes(dss).ravel().tolist()
            for column, row in product(ends, ends):
                bus, number = nodes[row]
                feeds = GROUND not in (row, column) and bus == substation and number <= 3
                phases.append(number - 1 if feeds else -1)
                columns.append(column)
        by_phase = [np.flatnonzero(np.equal(phases, phase)) for phase in range(3)]
        self._entries, starts = np.concatenate(by_phase), np.cumsum([0, *map(len, by_phase)])
        blank = np.zeros(starts[-1], complex), np.take(columns, self._entries), starts
        self._blank = sparse.csr_array(blank, shape=(3, len(nodes)))

    def read(self) -> sparse.csr_array:
        """Where several elements share a node, their entries are not added up."""
        pairs, feed = [], copy(self._blank)
        for name in self._outgoing:
            self._dss.Circuit.SetActiveElement(name)
            pairs += self._dss.CktElement.YPrim()
        feed.data = _complex(pairs)[self._entries]
        return feed


def read_load_watts(
    dss: Engine, nodes: tuple[tuple[str, int], ...], buses: Collection[str]
) -> dict[str, float]:
    """What the loads take, less what DERs and current sources give, at each of the buses that has any."""
    watts: dict[str, float] = {}
    loads = _each(dss, dss.Circuit.FirstPCElement, dss.Circuit.NextPCElement)
    for _ in chain(loads, _each(dss, dss.Isource.First, dss.Isource.Next)):
        ends = {nodes[node][0] for node in _element_nodes(dss).ravel() if node != GROUND}
        if len(ends) == 1 and (bus := ends.pop()) in buses:
            watts[bus] = watts.get(bus, 0) + 1000 * sum(dss.CktElement.Powers()[::2])
    return watts


def assembled(elements: Iterable[tuple[np.ndarray, np.ndarray]], size: int) -> sparse.csc_array:
    """The (size, size) admittance of elements, each given as its nodes and its own admittance matrix."""
    rows, columns, values = [np.empty(0, int)], [np.empty(0, int)], [np.empty(0, complex)]
    for nodes, admittance in elements:
        ends = nodes.ravel()
        rows.append(ends.repeat(len(ends)))
        columns.append(np.concatenate([ends] * len(ends)))
        values.append(admittance.ravel())
    row, column, value = map(np.concatenate, (rows, columns, values))
    kept = (row != GROUND) & (column != GROUND)
    return sparse.csc_array((value[kept], (row[kept], column[kept])), shape=(size, size))


def _node(name: str) -> tuple[str, int]:
    bus, _, number = name.rpartition(".")
    return bus.lower(), int(number)


def _complex(pairs: list[float]) -> np.ndarray:
    return np.array(pairs, dtype=float).view(complex)


def _each(dss: Engine, first: Engine, following: Engine) -> Iterator[str]:
    """Activate each enabled element of one of the engine's lists in turn, and yield its name."""
    more = first()
    while more:
        yield dss.CktElement.Name().lower()
        more = following()


def _element_nodes(dss: Engine) -> np.ndarray:
    """(terminals, conductors). The engine counts from 1 and has 0 for ground, which becomes GROUND."""
    return np.array(dss.CktElement.NodeRef()).reshape(dss.CktElement.NumTerminals(), -1) - 1


def _primitive(dss: Engine, size: int) -> np.ndarray:
    return _complex(dss.CktElement.YPrim()).reshape(size, size).T


def _branch(dss: Engine, name: str, names: tuple[tuple[str, int], ...], span: Span | None = None) -> Branch:
    element = dss.CktElement
    nodes = _element_nodes(dss)
    closed = np.ones(nodes.shape, dtype=bool)
    for terminal, row in enumerate(closed, start=1):
        if element.IsOpen(terminal, 0):
            row[:] = [not element.IsOpen(terminal, conductor + 1) for conductor in range(len(row))]
    # A terminal that is wholly grounded belongs to no bus of its own.
    # An AutoTrans lists the other winding's nodes after a terminal's own.
    phases = element.NumPhases()
    own = nodes[:, :phases] if name.startswith("autotrans.") else nodes
    tops = [max(row) for row in own.tolist()]
    buses = tuple(names[top if top != GROUND else max(tops)][0] for top in tops)
    rated = _winding_volts(dss) if name.startswith(_WINDING_CLASSES) else ()
    admittance = _primitive(dss, nodes.size)
    if not np.isfinite(admittance).all() or min(rated, default=1) <= 0:
        raise InputError(f"{name} has an impossible impedance or rating. Check its values.")
    return Branch(name, buses, nodes, closed, admittance, phases, span, rated)


def _lines(dss: Engine, names: tuple[tuple[str, int], ...]) -> Iterator[Branch]:
    code_units = {code.Name(): code.Units() for code in dss.LineCodes}
    for line in dss.Lines:
        code, length = line.LineCode(), line.Length()
        unit = _METRES_BY_CODE[line.Units() or code_units.get(code, 0)]
        span = Span(
            length=length,
            metres=unit and length * unit,
            marked_switch=line.IsSwitch(),
            named_conductors=bool(code or line.Geometry() or line.Spacing()),
        )
        yield _branch(dss, f"line.{line.Name()}", names, span)


def _winding_volts(dss: Engine) -> tuple[float, ...]:
    return tuple(
        float(kv) * 1000 for kv in dss.Properties.Value("kvs").strip("[] ").replace(",", " ").split()
    )


def _source(dss: Engine, names: tuple[tuple[str, int], ...]) -> Source:
    nodes, source = _element_nodes(dss), dss.Vsources
    return Source(
        bus=names[nodes[0].max()][0],
        nodes=nodes,
        admittance=_primitive(dss, nodes.size),
        volts=source.BasekV() * 1000 / (sqrt(3) if nodes.shape[1] > 1 else 1),
        per_unit=source.PU(),
        degrees=source.AngleDeg(),
        frequency=source.Frequency(),
    )
