"""Changes the impedances that an engine holds: the lines', and all that lies upstream of the substation."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from pmubench.feeder import Feeder
from pmubench.feeder.opendss.batch import Batch, Matrices
from pmubench.simulation.conditions import Conditions
from pmubench.simulation.lines import LineArrays

if TYPE_CHECKING:
    from pmubench.feeder.opendss.engine import Engine

Numbers = dict[str, np.ndarray]  # an element's properties

_NO_UNITS = 0  # the engine's code


def read_numbers(dss: "Engine", *names: str) -> Numbers:
    """Those of the active element's properties that hold numbers."""
    texts = {name: re.findall(r"[-+.\d][-+.\deE]*", dss.Properties.Value(name)) for name in names}
    return {name: np.array(text, float) for name, text in texts.items() if text}


def as_texts(numbers: Numbers, multiple: float = 1.0) -> dict[str, str]:
    """The reverse of `read_numbers`. A bar parts the rows of a matrix."""
    tables = {name: np.atleast_2d(multiple * values).tolist() for name, values in numbers.items()}
    return {name: " | ".join(" ".join(map(repr, row)) for row in rows) for name, rows in tables.items()}


class VariedLines(NamedTuple):
    arrays: LineArrays  # all faultable lines
    properties: dict[str, np.ndarray | Matrices]  # what the engine needs to know of those that it holds


class LineSetter:
    """Varies the faultable lines, from the snapshot that the engine holds when given."""

    def __init__(self, dss: "Engine", feeder: Feeder, conditions: Conditions) -> None:
        self._dss, self._conditions, self.model = dss, conditions, LineArrays.of(feeder)
        self._lines = list(feeder.line_models.values())
        self._in_engine = np.ones(len(self._lines), bool)

    def withhold_all_but(self, elements: Collection[str]) -> np.ndarray:
        """Before the first point, stop telling the engine of the other lines. Returns those lines' labels."""
        self._in_engine = np.array([f"line.{line.name}" in elements for line in self._lines])
        return np.flatnonzero(~self._in_engine)

    def draw(self, rng: np.random.Generator) -> VariedLines:
        conditions = self._conditions
        if not conditions.lines_vary:
            return VariedLines(self.model, {})
        stretch = 1 + conditions.impedance_error * rng.uniform(-1, 1, len(self._lines))
        errors = rng.uniform(-1, 1, 2) * (conditions.earth_return_error, conditions.conductor_error)
        varied, lengths = self.model.varied(errors[0], errors[1], stretch), stretch[self._in_engine]
        properties: dict[str, np.ndarray | Matrices] = {}
        if errors.any():
            entries, sizes = self._places
            ohms = varied.impedance.take(entries) / lengths.repeat(sizes)
            properties = {"rmatrix": Matrices(ohms.real, sizes), "xmatrix": Matrices(ohms.imag, sizes)}
        return VariedLines(varied, properties | {"length": lengths})

    def write(self, lines: VariedLines) -> None:
        if lines.properties:
            self._batch.write(lines.properties)

    @cached_property
    def _places(self) -> tuple[np.ndarray, list[int]]:
        """The entries of the engine's lines in `LineArrays.impedance`, and how many each line has."""
        entries, sizes = self.model.entries, np.array([line.impedance.size for line in self._lines])
        return entries[self._in_engine.repeat(sizes)], sizes[self._in_engine].tolist()

    @cached_property
    def _batch(self) -> Batch:
        lines = list(compress(self._lines, self._in_engine))
        batch = Batch(self._dss, (self._dss.Lines.Name(line.name) for line in lines))
        # The engine ignores a new length for a line that is given by its geometry or spacing.
        _give_matrices(self._dss, batch, [line.impedance for line in lines], [line.shunt for line in lines])
        return batch


def _give_matrices(dss: "Engine", lines: Batch, ohms: list[np.ndarray], siemens: list[np.ndarray]) -> None:
    """Describe each line by its whole impedance and shunt, with a length of 1."""
    hertz, sizes, ones = dss.Solution.Frequency(), [matrix.size for matrix in ohms], np.ones(len(lines))
    series, shunt = (np.concatenate([[], *matrices], axis=None) for matrices in (ohms, siemens))
    nanofarads = shunt.imag / (2 * np.pi * hertz) * 1e9
    matrices = {"rmatrix": series.real, "xmatrix": series.imag, "cmatrix": nanofarads}
    lines.write(
        {"basefreq": hertz * ones}
        | {name: Matrices(entries, sizes) for name, entries in matrices.items()}
        | {"units": np.full(len(lines), _NO_UNITS), "length": ones}
    )


def upstream_impedances(dss: "Engine", feeder: Feeder) -> dict[str, Numbers]:
    """For the source and each element from there to the substation, the numbers that scale its impedance."""
    dss.Vsources.First()
    found = {dss.CktElement.Name(): read_numbers(dss, "puz1", "puz0", "puz2")}  # these overrule the others
    for name in dict.fromkeys(_elements_between(dss, feeder)):
        dss.Circuit.SetActiveElement(name)
        kind = name.partition(".")[0].lower()
        if kind in ("transformer", "autotrans"):
            found[name] = read_numbers(dss, "%rs", "xscarray")
        elif kind in ("line", "reactor") and not any(dss.CktElement.IsOpen(end, 0) for end in (1, 2)):
            count = dss.CktElement.NumConductors()
            primitive = np.array(dss.CktElement.YPrim()).view(complex).reshape(2 * count, -1)
            own, across = primitive[:count, :count], primitive[:count, count:]
            ohms = np.linalg.inv(-across)
            if kind == "line":
                _give_matrices(dss, Batch(dss, [name]), [ohms], [2 * (own + across)])
            found[name] = {"rmatrix": ohms.real, "xmatrix": ohms.imag}
    return found


def _elements_between(dss: "Engine", feeder: Feeder) -> Iterator[str]:
    """The series elements that the active source reaches without passing a bus of the feeder."""
    ends = {bus for line in feeder.line_models.values() for bus in (line.bus1, line.bus2)}
    ends.add(feeder.substation)
    buses = [bus for bus, _ in feeder.network.nodes]
    outside = np.flatnonzero([bus not in ends for bus in buses])
    _, islands = connected_components(feeder.network.admittance[outside][:, outside] != 0, directed=False)
    at_source = np.isin(outside + 1, dss.CktElement.NodeRef())
    upstream = {buses[node] for node in outside[np.isin(islands, islands[at_source])]}
    for bus in sorted(upstream):
        dss.Circuit.SetActiveBus(bus)
        for name in filter(None, dss.Bus.AllPDEatBus()):
            if dss.Circuit.SetActiveElement(name) >= 0 and dss.CktElement.Enabled() and is_in_series(dss):
                yield name


def is_in_series(dss: "Engine") -> bool:
    """Whether the active element joins two buses."""
    return len({bus.partition(".")[0].lower() for bus in dss.CktElement.BusNames()}) > 1
