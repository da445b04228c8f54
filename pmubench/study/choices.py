"""A method or locator with its options, as in `fsnr-svm,C=500,gamma=500`."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pmubench.errors import InputError
from pmubench.registry import Registry

_WORDS = {"true": True, "false": False, "none": None}


@dataclass(frozen=True)
class Choice:
    name: str
    options: dict[str, Any] = field(default_factory=dict)
    outside: Any = None  # the function, class or estimator itself; None for a built-in, which is loaded late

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


def choose(registry: Registry, given: Any, **options: Any) -> Choice:
    """From a name with its options, a `Choice`, or the object itself."""
    if isinstance(given, Choice):
        return Choice(given.name, given.options | options, given.outside)
    if not isinstance(given, str):
        return Choice(getattr(given, "__name__", type(given).__name__), options, given)
    first, *settings = given.split(",")
    name = registry.name(first)
    options = dict(map(_option, settings)) | options
    return Choice(name, options, None if name in registry.built_in else registry.load(name))


def choose_each(registry: Registry, given: Iterable[Any]) -> list[Choice]:
    """Each distinct choice once. In `a,x=1,b`, a word with no `=` starts the next choice."""
    separate: list[Any] = []
    for item in given:
        for index, word in enumerate(item.strip(", ").split(",") if isinstance(item, str) else [item]):
            if index and ("=" in word or word.strip()[:1].isdigit()):
                separate[-1] += f",{word}"
            else:
                separate.append(word)
    choices: dict[str, Choice] = {}
    for choice in (choose(registry, item) for item in separate):
        if choices.setdefault(choice.label, choice) != choice:
            raise InputError(f"Two {registry.kind}s are both named {choice.label}. Rename one of them.")
    return list(choices.values())


def _option(setting: str) -> tuple[str, Any]:
    key, _, text = (part.strip() for part in setting.partition("="))
    if not key or not text:
        raise InputError(f"Cannot read the option {setting!r}. Write name,key=value, as in fsnr-svm,C=0.5.")
    key = key.replace("-", "_")
    for number in (int, float):
        with suppress(ValueError):
            return key, number(text)
    return key, _WORDS.get(text.lower(), text)
