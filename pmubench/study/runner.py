"""Running a study's cells, and gathering them into results."""

from collections.abc import Iterable, Sequence
from typing import Any

from pmubench.cache import cached, stored
from pmubench.evaluation.ranking import rank
from pmubench.evaluation.records import Failure, Run
from pmubench.feeder import Feeder
from pmubench.progress import bar
from pmubench.simulation import Conditions
from pmubench.study.cells import Cell
from pmubench.study.executors import outcomes
from pmubench.study.plan import Study
from pmubench.study.provenance import provenance
from pmubench.study.results import Drawing, DrawnLine, Results


def run_study(study: Study, jobs: int | None = None, scheduler: str | None = None) -> Results:
    """Run the cells here, on `jobs` local workers, or on the Dask cluster at `scheduler`.

    A cell that raises becomes one of `Results.failures`. Finished cells are cached on this machine as they
    arrive, so a killed run resumes.
    """
    cells = study.cells()
    done: list[Run | Failure | None] = [_recall(cell) for cell in cells]
    waiting = {index: cell for index, cell in enumerate(cells) if done[index] is None}
    if waiting:
        with bar(f"Running {len(waiting)} of {len(cells)} cells", len(waiting)) as advance:
            for index, outcome in outcomes(waiting, jobs, scheduler):
                done[index] = _remember(cells[index], outcome)
                advance(1)
    failures = [outcome for outcome in done if isinstance(outcome, Failure)]
    return assemble(
        [outcome for outcome in done if isinstance(outcome, Run)],
        [cell.feeder for cell in cells],
        [cell.conditions for cell in cells],
        failures=failures,
    )


def assemble(
    runs: Sequence[Run], feeders: Iterable[Feeder], conditions: Iterable[Conditions], **rest: Any
) -> Results:
    """`rest` are further fields of `Results`."""
    return Results(
        provenance=provenance(),
        rankings=rank(runs),
        runs=list(runs),
        conditions={given.name: given.model_dump(mode="json") for given in conditions},
        feeders={feeder.name: _drawing(feeder) for feeder in dict.fromkeys(feeders)},
        **rest,
    )


def _key(cell: Cell) -> list[Any] | None:
    if not (cell.method.cacheable and cell.locator.cacheable):
        return None
    feeder = [cell.feeder.digest, cell.feeder.default_budget, cell.feeder.default_faults]
    return [
        cell.names,
        feeder,
        cell.conditions,
        cell.budget,
        cell.require,
        cell.forbid,
        cell.target,
        cell.stress,
    ]


def _recall(cell: Cell) -> Run | None:
    return stored("runs", key, Run) if (key := _key(cell)) else None


def _remember(cell: Cell, outcome: Run | Failure) -> Run | Failure:
    if isinstance(run := outcome, Run) and (key := _key(cell)):
        cached("runs", key, Run, lambda: run)
    return outcome


def _drawing(feeder: Feeder) -> Drawing:
    lines = [
        DrawnLine(
            name=line.name,
            bus1=line.bus1,
            bus2=line.bus2,
            phases="".join(sorted(line.conductors.replace("N", ""))),
            metres=line.metres and round(line.metres, 2),
        )
        for line in feeder.line_models.values()
    ]
    return Drawing(
        digest=feeder.digest,
        substation=feeder.substation,
        buses=list(feeder.buses),
        coordinates=dict(feeder.coordinates),
        lines=lines,
        links=list(feeder.links),
    )
