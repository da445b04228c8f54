"""The during-fault power flow of one operating point, for blocks of faults with one in each lane.

Only a few voltages are iterated. They are the *rows*: first those across the legs of loads and DERs, then
those of any nodes whose currents the engine has to give, and last those at the ports of the faulted line.
Nodes follow the engine's numbering: 0 is ground, and network node n is n + 1.
"""

from typing import NamedTuple

import numpy as np

from pmubench.compiling import compiled, entry, inlined
from pmubench.simulation.acceleration import accelerate, add, copy
from pmubench.simulation.factors import Factors, substitute
from pmubench.simulation.fault_lanes import (
    LANES,
    Lanes,
    if_at_most,
    in_lanes,
    inner,
    lane_zeros,
    load,
    read_lane,
    reciprocal,
    spread,
    store,
    write_lane,
)
from pmubench.simulation.injections import EngineCurrents, Injections
from pmubench.simulation.legs import inject_legs
from pmubench.simulation.lines import Cuts

TOLERANCE = 1e-8  # per unit, in every row

_NO_FAULT = -1


class Attempt(NamedTuple):
    depth: int  # earlier steps that accelerate the iteration
    damping: float  # with no depth, each step is shortened by this share
    iterations: int


_FLOW = Attempt(6, 0.0, 60)


class Outcome(NamedTuple):
    volts: np.ndarray  # (faults, wanted nodes)
    drawn: np.ndarray  # (faults, ports) amperes
    converged: np.ndarray  # (faults,)


class Grid(NamedTuple):
    """What the faults of an operating point share."""

    factors: Factors
    before: np.ndarray  # (1 + nodes,) volts
    ends: np.ndarray  # (rows but the ports, from/to) nodes
    per_unit: np.ndarray  # (rows,) of a volt
    wanted: np.ndarray  # the nodes whose volts are recorded


class _Block(NamedTuple):
    """The `Cuts` of some faults, in lanes and with matrices flattened. All blocks together add an axis."""

    faults: np.ndarray  # (LANES,) their places among the cuts, or _NO_FAULT
    ports: np.ndarray  # (LANES, ports) nodes
    position: np.ndarray
    fault: np.ndarray
    rest: np.ndarray
    idle: np.ndarray


class _Scratch(NamedTuple):
    """Arrays in lanes, with an entry for each row unless it says otherwise."""

    before: np.ndarray  # volts
    injected: np.ndarray  # amperes before the fault
    volts: np.ndarray  # the present guess
    amperes: np.ndarray  # injected at that guess, less those before the fault
    image: np.ndarray  # the volts that those amperes cause
    residual: np.ndarray  # image less guess, per unit
    columns: np.ndarray  # (ABC, rows) the volts that an ampere into the fault's joint causes
    history: np.ndarray  # (image/residual, steps, rows)
    nodes: np.ndarray  # the table that the factors solve
    system: np.ndarray  # a 3 by 6 matrix
    fault_amperes: np.ndarray  # (ABC,)
    unsettled: np.ndarray  # (1,) how many rows still move

    @classmethod
    def zeros(cls, rows: int, nodes: int, depth: int) -> "_Scratch":
        shapes = (3, rows), (2, depth + 1, rows), (nodes,), (18,), (3,), (1,)
        return cls(*lane_zeros(6, rows), *(lane_zeros(*shape) for shape in shapes))


def solve_faults(grid: Grid, injections: Injections, cuts: Cuts, attempt: Attempt) -> Outcome:
    """The engine's operating point is left as it was."""
    count, rows = len(cuts.position), len(grid.per_unit)
    width = LANES if injections.memoryless else 1
    faults = np.full((-(-count // width), LANES), _NO_FAULT)
    faults[np.divmod(np.arange(count), width)] = np.arange(count)
    numbers = (in_lanes(column[faults]) for column in (cuts.position, cuts.fault, cuts.rest, cuts.idle))
    blocks = _Block(faults, cuts.ends.reshape(count, -1)[faults], *numbers)
    scratch = _Scratch.zeros(rows, len(grid.before), attempt.depth)
    volts = np.empty((count, len(grid.wanted)), complex)
    outcome = Outcome(volts, np.empty_like(cuts.idle), np.empty(count, bool))
    _solve_blocks(grid, injections.legs, injections.engine, blocks, attempt, scratch, outcome)
    if len(injections.engine.nodes):
        injections.engine.volts[:] = grid.before
    return outcome


class PowerFlow:
    """The same iteration with no fault, and for the volts themselves. Its rows are legs and then sources."""

    def __init__(self, leg_ends: np.ndarray, sources: np.ndarray, base_volts: np.ndarray) -> None:
        self._ends = np.vstack([leg_ends, sources[:, None] * [1, 0]])
        self._per_unit = np.append(0, 1 / base_volts)[self._ends].max(axis=1)
        self._scratch = _Scratch.zeros(len(self._ends), 1 + len(base_volts), _FLOW.depth)
        self._no_ports = np.empty((LANES, 0), int)

    def solve(self, factors: Factors, legs: np.ndarray, amperes: np.ndarray, volts: np.ndarray) -> bool:
        """With these `amperes` from the sources, turn the guess `volts` into a solution, if any."""
        grid = Grid(factors, volts, self._ends, self._per_unit, self._no_ports[0])
        return _solve_flow(grid, legs, amperes, self._no_ports, self._scratch)


@compiled
def _solve_nodes(grid: Grid, ports: np.ndarray, amperes: np.ndarray, nodes: np.ndarray) -> None:
    """Fill `nodes` with the volts that the rows' `amperes` cause."""
    into, first_port = grid.factors.row_of, len(grid.ends)
    for node in range(len(nodes)):
        store(nodes, node, 0)
    for row in range(first_port):
        start, end = into[grid.ends[row, 0]], into[grid.ends[row, 1]]
        store(nodes, start, load(nodes, start) + load(amperes, row))
        store(nodes, end, load(nodes, end) - load(amperes, row))
    for lane in range(LANES):
        for port in range(ports.shape[1]):
            node, given = into[ports[lane, port]], read_lane(amperes, first_port + port, lane)
            write_lane(nodes, node, lane, read_lane(nodes, node, lane) + given)
    substitute(grid.factors, nodes)


@compiled
def _read_rows(grid: Grid, ports: np.ndarray, nodes: np.ndarray, volts: np.ndarray) -> None:
    at, first_port = grid.factors.row_of, len(grid.ends)
    for row in range(first_port):
        store(volts, row, load(nodes, at[grid.ends[row, 0]]) - load(nodes, at[grid.ends[row, 1]]))
    for lane in range(LANES):
        for port in range(ports.shape[1]):
            write_lane(volts, first_port + port, lane, read_lane(nodes, at[ports[lane, port]], lane))


@compiled
def _at_joint(block: _Block, volts: np.ndarray, phase: int) -> Lanes:
    """The open-circuit volts of a phase at the fault's position."""
    near, x = len(volts) - len(block.idle) + phase, load(block.position, 0)
    return (1 - x) * load(volts, near) + x * load(volts, near + len(block.idle) // 2)


@compiled
def _inject_at_joint(block: _Block, amperes: np.ndarray, phase: int, given: Lanes) -> None:
    near, x = len(amperes) - len(block.idle) + phase, load(block.position, 0)
    far = near + len(block.idle) // 2
    store(amperes, near, load(amperes, near) + (1 - x) * given)
    store(amperes, far, load(amperes, far) + x * given)


@compiled
def _eliminate(system: np.ndarray) -> None:
    """Gauss-Jordan on 3 by 6: [A | B] becomes [I | A^-1 B]."""
    for pivot in range(3):
        scale = reciprocal(load(system, 6 * pivot + pivot))
        for column in range(6):
            store(system, 6 * pivot + column, scale * load(system, 6 * pivot + column))
        for row in range(3):
            if row != pivot:
                factor = load(system, 6 * row + pivot)
                for column in range(6):
                    at = 6 * row + column
                    store(system, at, load(system, at) - factor * load(system, 6 * pivot + column))


@compiled
def _low_rank_update(grid: Grid, block: _Block, scratch: _Scratch) -> None:
    """Find the `columns`, and in the right half of `system` what turns open-circuit volts into fault amperes.

    That is (1 + F Z)^-1 F, for the fault's admittance F and the network's impedance Z at the joint.
    """
    for phase in range(3):
        column = scratch.columns[phase]
        for row in range(len(column)):
            store(column, row, 0)
        _inject_at_joint(block, column, phase, spread(1 + 0j))
        _solve_nodes(grid, block.ports, column, scratch.nodes)
        _read_rows(grid, block.ports, scratch.nodes, column)
        for row in range(3):
            total = spread(1 + 0j if row == phase else 0j)
            for other in range(3):
                total = total + load(block.fault, 3 * row + other) * _at_joint(block, column, other)
            store(scratch.system, 6 * row + phase, total)
            store(scratch.system, 6 * row + 3 + phase, load(block.fault, 3 * row + phase))
    _eliminate(scratch.system)


@compiled
def _draw_fault(block: _Block, scratch: _Scratch, volts: np.ndarray) -> None:
    """Turn open-circuit `volts` into faulted ones, and set the fault's amperes."""
    for row in range(3):
        total = spread(0j)
        for phase in range(3):
            total = total + load(scratch.system, 6 * row + 3 + phase) * _at_joint(block, volts, phase)
        store(scratch.fault_amperes, row, total)
    for phase in range(3):
        amperes, column = load(scratch.fault_amperes, phase), scratch.columns[phase]
        for row in range(len(volts)):
            store(volts, row, load(volts, row) - amperes * load(column, row))


@inlined
def _inject_engine(engine: EngineCurrents, first_row: int, lane: int, scratch: _Scratch) -> None:
    for index in range(len(engine.nodes)):
        engine.volts[engine.nodes[index]] = read_lane(scratch.volts, first_row + index, lane)
        engine.amperes[engine.nodes[index]] = 0
    engine.inject(engine.context)
    for index in range(len(engine.nodes)):
        change = engine.amperes[engine.nodes[index]] - read_lane(scratch.injected, first_row + index, lane)
        write_lane(scratch.amperes, first_row + index, lane, change)


@compiled
def _inject(legs: np.ndarray, engine: EngineCurrents, scratch: _Scratch) -> None:
    """Solving for the change from the pre-fault state keeps round-off proportional to that change."""
    inject_legs(legs, scratch.volts, scratch.amperes)
    add(scratch.amperes[: len(legs)], spread(-1.0), scratch.injected)
    for lane in range(LANES):
        if len(engine.nodes) and read_lane(scratch.unsettled, 0, lane) != 0:
            _inject_engine(engine, len(legs), lane, scratch)


@compiled
def _inject_shunts(block: _Block, volts: np.ndarray, amperes: np.ndarray) -> None:
    ports = len(block.idle)
    first_port = len(volts) - ports
    for port in range(ports):
        given = load(block.idle, port)
        for other in range(ports):
            given = given - load(block.rest, ports * port + other) * load(volts, first_port + other)
        store(amperes, first_port + port, given)


@inlined
def _start(grid: Grid, block: _Block, scratch: _Scratch) -> None:
    for lane in range(LANES):
        write_lane(scratch.unsettled, 0, lane, 0j if block.faults[lane] == _NO_FAULT else 1 + 0j)
        for port in range(block.ports.shape[1]):
            write_lane(scratch.before, len(grid.ends) + port, lane, grid.before[block.ports[lane, port]])
    copy(scratch.volts, scratch.before)


@inlined
def _all_settled(per_unit: np.ndarray, scratch: _Scratch) -> bool:
    """Set the residual, and which lanes are unsettled. A lane that has settled stays so."""
    moving = spread(0.0)
    for row in range(len(per_unit)):
        step = (load(scratch.image, row) - load(scratch.volts, row)) * per_unit[row]
        store(scratch.residual, row, step)
        moving = moving + if_at_most(inner(step, step), TOLERANCE**2, 0, 1)
    store(scratch.unsettled, 0, if_at_most(load(scratch.unsettled, 0), 0, 0, moving))
    for lane in range(LANES):  # noqa: SIM110 - numba has no generators in `all`
        if read_lane(scratch.unsettled, 0, lane) != 0:
            return False
    return True


@inlined
def _advance(scratch: _Scratch, damping: float) -> None:
    """Move the guess to the image. A settled lane stands still, so that it ends as it would alone."""
    unsettled = load(scratch.unsettled, 0)
    for row in range(len(scratch.volts)):
        volts, image = load(scratch.volts, row), load(scratch.image, row)
        store(scratch.volts, row, if_at_most(unsettled, 0, volts, image + damping * (volts - image)))


@compiled
def _record(grid: Grid, block: _Block, scratch: _Scratch, outcome: Outcome) -> None:
    """One more solve, with the fault's own amperes, gives the volts of every node."""
    for phase in range(3):
        _inject_at_joint(block, scratch.amperes, phase, 0 - load(scratch.fault_amperes, phase))
    _solve_nodes(grid, block.ports, scratch.amperes, scratch.nodes)
    for lane in range(LANES):
        fault = block.faults[lane]
        if fault != _NO_FAULT:
            outcome.converged[fault] = read_lane(scratch.unsettled, 0, lane) == 0
            for port in range(block.ports.shape[1]):
                outcome.drawn[fault, port] = -read_lane(scratch.amperes, len(grid.ends) + port, lane)
            for column in range(len(grid.wanted)):
                node = grid.wanted[column]
                change = read_lane(scratch.nodes, grid.factors.row_of[node], lane)
                outcome.volts[fault, column] = grid.before[node] + change


@inlined
def _note_state_before(grid: Grid, legs: np.ndarray, engine: EngineCurrents, scratch: _Scratch) -> None:
    for row in range(len(grid.ends)):
        store(scratch.before, row, grid.before[grid.ends[row, 0]] - grid.before[grid.ends[row, 1]])
    copy(scratch.volts, scratch.before)
    store(scratch.unsettled, 0, 1)
    _inject(legs, engine, scratch)
    copy(scratch.injected, scratch.amperes)


@entry
def _solve_blocks(
    grid: Grid,
    legs: np.ndarray,
    engine: EngineCurrents,
    blocks: _Block,
    attempt: Attempt,
    scratch: _Scratch,
    outcome: Outcome,
) -> None:
    _note_state_before(grid, legs, engine, scratch)
    for n in range(len(blocks.faults)):
        block = _Block(
            blocks.faults[n],
            blocks.ports[n],
            blocks.position[n],
            blocks.fault[n],
            blocks.rest[n],
            blocks.idle[n],
        )
        _start(grid, block, scratch)
        _low_rank_update(grid, block, scratch)
        _draw_fault(block, scratch, scratch.volts)  # at first, loads and DERs inject what they did before
        for iteration in range(attempt.iterations):
            _inject(legs, engine, scratch)
            _inject_shunts(block, scratch.volts, scratch.amperes)
            _solve_nodes(grid, block.ports, scratch.amperes, scratch.nodes)
            _read_rows(grid, block.ports, scratch.nodes, scratch.image)
            add(scratch.image, spread(1.0), scratch.before)
            _draw_fault(block, scratch, scratch.image)
            if _all_settled(grid.per_unit, scratch):
                break
            if attempt.depth:
                accelerate(scratch.image, scratch.residual, scratch.history, iteration)
            _advance(scratch, attempt.damping)
        _record(grid, block, scratch, outcome)


@entry
def _solve_flow(
    grid: Grid, legs: np.ndarray, sources: np.ndarray, ports: np.ndarray, scratch: _Scratch
) -> bool:
    for row in range(len(grid.ends)):
        store(scratch.volts, row, grid.before[grid.ends[row, 0]] - grid.before[grid.ends[row, 1]])
    for source in range(len(sources)):
        store(scratch.amperes, len(legs) + source, sources[source])
    store(scratch.unsettled, 0, 1)
    for iteration in range(_FLOW.iterations):
        inject_legs(legs, scratch.volts, scratch.amperes)
        _solve_nodes(grid, ports, scratch.amperes, scratch.nodes)
        _read_rows(grid, ports, scratch.nodes, scratch.image)
        if _all_settled(grid.per_unit, scratch):
            for node in range(len(grid.before)):
                grid.before[node] = read_lane(scratch.nodes, grid.factors.row_of[node], 0)
            return True
        accelerate(scratch.image, scratch.residual, scratch.history, iteration)
        copy(scratch.volts, scratch.image)
    return False
