"""How the classifiers' hot loops are compiled. Only an `entry` can be called from Python.

numba recompiles an entry only when its own file changes. After editing a function that an entry in another
file calls, delete the `__pycache__` folders.
"""

from typing import Any

from numba import njit

# None of these functions allocates, so reference counts (`_nrt`), which cost more than a short loop, are off.
# Leaving out the wrappers and inlining early keeps the first use short.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}

entry = njit(cache=True, nogil=True, fastmath={"contract"}, **_OPTIONS)
compiled = njit(fastmath={"contract"}, **_INNER)
inlined = njit(inline="always", **_INNER)
summing = njit(fastmath={"contract", "reassoc"}, **_INNER)  # may add in any order, so a sum vectorises
