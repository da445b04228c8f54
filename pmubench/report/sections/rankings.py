"""The rankings of methods and of locators, and the runs that gave no result."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from pmubench.evaluation.ranking import mean_over_seeds
from pmubench.evaluation.records import Failure, Run, Standing
from pmubench.evaluation.statistics import PROCEDURE, SCOPE
from pmubench.report.charts import Intervals
from pmubench.report.document import Document, Row
from pmubench.report.ranked_runs import RankedRuns, names_types, task_columns, whose_locator
from pmubench.report.wording import duration, fixed, in_metres, interval, percent, points

_MOST_IN_FULL = 3  # rankings of locators in one setting, each on other sensors
_METRICS = {
    "Accuracy": "accuracy",
    "Macro precision": "precision",
    "Macro recall": "recall",
    "F1": "f1",
    "Specificity": "specificity",
}


def add_rankings(document: Document, rankings: Sequence[RankedRuns]) -> None:
    if any(len(ranked.runs) > 1 for ranked in rankings):
        document.paragraph(
            f"The rows of one table met the same faults. {PROCEDURE} A row's rank is one more than the "
            "number of rows that beat it, and never better than that of a more accurate row. The paired "
            "interval of its gap to the first is widened, because the first is first partly by luck."
        )
    settings: dict[object, dict[str, list[RankedRuns]]] = defaultdict(lambda: defaultdict(list))
    for ranked in rankings:
        settings[ranked.ranking.setting, ranked.row_noun][ranked.ranking.held_fixed].append(ranked)
    for comparisons in settings.values():
        groups = list(comparisons.values())
        in_full = _MOST_IN_FULL if groups[0][0].row_noun == "locator" else len(groups)
        for first, *others in groups[:in_full]:
            _add_comparison(document, first, others)
        with document.folded("The same locators on further sensors"):
            for group in groups[in_full:]:
                _add_ranking(document, group[0])


def _add_comparison(document: Document, first: RankedRuns, others: Sequence[RankedRuns]) -> None:
    """The `others` are over other seeds, or over budget. They get a table each, and nothing more."""
    document.heading(first.title, 3)
    for ranked in (first, *others):
        _add_ranking(document, ranked)
    if whose := whose_locator(first.at_first_seed):
        document.paragraph(f"For cnn: {whose}")
    standings, document.origin = first.ranking.standings, first.origin
    if len(standings) > 2 and not first.ranking.over_budget:
        chart = Intervals(
            names=list(first.runs),
            values=[standing.accuracy for standing in standings],
            intervals=[standing.interval for standing in standings],
            first=[standing.rank == 1 for standing in standings],
        )
        document.figure(
            f"{first.file_stem} intervals", "Accuracy with its 95% interval", chart, first.caption()
        )
    with document.folded(f"Each {first.row_noun}'s sensors, ties and further metrics"):
        _add_buses(document, first)
        _add_metrics(document, first)


def _add_ranking(document: Document, ranked: RankedRuns) -> None:
    ranking = ranked.ranking
    title, notes = "Ranking", [ranked.caption(), f"{ranking.faults:,} {ranking.faults_in_words}."]
    if ranking.over_budget:
        title = "Over budget"
        notes.append("A placement with more sensors than its budget is not ranked with the others.")
    elif ranking.clusters and len(ranking.standings) > 1:
        notes.append(SCOPE[ranking.clusters])
    rows = [_ranking_row(ranked, standing) for standing in ranking.standings]
    document.origin = ranked.origin
    document.table(f"{ranked.file_stem} {title}", title, rows, " ".join(notes))


def standing_columns(standing: Standing) -> dict[str, str]:
    """A row's own figures, which every table of standings shows."""
    return {
        "Right line": percent(standing.accuracy),
        "95% interval": interval(standing.interval),
        "Patrol, mean (m)": in_metres(standing.patrol_mean_metres),
        "Patrol, 95% interval": " to ".join(map(in_metres, standing.patrol_interval or ())),
        "Patrol, 90th percentile (m)": in_metres(standing.patrol_p90_metres),
        "Time to train": "" if standing.train_seconds is None else duration(standing.train_seconds),
    }


def _ranking_row(ranked: RankedRuns, standing: Standing) -> Row:
    runs, is_first = ranked.runs[ranked.name(standing)], standing is ranked.first
    return {
        "Rank": ranked.place(standing),
        ranked.row_noun.capitalize(): ranked.name(standing),
        **standing_columns(standing),
        "PMUs" if ranked.sensor_noun == "PMU" else "Sensors": f"{standing.pmus:.3g}",
        "Budget": runs[0].placement.budget if ranked.ranking.over_budget else None,
        "Points behind the first": None if is_first else points(standing.behind),
        "Paired 95% interval": None if is_first else " to ".join(map(points, standing.behind_interval)),
        "Right type": percent(_mean(runs, "fault_type", "accuracy")),
        "PMUs for the target": standing.pmus_needed and f"{standing.pmus_needed:.3g}",
    }


def _add_buses(document: Document, ranked: RankedRuns) -> None:
    rows = [
        {
            ranked.row_noun.capitalize(): ranked.name(standing),
            f"Buses at seed {ranked.best.seed}": ", ".join(standing.buses),
            "Overlap between seeds": fixed(standing.stability, 2),
            "Ties with": ", ".join(standing.ties),
        }
        for standing in ranked.ranking.standings
    ]
    overlap = " Overlap is the mean Jaccard index of the buses that two seeds chose."
    note = ranked.caption() + (overlap if len(ranked.ranking.seeds) > 1 else "")
    document.table(f"{ranked.file_stem} buses", "Buses and ties", rows, note)


def _add_metrics(document: Document, ranked: RankedRuns) -> None:
    note = ranked.caption() + (" Means over the seeds." if len(ranked.ranking.seeds) > 1 else "")
    heading = ranked.row_noun.capitalize()
    for title, part in (("Faulted line", "location"), ("Fault type", "fault_type")):
        rows = [
            {heading: name} | {head: percent(_mean(runs, part, metric)) for head, metric in _METRICS.items()}
            for name, runs in ranked.runs.items()
        ]
        document.table(f"{ranked.file_stem} metrics {title}", title, rows, note)
    distances = ({heading: name} | _distance_columns(runs) for name, runs in ranked.runs.items())
    document.table(f"{ranked.file_stem} crew", "How far a crew is sent from the fault", distances, note)


def _distance_columns(runs: Sequence[Run]) -> dict[str, str]:
    return {
        "Top 3": percent(_mean(runs, "crew", "top_3")),
        "Within one hop": percent(_mean(runs, "crew", "within_one_hop")),
        "Median error (m)": fixed(_mean(runs, "crew", "median_metres")),
        "95th percentile (m)": fixed(_mean(runs, "crew", "p95_metres")),
        "95% list holds the fault": percent(_mean(runs, "crew", "shortlist_coverage")),
        "Lines in that list": fixed(_mean(runs, "crew", "shortlist_length"), 2),
        "Wrong when over 95% sure": percent(_mean(runs, "crew", "wrong_when_confident")),
        "Not answered": percent(fmean(run.crew.unanswered / run.location.total for run in runs)),
    }


def _mean(runs: Sequence[Run], part: str, metric: str) -> float | None:
    if part == "fault_type" and not all(map(names_types, runs)):
        return None
    return mean_over_seeds([getattr(getattr(run, part), metric) for run in runs])


def add_failures(document: Document, failures: Sequence[Failure]) -> None:
    document.table("failures", "Runs that gave no result", map(_failure_row, failures))


def _failure_row(failure: Failure) -> Row:
    return {
        "Feeder": failure.feeder,
        "Method": failure.placement_name,
        "Locator": failure.locator,
        "Conditions": failure.conditions,
        "Trained under": failure.trained_under,
        "Budget": failure.budget,
        "Training faults": failure.training_size,
        "Seed": failure.seed,
        "Outcome": "declined" if failure.declined else "failed",
        "Reason": failure.message,
        **task_columns(failure),
    }
