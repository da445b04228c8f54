"""`pmubench reproduce`."""

import sys
from typing import Annotated

from typer import Option

from pmubench.cli import shared


def reproduce(
    quick: Annotated[
        bool, Option("--quick", help="Only the claims that need no long training or search.")
    ] = False,
    claims: Annotated[
        list[str] | None,
        Option(
            "--claim",
            metavar="TEXT",
            help="Claims whose id holds this; * is any text. Repeatable; adds to --quick.",
        ),
    ] = None,
    listing: Annotated[bool, Option("--list", help="List the chosen claims, and measure nothing.")] = False,
    seed: shared.OneSeed = None,
    out: shared.Out = shared.DEFAULT_OUT,
    jobs: shared.Jobs = None,
    json: shared.Json = False,
) -> None:
    """Measure both papers' claims, and write their tables and figures beside ours. It resumes if stopped."""
    from pmubench.papers import reproducing

    ids = reproducing.chosen_ids(quick, claims or ())
    if listing:
        chosen = [claim for claim in reproducing.CLAIMS if claim.id in ids]
        if json:
            shared.print_json(chosen)
        else:
            listed = [(it.id, it.source, it.accepted, it.ours) for it in chosen]
            shared.print_table(listed, ("Claim", "Source", "Accepted", "Ours, not the paper's"))
        return
    shared.check_folder(out)
    with shared.working(jobs):
        results = reproducing.reproduce(quick=quick, claims=claims or (), seed=seed or 0)
        shared.publish(results, out)
    found = results.reproduction
    assert found is not None
    if json:
        shared.print_json(found)
    else:
        measured = [it for it in found.findings if it.measured is not None]
        rows = [
            (it.claim.id, it.claim.shown(it.claim.value), it.shown, it.verdict, it.claim.ours)
            for it in measured
        ]
        shared.print_table(rows, ("Claim", "Paper", "Measured", "Verdict", "Ours, not the paper's"))
    print(reproducing.verdicts_in_words(found), file=sys.stderr if json else sys.stdout)
