"""`pmubench export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pmubench.cli import shared


def export(
    task: Annotated[str, Argument(metavar="TASK", help="A name from `pmubench tasks`, or a task file.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder for the files. Default: pmubench-out/TASK.")
    ] = None,
    jobs: shared.Jobs = None,
    json: shared.Json = False,
) -> None:
    """Write a task's faults and graph as numpy arrays.

    It writes train.npz, validation.npz, test.npz (with no labels), graph.npz and a data card that explains
    them. Train in any framework, and give the answers to `pmubench score`.
    """
    from pmubench.study.tasks.task import load_task
    from pmubench.study.tasks.task_export import CARD_NAME, export_task

    with shared.working(jobs):
        loaded = load_task(task)
        folder = out or shared.DEFAULT_OUT / loaded.name
        counts = export_task(loaded, folder)
    if json:
        shared.print_json({"task": loaded.stamp, "folder": folder, "faults": counts})
        return
    sizes = ", ".join(f"{count:,} {part}" for part, count in counts.items())
    print(
        f"Wrote {loaded.name} ({loaded.digest}) to {folder}: {sizes} faults. {CARD_NAME} explains the files."
    )
