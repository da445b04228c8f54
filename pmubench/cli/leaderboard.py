"""`pmubench leaderboard`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pmubench.cli import shared
from pmubench.name_lists import split_names

if TYPE_CHECKING:
    from pmubench.study.results import Results


def leaderboard(
    tasks: Annotated[
        list[str] | None,
        Argument(
            metavar="[TASK]...", help="Names from `pmubench tasks`, or task files. Default: every task."
        ),
    ] = None,
    locators: shared.Locators = None,
    methods: shared.Methods = None,
    skip: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="Built-in locators and methods to leave out: cnn,fsnr-rf"),
    ] = None,
    out: Annotated[
        Path, Option(metavar="DIR", help="The folder for a results file a task, and their report.")
    ] = shared.DEFAULT_OUT / "leaderboard",
    jobs: shared.Jobs = None,
    json: shared.Json = False,
) -> None:
    """Run every built-in locator and method on the tasks, and rank them.

    Locators run on each task's sensors, and methods with the model-based and mlp locators. --locator or
    --method runs only those. The whole takes hours. Cheap rows come first, and each is saved as it finishes,
    beside those that the folder already holds.
    """
    from pmubench.report import write_report
    from pmubench.report.folder import check_folder
    from pmubench.study.results import read_results
    from pmubench.study.summary import summary
    from pmubench.study.tasks.leaderboard_runs import entries, results_file, run_entries
    from pmubench.study.tasks.task import TASK_NAMES, list_tasks, load_task

    check_folder(out, names=())
    with shared.working(jobs):
        chosen = list(dict.fromkeys(map(load_task, tasks or TASK_NAMES)))
        planned = entries(chosen, locators or (), methods or (), split_names(skip or (), ()))
        for number, (entry, results) in enumerate(run_entries(planned, out, jobs), 1):
            print(f"{number} of {len(planned)}. {entry}: {_outcome(results)}", flush=True)
    paths = dict.fromkeys(results_file(task, out) for task in (*chosen, *list_tasks()))
    files = [path for path in paths if path.exists()]
    write_report(files, out)
    print(f"Wrote report.md, report.html and a results file for each task to {out}", file=sys.stderr)
    if json:
        shared.print_json({"files": files, "html": out / "report.html"})
    else:
        print("\n\n".join(summary(read_results(file)) for file in files))


def _outcome(results: "Results") -> str:
    if results.runs:
        return f"{results.runs[0].location.accuracy:.2%} of lines right"
    failure = results.failures[0]
    return f"{'declined' if failure.declined else 'FAILED'}. {failure.message}"
