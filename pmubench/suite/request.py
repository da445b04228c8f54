"""What one pytest run asks for, read from its options and its project's settings."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest

from pmubench.errors import InputError
from pmubench.locators import LOCATORS
from pmubench.name_lists import split_names, with_files_read
from pmubench.settings import read_text
from pmubench.study.algorithms import Algorithm
from pmubench.study.baseline import MINIMUM_DROP
from pmubench.study.cells import Cell
from pmubench.study.definition import Study, with_paths_from
from pmubench.suite.pytest_options import DEFAULT_BASELINE, REPEATABLE, SWEPT, option

_STUDY_KEYS = {"method": "methods", "locator": "locators", "feeder": "feeders", "seed": "seeds"}
_NAME_LISTS = ("buses", "sensors", "require", "only", "forbid", "open", "close")
_STUDY_VALUES = ("faults", "substation")


@dataclass(frozen=True)
class Gate:
    """The baseline that runs are held to."""

    path: Path
    named: bool  # so that a missing file or entry is a mistake, and not a first run
    minimum_drop: float
    against: Algorithm | None  # the locator whose runs stand in for a run's own entry


class Request:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @cached_property
    def study(self) -> Study:
        file = self._path("study")
        settings: dict[str, Any] = {}
        for name in (*REPEATABLE, *_STUDY_VALUES):
            value = {_STUDY_KEYS.get(name, name): self._value(name)}
            settings |= value if self._typed(name) else with_paths_from(self._project[0], value)
        settings |= {name: with_files_read(self._list(name)) for name in _NAME_LISTS}
        settings |= {name: split_names(self._list(name), ()) for name in SWEPT}
        settings |= {
            "seeds": split_names(self._list("seed"), ()),
            "split": self._value("split"),
            "task": self._task,
        }
        if not (file or settings["methods"] or settings["locators"]):
            raise InputError("Name what to check: --pmu-method mine:place, or --pmu-locator mine:Locator.")
        if not (file or self._task or settings["feeders"]):
            settings["feeders"] = ["ieee34"]
        return Study.of(file, **settings)

    @cached_property
    def gate(self) -> Gate | None:
        """None while saving, unless an option names another file to be held to."""
        against = (name := self._value("against")) and Algorithm.of(LOCATORS, name)
        gate = Gate(self._baseline, self._value("baseline") is not None, self._minimum_drop(), against)
        another = self._typed("baseline") and self.save_to and self.save_to.resolve() != gate.path.resolve()
        return gate if self.save_to is None or another else None

    @cached_property
    def save_to(self) -> Path | None:
        saving = self._typed("save_baseline")
        if isinstance(saving, str):
            return self._config.invocation_params.dir / saving
        return self._baseline if saving else None

    @cached_property
    def report(self) -> Path | None:
        return self._path("report")

    def options_for(self, study: Study, cell: Cell) -> list[str]:
        """Those that select this cell alone, or as nearly as options can."""
        values: dict[str, list[Any]] = {
            "method": [cell.method.written] if cell.method else [],
            "locator": [cell.locator.written],
            "split": [cell.split] if cell.split != "test" else [],
            "training_size": [cell.training_size] if cell.training_size else [],
        }
        values |= {"feeder": self._list("feeder")} if study.task else _options_that_a_task_fixes(study, cell)
        repeated = "study", "task", "baseline", "against", "minimum_drop"
        values |= {name: [value] for name in repeated if (value := self._typed(name))}
        return [f"{option(name)}={value}" for name, each in values.items() for value in each]

    @property
    def _task(self) -> str | Path | None:
        name = self._value("task")
        return self._path("task") if name and name.lower().endswith(".toml") else name

    @property
    def _baseline(self) -> Path:
        return self._path("baseline") or self._project[0] / DEFAULT_BASELINE

    def _minimum_drop(self) -> float:
        points = self._value("minimum_drop")
        try:
            drop = MINIMUM_DROP if points is None else float(points) / 100
        except ValueError:
            drop = -1
        if not 0 <= drop <= 1:
            raise InputError(
                f"The minimum drop is in points from 0 to 100, such as 1 or 0.5, not {points!r}."
            )
        return drop

    @cached_property
    def _project(self) -> tuple[Path, Callable[[str], Any]]:
        """The project's folder, and its settings by name.

        pytest finds its configuration before it knows our options, so it takes the path in
        `--pmu-feeder ../Master.dss` for a test's and looks there. The user means their own project's.
        """
        invoked = self._config.invocation_params
        misled = any(
            word.startswith("--pmu-") and "=" not in word and (invoked.dir / value).exists()
            for word, value in pairwise(map(str, invoked.args))
        )
        at_home = self._config.inipath is not None and invoked.dir.is_relative_to(self._config.rootpath)
        if misled and not at_home and not self._config.getoption("inifilename"):
            for folder in (invoked.dir, *invoked.dir.parents):
                if (file := folder / "pyproject.toml").is_file():
                    table = tomllib.loads(read_text(file)).get("tool", {}).get("pytest", {})
                    return folder, table.get("ini_options", table).get
            return invoked.dir, lambda name: None
        return self._config.rootpath if self._config.inipath else invoked.dir, self._config.getini

    def _typed(self, name: str) -> Any:
        """The option's values if it is repeatable, or else its one value. None if it was not given."""
        values = self._config.getoption(f"pmu_{name}")
        if values and "" in values:  # as an unset variable of the shell leaves it
            raise InputError(f"{option(name)} was given an empty value.")
        if not values or name in REPEATABLE | SWEPT:
            return values
        if len(set(values)) > 1:
            given = " and ".join(map(str, values))
            raise InputError(
                f"{option(name)} takes one value, and was given {given}. Run pytest once for each."
            )
        return values[0]

    def _value(self, name: str) -> Any:
        """The option, or else the setting."""
        return self._typed(name) or self._project[1](f"pmu_{name}") or None

    def _list(self, name: str) -> list[str]:
        value = self._value(name) or []
        return [str(entry) for entry in (value if isinstance(value, list) else [value])]

    def _path(self, name: str) -> Path | None:
        """An option starts from the working folder, and a setting from the project's."""
        start = self._config.invocation_params.dir if self._typed(name) else self._project[0]
        return (value := self._value(name)) and start / value


def _options_that_a_task_fixes(study: Study, cell: Cell) -> dict[str, list[Any]]:
    """Only a path repeats a file's feeder or conditions, so where there are several, all are given."""
    values: dict[str, list[Any]] = {"seed": [cell.seed]}
    for name, given, own in (
        ("feeder", study.feeders, cell.feeder.name),
        ("conditions", study.conditions, cell.conditions.name),
        ("test_conditions", study.test_conditions, cell.names["conditions"]),
    ):
        values[name] = [own] if own in given else [getattr(each, "name", each) for each in given]
    values |= {name: getattr(study, name) for name in _NAME_LISTS}
    values |= {name: [value] for name in _STUDY_VALUES if (value := getattr(study, name))}
    if cell.method is None:
        return values | {"require": [], "only": [], "forbid": []}
    return values | {"buses": [], "sensors": [], "budget": [cell.budget] if cell.budget else []}
