"""A number for each of eight faults at once, which numba code handles as if it were a single one.

The processor's vector instructions work on all eight *lanes* together, and treat each alike, so no lane's
result depends on its place or on the others. numba's own vectorising of so short a loop promises neither.

Such numbers are real or complex. They can be added, subtracted and multiplied, among themselves and with
ordinary numbers. In memory, complex ones are the rows of an array of shape (rows, real/imaginary, LANES).
"""

import operator
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from pmubench.compiling import compiled

LANES = 8

Lanes = Any  # in a kernel's annotations
intrinsic: Any = extending.intrinsic  # whose own annotations count an argument that no caller gives

_BYTES = 8 * LANES
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ZERO = ir.Constant(_VECTOR, None)


def lane_zeros(*shape: int) -> np.ndarray:
    """(*shape, real/imaginary, LANES), placed so that no vector straddles two cache lines."""
    size = prod(shape) * 2 * LANES
    spare = np.zeros(size + LANES)
    start = -spare.ctypes.data % _BYTES // spare.itemsize
    return spare[start : start + size].reshape(*shape, 2, LANES)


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


class _LanesType(types.Type):
    """What numba knows these numbers as."""


_REAL, _COMPLEX = _LanesType("real lanes"), _LanesType("complex lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    """Two vectors: the real parts and the imaginary parts. Real lanes leave the second unused."""

    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, ir.ArrayType(_VECTOR, 2))


def _is_complex(kind: types.Type) -> bool:
    return kind == _COMPLEX or isinstance(kind, types.Complex)


def _parts(context: Any, builder: Any, kind: types.Type, value: Any) -> list[Any]:
    """The real and the imaginary vector of lanes, or of an ordinary number repeated in every lane."""
    if isinstance(kind, _LanesType):
        return cgutils.unpack_tuple(builder, value)
    parts = cgutils.unpack_tuple(builder, context.cast(builder, value, kind, types.complex128), 2)
    first, everywhere = ir.IntType(32)(0), ir.VectorType(ir.IntType(32), LANES)(None)
    return [
        builder.shuffle_vector(builder.insert_element(_ZERO, part, first), _ZERO, everywhere)
        for part in parts
    ]


def _lowering(emit: Callable[..., list[Any]]) -> Callable[..., Any]:
    """Code for a function of numbers, where `emit` turns the parts of each into those of the result."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = (_parts(context, builder, *pair) for pair in zip(signature.args, values, strict=True))
        return cgutils.pack_array(builder, emit(builder, *given))

    return lower


def _result(*kinds: types.Type) -> _LanesType:
    return _COMPLEX if any(map(_is_complex, kinds)) else _REAL


def _sum(builder: Any, first: list[Any], second: list[Any]) -> list[Any]:
    return list(map(builder.fadd, first, second))


def _difference(builder: Any, first: list[Any], second: list[Any]) -> list[Any]:
    return list(map(builder.fsub, first, second))


def _product(builder: Any, first: list[Any], second: list[Any]) -> list[Any]:
    (a, b), (c, d), times = first, second, builder.fmul
    return [builder.fsub(times(a, c), times(b, d)), builder.fadd(times(a, d), times(b, c))]


def _scaled(builder: Any, real: list[Any], other: list[Any]) -> list[Any]:
    return [builder.fmul(real[0], part) for part in other]


def _lower_product(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """A real factor saves half of the work."""
    if not _is_complex(signature.args[0]):
        return _lowering(_scaled)(context, builder, signature, values)
    if not _is_complex(signature.args[1]):
        return _lowering(_scaled)(context, builder, _COMPLEX(*signature.args[::-1]), values[::-1])
    return _lowering(_product)(context, builder, signature, values)


def _define(symbol: Callable[..., Any], lower: Callable[..., Any]) -> None:
    def result(first: types.Type, second: types.Type) -> _LanesType | None:
        return _result(first, second) if {first, second} & {_REAL, _COMPLEX} else None

    type_callable(symbol)(lambda context: result)
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(symbol, *kinds)(lower)


_define(operator.add, _lowering(_sum))
_define(operator.sub, _lowering(_difference))
_define(operator.mul, _lower_product)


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
        parts = _parts(context, builder, signature.args[2], values[2])
        for part, address in zip(parts, _addresses(context, builder, signature, values), strict=True):
            builder.store(part, address, align=8)

    return types.none(array, row, value), lower


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """An ordinary number in every lane."""
    return _result(number)(number), _lowering(lambda builder, parts: parts)


@intrinsic
def inner(_: Any, first: Any, second: Any) -> Any:
    """The real part of one number times the other's conjugate."""

    def emit(builder: Any, first: list[Any], second: list[Any]) -> list[Any]:
        return [builder.fadd(*map(builder.fmul, first, second)), _ZERO]

    return _REAL(first, second), _lowering(emit)


@intrinsic
def reciprocal(_: Any, value: Any) -> Any:
    def of_real(builder: Any, parts: list[Any]) -> list[Any]:
        return [builder.fdiv(_VECTOR(1.0), parts[0]), _ZERO]

    def of_complex(builder: Any, parts: list[Any]) -> list[Any]:
        squared = builder.fadd(*map(builder.fmul, parts, parts))
        return _scaled(builder, of_real(builder, [squared]), [parts[0], builder.fneg(parts[1])])

    return value(value), _lowering(of_complex if _is_complex(value) else of_real)


@intrinsic
def square_root(_: Any, real: Any) -> Any:
    return _REAL(real), _lowering(lambda builder, real: [_call(builder, "sqrt", real[0]), _ZERO])


@intrinsic
def raised(_: Any, real: Any, exponent: Any) -> Any:
    def emit(builder: Any, real: list[Any], exponent: list[Any]) -> list[Any]:
        return [_call(builder, "pow", real[0], exponent[0]), _ZERO]

    return _REAL(real, exponent), _lowering(emit)


@intrinsic
def if_at_most(_: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then if value.real <= limit else otherwise`."""

    def emit(builder: Any, value: list[Any], limit: list[Any], *choices: list[Any]) -> list[Any]:
        chosen = builder.fcmp_ordered("<=", value[0], limit[0])
        return [builder.select(chosen, *parts) for parts in zip(*choices, strict=True)]

    return _result(then, otherwise)(value, limit, then, otherwise), _lowering(emit)
