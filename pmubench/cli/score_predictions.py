"""`pmubench score`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pmubench.cli import shared
from pmubench.file_kinds import RESULTS


def score(
    task: Annotated[str, Argument(metavar="TASK", help="A name from `pmubench tasks`, or a task file.")],
    predictions: Annotated[
        Path, Argument(metavar="FILE", help="An .npz file with id, and line or line_probabilities.")
    ],
    name: Annotated[
        str | None,
        Option("--name", metavar="NAME", help="What tables call the locator. Default: FILE's name."),
    ] = None,
    split: Annotated[
        str, Option(metavar="PART", help="The part that FILE answers: test or validation.")
    ] = "test",
    train_seconds: Annotated[
        float | None, Option(metavar="S", min=0, help="How long the training took, for the leaderboard.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="PATH",
            help="A folder for results.json and the reports, or a .json file for the results alone. "
            "Default: FILE's name with .json, in pmubench-out.",
        ),
    ] = None,
    jobs: shared.Jobs = None,
    json: shared.Json = False,
) -> None:
    """Score answers to an exported task, as `run` would score a locator.

    `pmubench report` ranks the results file beside any others of that task.
    """
    from pmubench.storage import check_output
    from pmubench.study.results import write_results
    from pmubench.study.summary import summary
    from pmubench.study.tasks.scoring import score_predictions

    out = out or shared.DEFAULT_OUT / f"{predictions.stem}.json"
    alone = out.suffix.lower() == ".json"
    if alone:
        check_output(out, RESULTS)
    else:
        shared.check_folder(out)
    with shared.working(jobs):
        results = score_predictions(task, predictions, name, split=split, train_seconds=train_seconds)
    if alone:
        write_results(results, out)
        print(f"Wrote {out}", file=sys.stderr)
    else:
        shared.publish(results, out)
    print(summary(results), file=sys.stderr if json else sys.stdout)
    if json:
        shared.print_json(results.runs[0])
