"""From what the user names to the thing itself. Placement methods and locators share this door."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pmubench.errors import InputError, known


@dataclass(frozen=True)
class Registry:
    kind: str  # as messages name it: "method"
    group: str  # of the entry points through which installed packages add their own
    built_in: Mapping[str, str]  # name -> "module:attribute"

    def names(self) -> list[str]:
        """The built-in names, then the installed ones. Imports none of them."""
        return list(self._targets())

    def name(self, given: str | Callable[..., Any]) -> str:
        """What results call `given`. An unknown name is refused; nothing is imported."""
        if callable(given):
            return getattr(given, "__name__", type(given).__name__)
        return given.strip() if ":" in str(given) else known(self.kind, given, self._targets())

    def load(self, given: str | Callable[..., Any]) -> Callable[..., Any]:
        """The callable behind a built-in name, an entry point's name or "module:name", or itself."""
        if callable(given):
            return given
        name = self.name(given)
        if ":" in name and str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))  # a console script, unlike `python -m`, leaves it out
        try:
            found = resolve_name(name if ":" in name else self._targets()[name])
        except (ImportError, AttributeError, ValueError, SyntaxError) as error:
            raise InputError(
                f"Cannot load the {self.kind} {name!r}: {error}. Write module:name, as in mine:best for "
                "`best` in mine.py, with the module installed or in the working directory."
            ) from error
        if not callable(found) and not hasattr(found, "fit"):  # a ready-made estimator is a locator
            raise InputError(
                f"The {self.kind} {name!r} is a {type(found).__name__}, not a function or class."
            )
        return found

    def _targets(self) -> dict[str, str]:
        installed = {point.name.lower(): point.value for point in entry_points(group=self.group)}
        return {**self.built_in, **installed, **self.built_in}  # built-in names come first, and win
