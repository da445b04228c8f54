"""A placement method or a locator with its options, as in `fsnr-svm,C=500,gamma=500`."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pmubench.errors import InputError
from pmubench.registry import Registry

_WORDS = {"true": True, "false": False, "none": None}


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
        first, *settings = given.split(",")
        name = registry.name(first)
        outside = None if name in registry.built_in else registry.load(name)
        return cls(name, _options(settings) | options, outside)

    @property
    def label(self) -> str:
        return ",".join([self.name, *(f"{key}={value}" for key, value in sorted(self.options.items()))])

    @property
    def cacheable(self) -> bool:
        """Outside code may read any module or file, so no key could tell when its result is stale."""
        plain = all(isinstance(value, str | int | float | None) for value in self.options.values())
        return self.outside is None and plain

    def load(self, registry: Registry) -> Any:
        return registry.load(self.name) if self.outside is None else self.outside


def distinct_algorithms(registry: Registry, given: Iterable[Any]) -> list[Algorithm]:
    """Each of them once. One string may name several."""
    algorithms: dict[str, Algorithm] = {}
    for item in given:
        for one in _separated(item) if isinstance(item, str) else [item]:
            algorithm = Algorithm.of(registry, one)
            if algorithms.setdefault(algorithm.label, algorithm) != algorithm:
                raise InputError(
                    f"Two {registry.kind}s are both named {algorithm.label}. Rename one of them."
                )
    return list(algorithms.values())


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
