"""The former calls of `pmubench.cache`, until their callers have moved."""

from typing import Any

from pmubench import cache
from pmubench.cache import library_versions as library_versions

SIMULATION_CODE = ()


def cached(kind: str, key: object, code: object, model: Any, make: Any) -> Any:
    return cache.cached(kind, key, model, make)


def cached_file(kind: str, key: object, code: object, **calls: Any) -> Any:
    return cache.cached_file(kind, key, **calls)
