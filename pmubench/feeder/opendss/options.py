"""What the user asks of a feeder, beside what its files say."""

from collections.abc import Iterable
from dataclasses import dataclass

SwitchNames = str | Iterable[str]


@dataclass(frozen=True)
class FeederOptions:
    substation: str | None = None
    secondaries: bool = False
    open: tuple[str, ...] = ()  # names as typed, which only the built circuit can resolve
    close: tuple[str, ...] = ()


def switch_names(given: SwitchNames | None) -> tuple[str, ...]:
    """One name or several, in one spelling and order."""
    names = [given] if isinstance(given, str | int) else given or ()
    return tuple(sorted({str(name).strip().lower() for name in names}))
