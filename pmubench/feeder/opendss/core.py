"""Cuts an engine's circuit down to its *core*, whose controls then act on volts that were solved elsewhere.

The core lacks the loads, and the lines and transformers that no control watches. So the engine rebuilds its
matrix in next to no time, and still applies its own rules to taps and capacitors.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from pmubench.feeder.opendss.circuit import read_nodes
from pmubench.feeder.opendss.devices import object_names
from pmubench.feeder.opendss.engine import CONTROL_ITERATIONS, Engine, build_matrix, node_volts, vector
from pmubench.feeder.opendss.statements import CONTROLS, SWITCH_OPERATORS
from pmubench.feeder.record import Network


def watched_elements(dss: Engine) -> list[str] | None:
    """What the controls measure. None if there is a control that would not work in a core."""
    watched, value = [], dss.Properties.Value
    for kind in (*CONTROLS, *SWITCH_OPERATORS):
        for name in object_names(dss, kind):
            if not _is_in_service(dss, f"{kind}.{name}"):
                continue
            if kind == "regcontrol":
                watched.append(f"transformer.{value('transformer')}")
            # The engine keeps `vbus` as a place in its list of buses, which a core changes.
            elif kind == "capcontrol" and not value("vbus"):
                watched.append(value("element"))
            else:
                return None
    return None if any(name.lower().startswith("load.") for name in watched) else watched


def _is_in_service(dss: Engine, element: str) -> bool:
    return dss.Circuit.SetActiveElement(element) >= 0 and dss.CktElement.Enabled()


class Core:
    def __init__(self, dss: Engine, network: Network, kept: Iterable[str], controls_act: bool) -> None:
        """The lines and transformers among the `kept` elements stay. There is no way back."""
        kept = [element for element in kept if _is_in_service(dss, element)]
        dss.Text.Commands("disable load.*\ndisable line.*\ndisable transformer.*")
        for element in kept:
            dss.Circuit.SetActiveElement(element)
            dss.CktElement.Enabled(True)
        dss.Text.Command(f"set controlmode={'static' if controls_act else 'off'} maxiterations=1")
        build_matrix(dss, new_vectors=True)
        self._dss, self._volts, self._amperes = dss, node_volts(dss), vector(dss, dss.YMatrix.IVector())[1:]
        self.nodes = 1 + np.array([network.node_index[node] for node in read_nodes(dss)])  # 0 is ground

    def source_amperes(self) -> np.ndarray:
        """(core nodes,) what the sources inject beyond their share of the matrix."""
        self._dss.YMatrix.ZeroInjCurr()
        self._dss.YMatrix.GetSourceInjCurrents()
        return self._amperes.copy()

    def rounds(self, volts: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """The core's matrix in compressed columns, again and again until its controls rest.

        Each time, the caller solves the network and leaves the result in `volts`, (1 + network nodes,).
        Controls that hunt stop after as many rounds as in the engine's own power flow.
        """
        solution = self._dss.Solution
        solution.InitSnap()
        for number in range(1, CONTROL_ITERATIONS + 1):
            yield self._dss.YMatrix.getYsparse()
            self._show(volts[self.nodes])
            solution.ControlIterations(number)
            solution.CheckControls()
            if solution.ControlActionsDone():
                return

    def _show(self, volts: np.ndarray) -> None:
        """Elements keep their currents until the engine solves, so it takes one step, which we then undo."""
        self._volts[:] = volts
        self._dss.Solution.SolvePFlow()
        self._volts[:] = volts
        self._dss.Solution.Converged(True)
