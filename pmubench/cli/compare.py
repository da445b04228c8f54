"""`pmubench compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from pmubench.cli import shared
from pmubench.errors import InputError


def compare(
    old: Annotated[Path, Argument(help="The earlier results.json, its folder, or a baseline file.")],
    new: Annotated[Path | None, Argument(help="The later one. --against can do with one file.")] = None,
    against: Annotated[
        str | None, Option(metavar="LOCATOR", help="Hold each new run to this locator's run in OLD.")
    ] = None,
    split: Annotated[
        str | None, Option(metavar="PART", help="Compare only the runs on test or on validation faults.")
    ] = None,
    minimum_drop: Annotated[
        float,
        Option(
            metavar="POINTS",
            min=0,
            max=100,
            help="A smaller drop in accuracy is no regression. Each point also lets a distance grow by 10%.",
        ),
    ] = 1.0,
    json: shared.Json = False,
) -> None:
    """Check later results against earlier ones. Exits with 1 on a regression, or a run without an entry."""
    from pmubench.study import baseline
    from pmubench.study.evaluating import split_named

    if new is None and against is None:
        raise InputError("Give a second file, or name a locator of this one with --against.")
    was, now = (
        baseline.read_baseline(path / "results.json" if path.is_dir() else path) for path in (old, new or old)
    )
    if new is None:
        now = now.where(lambda entry: entry.locator != against)
    if split is not None:
        was, now = (side.where(lambda entry: entry.split == split_named(split)) for side in (was, now))
    found = baseline.compare(was, now, minimum_drop / 100, against)
    if json:
        shared.print_json(found)
    else:
        print(*found.changes, sep="\n")
        for run in found.only_old:
            print(f"{run}: only in {old}")
    raise Exit(int(found.regressed))
