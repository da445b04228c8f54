"""A study: which feeders, methods, locators, conditions and seeds to cross."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from pmubench.errors import InputError
from pmubench.feeder import BUNDLED, Feeder, load_feeder, switched
from pmubench.locators import DEFAULT_LOCATOR, LOCATORS, build_locator
from pmubench.name_lists import split_names
from pmubench.placement import METHODS, check_budget
from pmubench.placement.methods import check_call
from pmubench.settings import read_settings
from pmubench.simulation import DEFAULT_CONDITIONS, Conditions, load_conditions
from pmubench.simulation.conditions import BUILT_IN, MOST_FAULTS
from pmubench.study.algorithms import Algorithm, distinct_algorithms
from pmubench.study.cells import Cell
from pmubench.study.site_rules import forbidden_sensors

DEFAULT_METHODS = ("separability", "fsnr-svm")

Item = TypeVar("Item")
Named = TypeVar("Named", Feeder, Conditions)
_OneOrMore = Annotated[
    list[Item], BeforeValidator(lambda v: v if isinstance(v, list | tuple | range) else [v])
]


class Study(BaseModel):
    """From Python, the lists may also hold the objects: feeders, functions, classes, conditions."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    feeders: Annotated[_OneOrMore[Any], Field(min_length=1)]
    methods: _OneOrMore[Any] = []  # none: DEFAULT_METHODS
    locators: Annotated[_OneOrMore[Any], Field(min_length=1)] = [DEFAULT_LOCATOR]
    conditions: Annotated[_OneOrMore[Any], Field(min_length=1)] = [DEFAULT_CONDITIONS]
    test_conditions: _OneOrMore[Any] = []  # none: each locator is tested under those of its training
    seeds: Annotated[_OneOrMore[Annotated[int, Field(ge=0, lt=2**32)]], Field(min_length=1)] = [0]
    budget: int | None = None
    require: _OneOrMore[str] = []
    only: _OneOrMore[str] = []
    forbid: _OneOrMore[str] = []
    target: Annotated[float, Field(gt=0, le=1)] | None = None
    faults: Annotated[int, Field(ge=200, le=MOST_FAULTS)] | None = None  # replaces the conditions' own
    stress: bool = True
    substation: str | None = None
    secondaries: bool = False
    open: _OneOrMore[str] = []  # switches
    close: _OneOrMore[str] = []

    @classmethod
    def of(cls, file: str | Path | None = None, **typed: Any) -> Self:
        """From a TOML file, options, or both. An option that is not None or empty replaces the file's."""
        settings = {} if file is None else _read(Path(file))
        given = {key: value for key, value in typed.items() if value not in (None, [], ())}
        try:
            return cls(**settings | given)
        except ValidationError as error:
            first = error.errors()[0]
            hint = " Give a share, such as 0.95." if first["loc"][0] == "target" else ""
            raise InputError(f"{first['loc'][0]} = {first['input']!r}: {first['msg']}.{hint}") from None

    def drawn_conditions(self) -> list[Conditions]:
        return _named_apart(self._loaded(self.conditions))

    def loaded_feeders(self) -> list[Feeder]:
        return _named_apart(map(self._feeder, self.feeders))

    def cells(self) -> list[Cell]:
        """Every combination. Whatever was mistyped is refused here, before any work."""
        methods, locators, pairs = self._methods(), self._locators(), self._training_and_tests()
        cells = []
        for feeder in self.loaded_feeders():
            require = tuple(split_names(self.require, (*feeder.buses, *feeder.lines)))
            forbid = forbidden_sensors(feeder, self.only, self.forbid, require)
            shared = self.budget, require, forbid, self.target, self.stress
            crossed = product(pairs, dict.fromkeys(self.seeds), locators, methods)
            for (training, tests), seed, locator, method in crossed:
                cells += [Cell(feeder, method, locator, training, seed, *shared, test) for test in tests]
            problem = cells[-1].problem()
            if self.budget is not None:
                check_budget(problem, self.budget)
        return cells

    def _methods(self) -> list[Algorithm]:
        methods = distinct_algorithms(METHODS, self.methods or DEFAULT_METHODS)
        for method in methods:
            if method.options:
                check_call(method.name, method.load(METHODS), method.options)
        return methods

    def _locators(self) -> list[Algorithm]:
        locators = distinct_algorithms(LOCATORS, self.locators)
        for locator in locators:
            if locator.options:
                build_locator(locator.load(LOCATORS), **locator.options)
        return locators

    def _feeder(self, given: Any) -> Feeder:
        if isinstance(given, Feeder):
            return switched(given, open=self.open, close=self.close)
        return load_feeder(
            given, self.substation, secondaries=self.secondaries, open=self.open, close=self.close
        )

    def _training_and_tests(self) -> list[tuple[Conditions, list[Conditions | None]]]:
        """Each of the training conditions with those of its tests, among which None stands for its own."""
        trainings, tests = self._loaded(self.conditions), self._loaded(self.test_conditions)
        distinct = list(dict.fromkeys([*trainings, *tests]))
        named = dict(zip(distinct, _named_apart(distinct), strict=True))
        return [
            (named[training], [None if test == training else named[test] for test in tests] or [None])
            for training in trainings
        ]

    def _loaded(self, conditions: Iterable[Any]) -> list[Conditions]:
        """Each once, with the study's number of faults."""
        count = {} if self.faults is None else {"faults": self.faults}
        return list(dict.fromkeys(load_conditions(given).changed(**count) for given in conditions))


def _read(file: Path) -> dict[str, Any]:
    settings = read_settings(file, Study).model_dump(exclude_unset=True)
    for key in ("feeders", "methods", "locators", "conditions", "test_conditions"):
        if not all(isinstance(name, str) for name in settings.get(key, ())):
            raise InputError(f'{file}: {key} must be a list of names in quotes, such as ["a", "b"].')
    return with_paths_from(file.parent, settings)


def with_paths_from(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """The settings of a file in `folder`, where its feeder and conditions files start."""
    moved = dict(settings)
    for key, built_in in (("feeders", BUNDLED), ("conditions", BUILT_IN), ("test_conditions", BUILT_IN)):
        if names := settings.get(key):
            moved[key] = [
                name if name.strip().lower() in built_in else str(folder / name.replace("\\", "/"))
                for name in ([names] if isinstance(names, str) else names)
            ]
    return moved


def _named_apart(given: Iterable[Named]) -> list[Named]:
    """Each once. Results know them by name, so a second "master" becomes "master (2)"."""
    distinct = {item.digest if isinstance(item, Feeder) else item: item for item in given}
    named: dict[str, Named] = {}
    for item in distinct.values():
        name = f"{item.name} ({len(named) + 1})" if item.name in named else item.name
        named[name] = replace(item, name=name) if isinstance(item, Feeder) else item.changed(name=name)
    return list(named.values())
