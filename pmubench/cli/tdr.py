"""`pmubench tdr`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from pmubench.cli import shared
from pmubench.errors import InputError


def tdr(
    feeder: Annotated[
        Path | None, Argument(metavar="FEEDER.toml", help="Your own tree. Default: the paper's feeder.")
    ] = None,
    seeds: shared.Seeds = None,
    out: shared.Out = shared.DEFAULT_OUT,
    jobs: shared.Jobs = None,
    json: shared.Json = False,
) -> None:
    """Classify and range faults by PRBS reflectometry and PSO-SVM, as Cho and Hoang did."""
    from pmubench.feeder import BUNDLED
    from pmubench.papers.pso_svm.cached_run import reflectometry
    from pmubench.report.sections.reflectometry import reflectometry_summary
    from pmubench.study.provenance import provenance
    from pmubench.study.results import Results

    if feeder and (feeder.suffix.lower() == ".dss" or str(feeder).lower() in BUNDLED):
        raise InputError(
            f"{feeder} is an OpenDSS feeder, and tdr reads a TOML file of [[line]] tables. "
            "Leave the name out for the paper's feeder."
        )
    shared.check_folder(out)
    with shared.working(jobs):
        outcomes = [reflectometry(feeder, seed) for seed in dict.fromkeys(seeds or [0])]
        shared.publish(Results(provenance=provenance(), reflectometry=outcomes), out)
    print(*reflectometry_summary(outcomes), sep="\n", file=sys.stderr if json else sys.stdout)
    if json:
        shared.print_json({**outcomes[0].model_dump(), "other_seeds": outcomes[1:]})
        return
    rows = [
        (it.seed, search, f"{row.accuracy:.2%}", f"{row.C:.4g}", f"{row.gamma:.4g}", " ".join(row.features))
        for it in outcomes
        for search, row in (("swarm", it.pso), ("grid", it.grid))
    ]
    shared.print_table(rows, ("Seed", "Search", "Right type", "C", "Gamma", "Features"))
