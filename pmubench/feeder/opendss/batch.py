"""Reads and writes one property of many elements in a single call, which the Python interface lacks."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from pmubench.feeder.opendss.engine import Engine

_SET, _NO_FLAGS = 0, 0


class Matrices(NamedTuple):
    """One for each element of a batch."""

    entries: np.ndarray  # of all, one after another
    sizes: list[int]  # how many entries each has


class Batch:
    """Some elements of one class."""

    def __init__(self, dss: "Engine", elements: Iterable[object]) -> None:
        """`elements` makes each of them active in turn, as `dss.Loads` does."""
        api = dss._api_util
        self._ffi, self._engine = api.ffi, api.lib_unpatched
        self._handles = handles = [self._engine.ctx_CktElement_Get_Pointer(api.ctx) for _ in elements]
        self._elements = self._ffi.new("void*[]", handles), len(handles)
        self._properties = [name.lower() for name in dss.CktElement.AllPropertyNames()] if handles else []

    def __len__(self) -> int:
        return self._elements[1]

    def numbers(self, name: str) -> np.ndarray:
        return self._read(name, "double", self._engine.Batch_GetFloat64S, self._engine.DSS_Dispose_PDouble)

    def codes(self, name: str) -> np.ndarray:
        """Of a property that is a whole number, or one of a few words."""
        return self._read(name, "int32_t", self._engine.Batch_GetInt32S, self._engine.DSS_Dispose_PInteger)

    def write(self, properties: Mapping[str, np.ndarray | Matrices | str]) -> None:
        """In this order. An array of integers is taken for codes, and a text goes to every element."""
        self._engine.Batch_BeginEdit(*self._elements)
        for name, values in properties.items():
            if isinstance(values, str):
                self._write_text(name, values)
            elif isinstance(values, Matrices):
                self._write_matrices(name, values)
            elif values.dtype.kind == "i":
                codes = self._buffer("int32_t", values)
                self._engine.Batch_Int32ArrayS(*self._elements, name.encode(), _SET, codes, _NO_FLAGS)
            else:
                numbers = self._buffer("double", values)
                self._engine.Batch_Float64ArrayS(*self._elements, name.encode(), _SET, numbers, _NO_FLAGS)
        self._engine.Batch_EndEdit(*self._elements, len(properties))

    def _write_text(self, name: str, text: str) -> None:
        for handle in self._handles:
            self._engine.Obj_SetAsString(handle, 1 + self._properties.index(name), text.encode(), _NO_FLAGS)

    def _write_matrices(self, name: str, matrices: Matrices) -> None:
        write, entries, start = self._engine.Obj_SetFloat64Array, self._buffer("double", matrices.entries), 0
        index = 1 + self._properties.index(name) if len(self) else 0
        for handle, size in zip(self._handles, matrices.sizes, strict=True):
            write(handle, index, entries + start, size, _NO_FLAGS)
            start += size

    def _buffer(self, kind: str, values: np.ndarray) -> Any:
        return self._ffi.from_buffer(f"{kind}[]", np.ascontiguousarray(values, kind.removesuffix("_t")))

    def _read(self, name: str, kind: str, read: Any, dispose: Any) -> np.ndarray:
        values = np.empty(len(self), kind.removesuffix("_t"))
        if len(self):
            found, sizes = self._ffi.new(f"{kind}**"), self._ffi.new("int32_t[4]")
            read(found, sizes, *self._elements, name.encode())
            self._ffi.memmove(values, found[0], values.nbytes)
            dispose(found)
        return values
