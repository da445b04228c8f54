"""results.json: all that a report needs."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError, field_validator

from pmubench.errors import InputError
from pmubench.evaluation.records import Failure, Ranking, Run
from pmubench.file_kinds import RESULTS, FileKind
from pmubench.json_record import Record
from pmubench.storage import atomic
from pmubench.study.absolute_paths import without_folders
from pmubench.study.claims import Reproduction
from pmubench.study.drawing import Drawing
from pmubench.study.reflectometry_results import Reflectometry

FORMAT = 2

Stored = TypeVar("Stored", bound=Record)


class Provenance(Record):
    """What regenerates the results."""

    command: str
    commit: str | None  # pmubench's, where it runs from a checkout; ends in "-dirty" if that was edited
    user_commit: str | None = None  # of the checkout that holds the user's own method or locator
    created: str  # ISO 8601, UTC
    versions: dict[str, str]
    hardware: dict[str, str | int | float]  # "processor", "cores", "memory_gb", "system", perhaps "gpu"


class Results(Record):
    format: int = FORMAT
    provenance: Provenance
    rankings: list[Ranking] = []
    runs: list[Run] = []
    failures: list[Failure] = []
    reproduction: Reproduction | None = None
    reflectometry: list[Reflectometry] = []  # one a seed
    conditions: dict[str, dict[str, Any]] = {}  # the figures behind each name that a run gives
    feeders: dict[str, Drawing] = {}

    @field_validator("failures")
    @classmethod
    def _without_folders(cls, failures: list[Failure]) -> list[Failure]:
        return [it.model_copy(update={"message": without_folders(it.message)}) for it in failures]


def read_results(path: str | Path) -> Results:
    results = read_record(Path(path), Results, "results file")
    return results if results.format == FORMAT else _from_format_1(results)


def write_results(results: Results, path: str | Path) -> None:
    write_record(results, Path(path), RESULTS)


def read_record(path: Path, model: type[Stored], kind: str) -> Stored:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read the {kind} {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is cut short, or is not a {kind}: {error}.") from error
    written = content.get("format") if isinstance(content, dict) else None
    if not isinstance(written, int):
        raise InputError(f"{path} is not a {kind} of pmubench: it has no format number.")
    if written > FORMAT:
        raise InputError(f"{path} has format {written}; this pmubench reads {FORMAT}. Upgrade pmubench.")
    try:
        return model.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"{path} is not a {kind} of pmubench: {where}: {first['msg']}.") from error


def write_record(record: Record, path: Path, kind: FileKind) -> None:
    with atomic(path, kind) as draft:
        draft.write_text(readable_json(record.model_dump(mode="json")) + "\n", encoding="utf-8")


def _from_format_1(results: Results) -> Results:
    """Every key that format 2 added has a default. Only the budgets have to be worked out."""
    runs = [_with_asked_budget(run, results.runs) for run in results.runs]
    update: dict[str, Any] = {"runs": runs, "rankings": results.rankings, "failures": results.failures}
    budgets = {feeder: _common_budget(runs, feeder) for feeder in {run.feeder for run in runs}}
    for key, records in update.items():
        update[key] = [it.model_copy(update={"budget": budgets.get(it.feeder)}) for it in records]
    return results.model_copy(update=update | {"format": FORMAT})


def _common_budget(runs: list[Run], feeder: str) -> int | None:
    """A study of format 1 had one budget, or else let each search choose its count."""
    budgets = {None if run.placement.target else run.placement.budget for run in runs if run.feeder == feeder}
    return budgets.pop() if len(budgets) == 1 else None


def _with_asked_budget(run: Run, study: list[Run]) -> Run:
    """Format 1 stretched a budget to fit a printed set. Its note gives the paper's, unless more was asked."""
    printed = re.match(r"Table IV prints \d+ buses for a budget of (\d+)", run.placement.note)
    if not printed or run.placement.budget != len(run.buses):
        return run
    others = [it for it in study if it.feeder == run.feeder and it.method != run.method]
    asked = max([int(printed[1]), *(it.placement.budget or 0 for it in others)])
    return run.model_copy(update={"placement": replace(run.placement, budget=asked)})


def readable_json(value: Any, indent: str = "") -> str:
    """JSON with a line for each innermost list or object, so that files stay short and diff well."""
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    flat = json.dumps(value, ensure_ascii=False)
    if len(flat) <= 120 or not any(isinstance(member, dict | list) for member in members):
        return flat
    inner = indent + " "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + readable_json(item, inner) for item in value) + f"\n{indent}]"
    rows = (f"{inner}{json.dumps(key)}: {readable_json(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(rows) + f"\n{indent}}}"
