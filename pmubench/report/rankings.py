"""The ranking of methods in each setting, and the runs that gave no result."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from pmubench.evaluation.ranking import mean_over_seeds
from pmubench.evaluation.records import Failure, Run, Standing
from pmubench.evaluation.statistics import PROCEDURE, SCOPE
from pmubench.report.charts import Intervals
from pmubench.report.document import Document, Row
from pmubench.report.ranked_runs import RankedRuns
from pmubench.report.wording import counted, fixed, interval, percent, points

_PATROL = (
    "Patrol is the metres of line that a crew covers before it reaches the fault, taking the stretches in "
    "order of probability per metre."
)
_METRICS = {
    "Accuracy": "accuracy",
    "Macro precision": "precision",
    "Macro recall": "recall",
    "F1": "f1",
    "Specificity": "specificity",
}


def add_rankings(document: Document, rankings: Sequence[RankedRuns], failures: Sequence[Failure]) -> None:
    if not (rankings or failures):
        return
    document.heading("Ranking")
    if any(len(ranked.runs) > 1 for ranked in rankings):
        document.paragraph(
            f"The methods in one table met the same faults. {PROCEDURE} A method's rank is one more than the "
            "number of methods that beat it, and never better than that of a more accurate method."
        )
    if any(ranked.best.crew.patrol_mean_metres is not None for ranked in rankings):
        document.paragraph(_PATROL)
    if any(method.startswith("published-") for ranked in rankings for method in ranked.runs):
        document.paragraph(
            "A method whose name starts with published is a set of buses printed in the FSNR paper. Its "
            "accuracy here is our measurement with the locator named, not the paper's figure."
        )
    by_setting = defaultdict(list)
    for ranked in rankings:
        by_setting[ranked.ranking.setting, ranked.ranking.held_fixed].append(ranked)
    for first, *others in by_setting.values():
        _add_setting(document, first, others)
    document.table("failures", "Runs that gave no result", map(_failure_row, failures))


def _add_setting(document: Document, first: RankedRuns, others: Sequence[RankedRuns]) -> None:
    """The `others` are over other seeds, or over budget. They get a table each, and nothing more."""
    document.heading(first.title, 3)
    document.paragraph(first.whose_locator)
    for ranked in (first, *others):
        _add_ranking(document, ranked)
    standings = first.ranking.standings
    if len(standings) > 2 and not first.ranking.over_budget:
        chart = Intervals(
            names=[first.ranking.name_of(standing) for standing in standings],
            values=[standing.accuracy for standing in standings],
            intervals=[standing.interval for standing in standings],
            first=[standing.rank == 1 for standing in standings],
        )
        document.figure(
            f"{first.file_stem} intervals", "Accuracy with its 95% interval", chart, first.origin()
        )
    with document.folded("Each method's buses, ties and further metrics"):
        _add_buses(document, first)
        _add_metrics(document, first)


def _add_ranking(document: Document, ranked: RankedRuns) -> None:
    ranking = ranked.ranking
    title, notes = "Ranking", [ranked.origin(), f"{counted(ranking.faults, 'test fault')}."]
    if ranking.over_budget:
        title = "Over budget"
        notes.append("A placement with more sensors than its budget is not ranked with the others.")
    elif ranking.clusters:
        notes.append(SCOPE[ranking.clusters])
    rows = [_ranking_row(ranked, standing) for standing in ranking.standings]
    document.table(f"{ranked.file_stem} {title}", title, rows, " ".join(notes))


def _ranking_row(ranked: RankedRuns, standing: Standing) -> Row:
    standings, runs = ranked.ranking.standings, ranked.runs[ranked.ranking.name_of(standing)]
    shared = sum(other.rank == standing.rank for other in standings) > 1
    rank = f"{standing.rank} (tie)" if shared else standing.rank
    over_budget, is_first = ranked.ranking.over_budget, standing is standings[0]
    return {
        "Rank": None if over_budget else rank,
        "Method": ranked.ranking.name_of(standing),
        "Right line": percent(standing.accuracy),
        "95% interval": interval(standing.interval),
        "Patrol, mean (m)": fixed(standing.patrol_mean_metres),
        "Patrol, 90th percentile (m)": fixed(standing.patrol_p90_metres),
        "PMUs" if ranked.sensor_noun == "PMU" else "Sensors": f"{standing.pmus:.3g}",
        "Budget": runs[0].placement.budget if over_budget else None,
        "Points behind the first": None if is_first else points(standing.behind),
        "Paired 95% interval": None if is_first else " to ".join(map(points, standing.behind_interval)),
        "Right type": percent(fmean(run.fault_type.accuracy for run in runs)),
        "PMUs for the target": standing.pmus_needed and f"{standing.pmus_needed:.3g}",
    }


def _add_buses(document: Document, ranked: RankedRuns) -> None:
    rows = [
        {
            "Method": standing.method,
            f"Buses at seed {ranked.best.seed}": ", ".join(standing.buses),
            "Overlap between seeds": fixed(standing.stability, 2),
            "Ties with": ", ".join(standing.ties),
        }
        for standing in ranked.ranking.standings
    ]
    overlap = " Overlap is the mean Jaccard index of the buses that two seeds chose."
    note = ranked.origin() + (overlap if len(ranked.ranking.seeds) > 1 else "")
    document.table(f"{ranked.file_stem} buses", "Buses and ties", rows, note)


def _add_metrics(document: Document, ranked: RankedRuns) -> None:
    note = ranked.origin() + (" Means over the seeds." if len(ranked.ranking.seeds) > 1 else "")
    for title, part in (("Faulted line", "location"), ("Fault type", "fault_type")):
        rows = [
            {"Method": method}
            | {head: percent(_mean(runs, part, metric)) for head, metric in _METRICS.items()}
            for method, runs in ranked.runs.items()
        ]
        document.table(f"{ranked.file_stem} metrics {title}", title, rows, note)
    distances = map(_distance_row, ranked.runs.values())
    document.table(f"{ranked.file_stem} crew", "How far a crew is sent from the fault", distances, note)


def _distance_row(runs: Sequence[Run]) -> Row:
    return {
        "Method": runs[0].method,
        "Top 3": percent(_mean(runs, "crew", "top_3")),
        "Within one hop": percent(_mean(runs, "crew", "within_one_hop")),
        "Median (m)": fixed(_mean(runs, "crew", "median_metres")),
        "95th percentile (m)": fixed(_mean(runs, "crew", "p95_metres")),
        "95% list holds the fault": percent(_mean(runs, "crew", "shortlist_coverage")),
        "Lines in that list": fixed(_mean(runs, "crew", "shortlist_length"), 2),
        "Wrong when over 95% sure": percent(_mean(runs, "crew", "wrong_when_confident")),
        "Not answered": percent(fmean(run.crew.unanswered / run.location.total for run in runs)),
    }


def _mean(runs: Sequence[Run], part: str, metric: str) -> float | None:
    return mean_over_seeds([getattr(getattr(run, part), metric) for run in runs])


def _failure_row(failure: Failure) -> Row:
    return {
        "Feeder": failure.feeder,
        "Method": failure.method,
        "Locator": failure.locator,
        "Conditions": failure.conditions,
        "Trained under": failure.trained_under,
        "Seed": failure.seed,
        "Outcome": "declined" if failure.declined else "failed",
        "Reason": failure.message,
    }
