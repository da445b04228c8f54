"""`pmubench place`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pmubench.cli import shared
from pmubench.errors import InputError, listed
from pmubench.name_lists import as_typed, split_names

if TYPE_CHECKING:
    from pmubench.cli.place_output import Outputs
    from pmubench.feeder import Feeder
    from pmubench.locators.spots import Surveyor
    from pmubench.placement.outcome import Placement
    from pmubench.study.cells import Cell
    from pmubench.study.definition import Study

FORMAT = 1  # of placement.json

_MOST_GROUPS_SHOWN = 12


def place(
    feeder: shared.FeederName,
    cost: Annotated[
        list[str] | None,
        Option(metavar="PRICES", help="What may be bought: pmu=20,recloser=25,meter=5,fci=1."),
    ] = None,
    spend: Annotated[float | None, Option(metavar="MONEY", help="The most to spend, with --cost.")] = None,
    budget: shared.Budget = None,
    target: Annotated[
        str | None,
        Option(metavar="GOAL", help="Find the cheapest plan for a mean patrol, 300m, or a share, 0.95."),
    ] = None,
    require: shared.Require = None,
    only: shared.Only = None,
    forbid: shared.Forbid = None,
    survive: Annotated[
        int, Option(metavar="N", min=0, max=1, help="1: judge a plan with its most useful sensor lost.")
    ] = 0,
    detour: Annotated[
        float | None,
        Option(metavar="METRES", help="The patrol that naming a wrong line is worth. Default: 250."),
    ] = None,
    methods: shared.Methods = None,
    locators: shared.Locators = None,
    conditions: shared.ConditionsNames = None,
    seeds: shared.Seeds = None,
    faults: shared.FaultCount = None,
    substation: shared.Substation = None,
    secondaries: shared.Secondaries = False,
    open: shared.Open = None,
    close: shared.Close = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write the plan here as JSON, CSV and GeoJSON, with any report."),
    ] = None,
    crs: Annotated[
        str | None,
        Option(metavar="CODE", help="The system of the feeder's x and y, for degrees: EPSG:32617."),
    ] = None,
    jobs: shared.Jobs = None,
    json: shared.Json = False,
) -> None:
    """Choose which sensors to buy, and where they go.

    With --cost, it plans a purchase and measures it in metres of patrol. Without, it places a count of PMUs,
    by default with separability.
    """
    from pmubench.locators.spots import Surveyor
    from pmubench.study.definition import Study
    from pmubench.study.validating import Goal

    outputs = None if out is None else _outputs(out, crs)
    goal, prices = Goal() if target is None else Goal.of(target), _prices(cost) if cost else None
    study = Study.of(
        feeders=[feeder],
        methods=methods or ["separability"],
        locators=locators,
        conditions=conditions,
        seeds=seeds,
        budget=budget,
        require=require,
        only=only,
        forbid=forbid,
        target=goal.accuracy,
        faults=faults,
        substation=substation,
        secondaries=secondaries,
        open=open,
        close=close,
    )
    with shared.working(jobs):
        (loaded,) = study.loaded_feeders()
    surveyor = Surveyor(loaded, crs)
    study = study.model_copy(update={"feeders": [loaded], "open": [], "close": []})
    asked = {
        "--cost": prices,
        "--spend": spend is not None,
        "--survive": survive,
        "--detour": detour is not None,
        "a target in metres": goal.patrol_metres,
        "a required sensor that is no PMU": _owns_other_kinds(loaded, study.require),
    }
    reason = next((name for name, given in asked.items() if given), None)
    if reason and methods:
        raise InputError(f"A --method places a count of PMUs, and does not go with {reason}. Leave it out.")
    if reason or (not methods and _best_counted_in_metres(loaded, study)):
        question = {"cost": prices, "spend": spend, "target": target, "survive": survive, "detour": detour}
        _plan_purchase(study, question, surveyor, outputs, jobs, json)
    else:
        _place_pmus(study, surveyor, outputs, jobs, json)


def _outputs(out: Path, crs: str | None) -> "Outputs":
    from pmubench.cli.place_output import Outputs

    return Outputs(out, crs)


def _prices(typed: list[str]) -> dict[str, float]:
    prices: dict[str, float] = {}
    for entry in split_names([re.sub(r"\s*=\s*", "=", text) for text in typed], ()):
        kind, _, number = entry.partition("=")
        try:
            price = float(number)
        except ValueError:
            raise InputError(
                f"Cannot read the price {entry!r}. Write --cost pmu=20000,recloser=25000,fci=999.5, "
                "with no currency sign and no comma inside a number."
            ) from None
        if prices.setdefault(kind, price) is not price and prices[kind] != price:
            raise InputError(f"--cost gives two prices for {kind}. Keep one.")
    return prices


def _owns_other_kinds(feeder: "Feeder", require: list[str]) -> bool:
    from pmubench.sensors import sensor_named

    names = split_names(require, (*feeder.buses, *feeder.lines))
    return any(sensor_named(feeder, name).kind not in ("substation", "pmu") for name in names)


def _best_counted_in_metres(feeder: "Feeder", study: "Study") -> bool:
    """Whether the count is left to us, on a feeder where the curve of line accuracy would mislead."""
    from pmubench.study.resolution import why_lines_mislead

    count_is_open = study.budget is None and study.target is None and feeder.default_budget is None
    return count_is_open and _is_one_case(study) and bool(why_lines_mislead(feeder))


def _is_one_case(study: "Study") -> bool:
    return all(len(set(given)) == 1 for given in (study.locators, study.conditions, study.seeds))


def _plan_purchase(
    study: "Study",
    question: dict[str, Any],
    surveyor: "Surveyor",
    outputs: "Outputs | None",
    jobs: int | None,
    json: bool,
) -> None:
    from pmubench.cli.place_output import print_document
    from pmubench.report.plan_files import plan_rows
    from pmubench.report.purchase_pages import purchase_document
    from pmubench.study.drawing import drawing_of
    from pmubench.study.purchasing import plan_purchase

    if not _is_one_case(study):
        raise InputError("A purchase takes one --locator, --conditions and --seed. Run it once for each.")
    if outputs:
        outputs.check_room_for_report()
    (feeder,), rules = study.feeders, study.model_dump(include={"budget", "require", "only", "forbid"})
    case = {"locator": study.locators[0], "conditions": study.drawn_conditions()[0], "seed": study.seeds[0]}
    with shared.working(jobs):
        purchase = plan_purchase(feeder, **question, **rules, **case)
    groups = [group.lines for group in purchase.ambiguous]
    answer = {"format": FORMAT} | purchase.model_dump(mode="json") | {"indistinguishable": groups}
    with_site_rules = bool(study.only or study.forbid)
    document = purchase_document(purchase, drawing_of(feeder), case["conditions"], with_site_rules)
    if json:
        shared.print_json(answer)
    else:
        print_document(document)
    if outputs:
        rows = plan_rows(feeder, surveyor, purchase.sensors, purchase.owned, purchase.prices)
        outputs.write(answer, rows, document)
    elif not json:
        print("\nAdd --out DIR for the figure, the map, and the plan as a file for `pmubench train --plan`.")


def _place_pmus(
    study: "Study", surveyor: "Surveyor", outputs: "Outputs | None", jobs: int | None, json: bool
) -> None:
    from pydantic_core import to_jsonable_python

    with shared.working(jobs):
        found = [_placed(cell) for cell in study.cells()]
    entries = [
        cell.names
        | to_jsonable_python(placement)
        | {"sensors": list(placement.buses), "indistinguishable": groups}
        for cell, placement, groups in found
    ]
    answer = {"format": FORMAT} | entries[0] | ({"placements": entries} if len(entries) > 1 else {})
    if outputs:
        from pmubench.report.plan_files import plan_rows

        cell, placement, _ = found[0]
        outputs.write(
            answer, plan_rows(cell.feeder, surveyor, placement.buses, cell.problem().required), None
        )
    if json:
        shared.print_json(answer)
    else:
        for each in found:
            _show(*each)


def _placed(cell: "Cell") -> tuple["Cell", "Placement", list[list[str]]]:
    from pmubench.study.executors import explained
    from pmubench.study.placing import indistinguishable

    try:
        placement = cell.place()
    except InputError:
        raise
    except Exception as error:
        if cell.method is None or cell.method.outside is None:
            raise
        raise InputError(f"The method {cell.method.label} raised {explained(error)}") from error
    return cell, placement, indistinguishable(cell.feeder, placement.buses, cell.conditions)


def _show(cell: "Cell", placement: "Placement", groups: list[list[str]]) -> None:
    from pmubench.study.resolution import metres_of, why_lines_mislead
    from pmubench.study.summary import target_sentence

    print(
        f"{cell.names['method']} on {cell.feeder.name}, {cell.conditions.name} conditions, seed {cell.seed}"
    )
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
    if groups and (whole := metres_of(cell.feeder, cell.feeder.lines)):
        ambiguous = metres_of(cell.feeder, [name for group in groups for name in group])
        print(f"They hold {ambiguous or 0:,.0f} m of the feeder's {whole:,.0f} m.")
    for group in groups[:_MOST_GROUPS_SHOWN]:
        print(f"  {listed(group)}")
    if len(groups) > _MOST_GROUPS_SHOWN:
        print("  ... --json lists them all.")
    if groups:
        print("Those are near a coin toss. Other neighbouring lines are still confused at times.")
    else:
        print("Neighbouring lines are still confused at times.")
    if reason := why_lines_mislead(cell.feeder):
        print(f"Judge this feeder in metres: --cost pmu=1 --spend {len(placement.buses) - 1}. {reason}")
    print()
