"""Running a study's cells, and gathering them into results."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from pmubench.cache import cached, stored
from pmubench.evaluation.ranking import rank
from pmubench.evaluation.records import Failure, Ranking, Run
from pmubench.feeder import Feeder
from pmubench.progress import bar
from pmubench.simulation import Conditions
from pmubench.study.cells import Cell
from pmubench.study.definition import Study
from pmubench.study.drawing import drawing_of
from pmubench.study.executors import outcomes
from pmubench.study.provenance import provenance
from pmubench.study.results import Results


def run_study(study: Study, jobs: int | None = None, scheduler: str | None = None) -> Results:
    """Run the cells here, on `jobs` local workers, or on the Dask cluster at `scheduler`.

    A cell that raises becomes one of `Results.failures`. Finished cells are cached on this machine as they
    arrive, so a killed run resumes.
    """
    cells = [replace(cell, relay=True) for cell in study.cells()]
    done: list[Run | Failure | None] = [_recall(cell) for cell in cells]
    if waiting := [index for index, run in enumerate(done) if run is None]:
        members = _run_together(cells, waiting)
        batches = {first: [cells[index] for index in indices] for first, indices in members.items()}
        with bar(f"Running {len(waiting)} of {len(cells)} cells", len(waiting)) as advance:
            for first, finished in outcomes(batches, jobs, scheduler):
                for index, outcome in zip(members[first], finished, strict=True):
                    done[index] = _remember(cells[index], outcome)
                advance(len(finished))
    failures = [outcome for outcome in done if isinstance(outcome, Failure)]
    return assemble(
        [outcome for outcome in done if isinstance(outcome, Run)],
        [cell.feeder for cell in cells],
        [given for cell in cells for given in (cell.conditions, cell.test_conditions) if given],
        failures=failures,
    )


def assemble(
    runs: Sequence[Run], feeders: Iterable[Feeder], conditions: Iterable[Conditions], **rest: Any
) -> Results:
    """`rest` are further fields of `Results`."""
    # Cached, because the libraries behind its statistics take longer to load than a whole rerun.
    rankings = cached("runs", ["rankings", runs], list[Ranking], lambda: rank(runs))
    return Results(
        provenance=provenance(name for run in runs for name in (run.method, run.locator)),
        rankings=rankings,
        runs=list(runs),
        conditions={given.name: given.model_dump(mode="json") for given in conditions},
        feeders={feeder.name: drawing_of(feeder) for feeder in dict.fromkeys(feeders)},
        **rest,
    )


def _run_together(cells: Sequence[Cell], indices: Iterable[int]) -> dict[int, list[int]]:
    """The indices in groups, each under its first."""
    groups: dict[int, list[int]] = {}
    for index in indices:
        first = next((first for first in groups if cells[first].runs_with(cells[index])), index)
        groups.setdefault(first, []).append(index)
    return groups


def _key(cell: Cell) -> dict[str, Any] | None:
    """Every field of the cell, or None if it runs outside code."""
    if not all(algorithm.cacheable for algorithm in cell.algorithms):
        return None
    feeder = cell.feeder
    return vars(cell) | {"feeder": [feeder.digest, feeder.name, feeder.default_budget, feeder.default_faults]}


def _recall(cell: Cell) -> Run | None:
    return stored("runs", key, Run) if (key := _key(cell)) else None


def _remember(cell: Cell, outcome: Run | Failure) -> Run | Failure:
    if isinstance(run := outcome, Run) and (key := _key(cell)):
        cached("runs", key, Run, lambda: run)
    return outcome
