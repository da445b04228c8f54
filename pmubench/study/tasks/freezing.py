"""Making a task of a study, and writing its file."""

import json
import os
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pmubench.errors import InputError
from pmubench.feeder import BUNDLED, Feeder
from pmubench.feeder.loading import master_file
from pmubench.file_kinds import TASK
from pmubench.name_lists import split_names
from pmubench.sensors import Layout
from pmubench.settings import objections
from pmubench.simulation import fault_count
from pmubench.storage import atomic, check_output
from pmubench.study.cells import Cell
from pmubench.study.definition import STAND_IN_METHOD, Study
from pmubench.study.tasks.task import TASK_NAMES, Task, read_task


def freeze_task(study: Study, name: str, file: str | Path, description: str = "") -> Task:
    """Write the study's feeder, conditions, seed, sensors and budget as a task. Its methods are left out."""
    file = Path(file)
    if name in TASK_NAMES:
        raise InputError(f"{name} is the name of a task that comes with pmubench. Choose another.")
    check_output(file, TASK)
    settings = _settings(study)
    try:
        task = Task(name=name, digest="", description=description, **settings)
    except ValidationError as error:
        raise InputError(objections(error)) from None
    task = task.model_copy(update={"digest": task.computed_digest()})
    if file.exists() and file.stat().st_size and (earlier := read_task(file)).stamp != task.stamp:
        raise InputError(
            f"{file} holds another task, {earlier.name} ({earlier.digest}), which results may cite. "
            "Give this one a new name and file, or delete that file."
        )
    with atomic(file, TASK) as draft:
        draft.write_text(_as_toml(task, file.parent), encoding="utf-8")
    return task


def _settings(study: Study) -> dict[str, Any]:
    cell = _only_cell(study)
    feeder, source = cell.feeder, study.feeders[0]
    if isinstance(source, Feeder):
        raise InputError("A task file points to its feeder, so give the study a feeder's name or path.")
    layout = Layout.installed(feeder, cell.sensors or cell.place().buses)
    only_pmus = all(sensor.kind == "pmu" for sensor in layout.sensors[1:])
    names = (*feeder.buses, *feeder.lines)
    return study.model_dump(include={"substation", "secondaries", "open", "close"}) | {
        "feeder": str(source).lower() if str(source).lower() in BUNDLED else str(master_file(source)),
        "faults": fault_count(feeder, cell.conditions),
        "seed": cell.seed,
        "sensors": layout.names,
        "budget": study.budgets[0] or (len(layout.names) if only_pmus else None),
        **{rule: split_names(getattr(study, rule), names) for rule in ("require", "only", "forbid")},
        "conditions": cell.conditions.changed(faults=None),
        "test_conditions": cell.test_conditions and cell.test_conditions.changed(faults=None),
    }


def _only_cell(study: Study) -> Cell:
    """That of the study's fixed sensors, or else of the stand-in method."""
    if study.target or study.training_size:
        raise InputError("A task has no target and no training size. Leave them out of the study.")
    for key in ("feeders", "conditions", "test_conditions", "seeds", "budgets"):
        if len(values := getattr(study, key)) > 1:
            raise InputError(
                f"A task has no choice of {key.replace('_', ' ')}, and this study has {len(values)}. "
                "Freeze each under its own name."
            )
    plain = {"methods": [STAND_IN_METHOD], "locators": Study.model_fields["locators"].default}
    cell = study.model_copy(update=plain).cells()[0]
    if cell.test_conditions and cell.test_conditions.faults not in (None, cell.conditions.faults):
        raise InputError("A task has one number of faults, and these conditions differ in it. Give --faults.")
    return cell


def _as_toml(task: Task, folder: Path) -> str:
    """With every figure of the conditions spelt out, and the feeder's path from `folder`."""
    keys = task.model_dump(mode="json", exclude_none=True)
    if task.feeder not in BUNDLED:
        master = Path(task.feeder)
        keys["feeder"] = Path(
            os.path.relpath(master.parent.resolve() / master.name, folder.resolve())
        ).as_posix()
    tables = {key: keys.pop(key) for key in ("conditions", "test_conditions") if key in keys}
    given = {key: value for key, value in keys.items() if value not in ("", [])}
    return _assignments(given) + "".join(f"\n[{key}]\n{_assignments(table)}" for key, table in tables.items())


def _assignments(table: dict[str, Any]) -> str:
    """TOML writes text, numbers and lists of them as JSON does."""
    return "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in table.items())
