"""Place PMUs on distribution feeders, locate faults from them, and compare methods that do."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that `import pmubench` pulls in none of the heavy libraries.
_HOMES = {
    "Feeder": "feeder",
    "InputError": "errors",
    "load_feeder": "feeder",
    "Fault": "simulation",
    "simulate": "simulation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
