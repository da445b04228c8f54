"""Settles operating points by our own power flow, several times faster than the engine's.

We keep the bulk of the network: the loads, and most lines and transformers. The engine keeps its `Core`, and
moves the taps and capacitors after each of our solutions as it would after one of its own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pmubench.feeder.opendss.core import Core, watched_elements
from pmubench.feeder.opendss.engine import NotConvergedError, build_matrix
from pmubench.simulation.ders import Der, running_legs
from pmubench.simulation.engine_flow import EngineFlow, SteadyState
from pmubench.simulation.factors import Entries, Factors
from pmubench.simulation.injections import EngineCurrents, Injections
from pmubench.simulation.inverters import draw_behaviours, limited_legs
from pmubench.simulation.iteration import PowerFlow
from pmubench.simulation.legs import joined
from pmubench.simulation.lines import LineArrays
from pmubench.simulation.points import DrawnPoint, OperatingPoint

_ACROSS = np.array([[1, -1], [-1, 1]])  # the matrix of a siemens between two nodes


def take_over(whole: EngineFlow, first: OperatingPoint) -> "OwnFlow | None":
    """None unless the controls allow it, and our currents match the engine's with the first point's loads."""
    watched, setter = watched_elements(whole.dss), whole.setter
    if watched is None:
        return None
    setter.loads.write(setter.draw_loads(first, setter.stream(first)))
    build_matrix(whole.dss)
    return OwnFlow(whole, watched) if whole.reader.knows_every_current() else None


class _Bulk(NamedTuple):
    """The part of the network that we keep and that varies, at one operating point."""

    lines: LineArrays
    loads: np.ndarray  # their legs
    siemens: np.ndarray  # what the loads and our lines add to the matrix


class _Settled(NamedTuple):
    factors: Factors
    volts: np.ndarray
    feed: sparse.csr_array
    siemens: dict[Der, np.ndarray]
    amperes: dict[Der, np.ndarray]


class OwnFlow:
    """Takes over from an `EngineFlow`, which can then settle nothing more."""

    def __init__(self, whole: EngineFlow, watched: list[str]) -> None:
        dss, network, setter, self._whole = whole.dss, whole.feeder.network, whole.setter, whole
        matrix, self._volts = whole.matrix(), EngineCurrents.of(dss).volts.copy()
        kept = {name.lower() for name in (*watched, *network.outgoing, *setter.upstream)}
        self._our_lines, self._loads = setter.lines.withhold_all_but(kept), whole.reader.loads.properties()
        self._core = core = Core(dss, network, kept, controls_act=whole.conditions.taps == "settled")
        self._engine, self._fed = EngineCurrents.of(dss), np.flatnonzero(core.source_amperes())

        lines, loads = setter.lines.model, whole.reader.loads.legs(self._loads)
        ports = 1 + lines.nodes[self._our_lines].reshape(-1, lines.nodes[0].size)
        rows, columns = _places_of(ports, loads["ends"])
        self._ungrounded = np.flatnonzero(rows * columns)
        self._places = rows[self._ungrounded], columns[self._ungrounded]
        in_bulk = Entries(*self._places, self._bulk(lines, self._loads).siemens)
        in_core = Entries.of_columns(core.nodes, *dss.YMatrix.getYsparse())
        self._fixed = Entries.summed(matrix, whole.earthing, in_bulk.negated(), in_core.negated())
        ends = joined(loads, *(der.legs for der in whole.reader.ders))["ends"]
        self._flow = PowerFlow(ends, core.nodes[self._fed], network.base_volts)

    def states(self, points: Sequence[OperatingPoint]) -> list[SteadyState]:
        """Raises NotConvergedError if we find no steady state for one of them, which the engine has to judge.

        Each step is taken for all points in turn. Its code then stays in the processor's cache.
        """
        drawn = [self._whole.setter.draw(point) for point in points]
        bulks = [self._bulk(point.lines.arrays, self._loads | point.loads) for point in drawn]
        settled = list(map(self._settle, drawn, bulks))
        return list(map(self._state, points, bulks, settled))

    def _bulk(self, lines: LineArrays, loads: dict[str, np.ndarray]) -> _Bulk:
        legs = self._whole.reader.loads.legs(loads)
        siemens = np.append(lines.primitives(self._our_lines), np.multiply.outer(legs["in_matrix"], _ACROSS))
        return _Bulk(lines, legs, siemens[self._ungrounded])

    def _settle(self, drawn: DrawnPoint, bulk: _Bulk) -> _Settled:
        """From the taps and the volts of the point before."""
        whole, dss, core, volts = self._whole, self._whole.dss, self._core, self._volts
        whole.setter.set_all_but_loads(drawn)
        build_matrix(dss)
        siemens = {der: der.siemens(dss) for der in whole.reader.ders}
        legs, sources = joined(bulk.loads, running_legs(siemens)), core.source_amperes()[self._fed]
        whole.factoriser.hold(self._fixed, Entries(*self._places, bulk.siemens))
        for matrix in core.rounds(volts):
            factors = whole.factoriser.factors(Entries.of_columns(core.nodes, *matrix))
            if not self._flow.solve(factors, legs, sources, volts):
                raise NotConvergedError("The power flow does not converge.")
        if not whole.stands(volts[1:]):
            raise NotConvergedError("The feeder collapses.")
        amperes = {der: der.amperes(dss) for der in siemens}
        return _Settled(factors, volts.copy(), whole.feed.read(), siemens, amperes)

    def _state(self, point: OperatingPoint, bulk: _Bulk, settled: _Settled) -> SteadyState:
        whole, (factors, volts, feed, siemens, amperes) = self._whole, settled
        rng = whole.setter.stream(point, "inverters")
        behaviours = draw_behaviours(whole.reader.ders, whole.conditions, rng)
        as_written = running_legs({der: siemens[der] for der in siemens if der not in behaviours})
        legs = joined(bulk.loads, as_written, limited_legs(behaviours, siemens, amperes, volts))
        return SteadyState(bulk.lines, Injections(legs, self._engine, memoryless=True), factors, volts, feed)


def _places_of(*elements: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of elements' flattened matrices, from tables of (elements, ports) nodes."""
    rows = [nodes.repeat(nodes.shape[1]) for nodes in elements]
    columns = [nodes.repeat(nodes.shape[1], axis=0) for nodes in elements]
    return np.concatenate(rows), np.concatenate(columns, axis=None)
