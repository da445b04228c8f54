"""One pytest run's options, checked_cells, baseline and report."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest

from pmubench.errors import InputError
from pmubench.report import write_report
from pmubench.settings import read_text
from pmubench.study.baseline import MINIMUM_DROP, save_baseline
from pmubench.study.cells import Cell
from pmubench.study.plan import Study, with_paths_from
from pmubench.study.results import write_results
from pmubench.study.runner import assemble
from pmubench.study.summary import summary
from pmubench.suite.checked_cell import RANDOM_DRAWS, CheckedCell, Gate
from pmubench.suite.plugin import DEFAULT_BASELINE, REPEATABLE

_STAND_IN_METHOD = "feeder-ends"  # chooses the PMUs where only a locator is under test


class Session:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.summary: list[str] = []
        self._studies: dict[str, list[CheckedCell]] = {}

    def checked_cells(self, marks: Sequence[Mapping[str, Any]], argument: str) -> list[CheckedCell]:
        """Those of the studies that `pmu_study` marks give, or else of the options."""
        try:
            studies = [Study.of(**mark) for mark in marks] or [self._typed_study]
            checked_cells = [
                checked
                for study in studies
                if study.methods or argument != "pmu_method_cell"
                for checked in self._of(study)
            ]
        except InputError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if argument != "pmu_locator_cell":
            return checked_cells
        firsts = {
            (t.cell.feeder, t.cell.locator.label, t.cell.conditions, t.cell.seed): t
            for t in reversed(checked_cells)
        }
        return list(firsts.values())[::-1]

    def finish(self) -> bool:
        """Rank what was measured, and save the baseline and report. False if a file could not be written."""
        checked_cells = [checked for checked_cells in self._studies.values() for checked in checked_cells]
        runs = [checked.measured for checked in checked_cells if checked.measured]
        failures = [checked.failure for checked in checked_cells if checked.failure]
        if not runs and not failures:
            return True
        yardsticks = [checked.yardstick for checked in checked_cells if checked.yardstick]
        cells = [checked.cell for checked in checked_cells]
        distinct = {(r.feeder, r.method, r.locator, r.conditions, r.seed): r for r in [*yardsticks, *runs]}
        results = assemble(
            list(distinct.values()),
            (cell.feeder for cell in cells),
            (cell.conditions for cell in cells),
            failures=failures,
        )
        self.summary.append(summary(results))
        if yardsticks:
            self.summary.append(
                f"`random` is one draw, perhaps lucky: a method fails only if it loses to {RANDOM_DRAWS}."
            )
        changes = (checked.change for checked in checked_cells if checked.change)
        self.summary += [str(change) for change in changes if change.moved]
        try:
            if self._gate.saving and runs:
                save_baseline(self._gate.path, runs)
                self.summary.append(f"Saved {len(runs)} runs to the baseline {self._gate.path}")
            if folder := self._path("report"):
                write_results(results, folder / "results.json")
                write_report(results, folder)
                self.summary.append(f"Wrote the report to {folder}")
        except InputError as error:
            self.summary.append(f"Error: {error}")
            return False
        return True

    def _of(self, study: Study) -> list[CheckedCell]:
        if (key := repr(study)) not in self._studies:
            asked = study.stress and "stress" in study.model_fields_set
            filled = study.model_copy(
                update={"methods": study.methods or [_STAND_IN_METHOD], "stress": asked}
            )
            self._studies[key] = [
                CheckedCell(cell, self._gate, _options(filled, cell)) for cell in filled.cells()
            ]
        return self._studies[key]

    @cached_property
    def _typed_study(self) -> Study:
        file = self._path("study")
        plural = {"method": "methods", "locator": "locators", "feeder": "feeders", "seed": "seeds"}
        names = [*REPEATABLE, "budget", "faults", "substation"]
        typed = {plural.get(name, name): self._value(name) for name in names}
        for key in ("require", "forbid", "seeds"):
            typed[key] = " ".join(map(str, typed[key] or ())).replace(",", " ").split()
        if not (file or typed["methods"] or typed["locators"]):
            raise InputError("Name what to check: --pmu-method mine:place, or --pmu-locator mine:Locator.")
        in_settings = {plural.get(name, name) for name in names if not self.config.getoption(f"pmu_{name}")}
        typed |= with_paths_from(self._project[0], {key: typed[key] for key in in_settings})
        return Study.of(file, **typed | {"feeders": typed["feeders"] or (None if file else ["ieee34"])})

    @cached_property
    def _gate(self) -> Gate:
        saving = self.config.getoption("--pmu-save-baseline")
        named = Path(saving).absolute() if isinstance(saving, str) else self._path("baseline")
        points = self._value("minimum_drop")
        try:
            drop = MINIMUM_DROP if points is None else float(points) / 100
        except ValueError:
            drop = -1
        if not 0 <= drop <= 1:
            raise InputError(
                f"The minimum drop is in points from 0 to 100, such as 1 or 0.5, not {points!r}."
            )
        return Gate(named or self._project[0] / DEFAULT_BASELINE, named is not None, bool(saving), drop)

    @cached_property
    def _project(self) -> tuple[Path, Callable[[str], Any]]:
        """The project's folder, and its settings by name.

        pytest finds its configuration before it knows our options, so it takes the path in
        `--pmu-feeder ../Master.dss` for a test's and looks there. The user means their own project's.
        """
        invoked = self.config.invocation_params
        misled = any(
            option.startswith("--pmu-") and "=" not in option and (invoked.dir / value).exists()
            for option, value in pairwise(map(str, invoked.args))
        )
        at_home = self.config.inipath is not None and invoked.dir.is_relative_to(self.config.rootpath)
        if misled and not at_home and not self.config.getoption("inifilename"):
            for folder in (invoked.dir, *invoked.dir.parents):
                if (file := folder / "pyproject.toml").is_file():
                    table = tomllib.loads(read_text(file)).get("tool", {}).get("pytest", {})
                    return folder, table.get("ini_options", table).get
            return invoked.dir, lambda name: None
        return self.config.rootpath if self.config.inipath else invoked.dir, self.config.getini

    def _value(self, name: str) -> Any:
        """The option, or else the setting."""
        return self.config.getoption(f"pmu_{name}") or self._project[1](f"pmu_{name}") or None

    def _path(self, name: str) -> Path | None:
        """An option starts from the working folder, and a setting from the project's."""
        typed = self.config.getoption(f"pmu_{name}")
        start = self.config.invocation_params.dir if typed else self._project[0]
        return (value := self._value(name)) and start / value


def _options(study: Study, cell: Cell) -> list[str]:
    """Results know a file by its name, but only its path repeats the cell; so several are all given."""
    one: dict[str, list[Any]] = {
        "method": [cell.method.label],
        "locator": [cell.locator.label],
        "seed": [cell.seed],
    }
    for option, given, name in (
        ("feeder", study.feeders, cell.feeder.name),
        ("conditions", study.conditions, cell.conditions.name),
    ):
        one[option] = [name] if name in given else [getattr(each, "name", each) for each in given]
    one |= {"require": study.require, "forbid": study.forbid}
    one |= {key: [value] for key in ("budget", "faults", "substation") if (value := getattr(study, key))}
    return [f"--pmu-{option}={value}" for option, values in one.items() for value in values]
