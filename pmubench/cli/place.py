"""`pmubench place`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from pmubench.cli import shared

if TYPE_CHECKING:
    from pmubench.placement.outcome import Placement
    from pmubench.study.cells import Cell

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
    out: Annotated[Path | None, Option(metavar="DIR", help="Also write placement.json here.")] = None,
    jobs: shared.Jobs = None,
    json: shared.Json = False,
) -> None:
    """Choose the buses that get a PMU.

    By default with separability, under field conditions. --locator and --faults matter only with --target.
    """
    from pydantic_core import to_jsonable_python

    from pmubench.storage import atomic
    from pmubench.study.plan import Study
    from pmubench.study.results import FORMAT, readable_json

    study = Study.of(
        feeders=[feeder],
        methods=methods or ["separability"],
        locators=locators,
        conditions=conditions,
        seeds=seeds,
        budget=budget,
        require=shared.bus_list(require),
        forbid=shared.bus_list(forbid),
        target=target,
        faults=faults,
        substation=substation,
        secondaries=secondaries,
    )
    with shared.working(jobs):
        found = [_placed(cell) for cell in study.cells()]
    entries = [
        cell.names | to_jsonable_python(placement) | {"indistinguishable": groups}
        for cell, placement, groups in found
    ]
    answer = {"format": FORMAT} | entries[0] | ({"placements": entries} if len(entries) > 1 else {})
    if out is not None:
        with atomic(out if out.suffix == ".json" else out / "placement.json") as draft:
            draft.write_text(readable_json(answer) + "\n", encoding="utf-8")
    if json:
        shared.print_json(answer)
    else:
        for each in found:
            _show(*each)


def _placed(cell: "Cell") -> tuple["Cell", "Placement", list[list[str]]]:
    from pmubench.errors import InputError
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
    from pmubench.errors import listed
    from pmubench.study.summary import target_sentence

    print(f"{cell.method.label} on {cell.feeder.name}, {cell.conditions.name} conditions, seed {cell.seed}")
    print(f"PMUs ({len(placement.buses)}): {','.join(placement.buses)}")
    if placement.target:
        print(f"With the {cell.locator.label} locator, {target_sentence(placement.target)}")
    if placement.note:
        print(placement.note)
    if placement.unsolved:
        print(f"{placement.unsolved:,} placement samples did not converge, and were left out.")
    if placement.steps:
        rows = [[len(step.buses), f"{step.score or 0:.4g}", " ".join(step.buses)] for step in placement.steps]
        print()
        shared.print_table(rows, ["PMUs", placement.score_name or "score", "buses"])
        print("The score guides the search. `pmubench train` or `run` measures the accuracy of these buses.")
    print(f"\nGroups of lines that these PMUs cannot tell apart: {len(groups) or 'none'}")
    for group in groups[:_MOST_GROUPS_SHOWN]:
        print(f"  {listed(group)}")
    if len(groups) > _MOST_GROUPS_SHOWN:
        print("  ... --json lists them all.")
    print("Those are near a coin toss. Other neighbouring lines are still confused at times.")
    print()
