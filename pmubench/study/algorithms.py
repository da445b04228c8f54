"""A placement method or a locator with its options, as in `fsnr-svm,C=500,gamma=500`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from pmubench.errors import InputError
from pmubench.registry import Registry
from pmubench.study.absolute_paths import without_folders

_WORDS = {"true": True, "false": False, "none": None}
_SWEPT = re.compile(r"(?<==)\s*\[([^\]]*)\]")  # as in C=[1,10,100]


@dataclass(frozen=True)
class Algorithm:
    name: str
    options: dict[str, Any] = field(default_factory=dict)
    outside: Any = None  # the function, class or estimator itself; None for a built-in, which is loaded late

    @classmethod
    def of(cls, registry: Registry, given: Any, /, **options: Any) -> "Algorithm":
        """From a name with its options, an `Algorithm`, or the object itself."""
        if isinstance(given, Algorithm):
            return cls(given.name, given.options | options, given.outside)
        if not isinstance(given, str):
            return cls(getattr(given, "__name__", type(given).__name__), options, given)
        if _SWEPT.search(given):
            raise InputError(f"Only a study can sweep an option, as {given!r} does. Give one value here.")
        first, *settings = given.split(",")
        name = registry.name(first)
        outside = None if name in registry.built_in else registry.load(name)
        return cls(name, _options(settings) | options, outside)

    @property
    def label(self) -> str:
        """Its name in results, which are shared, and so hold no folder of their author's machine."""
        return without_folders(self.written)

    @property
    def written(self) -> str:
        """As it would be typed."""
        return ",".join([self.name, *(f"{key}={value}" for key, value in sorted(self.options.items()))])

    @property
    def cacheable(self) -> bool:
        """Outside code may read any module or file, so no key could tell when its result is stale."""
        plain = all(isinstance(value, str | int | float | None) for value in self.options.values())
        return self.outside is None and plain

    def load(self, registry: Registry) -> Any:
        return registry.load(self.name) if self.outside is None else self.outside


def distinct_algorithms(registry: Registry, given: Iterable[Any]) -> list[Algorithm]:
    """Each of them once."""
    algorithms: dict[str, Algorithm] = {}
    for algorithm in (algorithm for item in given for algorithm in _named_by(registry, item)):
        if algorithms.setdefault(algorithm.label, algorithm) != algorithm:
            raise InputError(
                f"Two {registry.kind}s are both named {algorithm.label}. Rename one of them or, if they "
                "differ only in the folder of a file, give that as a relative path."
            )
    return list(algorithms.values())


def _named_by(registry: Registry, item: Any) -> Iterator[Algorithm]:
    """A text may name several, and sweep options: `a,x=[1,2],b`. So may a pair: `(a, {"x": [1, 2]})`."""
    match item:
        case str():
            yield from (Algorithm.of(registry, one) for text in _swept(item) for one in _separated(text))
        case (given, Mapping() as grid):
            lists = [it if isinstance(it, list | range | np.ndarray) else [it] for it in grid.values()]
            if not all(map(len, lists)):
                raise InputError(f"An option in {grid} has no values to sweep.")
            for values in product(*lists):
                yield Algorithm.of(registry, given, **dict(zip(grid, values, strict=True)))
        case _:
            yield Algorithm.of(registry, item)


def _swept(text: str) -> list[str]:
    """The text with each combination of the values in its square brackets."""
    if not (found := _SWEPT.search(text)):
        return [text]
    values = re.findall(r"""[^\s,;'"]+""", found[1]) or [""]
    return [text[: found.start()] + value + rest for value in values for rest in _swept(text[found.end() :])]


def _separated(text: str) -> list[str]:
    """`a,x=1,b` is `a,x=1` and `b`. Digits after a decimal comma stay with their option, to be refused."""
    first, *words = text.strip(", ").split(",")
    separate = [first]
    for word in words:
        if "=" in word or word.strip()[:1].isdigit():
            separate[-1] += f",{word}"
        else:
            separate.append(word)
    return separate


def _options(settings: Iterable[str]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for setting in settings:
        key, _, text = (part.strip() for part in setting.partition("="))
        if not key or not text:
            raise InputError(
                f"Cannot read the option {setting!r}. Write name,key=value, as in fsnr-svm,C=0.5."
            )
        value = _value(text)
        if (earlier := options.setdefault(key.replace("-", "_"), value)) is not value and earlier != value:
            raise InputError(f"The option {key} is given twice, as {earlier} and as {value}. Keep one.")
    return options


def _value(text: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return _WORDS.get(text.lower(), text)
