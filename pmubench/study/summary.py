"""Results in a few lines of text, for a terminal."""

from tabulate import tabulate

from pmubench.evaluation.records import Ranking, Standing
from pmubench.evaluation.statistics import SCOPE
from pmubench.placement.outcome import Target
from pmubench.study.results import Results

_MOST_TIES_NAMED = 2


def summary(results: Results) -> str:
    parts = [_table(ranking) for ranking in results.rankings]
    compared = [ranking for ranking in results.rankings if len(ranking.standings) > 1]
    parts += dict.fromkeys(SCOPE[ranking.clusters] for ranking in compared if ranking.clusters)
    for run in results.runs:
        where = f"{run.method} on {run.feeder}, {run.conditions_in_words}, seed {run.seed}"
        if run.placement.target:
            parts.append(f"{where}: {target_sentence(run.placement.target)}")
        if unsolved := sum(run.unsolved.values()) + run.placement.unsolved:
            parts.append(f"{where}: {unsolved:,} faults did not converge, and were left out.")
    for failed in results.failures:
        what = "was skipped" if failed.declined else "FAILED"
        where = f"{failed.feeder} ({failed.locator}, {failed.conditions_in_words}, seed {failed.seed})"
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
    title = f"{ranking.feeder}, {ranking.conditions_in_words}, {ranking.locator} locator"
    title += f", seed {seeds}: {ranking.faults:,} test faults"
    if ranking.over_budget:
        title = f"Over budget, and so not ranked with the others. {title}"
    rows = [_row(standing, "-" if ranking.over_budget else standing.rank) for standing in ranking.standings]
    return f"{title}\n{tabulate(rows, 'keys', disable_numparse=True)}"


def _row(standing: Standing, rank: int | str) -> dict[str, object]:
    (low, high), ties = standing.interval, standing.ties
    return {
        "rank": rank,
        "method": standing.method,
        "line accuracy": f"{standing.accuracy:.2%}",
        "95% interval": f"{low:.2%} to {high:.2%}",
        "mean patrol": _metres(standing.patrol_mean_metres),
        "90% within": _metres(standing.patrol_p90_metres),
        "tied with": " ".join(ties) if len(ties) <= _MOST_TIES_NAMED else f"{len(ties)} others",
        "buses": " ".join(standing.buses),
    }


def _metres(metres: float | None) -> str:
    return "" if metres is None else f"{metres:,.0f} m"
