"""OpenDSS contexts that hold a feeder's circuit, and solving them tightly.

Importing this loads the engine. Use it on the main thread, or through `engine_threads`, which says why.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from threading import Lock
from typing import Any

import numpy as np
import opendssdirect
from opendssdirect import DSSException

from pmubench.errors import InputError

Engine = Any  # an opendssdirect context

CONTROL_ITERATIONS = 300

# `clear` keeps the frequency and the earth model of the circuit before.
_RESET = "set defaultbasefrequency=60 earthmodel=deri\nclear"
_REQUIRED_TOLERANCE = 1e-8
_WANTED_TOLERANCE = 1e-10
_ITERATIONS = 500
_POLISHING_ITERATIONS = 40
_CONTROLS_NEVER_SETTLE = 485  # the engine's error number
_REUSE_NUMERIC_FACTORISATION = 3
_WHOLE_MATRIX = 2

_idle: SimpleQueue[Engine] = SimpleQueue()
_creating = Lock()


class NotConvergedError(InputError):
    """The power flow, or the controls around it, found no steady state."""


@contextmanager
def blank() -> Iterator[Engine]:
    """A context with no circuit. Contexts are reused, because the engine never frees a dropped one."""
    try:
        dss = _idle.get_nowait()
    except Empty:
        with _creating:
            opendssdirect.Basic.AllowChangeDir(False)
            opendssdirect.Basic.AllowEditor(False)
            dss = opendssdirect.NewContext()
    try:
        if not dss.Basic.NumCircuits():  # the earth model can be set only on a circuit
            dss.Text.Command("new circuit.blank")
        dss.Text.Commands(_RESET)
        yield dss
    finally:
        _idle.put(dss)


@contextmanager
def compiled(script: str) -> Iterator[Engine]:
    """A context of the caller's own, holding the freshly built, unsolved circuit of `Feeder.script`."""
    with blank() as dss:
        dss.Text.Commands(script)
        yield dss


def reuse_factors(dss: Engine) -> None:
    """When a control moves a tap or a capacitor, have the engine patch its matrix and keep its pivots."""
    dss.YMatrix.SolverOptions(_REUSE_NUMERIC_FACTORISATION)


def settle(dss: Engine, controls: bool = True) -> None:
    """Solve the snapshot, letting regulators and other controls act if `controls`, and then freeze them."""
    try:
        converged = _solve(dss, "static" if controls else "off", _REQUIRED_TOLERANCE, _ITERATIONS)
    except DSSException as error:
        if error.args[0] != _CONTROLS_NEVER_SETTLE:
            raise NotConvergedError(f"The power flow cannot be solved: {error.args[-1]}") from None
        raise NotConvergedError(
            f"The controls are still moving after {CONTROL_ITERATIONS} rounds. Widen the regulators' "
            "bands and the capacitors' settings, or fix their states and add `set controlmode=off`."
        ) from None
    finally:
        with suppress(DSSException):
            dss.Text.Command("set controlmode=off")
    if not converged:
        raise NotConvergedError(
            f"The power flow does not converge in {_ITERATIONS} iterations. Check that loads, generators and "
            "transformers have the right kV and kW, and that lines have the right length units."
        )
    # Round-off can keep a circuit with near-zero impedances from getting there, which is no failure.
    _solve(dss, "off", _WANTED_TOLERANCE, _POLISHING_ITERATIONS)


def build_matrix(dss: Engine, new_vectors: bool = False) -> None:
    """Bring the admittance matrix up to date without solving."""
    dss.YMatrix.BuildYMatrixD(_WHOLE_MATRIX, new_vectors)


def node_volts(dss: Engine) -> np.ndarray:
    """(nodes,) complex: a view of the engine's latest solution, valid until it next makes new vectors."""
    return vector(dss, dss.YMatrix.VVector())[1:]


def vector(dss: Engine, address: Any) -> np.ndarray:
    """(1 + nodes,) complex, starting with ground: a view of the engine's volts or injected amperes."""
    return np.frombuffer(dss._api_util.ffi.buffer(address, 16 * (dss.Circuit.NumNodes() + 1)), complex)


def _solve(dss: Engine, control_mode: str, tolerance: float, iterations: int) -> bool:
    dss.Text.Command(
        f"set controlmode={control_mode} maxcontroliter={CONTROL_ITERATIONS} "
        f"tolerance={tolerance} maxiterations={iterations}"
    )
    dss.Solution.Solve()
    # The engine's own test passes when every voltage is NaN.
    return bool(dss.Solution.Converged() and np.isfinite(node_volts(dss)).all())
