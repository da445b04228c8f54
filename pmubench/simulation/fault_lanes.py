"""Lanes that hold a number for each of eight faults, and the functions of them that the solver needs.

Every lane is treated alike, so no fault's result depends on its place or on the others. In memory, complex
lanes are the rows of an array of shape (rows, real/imaginary, LANES).
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from pmubench.compiling import compiled
from pmubench.lane_arithmetic import (
    LanesType,
    Parts,
    aligned,
    intrinsic,
    is_complex,
    lowering,
    parts_of,
    scaled,
)

LANES = 8

Lanes = Any  # in a kernel's annotations

_REAL, _COMPLEX = LanesType(LANES), LanesType(LANES, is_complex=True)
_VECTOR = _REAL.vector


def lane_zeros(*shape: int) -> np.ndarray:
    return aligned((*shape, 2, LANES), float)


def in_lanes(values: np.ndarray) -> np.ndarray:
    """From (blocks, LANES, ...) numbers to (blocks, rows, real/imaginary, LANES)."""
    parts = (
        np.ascontiguousarray(values, complex).view(float).reshape(len(values), LANES, values[0, 0].size, 2)
    )
    return parts.transpose(0, 2, 3, 1).copy()


@compiled
def read_lane(array: np.ndarray, row: int, lane: int) -> complex:
    return complex(array[row, 0, lane], array[row, 1, lane])


@compiled
def write_lane(array: np.ndarray, row: int, lane: int, value: complex) -> None:
    array[row, 0, lane], array[row, 1, lane] = value.real, value.imag


def _result(*kinds: types.Type) -> LanesType:
    return _COMPLEX if any(map(is_complex, kinds)) else _REAL


def _addresses(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Of the two vectors of a row. The array must be contiguous."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    rows = builder.bitcast(array.data, ir.ArrayType(_VECTOR, 2).as_pointer())
    return [builder.gep(rows, [row, ir.IntType(32)(part)]) for part in (0, 1)]


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, vectors)


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = _addresses(context, builder, signature, values)
        return cgutils.pack_array(builder, [builder.load(address, align=8) for address in addresses])

    return _COMPLEX(array, row), lower


@intrinsic
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        parts = parts_of(context, builder, signature.args[2], values[2], _COMPLEX)
        for part, address in zip(parts, _addresses(context, builder, signature, values), strict=True):
            builder.store(part, address, align=8)

    return types.none(array, row, value), lower


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """An ordinary number in every lane."""
    return _result(number)(number), lowering(lambda builder, parts: parts)


@intrinsic
def inner(_: Any, first: Any, second: Any) -> Any:
    """The real part of one number times the other's conjugate."""

    def emit(builder: Any, first: Parts, second: Parts) -> Parts:
        return [builder.fadd(*map(builder.fmul, first, second))]

    return _REAL(first, second), lowering(emit)


@intrinsic
def reciprocal(_: Any, value: Any) -> Any:
    def of_real(builder: Any, parts: Parts) -> Parts:
        return [builder.fdiv(_VECTOR(1.0), parts[0])]

    def of_complex(builder: Any, parts: Parts) -> Parts:
        squared = builder.fadd(*map(builder.fmul, parts, parts))
        return scaled(builder, of_real(builder, [squared]), [parts[0], builder.fneg(parts[1])])

    return value(value), lowering(of_complex if is_complex(value) else of_real)


@intrinsic
def square_root(_: Any, real: Any) -> Any:
    return _REAL(real), lowering(lambda builder, real: [_call(builder, "sqrt", real[0])])


@intrinsic
def raised(_: Any, real: Any, exponent: Any) -> Any:
    def emit(builder: Any, real: Parts, exponent: Parts) -> Parts:
        return [_call(builder, "pow", real[0], exponent[0])]

    return _REAL(real, exponent), lowering(emit)


@intrinsic
def if_at_most(_: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then if value.real <= limit else otherwise`."""

    def emit(builder: Any, value: Parts, limit: Parts, *choices: Parts) -> Parts:
        chosen = builder.fcmp_ordered("<=", value[0], limit[0])
        return [builder.select(chosen, *parts) for parts in zip(*choices, strict=True)]

    return _result(then, otherwise)(value, limit, then, otherwise), lowering(emit)
