"""Reads and writes one property of many elements in a single call, which the Python interface lacks."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from pmubench.feeder.opendss.engine import Engine

_SET, _NO_FLAGS = 0, 0


class Batch:
    """The enabled elements of one class, in the engine's order."""

    def __init__(self, dss: "Engine", elements: Iterable[object]) -> None:
        """`elements` makes each of them active in turn, as `dss.Loads` does."""
        api = dss._api_util
        self._ffi, self._engine = api.ffi, api.lib_unpatched
        handles = [self._engine.ctx_CktElement_Get_Pointer(api.ctx) for _ in elements]
        self._elements = self._ffi.new("void*[]", handles), len(handles)

    def __len__(self) -> int:
        return self._elements[1]

    def numbers(self, name: str) -> np.ndarray:
        return self._read(name, "double", self._engine.Batch_GetFloat64S, self._engine.DSS_Dispose_PDouble)

    def codes(self, name: str) -> np.ndarray:
        """Of a property that is a whole number, or one of a few words."""
        return self._read(name, "int32_t", self._engine.Batch_GetInt32S, self._engine.DSS_Dispose_PInteger)

    def write(self, properties: Mapping[str, np.ndarray]) -> None:
        """In this order. An array of integers is taken for codes."""
        self._engine.Batch_BeginEdit(*self._elements)
        for name, values in properties.items():
            if values.dtype.kind == "i":
                write, buffer = self._engine.Batch_Int32ArrayS, self._buffer("int32_t", values)
            else:
                write, buffer = self._engine.Batch_Float64ArrayS, self._buffer("double", values)
            write(*self._elements, name.encode(), _SET, buffer, _NO_FLAGS)
        self._engine.Batch_EndEdit(*self._elements, len(properties))

    def _buffer(self, kind: str, values: np.ndarray) -> object:
        return self._ffi.from_buffer(f"{kind}[]", np.ascontiguousarray(values, kind.removesuffix("_t")))

    def _read(self, name: str, kind: str, read: Any, dispose: Any) -> np.ndarray:
        values = np.empty(len(self), kind.removesuffix("_t"))
        if len(self):
            found, sizes = self._ffi.new(f"{kind}**"), self._ffi.new("int32_t[4]")
            read(found, sizes, *self._elements, name.encode())
            self._ffi.memmove(values, found[0], values.nbytes)
            dispose(found)
        return values
