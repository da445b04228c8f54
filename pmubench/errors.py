"""The error that bad input raises, and the wording of names in messages."""

from collections.abc import Collection
from difflib import get_close_matches

_MOST_LISTED = 24


class InputError(ValueError):
    """Something the user gave cannot be used. The message says what, and what would work."""


class Declined(InputError):
    """A method or a locator does not apply to this problem. The message says why, and what would work."""


def known(kind: str, name: object, choices: Collection[str]) -> str:
    """Return `name` in lower case if it is among the lower-case `choices`; otherwise say which are."""
    wanted = str(name).strip().lower()
    if wanted in choices:
        return wanted
    close = get_close_matches(wanted, choices, n=3)
    hint = f" Did you mean {' or '.join(close)}?" if close else ""
    raise InputError(f"Unknown {kind} {str(name)!r}.{hint} Choose from: {listed(choices)}.")


def expect(value: object, kind: type, maker: str) -> None:
    """Refuse an argument of another type, such as a name or path in place of what `maker` returns."""
    if not isinstance(value, kind):
        raise InputError(f"Expected a {kind.__name__}, as {maker} returns, not {value!r:.80}.")


def listed(names: Collection[str]) -> str:
    """Names for a message, cut short where there are many."""
    shown = ", ".join(list(names)[:_MOST_LISTED])
    return shown if len(names) <= _MOST_LISTED else f"{shown}, ... ({len(names)} in all)"


def one_line(text: str, stand_in: str = " ") -> str:
    """Without line breaks and control characters, which would end a row and which a terminal would obey."""
    return text if text.isprintable() else "".join(char if char.isprintable() else stand_in for char in text)
