"""The during-fault power flow, on the engine's pre-fault factorisation and its own load and DER models.

Vectors follow the engine's numbering: entry 0 is ground, and network node n is entry n + 1.
"""

import ctypes
from typing import Any, NamedTuple

import numpy as np

from pmubench.compiling import cached_njit, summing
from pmubench.feeder.opendss.engine import Engine
from pmubench.simulation.inverters import Inverters
from pmubench.simulation.lines import Cuts

TOLERANCE = 1e-8  # per unit, on every node

_ACTION = ctypes.CFUNCTYPE(None, ctypes.c_size_t)
_SOLVE = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_size_t, ctypes.c_size_t)


class Buffers(NamedTuple):
    """The engine's own vectors, valid until it next builds its matrix."""

    context: int
    volts: np.ndarray
    amperes: np.ndarray


def engine_access(dss: Engine) -> tuple[Buffers, Any, Any]:
    """The buffers, and the C functions that add load and DER currents to them and that solve them."""
    api = dss._api_util
    ffi, size = api.ffi, 16 * (dss.Circuit.NumNodes() + 1)

    def address(pointer: Any) -> int:
        return int(ffi.cast("uintptr_t", pointer))

    vectors = (
        np.frombuffer(ffi.buffer(at, size), complex) for at in (dss.YMatrix.VVector(), dss.YMatrix.IVector())
    )
    return (
        Buffers(address(api.ctx), *vectors),
        _ACTION(address(ffi.addressof(api.lib_unpatched, "ctx_YMatrix_GetPCInjCurr"))),
        _SOLVE(address(ffi.addressof(api.lib_unpatched, "ctx_YMatrix_SolveSystem"))),
    )


@summing
def _copy(target: np.ndarray, source: np.ndarray) -> None:
    for i in range(len(target)):  # numba's slice assignment is several times slower, and slow to compile
        target[i] = source[i]


@summing
def _add(target: np.ndarray, factor: complex, source: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@summing
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i].real * second[i].real + first[i].imag * second[i].imag
    return total


@summing
def _eliminate(system: np.ndarray) -> None:
    """Gauss-Jordan on (3, 6): [A | B] becomes [I | A^-1 B]."""
    for column in range(3):
        pivot = column
        for row in range(column + 1, 3):
            if abs(system[row, column]) > abs(system[pivot, column]):
                pivot = row
        scale = 1 / system[pivot, column]
        for j in range(6):
            system[pivot, j], system[column, j] = system[column, j], system[pivot, j] * scale
        for row in range(3):
            if row != column:
                _add(system[row], -system[row, column], system[column])


@summing
def _low_rank_update(
    engine: Buffers,
    solve: Any,
    ends: np.ndarray,
    x: float,
    fault: np.ndarray,
    columns: np.ndarray,
    system: np.ndarray,
) -> None:
    """Fill `columns` with the volts that an ampere into each faulted phase causes, and `system[:, 3:]`
    with the matrix that turns the open-circuit volts at the fault into its currents."""
    for row in range(3):
        for phase in range(3):
            system[row, phase] = row == phase
            system[row, 3 + phase] = fault[row, phase]
    for phase in range(3):
        if fault[phase, phase] != 0:
            engine.amperes.fill(0)
            engine.amperes[ends[0, phase]] += 1 - x
            engine.amperes[ends[1, phase]] += x
            solve(engine.context, 0)
            engine.volts[0] = 0
            _copy(columns[phase], engine.volts)
            for other in range(3):
                ohms = (1 - x) * engine.volts[ends[0, other]] + x * engine.volts[ends[1, other]]
                for row in range(3):
                    system[row, phase] += fault[row, other] * ohms
    _eliminate(system)


@summing
def _draw_fault(
    volts: np.ndarray,
    ends: np.ndarray,
    x: float,
    columns: np.ndarray,
    system: np.ndarray,
    amperes: np.ndarray,
) -> None:
    """Turn open-circuit `volts` into faulted ones, and set the fault's ABC `amperes`."""
    amperes.fill(0)
    for phase in range(3):
        open_circuit = (1 - x) * volts[ends[0, phase]] + x * volts[ends[1, phase]]
        for row in range(3):
            amperes[row] += system[row, 3 + phase] * open_circuit
    for phase in range(3):
        if amperes[phase] != 0:
            _add(volts, -amperes[phase], columns[phase])


@summing
def _anderson(
    volts: np.ndarray, image: np.ndarray, residual: np.ndarray, history: np.ndarray, kept: int, first: bool
) -> int:
    """Set `volts` to `image`, the fixed-point map's latest value, improved by the `kept` earlier steps.

    Returns how many are kept now.
    `history` is (image/residual, steps, nodes): differences between steps, with the residuals orthonormal.
    The slot after the kept ones holds the last step. Real weights, because loads are not complex-linear.
    """
    images, residuals = history[0], history[1]
    if not first:
        _add(images[kept], -1 + 0j, image)
        _add(residuals[kept], -1 + 0j, residual)
        for step in range(kept):
            overlap = _dot(residuals[step], residuals[kept]) + 0j
            _add(residuals[kept], -overlap, residuals[step])
            _add(images[kept], -overlap, images[step])
        scale = 1 / np.sqrt(_dot(residuals[kept], residuals[kept]))
        for node in range(len(image)):
            residuals[kept, node] *= scale
            images[kept, node] *= scale
        kept += 1
    following = kept % len(images)  # a full history is used once more, then starts afresh
    _copy(volts, image)
    for step in range(kept):
        _add(volts, -_dot(residuals[step], residual) + 0j, images[step])
    _copy(images[following], image)
    _copy(residuals[following], residual)
    return following


@summing
def _shunt_amperes(cuts: Cuts, row: int, ports: np.ndarray, volts: np.ndarray, amperes: np.ndarray) -> None:
    for i in range(len(ports)):
        amperes[i] = -cuts.idle[row, i]
        for j in range(len(ports)):
            amperes[i] += cuts.rest[row, i, j] * volts[ports[j]]


@summing
def _sag(inverters: Inverters, branch: int, volts: np.ndarray) -> complex:
    """The voltage that a branch follows, as a multiple of that before the fault."""
    overlap, size = 0j, 0.0
    for peer in range(branch + inverters.peers[branch, 0], branch + inverters.peers[branch, 1]):
        before = inverters.before[peer]
        overlap += (volts[inverters.ends[peer, 0]] - volts[inverters.ends[peer, 1]]) * before.conjugate()
        size += abs(before) ** 2
    return overlap / size


@summing
def _inject_inverters(inverters: Inverters, volts: np.ndarray, amperes: np.ndarray) -> None:
    """Add what the inverters give, beyond their share of the factorised matrix."""
    for branch in range(len(inverters.power)):
        start, end = inverters.ends[branch, 0], inverters.ends[branch, 1]
        across, power = volts[start] - volts[end], inverters.power[branch]
        drawn = 0j
        if power != 0:
            least_volts = inverters.least_share[branch] * inverters.rated_volts[branch]
            followed = _sag(inverters, branch, volts) * inverters.before[branch]
            at_limit = inverters.most_amperes[branch] / max(abs(followed), least_volts)
            drawn = power.conjugate() * min(1 / abs(followed) ** 2, at_limit / abs(power)) * followed
        given = inverters.siemens[branch] * across - drawn
        amperes[start] += given
        amperes[end] -= given


# Not `compiling.entry`, which rules out allocating: this makes its own arrays.
@cached_njit(nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")
def solve_faults(
    engine: Buffers,
    inject: Any,
    solve: Any,
    inverters: Inverters,
    per_unit: np.ndarray,
    cuts: Cuts,
    wanted: np.ndarray,
    depth: int,
    damping: float,
    most_iterations: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solve faults at the engine's present operating point, which is left as it was.

    `depth` earlier steps accelerate the iteration; with none, each step is shortened by `damping`. Returns
    the volts of the `wanted` entries, the amperes drawn at each port, and which faults converged.
    """
    size, (count, _, conductors) = len(engine.volts), cuts.ends.shape
    before = engine.volts.copy()
    engine.amperes.fill(0)
    inject(engine.context)
    _inject_inverters(inverters, before, engine.amperes)
    injected = engine.amperes.copy()
    volts, residual, amperes = before.copy(), before.copy(), np.empty(3, np.complex128)
    columns, system = np.zeros((3, size), np.complex128), np.empty((3, 6), np.complex128)
    history = np.empty((2, depth, size), np.complex128)
    during, drawn = np.empty((count, len(wanted)), np.complex128), cuts.idle.copy()
    converged = np.zeros(count, np.bool_)

    for row in range(count):
        x, ends = cuts.position[row], cuts.ends[row]
        ports = ends.ravel()
        _low_rank_update(engine, solve, ends, x, cuts.fault[row], columns, system)
        _copy(volts, before)
        _draw_fault(volts, ends, x, columns, system, amperes)
        kept = 0
        for iteration in range(most_iterations):
            # Solving for the change from the pre-fault state keeps round-off proportional to that change.
            for node in range(size):
                engine.volts[node], engine.amperes[node] = volts[node], -injected[node]
            inject(engine.context)
            _inject_inverters(inverters, volts, engine.amperes)
            _shunt_amperes(cuts, row, ports, volts, drawn[row])
            for port, node in enumerate(ports):
                engine.amperes[node] -= drawn[row, port]
            solve(engine.context, 0)
            image = engine.volts
            image[0] = 0
            _add(image, 1 + 0j, before)
            _draw_fault(image, ends, x, columns, system, amperes)
            unsettled = 0
            for node in range(size):
                residual[node] = step = (image[node] - volts[node]) * per_unit[node]
                unsettled += not step.real * step.real + step.imag * step.imag < TOLERANCE**2
            if unsettled == 0:
                converged[row] = True
                break
            if depth:
                kept = _anderson(volts, image, residual, history, kept, iteration == 0)
            else:
                for node in range(size):
                    volts[node] = image[node] + damping * (volts[node] - image[node])
        for phase in range(3):
            drawn[row, phase] += (1 - x) * amperes[phase]
            drawn[row, conductors + phase] += x * amperes[phase]
        for column in range(len(wanted)):
            during[row, column] = engine.volts[wanted[column]]
    _copy(engine.volts, before)
    return during, drawn, converged
