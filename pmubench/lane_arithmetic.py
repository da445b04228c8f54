"""Several numbers in one value, one in each *lane*, which compiled code handles as if they were a single one.

Lanes are real or complex. They add, subtract, multiply and compare lane by lane, with each other or with an
ordinary number. LLVM maps them to whatever vector registers the processor has, which numba does not promise
for a short loop. `svm/lanes.py` and `simulation/fault_lanes.py` each load them from arrays of their own.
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

Parts = list[Any]  # LLVM's vectors of the real parts and of the imaginary parts
intrinsic: Any = extending.intrinsic  # whose own annotations count an argument that no caller gives

_CACHE_LINE = 64  # bytes
_FUSED = ("contract",)  # a product and a sum may become one instruction


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An array of zeros that starts on a cache line, so that no vector straddles two."""
    spare: np.ndarray = np.zeros(prod(shape) + _CACHE_LINE, dtype)
    start = -spare.ctypes.data % _CACHE_LINE // spare.itemsize
    return spare[start : start + prod(shape)].reshape(shape)


class LanesType(types.Type):
    """What numba knows these numbers as."""

    def __init__(self, width: int, is_complex: bool = False) -> None:
        self.width, self.is_complex = width, is_complex
        super().__init__(f"{width} {'complex' if is_complex else 'real'} lanes")

    @property
    def vector(self) -> ir.VectorType:
        return ir.VectorType(ir.DoubleType(), self.width)


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    """Real lanes are one vector, and complex ones two."""

    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.ArrayType(kind.vector, 2) if kind.is_complex else kind.vector)


def is_complex(kind: types.Type) -> bool:
    return kind.is_complex if isinstance(kind, LanesType) else isinstance(kind, types.Complex)


def parts_of(context: Any, builder: Any, kind: types.Type, value: Any, lanes: LanesType) -> Parts:
    """Of lanes, or of an ordinary number repeated in as many `lanes`."""
    zero = lanes.vector(None)
    if isinstance(kind, LanesType):
        return cgutils.unpack_tuple(builder, value) if kind.is_complex else [value, zero]
    numbers = cgutils.unpack_tuple(builder, context.cast(builder, value, kind, types.complex128), 2)
    first, everywhere = cgutils.int32_t(0), ir.VectorType(cgutils.int32_t, lanes.width)(None)
    return [
        builder.shuffle_vector(builder.insert_element(zero, number, first), zero, everywhere)
        for number in numbers
    ]


def lowering(emit: Callable[..., Parts]) -> Callable[..., Any]:
    """Code for a function that gives lanes. `emit` turns the arguments' parts into those of the result."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result, given = signature.return_type, zip(signature.args, values, strict=True)
        parts = emit(builder, *(parts_of(context, builder, *pair, result) for pair in given))
        return cgutils.pack_array(builder, parts) if result.is_complex else parts[0]

    return lower


def scaled(builder: Any, real: Parts, other: Parts) -> Parts:
    return [builder.fmul(real[0], part, flags=_FUSED) for part in other]


def _sum(builder: Any, first: Parts, second: Parts) -> Parts:
    return [builder.fadd(*pair, flags=_FUSED) for pair in zip(first, second, strict=True)]


def _difference(builder: Any, first: Parts, second: Parts) -> Parts:
    return [builder.fsub(*pair, flags=_FUSED) for pair in zip(first, second, strict=True)]


def _product(builder: Any, first: Parts, second: Parts) -> Parts:
    (a, b), (c, d), times = first, second, builder.fmul
    return [builder.fsub(times(a, c), times(b, d)), builder.fadd(times(a, d), times(b, c))]


def _greater(builder: Any, first: Parts, second: Parts) -> Parts:
    """1 or 0 in each of some real lanes."""
    return [builder.uitofp(builder.fcmp_ordered(">", first[0], second[0]), first[0].type)]


def _lower_product(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """A real factor saves half of the work."""
    if not is_complex(signature.args[0]):
        return lowering(scaled)(context, builder, signature, values)
    if not is_complex(signature.args[1]):
        return lowering(scaled)(context, builder, signature.return_type(*signature.args[::-1]), values[::-1])
    return lowering(_product)(context, builder, signature, values)


def _define(symbol: Callable[..., Any], lower: Callable[..., Any]) -> None:
    def result(first: types.Type, second: types.Type) -> LanesType | None:
        widths = [kind.width for kind in (first, second) if isinstance(kind, LanesType)]
        return LanesType(widths[0], is_complex(first) or is_complex(second)) if widths else None

    type_callable(symbol)(lambda context: result)
    for kinds in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
        lower_builtin(symbol, *kinds)(lower)


_define(operator.add, lowering(_sum))
_define(operator.sub, lowering(_difference))
_define(operator.mul, _lower_product)
_define(operator.gt, lowering(_greater))
