"""Results in a few lines of text, for a terminal."""

from collections import defaultdict
from collections.abc import Sequence

from tabulate import tabulate

from pmubench.evaluation.records import Failure, Ranking, Run, Standing
from pmubench.evaluation.statistics import SCOPE, interval_in_words
from pmubench.evaluation.sweeps import sweeps
from pmubench.placement.outcome import Target
from pmubench.study.results import Results

_MOST_TIES_NAMED = 2


def summary(results: Results) -> str:
    compared = [ranking for ranking in results.rankings if len(ranking.standings) > 1]
    alone: dict[str, list[Ranking]] = defaultdict(list)
    for ranking in results.rankings:
        if len(ranking.standings) == 1:
            alone[_title(ranking.model_copy(update={"budget": None, "training_size": None}))].append(ranking)
    parts = [*map(_ranked_table, compared), *(_plain_table(*each) for each in alone.items())]
    parts += dict.fromkeys(SCOPE[ranking.clusters] for ranking in compared if ranking.clusters)
    parts += dict.fromkeys(sweep.warning for sweep in sweeps(results.rankings) if sweep.warning)
    for run in results.runs:
        if run.placement.target:
            parts.append(f"{run.method} on {_where(run)}: {target_sentence(run.placement.target)}")
        if unsolved := sum(run.unsolved.values()) + run.placement.unsolved:
            left_out = f"{unsolved:,} faults did not converge, and were left out."
            parts.append(f"{run.placement_name} on {_where(run)}: {left_out}")
    for failed in results.failures:
        what = "was skipped" if failed.declined else "FAILED"
        parts.append(f"{failed.method or failed.locator} {what} on {_where(failed)}: {failed.message}")
    return "\n\n".join(parts)


def target_sentence(target: Target) -> str:
    best = f"{target.curve[target.pmus]:.2%} on validation faults"
    if target.reached:
        return f"{100 * target.accuracy:g}% is reached with {target.pmus} PMUs ({best})."
    return (
        f"{100 * target.accuracy:g}% is not reachable with up to {max(target.curve)} PMUs; "
        f"the best is {best}, with {target.pmus}."
    )


def _where(cell: Run | Failure) -> str:
    return f"{cell.setting_in_words}, {cell.locator} locator, seed {cell.seed}"


def _title(ranking: Ranking) -> str:
    seeds = ", ".join(map(str, ranking.seeds))
    title = f"{ranking.setting_in_words}, {ranking.held_fixed}, seed {seeds}"
    apart = "Over budget, and so not ranked with the others. " if ranking.over_budget else ""
    return f"{apart}{title}: {ranking.faults:,} {ranking.faults_in_words}"


def _ranked_table(ranking: Ranking) -> str:
    of_locators, rows = ranking.compares == "locators", []
    for standing in ranking.standings:
        ties, seconds = standing.ties, standing.train_seconds
        row = {"rank": "-" if ranking.over_budget and not of_locators else standing.rank}
        row |= {"locator" if of_locators else "method": ranking.name_of(standing)} | _figures(standing)
        row["tied with"] = " ".join(ties) if len(ties) <= _MOST_TIES_NAMED else f"{len(ties)} others"
        if of_locators:
            row["training"] = "" if seconds is None else f"{seconds:,.1f} s"
        else:
            row["buses"] = " ".join(standing.buses)
        rows.append(row)
    return f"{_title(ranking)}\n{tabulate(rows, 'keys', disable_numparse=True)}"


def _plain_table(title: str, rankings: Sequence[Ranking]) -> str:
    """Runs that have no rival, and so no rank. They differ in their budget or training size, if at all."""
    rows, limited = [], any(ranking.training_size for ranking in rankings)
    for ranking in rankings:
        (standing,) = ranking.standings
        size = ranking.training_faults if limited else None
        names = {"method": standing.method, "budget": ranking.budget, "training size": size}
        given = {heading: name for heading, name in names.items() if name}
        rows.append(given | _figures(standing) | {"buses": " ".join(standing.buses)})
    return f"{title}\n{tabulate(rows, 'keys', disable_numparse=True)}"


def _figures(standing: Standing) -> dict[str, str]:
    return {
        "line accuracy": f"{standing.accuracy:.2%}",
        "95% interval": interval_in_words(standing.interval),
        "mean patrol": _metres(standing.patrol_mean_metres),
        "90% within": _metres(standing.patrol_p90_metres),
    }


def _metres(metres: float | None) -> str:
    return "" if metres is None else f"{metres:,.{1 if metres < 10 else 0}f} m"
