"""Where the currents of an operating point's loads and DERs come from: our own legs, or else the engine.

Ours are many times faster, and cover the usual models. They are compared with the engine's, and unless the
two agree the engine gives the current of everything but the limited inverters.
"""

import ctypes
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from pmubench.feeder.opendss.engine import Engine, vector
from pmubench.simulation.conditions import Conditions
from pmubench.simulation.ders import Der, read_ders, running_legs
from pmubench.simulation.fault_lanes import LANES, in_lanes, lane_zeros
from pmubench.simulation.inverters import draw_behaviours, limited_legs
from pmubench.simulation.legs import inject_legs, joined
from pmubench.simulation.loads import Loads

_PROBES = np.array([0.2, 0.7, 1, 1.4])  # times the pre-fault volts: one in each range of a usual load
_AGREEMENT = 1e-5  # of the amperes at a node. The engine leaks a millionth of them from a floating neutral.
_LEAST_AMPERES = 1e-9


class EngineCurrents(NamedTuple):
    """The engine's own vectors, valid until it next builds its matrix, and its models of loads and DERs."""

    context: int
    inject: Any  # a C function, which adds their currents at `volts` to `amperes`
    volts: np.ndarray  # (1 + nodes,) starting with ground
    amperes: np.ndarray
    nodes: np.ndarray  # those whose currents are to come from it

    @classmethod
    def of(cls, dss: Engine) -> "EngineCurrents":
        api = dss._api_util
        ffi = api.ffi
        function = ffi.addressof(api.lib_unpatched, "ctx_YMatrix_GetPCInjCurr")
        context, address = (int(ffi.cast("uintptr_t", pointer)) for pointer in (api.ctx, function))
        volts, amperes = vector(dss, dss.YMatrix.VVector()), vector(dss, dss.YMatrix.IVector())
        return cls(
            context, ctypes.CFUNCTYPE(None, ctypes.c_size_t)(address), volts, amperes, np.empty(0, int)
        )

    def at(self, volts: np.ndarray) -> np.ndarray:
        """(cases, 1 + nodes) the amperes injected at each row of `volts`."""
        before, amperes = self.volts.copy(), np.empty_like(volts)
        for case, given in enumerate(volts):
            self.volts[:], self.amperes[:] = given, 0
            self.inject(self.context)
            amperes[case] = self.amperes
        self.volts[:] = before
        return amperes


class Injections(NamedTuple):
    legs: np.ndarray
    engine: EngineCurrents
    memoryless: bool  # whether no model remembers its last call, so that faults may take turns with it

    @property
    def ends(self) -> np.ndarray:
        """(rows, from/to) nodes: of the legs, and then from each of the engine's nodes to ground."""
        return np.vstack([self.legs["ends"], self.engine.nodes[:, None] * [1, 0]])


class InjectionReader:
    """For one engine context."""

    def __init__(self, dss: Engine, conditions: Conditions) -> None:
        self._dss, self._conditions = dss, conditions
        self.loads, self.ders = Loads(dss), read_ders(dss)
        elements = list(_nodes_of_elements(dss))
        self._nodes = np.setdiff1d(list(chain(*elements)), 0).astype(int)
        self._has_other_elements = len(elements) > len(self.loads) + len(self.ders)

    @contextmanager
    def at_point(self, rng: np.random.Generator) -> Iterator[Injections]:
        """For the operating point that the engine has just solved."""
        dss, engine = self._dss, EngineCurrents.of(self._dss)
        behaviours = draw_behaviours(self.ders, self._conditions, rng)
        siemens, amperes = (
            {der: read(der, dss) for der in behaviours} for read in (Der.siemens, Der.amperes)
        )
        limited = limited_legs(behaviours, siemens, amperes, engine.volts)
        as_written = [der for der in self.ders if der not in behaviours]
        others = self._own_legs(as_written)
        # An inverter at a load's node spoils the comparison, but switching it off slows the next solve.
        for switched_off in ((), behaviours):
            with _disabled(dss, switched_off):
                if others is not None and _agree(others, engine):
                    yield Injections(joined(others, limited), engine, memoryless=True)
                    return
        memoryless = not (self._has_other_elements or any(der.regulates for der in as_written))
        with _disabled(dss, behaviours):
            yield Injections(limited, engine._replace(nodes=self._nodes), memoryless)

    def knows_every_current(self) -> bool:
        """Whether our legs match the engine's present circuit, and will do so whatever the DERs' outputs."""
        if any(der.is_storage for der in self.ders):  # its model follows its state
            return False
        legs = self._own_legs(self.ders)
        return legs is not None and _agree(legs, EngineCurrents.of(self._dss))

    def _own_legs(self, ders: list[Der]) -> np.ndarray | None:
        """Of these and the loads. None if we lack the model of any."""
        loads = self.loads.properties()
        if self._has_other_elements or not (
            self.loads.has_models(loads) and all(der.is_plain for der in ders)
        ):
            return None
        return joined(self.loads.legs(loads), running_legs({der: der.siemens(self._dss) for der in ders}))


def _nodes_of_elements(dss: Engine) -> Iterator[list[int]]:
    """Of each load, DER or other element whose current is no fixed admittance's."""
    found = dss.Circuit.FirstPCElement()
    while found > 0:
        yield dss.CktElement.NodeRef()
        found = dss.Circuit.NextPCElement()


def _agree(legs: np.ndarray, engine: EngineCurrents) -> bool:
    """Whether the legs inject at their nodes what the engine does, from a deep sag to a swell."""
    volts, (start, end) = _PROBES[:, None] * engine.volts, legs["ends"].T
    across = np.resize(volts[:, start] - volts[:, end], (1, LANES, len(legs)))
    given = lane_zeros(len(legs))
    inject_legs(legs, in_lanes(across)[0], given)
    given = (given[:, 0] + 1j * given[:, 1])[:, : len(_PROBES)]
    surplus, sizes = -engine.at(volts).T, np.zeros(len(engine.volts))
    for nodes, sign in ((start, 1), (end, -1)):
        np.add.at(surplus, nodes, sign * given)
        np.add.at(sizes, nodes, np.abs(legs["nominal"]) * legs["rated_volts"])
    agrees = np.abs(surplus) <= _AGREEMENT * sizes[:, None] + _LEAST_AMPERES
    agrees[0] = True  # ground
    return bool(agrees[legs["ends"]].all())


@contextmanager
def _disabled(dss: Engine, ders: Collection[Der]) -> Iterator[None]:
    """The engine gives them no current in the block, and keeps its matrix."""

    def enable(enabled: bool) -> None:
        for der in ders:
            dss.Circuit.SetActiveElement(der.name)
            dss.CktElement.Enabled(enabled)

    enable(False)
    yield
    enable(True)
