"""Real lanes from rows of either precision, and short loops over whole rows that use them.

No access is checked, so arrays must be padded to whole lanes.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from pmubench.compiling import inlined
from pmubench.lane_arithmetic import LanesType, intrinsic, lowering

NARROW, WIDE = 16, 32


def _address(context: Any, builder: Any, array_type: Any, arguments: Any, width: int) -> Any:
    array, start = arguments[:2]
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [start])
    return builder.bitcast(first, ir.VectorType(context.get_data_type(array_type.dtype), width).as_pointer())


@intrinsic(prefer_literal=True)
def spread(typing: Any, value: Any, width: Any) -> Any:
    """`value` in each of `width` lanes."""
    return LanesType(width.literal_value)(types.float64, width), lowering(lambda builder, parts, _: parts)


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, start: Any, width: Any) -> Any:
    """`array[start : start + width]` of a contiguous row of either precision."""
    lanes = LanesType(width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loaded = builder.load(_address(context, builder, array, arguments, lanes.width), align=4)
        return builder.fpext(loaded, context.get_value_type(lanes))

    return lanes(array, types.intp, width), generate


@intrinsic
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, array, arguments, lanes.width)
        builder.store(builder.fptrunc(arguments[2], address.type.pointee), address, align=4)

    return types.void(array, types.intp, lanes), generate


@intrinsic
def _total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), arguments[0].type])
        add = cgutils.get_or_insert_function(
            builder.module, kind, f"llvm.vector.reduce.fadd.v{lanes.width}f64"
        )
        return builder.call(add, [ir.DoubleType()(0.0), arguments[0]], fastmath=("reassoc",))

    return types.float64(lanes), generate


@inlined
def weighted_rows(
    matrix: np.ndarray, rows: np.ndarray, weights: np.ndarray, count: int, start: int, width: int
) -> Any:
    """`weights[:count] @ matrix[rows[:count], start : start + width]`."""
    even = odd = spread(0.0, width)  # two sums, so that neither addition waits for the other
    for k in range(count // 2):
        even = even + load(matrix[rows[2 * k]], start, width) * weights[2 * k]
        odd = odd + load(matrix[rows[2 * k + 1]], start, width) * weights[2 * k + 1]
    if count % 2:
        even = even + load(matrix[rows[count - 1]], start, width) * weights[count - 1]
    return even + odd


# The functions below go on past `count`, up to whole lanes.


@inlined
def fill(target: np.ndarray, start: int, count: int, value: float) -> None:
    for offset in range(0, count, NARROW):
        store(target, start + offset, spread(value, NARROW))


@inlined
def copy(target: np.ndarray, to: int, source: np.ndarray, start: int, count: int) -> None:
    for offset in range(0, count, NARROW):
        store(target, to + offset, load(source, start + offset, NARROW))


@inlined
def add_multiple(target: np.ndarray, factor: float, source: np.ndarray, count: int) -> None:
    for start in range(0, count, NARROW):
        store(target, start, load(target, start, NARROW) + load(source, start, NARROW) * factor)


@inlined
def sum_of(values: np.ndarray, count: int) -> float:
    sums = spread(0.0, NARROW)
    for start in range(0, count, NARROW):
        sums = sums + load(values, start, NARROW)
    return _total(sums)


@inlined
def inner(first: np.ndarray, second: np.ndarray, count: int) -> float:
    sums = spread(0.0, NARROW)
    for start in range(0, count, NARROW):
        sums = sums + load(first, start, NARROW) * load(second, start, NARROW)
    return _total(sums)
