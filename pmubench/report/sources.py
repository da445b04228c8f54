"""Reading any number of results files, and joining their runs without confusing one with another."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pmubench.errors import InputError
from pmubench.evaluation.ranking import rank
from pmubench.evaluation.records import Failure, Run
from pmubench.report.document import Origin
from pmubench.report.folder import RESULTS_NAME
from pmubench.report.timings import Timings, from_pytest_benchmark
from pmubench.settings import objections
from pmubench.simulation import Conditions
from pmubench.study.results import Results, read_results


@dataclass(frozen=True)
class ResultsFile:
    name: str  # of its file, short enough to tell it from the others
    content: Results | Timings


def read_sources(paths: Sequence[Path], within: Path | None = None) -> list[ResultsFile]:
    """A file is named by its path from the folder that it lies `within`, or else as briefly as can be."""
    files = (path / RESULTS_NAME if path.is_dir() else path for path in paths)
    distinct = list({path.resolve(): path for path in files}.items())
    names = [it.relative_to(within.resolve()).as_posix() if within else it.name for it, _ in distinct]
    if len(set(names)) < len(names):
        names = [f"{resolved.parent.name}/{resolved.name}" for resolved, _ in distinct]
    if len(set(names)) < len(names):
        names = [f"file {number}: {name}" for number, name in enumerate(names, 1)]
    return [ResultsFile(name, _read(path)) for name, (_, path) in zip(names, distinct, strict=True)]


def _read(path: Path) -> Results | Timings:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        content = None  # read_results says what is wrong
    if not (isinstance(content, dict) and "benchmarks" in content):
        # Ranked afresh, so that a file from which runs were taken out still gives a true report.
        return read_results(path).model_copy(update={"rankings": []})
    try:
        return from_pytest_benchmark(content)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is not as pytest-benchmark writes it. Make it again with pytest --benchmark-json FILE."
        ) from error


def results_in(sources: Iterable[ResultsFile]) -> dict[str, Results]:
    return {source.name: source.content for source in sources if isinstance(source.content, Results)}


def timings_in(sources: Iterable[ResultsFile]) -> dict[str, Timings]:
    return {source.name: source.content for source in sources if isinstance(source.content, Timings)}


def origin_in(sources: Iterable[ResultsFile], holds: Callable[[Results], object]) -> Origin:
    """The results files that hold something."""
    return Origin({name: it.provenance.command for name, it in results_in(sources).items() if holds(it)})


def joined(sources: Iterable[ResultsFile]) -> Results | None:
    """The runs of all files, ranked together. A run that two files share counts once.

    A name that means something else in a later file gets that file's name in brackets.
    """
    whole = _merged(sources)
    if whole is not None and not any(ranking.clusters for ranking in whole.rankings):
        return whole.model_copy(update={"rankings": rank(whole.runs)})
    return whole


def joined_conditions(sources: Iterable[ResultsFile]) -> dict[str, Conditions]:
    """Those of `joined`, without the work of ranking."""
    return conditions_in(whole) if (whole := _merged(sources)) else {}


def keeping(sources: Iterable[ResultsFile], wanted: Callable[[Run | Failure], bool]) -> list[ResultsFile]:
    """The same results files, with only some of their runs and failures."""
    kept = []
    for name, results in results_in(sources).items():
        cells = {part: list(filter(wanted, getattr(results, part))) for part in ("runs", "failures")}
        kept.append(ResultsFile(name, results.model_copy(update=cells | {"rankings": []})))
    return kept


def commands_behind(runs: Iterable[Run], sources: Iterable[ResultsFile]) -> Mapping[str, str]:
    """The command of each file that holds one of the runs, by the file's name."""
    outcomes = set(map(_outcome, runs))
    return origin_in(sources, lambda it: outcomes & set(map(_outcome, it.runs))).commands


def conditions_behind(run: Run, sources: Iterable[ResultsFile]) -> Conditions | None:
    """As the run's own file gives them, since joined files may differ in their number of faults."""
    for results in results_in(sources).values():
        for own in results.runs:
            if _outcome(own) == _outcome(run):
                return conditions_in(results).get(own.conditions)
    return None


def conditions_in(results: Results) -> dict[str, Conditions]:
    """By name. A key that an older file lacks takes `field`'s value, which that run had."""
    try:
        return {name: Conditions.model_validate(figures) for name, figures in results.conditions.items()}
    except ValidationError as error:
        raise InputError(f"A results file has damaged conditions. {objections(error)}") from error


def _merged(sources: Iterable[ResultsFile]) -> Results | None:
    whole = None
    for name, part in results_in(sources).items():
        if part.runs or part.failures:
            whole = part if whole is None else _added(whole, _told_apart(part, whole, name))
    return whole


def _added(whole: Results, part: Results) -> Results:
    runs: dict[tuple[Any, ...], Run] = {}
    for run in (*whole.runs, *part.runs):
        earlier = runs.setdefault(run.key, run)
        extras = {it: getattr(earlier, it) or getattr(run, it) for it in ("stress", "task", "relay")}
        runs[run.key] = earlier.model_copy(update=extras)
    conditions = whole.conditions | part.conditions
    for name, figures in whole.conditions.items():
        if figures.get("faults") != conditions[name].get("faults"):
            conditions[name] = figures | {"faults": None}
    update = {
        "runs": list(runs.values()),
        "rankings": [],
        "failures": list(dict.fromkeys((*whole.failures, *part.failures))),
        "conditions": conditions,
        "feeders": whole.feeders | part.feeders,
    }
    return whole.model_copy(update=update)


def _told_apart(part: Results, whole: Results, file: str) -> Results:
    def marked(name: str) -> str:
        return f"{name} ({file})"

    digests = {name: drawing.digest for name, drawing in whole.feeders.items()}
    feeders = {
        name for name, drawing in part.feeders.items() if digests.get(name, drawing.digest) != drawing.digest
    }
    part = _renamed(part, "feeder", lambda run: run.feeder in feeders, marked)

    conditions = _clashing_conditions(part, whole)
    part = _renamed(part, "conditions", lambda run: run.conditions in conditions, marked)
    part = _renamed(part, "trained_under", lambda run: run.trained_under in conditions, marked)

    outcomes = {run.key: _outcome(run) for run in whole.runs}
    rows = {_row(run) for run in part.runs if outcomes.get(run.key, _outcome(run)) != _outcome(run)}
    part = _renamed(part, "method", lambda run: run.method and _row(run) in rows, marked)
    part = _renamed(part, "locator", lambda run: not run.method and _row(run) in rows, marked)
    update = {
        "feeders": {marked(name) if name in feeders else name: it for name, it in part.feeders.items()},
        "conditions": {
            marked(name) if name in conditions else name: it for name, it in part.conditions.items()
        },
    }
    return part.model_copy(update=update)


def _clashing_conditions(part: Results, whole: Results) -> set[str]:
    """The names that stand for other figures in the two, or for other faults on one feeder.

    Each feeder may have its own number of faults, as the tasks do.
    """
    earlier, later = (
        {name: it.changed(faults=None) for name, it in conditions_in(results).items()}
        for results in (whole, part)
    )
    names = {name for name, it in later.items() if earlier.get(name, it) != it}
    for run, other in product(part.runs, whole.runs):
        if (run.feeder, run.conditions, run.split) == (other.feeder, other.conditions, other.split):
            other_draws = run.seed == other.seed and run.pairing.faults != other.pairing.faults
            if other_draws or _faults_drawn(run) != _faults_drawn(other):
                names.add(run.conditions)
    return names


def _renamed(
    part: Results, field: str, clashes: Callable[[Any], bool], marked: Callable[[str], str]
) -> Results:
    def apart(cells: Sequence[Any]) -> list[Any]:
        return [
            cell.model_copy(update={field: marked(getattr(cell, field))}) if clashes(cell) else cell
            for cell in cells
        ]

    return part.model_copy(update={"runs": apart(part.runs), "failures": apart(part.failures)})


def _faults_drawn(run: Run) -> int:
    return run.location.total + run.unsolved.get(run.split, 0)


def _row(cell: Run | Failure) -> tuple[object, ...]:
    return cell.setting, cell.placement_name, cell.locator


def _outcome(run: Run) -> tuple[object, ...]:
    """What files of every format hold of it."""
    return *run.buses, run.pairing.faults, run.pairing.line, run.pairing.fault_type
