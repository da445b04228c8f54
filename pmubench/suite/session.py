"""One pytest run's cells, and what is saved and shown when it ends."""

from collections.abc import Mapping, Sequence
from typing import Any

import pytest

from pmubench.errors import InputError
from pmubench.evaluation.records import Failure, Run
from pmubench.file_kinds import BASELINE
from pmubench.report import write_results_and_report
from pmubench.report.folder import check_folder
from pmubench.storage import check_output
from pmubench.study.baseline import save_baseline
from pmubench.study.definition import STAND_IN_METHOD, Study
from pmubench.study.runner import assemble
from pmubench.study.summary import summary
from pmubench.suite.checked_cell import RANDOM_DRAWS, CheckedCell
from pmubench.suite.request import Request


class Session:
    def __init__(self, config: pytest.Config) -> None:
        self.request = Request(config)
        self.summary: list[str] = []
        self._is_worker = hasattr(config, "workerinput")  # of pytest-xdist, which sees only its own runs
        self._studies: dict[str, list[CheckedCell]] = {}

    def checked_cells(self, marks: Sequence[Mapping[str, Any]], argument: str) -> list[CheckedCell]:
        """Those of the studies that `pmu_study` marks give, or else of the options."""
        try:
            self._check_outputs()
            studies = [Study.of(**mark) for mark in marks] or [self.request.study]
            cells = [checked for study in studies for checked in self._of(study)]
        except InputError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if argument == "pmu_method_cell":
            return [checked for checked in cells if checked.method_named]
        return _one_a_locator(cells) if argument == "pmu_locator_cell" else cells

    def finish(self) -> bool:
        """Rank what was measured, and save the baseline and report. False if a file could not be written."""
        cells = [checked for study in self._studies.values() for checked in study]
        runs = [checked.measured for checked in cells if checked.measured]
        failures = [checked.failure for checked in cells if checked.failure]
        if not runs and not failures:
            return True
        yardsticks = [checked.yardstick for checked in cells if checked.yardstick]
        rivals = [checked.rival for checked in cells if checked.rival]
        distinct = {run.key: run for run in [*yardsticks, *rivals, *runs]}
        conditions = (each for it in cells for each in (it.cell.conditions, it.cell.test_conditions) if each)
        feeders = (checked.cell.feeder for checked in cells)
        results = assemble(list(distinct.values()), feeders, conditions, failures=failures)
        self.summary.append(summary(results))
        if yardsticks:
            self.summary.append(
                f"`random` is one draw, perhaps lucky: a method fails only if it loses to {RANDOM_DRAWS}."
            )
        self.summary += [str(checked.change) for checked in cells if checked.change and checked.change.moved]
        try:
            self._save_baseline(runs, [failure for failure in failures if failure.declined])
            if folder := self.request.report:
                write_results_and_report(results, folder)
                self.summary.append(f"Wrote the report to {folder}")
        except InputError as error:
            self.summary.append(f"Error: {error}")
            return False
        return True

    def _check_outputs(self) -> None:
        if self.request.save_to:
            check_output(self.request.save_to, BASELINE)
        if self.request.report and self._is_worker:
            raise InputError(
                "No worker of pytest-xdist sees every run. Write the report in a run without -n."
            )
        if self.request.report:
            check_folder(self.request.report)

    def _save_baseline(self, runs: list[Run], declined: list[Failure]) -> None:
        if (path := self.request.save_to) and (runs or declined):
            save_baseline(path, runs, declined)
            self.summary.append(f"Saved {len(runs)} runs to the baseline {path}")

    def _of(self, study: Study) -> list[CheckedCell]:
        if (key := repr(study)) not in self._studies:
            asked = study.stress and "stress" in study.model_fields_set
            methods = study.methods or ([] if study.fixed_sensors else [STAND_IN_METHOD])
            filled = study.model_copy(update={"methods": methods, "stress": asked})
            self._studies[key] = [
                CheckedCell(cell, filled, self.request, method_named=bool(study.methods and cell.method))
                for cell in filled.cells()
            ]
        return self._studies[key]


def _one_a_locator(cells: list[CheckedCell]) -> list[CheckedCell]:
    """The first cell of each training. It is told of the others, in case its method places nothing."""
    groups: dict[object, list[CheckedCell]] = {}
    for checked in cells:
        cell = checked.cell
        groups.setdefault((cell.feeder, cell.locator.label, cell.conditions, cell.seed), []).append(checked)
    for first, *others in groups.values():
        first.same_locator = others
    return [group[0] for group in groups.values()]
