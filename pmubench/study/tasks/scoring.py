"""Scoring a predictions file as `run` scores a locator."""

from pathlib import Path

from pmubench.errors import InputError
from pmubench.evaluation.answers import score
from pmubench.evaluation.records import Run
from pmubench.locators import LOCATORS
from pmubench.study.evaluating import RELAY, Evaluator, split_named
from pmubench.study.placing import indistinguishable
from pmubench.study.results import Results
from pmubench.study.runner import assemble
from pmubench.study.tasks.predictions_file import predictions_in, read_arrays
from pmubench.study.tasks.task import Task, load_task
from pmubench.study.testing import evaluation_of

_LONGEST_NAME = 80


def score_predictions(
    task: str | Path | Task,
    file: str | Path,
    name: str | None = None,
    *,
    split: str = "test",
    train_seconds: float | None = None,
) -> Results:
    """Results with one run: that of the locator `name`, by default the file's, on the task's sensors."""
    task, file, split = load_task(task), Path(file), split_named(split)
    name = _checked_name(file.stem if name is None else name)
    try:
        arrays = read_arrays(file)  # before the faults are simulated, which takes longer
        events = task.events(split)
        predictions = predictions_in(arrays, task, split, len(events))
    except InputError as error:
        raise InputError(f"Cannot score {file}: {error}") from None
    feeder, training = task.loaded_feeder, task.conditions_of("train")
    takagi = Evaluator(feeder, task.sensors, RELAY, training, task.seed, split)
    parts = takagi.taught | {split: events}
    evaluation = evaluation_of(
        events,
        task.sensors,
        score(feeder, [predictions], events.faults),
        locator=name,
        trained_under=None if training.name == events.conditions.name else training.name,
        faults={part: len(each) for part, each in parts.items()},
        unsolved={part: len(each.unsolved) for part, each in parts.items()},
        seconds={} if train_seconds is None else {"train": train_seconds},
        indistinguishable=indistinguishable(feeder, task.sensors, events.conditions),
    )
    run = Run.with_fixed_sensors(evaluation, task=task.stamp)
    run = run.model_copy(update={"relay": takagi.relay(events.conditions)})
    return assemble([run], [feeder], [training, events.conditions])


def _checked_name(name: str) -> str:
    name = name.strip()
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
        raise InputError(
            f"A locator's name has 1 to {_LONGEST_NAME} printable characters. Give one with --name."
        )
    if name.lower() in LOCATORS.built_in:
        raise InputError(f"{name} is the name of a built-in locator. Give yours another with --name.")
    return name
