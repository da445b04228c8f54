"""Tasks: studies that are frozen under a name, so that results from different people can be compared."""

import hashlib
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from pmubench.cache import digest
from pmubench.errors import InputError, known
from pmubench.evaluation.records import TaskStamp
from pmubench.feeder import BUNDLED, Feeder, load_feeder
from pmubench.settings import read_settings, read_text
from pmubench.simulation import PARTS, Conditions, Events, load_conditions
from pmubench.simulation.conditions import MOST_FAULTS
from pmubench.simulation.datasets import draw_part
from pmubench.study.evaluating import split_named
from pmubench.study.simulating import cached_events, digested_figures

_BUNDLED_FILES = {
    file.stem: file for file in sorted(Path(__file__).with_name("bundled_tasks").glob("*.toml"))
}
TASK_NAMES = tuple(_BUNDLED_FILES)

_LEFT_OPEN = ("methods", "locators", "split", "training_size", "stress")  # no task fixes these settings
_NamedOrSpelt = Literal["utility", "field", "ideal"] | Conditions


def _fit_for_a_file(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,63}", name):
        raise ValueError("use up to 64 lower-case letters, digits and hyphens, as in north-utility-v1")
    return name


class Task(BaseModel):
    """The keys of a task file."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    format: Literal[1] = 1
    name: Annotated[str, AfterValidator(_fit_for_a_file)]
    digest: str  # what `computed_digest` gave when the task was frozen
    description: str = ""
    feeder: str  # a bundled feeder's name, or a master file; in the file, its path starts from the file's
    substation: str | None = None
    secondaries: bool = False
    open: tuple[str, ...] = ()
    close: tuple[str, ...] = ()
    faults: Annotated[int, Field(ge=200, le=MOST_FAULTS)]  # of the three parts together
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    sensors: tuple[str, ...]  # on which locators are compared, the substation first
    budget: int | None = None  # at which methods are compared; None: the task is for locators alone
    require: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    forbid: tuple[str, ...] = ()
    conditions: _NamedOrSpelt
    test_conditions: _NamedOrSpelt | None = None  # None: as `conditions`

    @property
    def stamp(self) -> TaskStamp:
        return TaskStamp(name=self.name, digest=self.digest)

    @cached_property
    def loaded_feeder(self) -> Feeder:
        return load_feeder(
            self.feeder, self.substation, secondaries=self.secondaries, open=self.open, close=self.close
        )

    def conditions_of(self, part: str) -> Conditions:
        given = self.test_conditions if part == "test" and self.test_conditions else self.conditions
        return load_conditions(given).changed(faults=self.faults)

    def events(self, part: str) -> Events:
        """The "train", "validation" or "test" faults, at the task's sensors."""
        return cached_events(self.loaded_feeder, self.conditions_of(part), self.seed, part, self.sensors)

    def computed_digest(self) -> str:
        """Of the circuit, the sensors, the rules for methods and each part's draws. It solves no fault."""
        feeder = self.loaded_feeder
        profiles = {element: _rounded(np.array(hours)) for element, hours in feeder.profiles.items()}
        circuit = [feeder.script, feeder.substation, feeder.lines, feeder.candidates, profiles]
        placing = [self.budget, self.require, self.only, self.forbid]
        parts = [self._draws(part) for part in PARTS]
        return digest([circuit, self.sensors, placing, self.seed, parts])[:16]

    def _draws(self, part: str) -> list[Any]:
        """With the seed, the figures also fix each operating point's loads and each sensor's errors."""
        conditions = self.conditions_of(part)
        figures = digested_figures(conditions)
        figures.pop("most_placement_samples", None)  # what a method learns from is part of the method
        faults, points, point = draw_part(self.loaded_feeder, conditions, self.seed, part)
        columns = [_rounded(column) for column in (*faults.columns().values(), point)]
        return [figures, columns, [(each.hour, each.number) for each in points]]


def _rounded(values: np.ndarray) -> str:
    """A digest of the values to three decimals, since processors differ in the last bit of a power."""
    return hashlib.sha256(np.rint(values * 1000).astype("<i8").tobytes()).hexdigest()


def list_tasks() -> list[Task]:
    """The tasks that come with pmubench."""
    return [read_task(file) for file in _BUNDLED_FILES.values()]


def load_task(source: str | Path | Task) -> Task:
    """A task by its name or from its file. One that has changed since it was frozen is refused."""
    if isinstance(source, Task):
        task = source
    elif str(source).lower().endswith(".toml"):
        task = read_task(Path(source))
    else:
        _refuse_file_without_ending(str(source))
        task = read_task(_BUNDLED_FILES[known("task", source, TASK_NAMES)])
    if (found := task.computed_digest()) != task.digest:
        raise InputError(
            f"The task {task.name} has changed since it was frozen: its digest is {found}, not "
            f"{task.digest}. Its file, its feeder or the way that pmubench draws faults is no longer the "
            "same. Undo the change, or give the changed task a new version with `pmubench freeze`."
        )
    return task


def _refuse_file_without_ending(name: str) -> None:
    with suppress(OSError):
        if name.strip().lower() not in TASK_NAMES and Path(f"{name}.toml").is_file():
            raise InputError(f"Unknown task {name!r}. For the one in {name}.toml, write its ending too.")


def is_task_file(path: str | Path) -> bool:
    """As opposed to a study file, which has no digest."""
    return re.search(r"(?im)^\s*digest\s*=", read_text(path)) is not None


def read_task(file: Path) -> Task:
    """As the file has it, with no check of its digest."""
    if not is_task_file(file):
        raise InputError(f"{file} is no task: it has no digest. `pmubench freeze` makes one from a study.")
    task = read_settings(file, Task)
    if task.feeder.lower() in BUNDLED:
        return task
    return task.model_copy(update={"feeder": str(file.parent / task.feeder)})


def with_task(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings of a study, with all that its task fixes filled in, if it names one.

    It does so as its `task`, or in place of its feeder.
    """
    given = dict(settings)
    source = given.pop("task", None) or _task_among(given)
    if source is None:
        return given
    task = load_task(source)
    _refuse_changes(task, given)
    scored_part = split_named(given.get("split", "test"))
    fixed: dict[str, Any] = {
        "task": task,
        "feeders": [task.loaded_feeder],
        "conditions": [task.conditions_of("train")],
        "test_conditions": [task.conditions_of(scored_part)],
        "seeds": [task.seed],
    }
    if not given.get("methods"):
        fixed["buses"] = list(task.sensors)
    elif task.budget is None:
        raise InputError(f"{task.name} compares locators on its own sensors, so it takes no method.")
    else:
        fixed |= task.model_dump(include={"budget", "require", "only", "forbid"})
    return {"stress": False} | {key: given[key] for key in _LEFT_OPEN if key in given} | fixed


def _task_among(settings: dict[str, Any]) -> str | None:
    """The task that stands in place of a feeder, which is taken out of the settings."""
    feeders = _as_list(settings.get("feeders", []))
    tasks = [str(name) for name in feeders if isinstance(name, str | Path) and _looks_like_a_task(name)]
    if not tasks:
        return None
    if len(feeders) > 1:
        raise InputError(
            f"The task {tasks[0]} is a whole study. Run it alone, or see `pmubench leaderboard`."
        )
    del settings["feeders"]
    return tasks[0]


def _looks_like_a_task(name: str | Path) -> bool:
    """A mistyped name does too, so that its message lists the tasks and not the feeders."""
    text = str(name).strip().lower()
    named_like_ours = re.fullmatch(r"ieee\d+-[\w-]+", text) and not Path(name).exists()
    return text in TASK_NAMES or text.endswith(".toml") or bool(named_like_ours)


def _refuse_changes(task: Task, given: dict[str, Any]) -> None:
    own = task.model_dump() | {"feeders": task.feeder, "seeds": task.seed}
    for key, value in given.items():
        repeats_the_task = [*map(str, _as_list(value))] == [*map(str, _as_list(own.get(key)))]
        if key not in _LEFT_OPEN and not repeats_the_task:
            raise InputError(
                f"The task {task.name} fixes {key.replace('_', ' ')}: with another choice, its results could "
                "not be compared. It takes only methods, locators, a split, training sizes and --stress. "
                f"To choose freely, run the feeder {task.feeder} in its place."
            )


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | range) else [value]
