"""Settles operating points by the engine's own power flow, which suits any circuit."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pmubench.feeder import Feeder
from pmubench.feeder.opendss.circuit import FeedReader
from pmubench.feeder.opendss.engine import Engine, NotConvergedError, node_volts, reuse_factors, settle
from pmubench.feeder.record import Network
from pmubench.simulation.factors import Entries, Factoriser, Factors
from pmubench.simulation.injections import InjectionReader, Injections
from pmubench.simulation.lines import LineArrays
from pmubench.simulation.points import Draw, OperatingPoint, PointSetter

_COLLAPSED = 0.5  # of a live node's voltage in the snapshot


class SteadyState(NamedTuple):
    """A settled operating point."""

    lines: LineArrays
    injections: Injections
    factors: Factors
    volts: np.ndarray  # (1 + nodes,) starting with ground
    feed: sparse.csr_array  # like `Network.feed`


class EngineFlow:
    """On one engine context, which holds the feeder's fresh circuit when given."""

    def __init__(self, dss: Engine, feeder: Feeder, draw: Draw) -> None:
        reuse_factors(dss)
        settle(dss)
        self.dss, self.feeder, self.conditions, network = dss, feeder, draw.conditions, feeder.network
        self.reader, self.setter = InjectionReader(dss, draw.conditions), PointSetter(dss, feeder, draw)
        self.feed = FeedReader(dss, network.nodes, feeder.substation, network.outgoing)
        self.factoriser, self.earthing = Factoriser(network), _earthing(network)
        self.factoriser.hold(self.earthing)
        self._nodes = 1 + np.arange(len(network.nodes))
        nominal = np.abs(network.voltages)
        self._least_volts = np.where(nominal > _COLLAPSED * network.base_volts, _COLLAPSED * nominal, 0)

    def states(self, points: Sequence[OperatingPoint]) -> Iterator[SteadyState | None]:
        """None for a point that has no steady state. Each holds only until the next one is asked for."""
        for point in points:
            lines = self.setter.set(point).lines.arrays
            if self._settles():
                with self.reader.at_point(self.setter.stream(point, "inverters")) as injections:
                    factors, volts = self.factoriser.factors(self.matrix()), injections.engine.volts.copy()
                    yield SteadyState(lines, injections, factors, volts, self.feed.read())
            else:
                self.dss.YMatrix.SolutionInitialized(False)  # the next point needs a sound start
                yield None

    def matrix(self) -> Entries:
        return Entries.of_columns(self._nodes, *self.dss.YMatrix.getYsparse())

    def stands(self, volts: np.ndarray) -> bool:
        """Whether none of these (nodes,) volts has collapsed."""
        return bool(np.all(np.abs(volts) >= self._least_volts))

    def _settles(self) -> bool:
        """Controls that hunt stay where they stopped, as a fault might find them."""
        for acting in (self.conditions.taps == "settled", False):
            with suppress(NotConvergedError):
                settle(self.dss, acting)
                return self.stands(node_volts(self.dss))
            self.dss.YMatrix.SolutionInitialized(False)
        return False


def _earthing(network: Network) -> Entries:
    """A siemens to ground at each node that no source reaches, where the matrix may be singular."""
    unreached = np.empty(0, int)
    if not network.voltages.all():
        _, island = connected_components(network.admittance != 0, directed=False)
        unreached = 1 + np.flatnonzero(~np.isin(island, island[network.voltages != 0]))
    return Entries(unreached, unreached, np.ones(len(unreached), complex))
