"""`pmubench compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from pmubench.cli import shared


def compare(
    old: Annotated[Path, Argument(help="The earlier results.json, its folder, or a baseline file.")],
    new: Annotated[Path, Argument(help="The later one.")],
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

    was, now = (
        baseline.read_baseline(path / "results.json" if path.is_dir() else path) for path in (old, new)
    )
    found = baseline.compare(was, now, minimum_drop / 100)
    if json:
        shared.print_json(found)
    else:
        print(*found.changes, sep="\n")
        for run in found.only_old:
            print(f"{run}: only in {old}")
    raise Exit(int(found.regressed))
