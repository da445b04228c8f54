"""predictions.npz: answers to a task's exported faults, from any program."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile, is_zipfile

import numpy as np

from pmubench.errors import InputError, known, listed
from pmubench.evaluation.records import UNANSWERED
from pmubench.locators import Predictions
from pmubench.simulation import FAULT_TYPES, PARTS
from pmubench.study.tasks.task import Task
from pmubench.study.tasks.task_export import id_range

_ARRAYS = ("id", "line", "line_probabilities", "fault_type", "position")
_MOST_BYTES = 2**32

Arrays = dict[str, np.ndarray]


def read_arrays(path: Path) -> Arrays:
    """The file's arrays, if it has those that it needs. A pickle is never opened."""
    if not path.is_file():
        raise InputError("there is no such file.")
    if not is_zipfile(path):
        raise InputError(
            "it is not an .npz file, or is cut short. Write it with numpy.savez(file, id=..., line=...)."
        )
    try:
        with np.load(path) as file:
            if sum(entry.file_size for entry in file.zip.infolist()) > _MOST_BYTES:
                raise InputError(f"its arrays are larger than the limit of {_MOST_BYTES >> 30} GB.")
            arrays = {known("array", name, _ARRAYS): _plain_array(file, name) for name in file.files}
    except (BadZipFile, zlib.error, EOFError, MemoryError) as error:
        raise InputError(f"it is damaged ({error}). Write it again.") from None
    if "id" not in arrays or not {"line", "line_probabilities"} & set(arrays):
        raise InputError(
            f"it needs id, and either line or line_probabilities. It has {listed(arrays) or 'none'}."
        )
    return arrays


def _plain_array(file: np.lib.npyio.NpzFile, name: str) -> np.ndarray:
    try:
        return np.asarray(file[name])
    except ValueError as error:
        raise InputError(
            f"{name} is damaged, or holds pickled Python objects, which are never opened ({error}). "
            "Save numbers as numbers, and names with numpy.asarray(names, dtype=str)."
        ) from None


def predictions_in(arrays: Arrays, task: Task, part: str, count: int) -> Predictions:
    """The answers to the `count` faults of a part, in the part's own order."""
    lines = task.loaded_feeder.lines
    order = _order(arrays["id"], task, part, count)
    by_fault, by_line = (count,), (count, len(lines))
    shapes: dict[str, list[tuple[int, ...]]] = {
        "line_probabilities": [by_line],
        "position": [by_fault, by_line],
    }
    for name, array in arrays.items():
        if array.shape not in (allowed := shapes.get(name, [by_fault])):
            raise InputError(
                f"{name} has the shape {array.shape}, not {' or '.join(map(str, allowed))}. The task has "
                f"{count} {part} faults, and graph.npz lists its {len(lines)} lines."
            )
    given = {name: array[order] for name, array in arrays.items()}
    probabilities = _line_probabilities(given, lines)
    types = _fault_types(given["fault_type"]) if "fault_type" in given else np.full(count, UNANSWERED)
    positions = _positions(given["position"], probabilities) if "position" in given else None
    return Predictions(probabilities, types, positions)


def _order(ids: np.ndarray, task: Task, part: str, count: int) -> np.ndarray:
    """The row of each of the part's faults."""
    if ids.ndim != 1 or ids.dtype.kind not in "iuf":
        raise InputError(
            f"id must be a list of whole numbers, as in {part}.npz, not {ids.dtype} {ids.shape}."
        )
    expected = id_range(task, part).start + np.arange(count)
    distinct, times = np.unique(ids, return_counts=True)
    if len(unknown := np.setdiff1d(distinct, expected)):
        raise InputError(f"{_some(unknown, 'unknown')} {_whose(unknown[0], task, part)}")
    problems = {"repeated": distinct[times > 1], "missing": np.setdiff1d(expected, distinct)}
    if sentences := [_some(found, what) for what, found in problems.items() if len(found)]:
        raise InputError(f"{' '.join(sentences)} Answer each fault of {part}.npz once.")
    return np.argsort(ids)


def _some(ids: np.ndarray, what: str) -> str:
    return (
        f"1 id is {what}: {ids[0]}." if len(ids) == 1 else f"{len(ids):,} ids are {what}, such as {ids[0]}."
    )


def _whose(unknown: float, task: Task, part: str) -> str:
    for other in PARTS:
        if other != part and id_range(task, other).start <= unknown < id_range(task, other).stop:
            hint = "" if other == "train" else f" To score that part, give --split {other}."
            return f"It belongs to the {other} part, not the {part} part.{hint}"
    return f"Copy id unchanged from the {part}.npz that was exported for {task.name} ({task.digest})."


def _line_probabilities(given: Arrays, lines: Sequence[str]) -> np.ndarray:
    named = _labels(given["line"], "line", lines) if "line" in given else None
    if "line_probabilities" not in given:
        return np.equal.outer(np.asarray(named), np.arange(len(lines))).astype(float)
    probabilities = _shares(given["line_probabilities"], "line_probabilities")
    if not np.allclose(probabilities.sum(axis=1), 1, atol=1e-3):
        raise InputError("each row of line_probabilities must sum to 1.")
    if named is not None and (named != probabilities.argmax(axis=1)).any():
        raise InputError(
            "line is not always the likeliest of line_probabilities, whose columns must follow the order of "
            "lines in graph.npz. Put them in that order, or give only one of the two."
        )
    return probabilities


def _fault_types(names: np.ndarray) -> np.ndarray:
    return _labels(names, "fault_type", [name.lower() for name in FAULT_TYPES])


def _labels(names: np.ndarray, what: str, choices: Sequence[str]) -> np.ndarray:
    if names.dtype.kind not in "US":
        raise InputError(f"{what} must hold names, such as {choices[0]!r}, not {names.dtype}.")
    label = {name: index for index, name in enumerate(choices)}
    texts = np.char.decode(names, errors="replace") if names.dtype.kind == "S" else names
    return np.array([label[known(what, text, label)] for text in texts])


def _positions(given: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """(faults, lines). One position a fault lies on its likeliest line, and leaves the others without."""
    shares = _shares(given, "position")
    if shares.ndim == 2:
        return shares
    positions = np.full(probabilities.shape, np.nan)
    positions[np.arange(len(shares)), probabilities.argmax(axis=1)] = shares
    return positions


def _shares(array: np.ndarray, name: str) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}.")
    if np.isnan(array).any():
        raise InputError(f"{name} holds NaN. Give a number from 0 to 1 for every fault.")
    if array.min() < 0 or array.max() > 1 + 1e-6:  # a sum in single precision may pass 1
        raise InputError(f"{name} must lie from 0 to 1, but runs from {array.min():g} to {array.max():g}.")
    return array.astype(float)
