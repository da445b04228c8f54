"""One two-class SVM by an active-set method, which takes few steps from the weights of a similar one.

A weight is either pinned at one of its limits or free. A Newton step takes the free weights to their optimum,
pinning any that meets a limit on the way. Then those that most need to move are freed, and so on.

The step d solves K d + b = shortfall, with sum(d) = 0. The inverse of that system is kept, and changes by one
outer product whenever a weight is freed or pinned. Each free weight has a slot in it; slot 0 is the bias b.
"""

from typing import NamedTuple

import numpy as np

from pmubench.compiling import compiled, inlined
from pmubench.lane_arithmetic import aligned
from pmubench.svm.lanes import NARROW, WIDE, add_multiple, fill, inner, load, store, sum_of, weighted_rows
from pmubench.svm.smo import BARRED, INDEX, TOLERANCE, in_order

_SLOTS = 256
_GAP = TOLERANCE / 4
_LEAST_CURVATURE = 1e-7  # the single-precision kernel cannot tell less from none
_NO_ROOM = 1e-200  # stands for 0 where it would be divided by
_STEPS_A_MEMBER = 4  # several times what a solve from zero weights takes
# Between two steps, up to this many weights are freed, if they need it nearly as much as the first
# and are not nearly a mixture of those already free.
_FREED_AT_ONCE, _SHARE, _DISTINCT = 4, 0.3, 1e-5


class ActiveSet(NamedTuple):
    """Room for one two-class problem. The first class, labelled +1, comes first."""

    kernel: np.ndarray  # (capacity, capacity) float32, as LIBSVM holds it
    weights: np.ndarray  # (capacity,) label times Lagrange multiplier; 0 while it is in a slot
    floors: np.ndarray  # (capacity,) each weight's lower limit; its upper one is C higher
    target: np.ndarray  # (capacity,) label minus what the pinned weights add to the decision value
    shortfall: np.ndarray  # (capacity,) label minus the decision value without its bias
    no_rise: np.ndarray  # (capacity,) BARRED where the weight may not rise, else 0
    no_fall: np.ndarray  # (capacity,) the same for falling
    inverse: np.ndarray  # (slots, slots and some); the row and column of an empty slot are zero
    slot_weights: np.ndarray  # (slots,) 0 in an empty slot
    slot_floors: np.ndarray  # (slots,)
    step: np.ndarray  # (slots,)
    gathered: np.ndarray  # (slots,) scratch
    slots: np.ndarray  # (slots,) 0, 1, 2, ...
    holder: np.ndarray  # (slots,) the member in each slot, or the last one that was
    held: np.ndarray  # (slots,) bool


def empty_active_set(size: int) -> ActiveSet:
    capacity = (size // NARROW + 1) * NARROW + WIDE
    return ActiveSet._make(
        [
            aligned((capacity, capacity), np.float32),
            *aligned((6, capacity), np.float64),
            aligned((_SLOTS, _SLOTS + 8), np.float64),  # rows a power of two apart compete for cache sets
            *aligned((4, _SLOTS), np.float64),
            np.arange(_SLOTS, dtype=np.uint32),
            np.zeros(_SLOTS, np.uint32),
            np.zeros(_SLOTS, bool),
        ]
    )


@inlined
def _add_outer(inverse: np.ndarray, factor: float, vector: np.ndarray, used: int) -> None:
    for start in range(0, used, NARROW):
        scaled = load(vector, start, NARROW) * factor
        for row in range(used):
            store(inverse[row], start, load(inverse[row], start, NARROW) + scaled * vector[row])


@inlined
def _solve_gathered(state: ActiveSet, used: int) -> None:
    """step = inverse @ gathered."""
    for start in range(0, used, NARROW):
        store(
            state.step, start, weighted_rows(state.inverse, state.slots, state.gathered, used, start, NARROW)
        )


@inlined
def _seat(state: ActiveSet, member: int, slot: int) -> None:
    state.holder[slot], state.no_rise[member], state.no_fall[member] = member, 0.0, 0.0
    state.slot_weights[slot], state.slot_floors[slot] = state.weights[member], state.floors[member]
    state.weights[member], state.held[slot] = 0.0, True


@inlined
def _curvature(state: ActiveSet, member: int, used: int) -> float:
    """The squared distance to the free members' affine hull. It leaves the nearest point in `step`."""
    row = state.kernel[member]
    state.gathered[0] = 1.0
    for k in range(1, used):
        state.gathered[k] = row[state.holder[k]]
    _solve_gathered(state, used)
    return 1.0 - inner(state.step, state.gathered, used)


@inlined
def _free(state: ActiveSet, member: int, curvature: float, slot: int, used: int) -> None:
    """Put `member` in an empty slot, just after `_curvature`. `used` takes in this slot."""
    _seat(state, member, slot)
    state.step[slot] = -1.0
    _add_outer(state.inverse, 1 / max(curvature, _LEAST_CURVATURE), state.step, used)


@inlined
def _pin(state: ActiveSet, slot: int, size: int, used: int, C: float) -> None:
    """Empty the slot of a weight that has met its limit, and bend the step so that it leaves that one be."""
    member, inverse, row = state.holder[slot], state.inverse, state.gathered
    at_top = state.slot_weights[slot] > state.slot_floors[slot] + C / 2
    state.weights[member] = state.floors[member] + C * at_top
    state.no_rise[member], state.no_fall[member] = BARRED * at_top, BARRED * (not at_top)
    if state.weights[member] != 0:
        add_multiple(state.target, -state.weights[member], state.kernel[member], size)
    for start in range(0, used, NARROW):
        store(row, start, load(inverse[slot], start, NARROW))
    add_multiple(state.step, -state.step[slot] / row[slot], row, used)
    _add_outer(inverse, -1 / row[slot], row, used)
    for k in range(used):
        inverse[k, slot] = 0.0
    fill(inverse[slot], 0, used, 0.0)
    state.step[slot], state.slot_weights[slot], state.held[slot] = 0.0, 0.0, False


@inlined
def _advance(state: ActiveSet, used: int, C: float) -> int:
    """Move the weights along the step as far as their limits allow. Returns the slot that blocks it, or 0."""
    step, weights, floors = state.step, state.slot_weights, state.slot_floors
    step[0], worst = 0.0, in_order(1.0, 0)  # the bias has no limit; a step blocks if it exceeds its room
    for slot in range(-(-used // WIDE) * WIDE):
        room = floors[slot] + C - weights[slot] if step[slot] > 0 else weights[slot] - floors[slot]
        worst = max(worst, in_order(abs(step[slot]) / max(room, _NO_ROOM), slot))
    blocked, share = worst & INDEX, 1.0
    if blocked:
        share = (floors[blocked] + C * (step[blocked] > 0) - weights[blocked]) / step[blocked]
    for start in range(0, used, NARROW):
        ahead = load(step, start, NARROW)
        store(weights, start, load(weights, start, NARROW) + ahead * share)
        store(step, start, ahead * (1 - share))
    return blocked


@inlined
def _update_shortfall(state: ActiveSet, size: int, used: int) -> None:
    for start in range(0, size, NARROW):
        reached = weighted_rows(state.kernel, state.holder, state.slot_weights, used, start, NARROW)
        store(state.shortfall, start, load(state.target, start, NARROW) - reached)


@inlined
def _neediest(state: ActiveSet, size: int) -> tuple[int, int]:
    """The members whose weights most need to rise and to fall."""
    rising = falling = np.int64(-(2**63))
    for t in range(-(-size // WIDE) * WIDE):
        rising = max(rising, in_order(state.shortfall[t] - state.no_rise[t], t))
        falling = max(falling, in_order(-state.shortfall[t] - state.no_fall[t], t))
    return int(rising & INDEX), int(falling & INDEX)


@inlined
def _neediest_pinned(state: ActiveSet, size: int, bias: float) -> tuple[int, float]:
    """The pinned member that is farthest on the wrong side of its margin, and how far."""
    worst = np.int64(-(2**63))
    for t in range(-(-size // WIDE) * WIDE):
        need = state.shortfall[t] - bias
        pinned = state.no_rise[t] != state.no_fall[t]
        worst = max(worst, in_order((need if state.no_rise[t] == 0 else -need) * pinned, t))
    return int(worst & INDEX), np.int64(worst).view(np.float64) if worst > 0 else 0.0


@inlined
def _newton_step(state: ActiveSet, size: int, used: int) -> None:
    for slot in range(1, used):
        state.gathered[slot] = state.shortfall[state.holder[slot]]
    state.gathered[0] = -sum_of(state.weights, size) - sum_of(state.slot_weights, used)  # undoes round-off
    _solve_gathered(state, used)


@compiled
def _begin(state: ActiveSet, size: int, C: float) -> int:
    """Pin the weights that are at a limit and free the others, at least one. Returns the slots used."""
    used = 1
    for member in range(size):
        weight = state.weights[member]
        if abs(weight) >= C:
            add_multiple(state.target, -weight, state.kernel[member], size)
            state.no_rise[member], state.no_fall[member] = state.no_fall[member], state.no_rise[member]
        else:
            state.holder[used] = member
            used += weight != 0
    if used == 1:
        state.holder[1], used = _neediest(state, size)[0], 2
        add_multiple(state.target, state.weights[state.holder[1]], state.kernel[state.holder[1]], size)
    # The inverse of [[0, 1], [1, 1]], which is the system of the bias and one weight.
    state.inverse[0, 0], state.inverse[0, 1], state.inverse[1, 0] = -1.0, 1.0, 1.0
    _seat(state, state.holder[1], 1)
    for slot in range(2, used):
        member = state.holder[slot]
        _free(state, member, _curvature(state, member, slot), slot, slot + 1)
    return used


@inlined
def _free_neediest(state: ActiveSet, size: int, used: int, bias: float) -> tuple[int, int]:
    """Returns the slots now used, and how many weights were freed."""
    slot, freed, enough = 1, 0, 0.0
    while freed < _FREED_AT_ONCE:
        member, need = _neediest_pinned(state, size, bias)
        enough = max(enough, need * _SHARE, _GAP / 4)
        while slot < used and state.held[slot]:
            slot += 1
        if need < enough or slot == _SLOTS - 1:
            break
        curvature = _curvature(state, member, used)
        if freed and curvature < _DISTINCT:
            break
        used, freed = max(used, slot + 1), freed + 1
        if state.weights[member] != 0:
            add_multiple(state.target, state.weights[member], state.kernel[member], size)
        _free(state, member, curvature, slot, used)
    return used, freed


@inlined
def _finish(state: ActiveSet, used: int) -> None:
    """Give the free weights back to their members, and empty the slots."""
    for slot in range(used):
        state.weights[state.holder[slot]] += state.slot_weights[slot]
        fill(state.inverse[slot], 0, used, 0.0)
    fill(state.slot_weights, 0, used, 0.0)
    fill(state.step, 0, used, 0.0)


@compiled
def optimise(state: ActiveSet, size: int, C: float) -> float:
    """Take feasible `state.weights` to the optimum, and return the bias. The rest is set as for zero weights.

    NaN stands for no answer: too many free weights or steps, or no free weight to fix the bias.
    """
    used = _begin(state, size, C)
    free, bias, answer = used - 1, 0.0, np.nan
    for iteration in range(_STEPS_A_MEMBER * size):
        _update_shortfall(state, size, used)
        rising, falling = _neediest(state, size)
        highest, lowest = state.shortfall[rising], state.shortfall[falling]
        if highest - lowest < _GAP:
            answer = (highest + lowest) / 2 if free > 1 else np.nan
            break
        if used == _SLOTS - 1:
            break
        if iteration > 0:  # the first step only brings the free weights up to date
            used, freed = _free_neediest(state, size, used, bias)
            free += freed
        _newton_step(state, size, used)
        bias = state.step[0]
        while free > 1:
            blocked = _advance(state, used, C)
            if blocked == 0:
                break
            _pin(state, blocked, size, used, C)
            free, bias = free - 1, bias + state.step[0]
    _finish(state, used)
    return answer
