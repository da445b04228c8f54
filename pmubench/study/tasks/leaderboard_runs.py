"""The runs of the leaderboard: which there are, their order, and one results file for each task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from pmubench.errors import InputError, known
from pmubench.evaluation.ranking import rank
from pmubench.file_kinds import RESULTS
from pmubench.locators import DEFAULT_LOCATOR, LOCATORS
from pmubench.placement import METHODS
from pmubench.storage import check_output
from pmubench.study.algorithms import distinct_algorithms
from pmubench.study.definition import Study
from pmubench.study.results import Provenance, Results, read_results, write_results
from pmubench.study.runner import run_study
from pmubench.study.tasks.task import Task

# `separability` shares its model with the default locator, so a learned locator judges placements too.
JUDGES = (DEFAULT_LOCATOR, "mlp")
# These wait until all the rest has been run, and then come in this order: the cheapest first.
_COSTLY = ("fsnr-svm", "fs-svm", "gcn", "cnn", "pso-svm", "fsnr-rf")


@dataclass(frozen=True)
class LeaderboardEntry:
    """One row of a task's table: a locator on the task's sensors, or on those that a method places."""

    task: Task
    locator: str
    method: str | None = None

    def __str__(self) -> str:
        return f"{self.task.name}: {self.locator}" + (f" with {self.method}" if self.method else "")

    @property
    def names(self) -> set[str]:
        """Of its locator and method, without their options."""
        return {label.partition(",")[0] for label in (self.locator, self.method) if label}

    @property
    def turn(self) -> tuple[int, bool, bool]:
        """Sorts the cheap entries first, and among those the locators before the methods."""
        cost = max((1 + _COSTLY.index(name) for name in self.names if name in _COSTLY), default=0)
        return cost, self.method is not None, self.locator != DEFAULT_LOCATOR


def entries(
    tasks: Sequence[Task], locators: Sequence[str] = (), methods: Sequence[str] = (), skip: Sequence[str] = ()
) -> list[LeaderboardEntry]:
    """In the order in which they are run. With no locator or method named, all that are built in."""
    skipped = {known("locator or method", name, [*LOCATORS.built_in, *METHODS.built_in]) for name in skip}
    locators = [each.written for each in distinct_algorithms(LOCATORS, locators)]
    methods = [each.written for each in distinct_algorithms(METHODS, methods)]
    on_fixed_sensors = [] if methods else locators or list(LOCATORS.built_in)
    placing = methods or ([] if locators else list(METHODS.built_in))
    found = []
    for task in tasks:
        found += [LeaderboardEntry(task, locator) for locator in on_fixed_sensors]
        if task.budget is not None:
            found += [
                LeaderboardEntry(task, locator, method)
                for method in placing
                for locator in locators or JUDGES
            ]
    if not (kept := [entry for entry in found if not entry.names & skipped]):
        raise InputError(
            "That leaves nothing to run. Skip less, or name a task that has a budget for methods."
        )
    return sorted(kept, key=lambda entry: entry.turn)


def results_file(task: Task, folder: Path) -> Path:
    return folder / f"{task.name}.json"


def run_entries(
    entries: Sequence[LeaderboardEntry], folder: Path, jobs: int | None = None
) -> Iterator[tuple[LeaderboardEntry, Results]]:
    """Run each, and add it to its task's file at once, so that an interrupted leaderboard keeps its rows."""
    for task in dict.fromkeys(entry.task for entry in entries):
        _earlier(task, folder)
    for entry in entries:
        results = run_study(Study.of(task=entry.task, locators=entry.locator, methods=entry.method), jobs)
        folder.mkdir(parents=True, exist_ok=True)
        with _lock(folder):
            earlier = _earlier(entry.task, folder)
            write_results(_added(earlier, results) if earlier else results, results_file(entry.task, folder))
        yield entry, results


def _lock(folder: Path) -> FileLock:
    """Several commands may fill one folder at the same time."""
    return FileLock(folder / ".pmubench-leaderboard-lock")


def _earlier(task: Task, folder: Path) -> Results | None:
    """What the task's file holds. One with anything else is refused, since rows would be lost or mixed."""
    path = results_file(task, folder)
    check_output(path, RESULTS)
    if not (path.exists() and path.stat().st_size):
        return None
    results = read_results(path)
    if any(row.task != task.stamp for row in (*results.runs, *results.failures)):
        raise InputError(f"{path} holds results that are not of {task.name} ({task.digest}). Move it away.")
    return results


def _added(earlier: Results, new: Results) -> Results:
    """A new row replaces the earlier one of its method and locator, but a failure never replaces a run."""
    measured = {(run.method, run.locator) for run in new.runs}
    tried = measured | {(failure.method, failure.locator) for failure in new.failures}
    runs = [run for run in earlier.runs if (run.method, run.locator) not in measured] + new.runs
    failures = [row for row in earlier.failures if (row.method, row.locator) not in tried] + new.failures
    provenance = _of_both(earlier.provenance, new.provenance)
    return new.model_copy(
        update={"provenance": provenance, "runs": runs, "failures": failures, "rankings": rank(runs)}
    )


def _of_both(earlier: Provenance, new: Provenance) -> Provenance:
    """The later one, with the commands and commits of both."""
    update = {}
    for key, separator in (("command", " && "), ("commit", ", "), ("user_commit", ", ")):
        values = [each for it in (earlier, new) for each in (getattr(it, key) or "").split(separator) if each]
        update[key] = separator.join(dict.fromkeys(values)) or None
    return new.model_copy(update=update)
