"""OpenDSS's script syntax: words, quotes, comments, variables, abbreviations and unnamed values."""

import math
import operator
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from pmubench.errors import InputError, known

Parameter = tuple[str, str]  # a lower-case name or "", and the value with its quotes

_CLOSING = {"(": ")", "[": "]", "{": "}", '"': '"', "'": "'"}
_WORD = r"""\([^)]*\)?|\[[^\]]*\]?|\{[^}]*\}?|"[^"]*"?|'[^']*'?|(?:[^ ,=!/]++|/(?!/))*+"""
_PARAMETER = re.compile(rf" *+(?:([^ ,=!(\[{{\"']++) *+= *+)?({_WORD}) *+[,=]?")
_BLANKS = re.compile("[\x01-\x09\x0b-\x1f\u00a0\ufeff]")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069]")  # zero widths, text direction
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_VARIABLE = re.compile(r"""(?<![^ ,=|(\[{"'])@[^ ,=|.^)\]}"']*""")
_MOST_VARIABLE_LENGTH = 100_000
_OF_TWO = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": math.pow}
_OF_ONE = {"sqr": lambda x: x * x, "sqrt": math.sqrt, "inv": lambda x: 1 / x}


@cache
def vocabulary() -> dict[str, tuple[str, ...]]:
    """The names of "commands", "options" and each class's properties, in the engine's order."""
    table = tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text())
    return {key: tuple(names.split()) for key, names in table.items()}


@cache
def position(table: str, word: str) -> int:
    """Where a name stands in a table. An abbreviation means the first name that it begins."""
    names = vocabulary()[table]
    if word in names:
        return names.index(word)
    begun = next((index for index, name in enumerate(names) if name.startswith(word)), None)
    kind = {"commands": "command", "options": "option"}.get(table, f"{table} property")
    return names.index(known(kind, word[:60], names)) if begun is None else begun


def spelled_out(table: str, given: Iterable[Parameter]) -> Iterator[Parameter]:
    """Every value with its full name. An unnamed one takes the name after the one before."""
    names, index = vocabulary()[table], -1
    for name, value in given:
        index = position(table, name) if name else index + 1
        if index == len(names):
            raise InputError(f"The value {value[:60]} belongs to no property. Write it as name=value.")
        yield names[index], value


def printable(text: str) -> str:
    """Safe to show on a terminal. A control character is spelt out, so that two names stay two."""
    if text.isprintable():
        return text
    return _CONTROL.sub(lambda match: f"%{ord(match[0]):02x}", _INVISIBLE.sub("", text))


def command_lines(text: str) -> Iterator[tuple[int, str]]:
    """The numbered lines outside block comments."""
    in_comment = False
    for number, line in enumerate(_BLANKS.sub(" ", text).split("\n"), start=1):
        line = printable(line).strip(" ")
        if in_comment or line.startswith("/*"):
            in_comment = "*/" not in line
        elif line:
            yield number, line


def parameters(line: str) -> list[Parameter]:
    """As for the engine, a comment or an empty value ends the command, and the line's end closes a quote."""
    found, start = [], 0
    while match := _PARAMETER.match(line, start):
        name, value = match.groups("")
        if (closing := _CLOSING.get(value[:1])) and not value[1:].endswith(closing):
            value += closing
        if not value or (closing and len(value) == 2) or "//" in name:
            break
        found.append((name.lower(), value))
        start = match.end()
    return found


def unquoted(value: str) -> str:
    return value[1:-1].strip(" ") if value[0] in _CLOSING else value


def calculated(value: str) -> float | None:
    """A number, or the result of arithmetic in reverse Polish notation, as in `(1 2 +)`."""
    stack: list[float] = []
    try:
        for word in unquoted(value).lower().replace(",", " ").split():
            if word in _OF_TWO:
                stack[-2:] = [_OF_TWO[word](stack[-2], stack[-1])]
            elif word in _OF_ONE:
                stack[-1] = _OF_ONE[word](stack[-1])
            else:
                stack.append(float(word))
        return stack[-1] if math.isfinite(stack[-1]) else None
    except (ArithmeticError, IndexError, ValueError):
        return None


def quoted(value: str) -> str:
    """As one word for the engine, whatever it holds."""
    if re.fullmatch(r"""[^ ,=!(\[{"'][^ ,=!]*""", value) and "//" not in value:
        return value
    for opening, closing in _CLOSING.items():
        if closing not in value:
            return f"{opening}{value}{closing}"
    raise InputError(f"{value[:60]} holds every kind of quote. Use a plainer name.")


def expanded(value: str, variables: Mapping[str, str]) -> str:
    """`value` with each `@name` that `var` has set filled in."""

    def lookup(match: re.Match[str]) -> str:
        if match[0].lower() not in variables:
            raise InputError(
                f"The variable {match[0][:60]} is not set. Set it first with var {match[0][:60]}=..."
            )
        return variables[match[0].lower()]

    if not _VARIABLE.search(value):
        return value
    if value.lower() in variables:
        return variables[value.lower()]
    if sum(len(lookup(match)) for match in _VARIABLE.finditer(value)) > _MOST_VARIABLE_LENGTH:
        raise InputError(f"Variables expand to more than {_MOST_VARIABLE_LENGTH:,} characters here.")
    text = _VARIABLE.sub(lambda match: unquoted(lookup(match)), unquoted(value))
    return quoted(text)
