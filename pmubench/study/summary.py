"""Results in a few lines of text, for a terminal."""

from tabulate import tabulate

from pmubench.evaluation.records import Ranking, Standing
from pmubench.placement.outcome import Target
from pmubench.study.results import Results

_MOST_TIES_NAMED = 2


def summary(results: Results) -> str:
    parts = [_table(ranking) for ranking in results.rankings]
    for run in results.runs:
        where = f"{run.method} on {run.feeder}, {run.conditions}, seed {run.seed}"
        if run.placement.target:
            parts.append(f"{where}: {target_sentence(run.placement.target)}")
        if unsolved := sum(run.unsolved.values()) + run.placement.unsolved:
            parts.append(f"{where}: {unsolved:,} faults did not converge, and were left out.")
    for failed in results.failures:
        what = "was skipped" if failed.declined else "FAILED"
        where = f"{failed.feeder} ({failed.locator}, {failed.conditions}, seed {failed.seed})"
        parts.append(f"{failed.method} {what} on {where}: {failed.message}")
    return "\n\n".join(parts)


def target_sentence(target: Target) -> str:
    best = f"{target.curve[target.pmus]:.2%} on validation faults"
    if target.reached:
        return f"{100 * target.accuracy:g}% is reached with {target.pmus} PMUs ({best})."
    return (
        f"{100 * target.accuracy:g}% is not reachable with up to {max(target.curve)} PMUs; "
        f"the best is {best}, with {target.pmus}."
    )


def _table(ranking: Ranking) -> str:
    seeds = ", ".join(map(str, ranking.seeds))
    title = f"{ranking.feeder}, {ranking.conditions} conditions, {ranking.locator} locator"
    title += f", seed {seeds}: {ranking.faults:,} test faults"
    headers = ["rank", "method", "line accuracy", "95% interval", "tied with", "buses"]
    return f"{title}\n{tabulate(map(_row, ranking.standings), headers, disable_numparse=True)}"


def _row(standing: Standing) -> list[object]:
    low, high = standing.interval
    figures = f"{standing.accuracy:.2%}", f"{low:.2%} to {high:.2%}"
    ties = (
        " ".join(standing.ties) if len(standing.ties) <= _MOST_TIES_NAMED else f"{len(standing.ties)} others"
    )
    return [standing.rank, standing.method, *figures, ties, " ".join(standing.buses)]
