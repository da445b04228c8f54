"""`pmubench tasks`."""

from pmubench.cli import shared


def tasks(json: shared.Json = False) -> None:
    """List the tasks: frozen studies that anyone can run and cite."""
    from pmubench.study.tasks.task import list_tasks

    found = list_tasks()
    if json:
        shared.print_json({"tasks": found})
        return
    rows = [(task.name, task.digest, task.budget or "-", task.description) for task in found]
    shared.print_table(rows, ["task", "digest", "budget", "what it is"])
