"""How hot loops are compiled. Only an `entry` can be called from Python, and none of them may allocate."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

# Reference counts (`_nrt`) cost more than a short loop, so they are off.
# Leaving out the wrappers and inlining early keeps the first use short.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# An entry holds its own copy of each inner function. Were they called, the process that compiles it would run
# them as optimised alone, and later ones as optimised within it, and the two differ in their last bits.
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}

compiled = njit(fastmath={"contract"}, **_INNER)
inlined = njit(inline="always", **_INNER)
# May add in any order, so a sum vectorises.
summing = njit(fastmath={"contract", "reassoc"}, **_INNER)


def cached_njit(**options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`njit` with its cache on disk, or without one where there is no folder that numba can write."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:
            return njit(**options)(function)

    return decorate


def entry(function: Callable[..., Any]) -> Callable[..., Any]:
    """numba's cache watches only the function's own file, so its name there covers the rest of its folder."""
    shared = Path(__file__), Path(__file__).with_name("lane_arithmetic.py")
    sources = [*shared, *sorted(Path(function.__code__.co_filename).parent.glob("*.py"))]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    function.__qualname__ += f"_{digest[:12]}"
    return cached_njit(nogil=True, fastmath={"contract"}, **_OPTIONS)(function)


@summing
def dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total
