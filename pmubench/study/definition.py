"""A study: which feeders, methods, locators, conditions and seeds to cross."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from pmubench.errors import InputError, listed
from pmubench.evaluation.records import Split
from pmubench.feeder import BUNDLED, Feeder, load_feeder, switched
from pmubench.locators import DEFAULT_LOCATOR, LOCATORS, build_locator
from pmubench.name_lists import split_names
from pmubench.placement import METHODS, check_budget
from pmubench.placement.limits import svm_runs_by_default
from pmubench.placement.methods import check_call
from pmubench.placement.problem import PlacementProblem
from pmubench.sensors import Layout
from pmubench.settings import read_settings
from pmubench.simulation import DEFAULT_CONDITIONS, Conditions, load_conditions
from pmubench.simulation.conditions import BUILT_IN, MOST_FAULTS
from pmubench.study.algorithms import Algorithm, distinct_algorithms
from pmubench.study.cells import Cell
from pmubench.study.evaluating import split_named, training_limit
from pmubench.study.placing import placement_problem
from pmubench.study.site_rules import forbidden_sensors
from pmubench.study.tasks.task import TASK_NAMES, Task, is_task_file, with_task

DEFAULT_METHODS = ("separability", "fsnr-svm")
STAND_IN_METHOD = "feeder-ends"  # where only locators matter: it looks at no fault, and so favours none

Listed = TypeVar("Listed")
Named = TypeVar("Named", Feeder, Conditions)
_OneOrMore = Annotated[
    list[Listed], BeforeValidator(lambda v: v if isinstance(v, list | tuple | range) else [v])
]


class Study(BaseModel):
    """From Python, the lists may also hold the objects: feeders, functions, classes, conditions."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    feeders: Annotated[_OneOrMore[Any], Field(min_length=1)]
    task: Any = None  # the frozen task that the other settings come from
    methods: _OneOrMore[Any] = []  # none: DEFAULT_METHODS, unless `buses` are given
    buses: _OneOrMore[str] = []  # a fixed placement
    sensors: _OneOrMore[str] = []  # a second name of `buses`
    locators: Annotated[_OneOrMore[Any], Field(min_length=1)] = [DEFAULT_LOCATOR]
    conditions: Annotated[_OneOrMore[Any], Field(min_length=1)] = [DEFAULT_CONDITIONS]
    test_conditions: _OneOrMore[Any] = []  # none: each locator is tested under those of its training
    seeds: Annotated[_OneOrMore[Annotated[int, Field(ge=0, lt=2**32)]], Field(min_length=1)] = [0]
    split: Annotated[Split, BeforeValidator(split_named)] = "test"
    budget: int | list[int] | None = None
    training_size: int | list[int] | None = None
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
            return cls(**with_task(settings | given))
        except ValidationError as error:
            first = error.errors()[0]
            hint = " Give a share, such as 0.95." if first["loc"][0] == "target" else ""
            raise InputError(f"{first['loc'][0]} = {first['input']!r}: {first['msg']}.{hint}") from None

    def drawn_conditions(self) -> list[Conditions]:
        return _named_apart(self._loaded(self.conditions))

    def loaded_feeders(self) -> list[Feeder]:
        return _named_apart(map(self._feeder, self.feeders))

    @property
    def budgets(self) -> list[int | None]:
        return _swept(self.budget)

    @property
    def fixed_sensors(self) -> list[str]:
        """As they were typed."""
        return [*self.buses, *self.sensors]

    def cells(self) -> list[Cell]:
        """Every combination. Whatever was mistyped is refused here, before any work."""
        given = {key: getattr(self, key) for key in self.model_fields_set}
        if not isinstance(self.task, Task) and "task" in (filled := with_task(given)):
            return Study(**filled).cells()  # it was built directly, with a task's name for its feeder
        methods, locators, pairs = self._methods(), self._locators(), self._training_and_tests()
        cells, sizes = [], _swept(self.training_size)
        common = {"stress": self.stress, "split": self.split, "task": self.task and self.task.stamp}
        for feeder in self.loaded_feeders():
            placements = list(self._placements(feeder, methods))
            crossed = product(pairs, dict.fromkeys(self.seeds), locators, placements, sizes)
            for (training, tests), seed, locator, placement, size in crossed:
                limit = training_limit(size, feeder, training)
                own = {"locator": locator, "conditions": training, "seed": seed, "training_size": limit}
                cell = Cell(feeder, **common | placement | own)
                cells += [replace(cell, test_conditions=test) for test in tests]
        return cells

    def _placements(self, feeder: Feeder, methods: Sequence[Algorithm]) -> Iterator[dict[str, Any]]:
        """The fields of a cell that decide its sensors: the fixed ones, then each method at each budget."""
        names, budgets = (*feeder.buses, *feeder.lines), self.budgets
        if self.fixed_sensors:
            sensors = Layout.installed(feeder, split_names(self.fixed_sensors, names)).names
            if not methods:
                self._refuse_rules_for_methods(len(sensors))
            yield {"method": None, "sensors": sensors, "budget": len(sensors)}
            if self.budget is None and self.target is None:
                budgets = [len(sensors)]
        if not methods:
            return
        require = tuple(split_names(self.require, names))
        forbid = forbidden_sensors(feeder, self.only, self.forbid, require)
        problem = placement_problem(feeder, require=require, forbid=forbid)
        rules = {"require": require, "forbid": forbid, "target": self.target}
        for budget in budgets:
            if budget is not None:
                check_budget(problem, budget)
            common_count = len(methods) > 1 and budget is None and feeder.default_budget is None
            shared = {"budget": budget, "common_count": common_count}
            for method in methods:
                yield {"method": method, "declined": self._why_left_out(method, problem)} | rules | shared

    def _why_left_out(self, method: Algorithm, problem: PlacementProblem) -> str:
        if self.methods or method.name != "fsnr-svm" or svm_runs_by_default(problem):
            return ""
        return f"{problem.feeder.name} is too large for fsnr-svm to run by default. Name it with --method."

    def _refuse_rules_for_methods(self, sensors: int) -> None:
        unused = [rule for rule in ("require", "only", "forbid", "target") if getattr(self, rule)]
        if self.budgets not in ([None], [sensors]):
            unused.append("budget")
        if unused:
            raise InputError(
                f"The {sensors} sensors are fixed, so no method would use the {listed(unused)}. "
                "Leave that out, or name a method to rank against those sensors."
            )

    def _methods(self) -> list[Algorithm]:
        methods = distinct_algorithms(
            METHODS, self.methods or (() if self.fixed_sensors else DEFAULT_METHODS)
        )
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


def _swept(values: int | list[int] | None) -> list[int | None]:
    """One value or several, each once."""
    return [*dict.fromkeys(values if isinstance(values, list) else [values])] or [None]


def _read(file: Path) -> dict[str, Any]:
    if is_task_file(file):
        return {"task": file}
    settings = read_settings(file, Study).model_dump(exclude_unset=True)
    for key in ("feeders", "methods", "locators", "conditions", "test_conditions"):
        if not all(isinstance(name, str) for name in settings.get(key, ())):
            raise InputError(f'{file}: {key} must be a list of names in quotes, such as ["a", "b"].')
    return with_paths_from(file.parent, settings)


def with_paths_from(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """The settings of a file in `folder`, where its feeder and conditions files start."""
    moved = dict(settings)
    no_files = {"feeders": (*BUNDLED, *TASK_NAMES), "conditions": BUILT_IN, "test_conditions": BUILT_IN}
    for key, built_in in no_files.items():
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
