"""`pmubench place`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from pmubench.cli import shared
from pmubench.errors import InputError, listed
from pmubench.name_lists import as_typed

if TYPE_CHECKING:
    from pmubench.placement.outcome import Placement
    from pmubench.study.cells import Cell

FORMAT = 1  # of placement.json

_MOST_GROUPS_SHOWN = 12


def place(
    feeder: shared.FeederName,
    methods: shared.Methods = None,
    budget: shared.Budget = None,
    require: shared.Require = None,
    forbid: shared.Forbid = None,
    target: shared.Target = None,
    locators: shared.Locators = None,
    conditions: shared.ConditionsNames = None,
    seeds: shared.Seeds = None,
    faults: shared.FaultCount = None,
    substation: shared.Substation = None,
    secondaries: shared.Secondaries = False,
    open: shared.Open = None,
    close: shared.Close = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Also write placement.json here.")] = None,
    jobs: shared.Jobs = None,
    json: shared.Json = False,
) -> None:
    """Choose the buses that get a PMU.

    By default with separability, under utility conditions. --locator and --faults matter only with --target.
    """
    from pydantic_core import to_jsonable_python

    from pmubench.file_kinds import PLACEMENT
    from pmubench.storage import atomic, check_output
    from pmubench.study.plan import Study
    from pmubench.study.results import readable_json

    if out is not None:
        out = _placement_file(out)
        check_output(out, PLACEMENT)
    study = Study.of(
        feeders=[feeder],
        methods=methods or ["separability"],
        locators=locators,
        conditions=conditions,
        seeds=seeds,
        budget=budget,
        require=require,
        forbid=forbid,
        target=target,
        faults=faults,
        substation=substation,
        secondaries=secondaries,
        open=open,
        close=close,
    )
    with shared.working(jobs):
        found = [_placed(cell) for cell in study.cells()]
    entries = [
        cell.names | to_jsonable_python(placement) | {"indistinguishable": groups}
        for cell, placement, groups in found
    ]
    answer = {"format": FORMAT} | entries[0] | ({"placements": entries} if len(entries) > 1 else {})
    if out is not None:
        with atomic(out, PLACEMENT) as draft:
            draft.write_text(readable_json(answer) + "\n", encoding="utf-8")
    if json:
        shared.print_json(answer)
    else:
        for each in found:
            _show(*each)


def _placement_file(out: Path) -> Path:
    """`out` is a folder, unless its ending is that of a file. One such as `.2` in `study-1.2` is not."""
    is_file = out.suffix[1:].isalpha() and not out.is_dir()
    return out if is_file else out / "placement.json"


def _placed(cell: "Cell") -> tuple["Cell", "Placement", list[list[str]]]:
    from pmubench.study.executors import explained
    from pmubench.study.placing import indistinguishable

    try:
        placement = cell.place()
    except InputError:
        raise
    except Exception as error:
        if cell.method.outside is None:
            raise
        raise InputError(f"The method {cell.method.label} raised {explained(error)}") from error
    return cell, placement, indistinguishable(cell.feeder, placement.buses, cell.conditions)


def _show(cell: "Cell", placement: "Placement", groups: list[list[str]]) -> None:
    from pmubench.study.summary import target_sentence

    print(f"{cell.method.label} on {cell.feeder.name}, {cell.conditions.name} conditions, seed {cell.seed}")
    print(f"PMUs ({len(placement.buses)}): {as_typed(placement.buses)}")
    if placement.target:
        print(f"With the {cell.locator.label} locator, {target_sentence(placement.target)}")
    if placement.note:
        print(placement.note)
    if placement.unsolved:
        print(f"{placement.unsolved:,} placement samples did not converge, and were left out.")
    if placement.steps:
        rows = [[len(step.buses), f"{step.score or 0:.4g}", as_typed(step.buses)] for step in placement.steps]
        print()
        shared.print_table(rows, ["PMUs", placement.score_name or "score", "buses"])
        print("The score guides the search. `pmubench train` or `run` measures the accuracy of these buses.")
    print(f"\nGroups of lines that these PMUs cannot tell apart: {len(groups) or 'none'}")
    for group in groups[:_MOST_GROUPS_SHOWN]:
        print(f"  {listed(group)}")
    if len(groups) > _MOST_GROUPS_SHOWN:
        print("  ... --json lists them all.")
    if groups:
        print("Those are near a coin toss. Other neighbouring lines are still confused at times.\n")
    else:
        print("Neighbouring lines are still confused at times.\n")
