"""`pmubench freeze`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pmubench.cli import shared


def freeze(
    feeder: Annotated[
        str, Argument(metavar="FEEDER", help="ieee34, ieee123, an OpenDSS master file, or a study.toml.")
    ],
    name: Annotated[
        str, Option("--name", metavar="NAME", help="In lower case, with a version: north-utility-v1.")
    ],
    description: Annotated[str, Option(metavar="TEXT", help="A line that says what the task is.")] = "",
    buses: shared.SensorNames = None,
    conditions: shared.OneConditions = None,
    test_conditions: Annotated[
        str | None, Option(metavar="NAME", help="Test under these, having trained under --conditions.")
    ] = None,
    seed: shared.OneSeed = None,
    faults: shared.FaultCount = None,
    budget: shared.Budget = None,
    require: shared.Require = None,
    only: shared.Only = None,
    forbid: shared.Forbid = None,
    substation: shared.Substation = None,
    secondaries: shared.Secondaries = False,
    open: shared.Open = None,
    close: shared.Close = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="The task file. Default: NAME.toml.")] = None,
    json: shared.Json = False,
) -> None:
    """Freeze a study as a task of your own.

    Its file then stands wherever a task's name does. Locators are compared on --sensors, which feeder-ends
    chooses if you do not, and methods at --budget, by default the number of those sensors.
    """
    from pmubench.study.definition import Study
    from pmubench.study.tasks.freezing import freeze_task

    study_file = feeder if feeder.lower().endswith(".toml") else None
    file = shared.output_file(out or Path(), f"{name}.toml")
    with shared.working():
        study = Study.of(
            study_file,
            feeders=None if study_file else feeder,
            buses=buses,
            conditions=conditions,
            test_conditions=test_conditions,
            seeds=seed,
            faults=faults,
            budget=budget,
            require=require,
            only=only,
            forbid=forbid,
            substation=substation,
            secondaries=secondaries or None,
            open=open,
            close=close,
        )
        task = freeze_task(study, name, file, description)
    if json:
        shared.print_json({"file": file, **dict(task.stamp), "sensors": task.sensors, "budget": task.budget})
    else:
        print(f"Wrote the task {task.name} ({task.digest}) to {file}. Its sensors: {', '.join(task.sensors)}")
