"""`pmubench run`."""

import sys
from typing import Annotated

from typer import Argument, Option

from pmubench.cli import shared
from pmubench.errors import InputError
from pmubench.name_lists import split_names


def run(
    feeders: Annotated[
        list[str],
        Argument(
            metavar="FEEDER...",
            help="ieee34, ieee123, OpenDSS master files, one study.toml, or a task (see `pmubench tasks`).",
        ),
    ],
    methods: shared.Methods = None,
    buses: shared.SensorNames = None,
    locators: shared.Locators = None,
    conditions: shared.ConditionsNames = None,
    test_conditions: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Test under these, having trained under --conditions. Repeatable."),
    ] = None,
    seeds: shared.Seeds = None,
    split: shared.SplitName = None,
    budget: Annotated[
        list[str] | None,
        Option(metavar="N", help="The number of PMUs, the substation's included. Several are swept: 3,5,7."),
    ] = None,
    training_size: Annotated[
        list[str] | None,
        Option(metavar="N", help="Train on only this many faults. Several are swept: 1000,10000."),
    ] = None,
    require: shared.Require = None,
    only: shared.Only = None,
    forbid: shared.Forbid = None,
    target: shared.TargetShare = None,
    faults: shared.FaultCount = None,
    stress: Annotated[
        bool | None, Option("--stress/--no-stress", help="The stress table. Default: on.")
    ] = None,
    substation: shared.Substation = None,
    secondaries: shared.Secondaries = False,
    open: shared.Open = None,
    close: shared.Close = None,
    out: shared.Out = shared.DEFAULT_OUT,
    jobs: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            help="Cores to use; N cells then run at once, each with its own memory. "
            "Default: one cell at a time, on all cores.",
        ),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the cells on this Dask cluster.")
    ] = None,
    json: shared.Json = False,
) -> None:
    """Place PMUs, train a locator on them, test it, and write a report.

    By default it compares separability with fsnr-svm, with the model-based locator under utility conditions.
    """
    from pmubench.study.definition import Study
    from pmubench.study.runner import run_study
    from pmubench.study.summary import summary

    if buses:
        feeders, buses = _with_stray_buses(feeders, buses)
    file = feeders[0] if feeders[0].lower().endswith(".toml") else None
    study = Study.of(
        file,
        feeders=feeders[1:] if file else feeders,
        methods=methods,
        buses=buses,
        locators=locators,
        conditions=conditions,
        test_conditions=test_conditions,
        seeds=seeds,
        split=split,
        budget=split_names(budget or (), ()),
        training_size=split_names(training_size or (), ()),
        require=require,
        only=only,
        forbid=forbid,
        target=target,
        faults=faults,
        stress=stress,
        substation=substation,
        secondaries=secondaries or None,
        open=open,
        close=close,
    )
    shared.check_folder(out)
    with shared.working():
        results = run_study(study, jobs, scheduler)
    if not results.runs:  # earlier results in the folder are worth more than an empty report
        raise InputError("\n".join(dict.fromkeys(failed.message for failed in results.failures)))
    shared.publish(results, out)
    print(summary(results), file=sys.stderr if json else sys.stdout)
    if json:
        shared.print_json(results)


def _with_stray_buses(arguments: list[str], buses: list[str]) -> tuple[list[str], list[str]]:
    """The feeders and the buses. The parser takes the 850 of `--buses 848 850` for a feeder."""
    from pmubench.feeder import BUNDLED

    named = (
        name for name in arguments if name.lower() in BUNDLED or name.lower().endswith((".dss", ".toml"))
    )
    feeders = list(named) or arguments[:1]
    strays = [name for name in arguments if name not in feeders]
    return feeders, [*buses[:-1], " ".join([buses[-1], *strays])]
