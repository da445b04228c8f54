"""The ranking of methods in each setting, and the numbers of every run."""

from collections.abc import Sequence
from statistics import fmean

from pmubench.evaluation.records import Classification, Failure, Run, Standing
from pmubench.report.charts import Intervals
from pmubench.report.document import Datum, Document
from pmubench.report.ranked_runs import RankedRuns
from pmubench.report.wording import counted, interval, percent, points

_METRICS = ("accuracy", "precision", "recall", "f1", "specificity")


def add_rankings(document: Document, rankings: Sequence[RankedRuns], failures: Sequence[Failure]) -> None:
    if not (rankings or failures):
        return
    document.heading("Ranking")
    if any(len(ranked.runs) > 1 for ranked in rankings):
        document.paragraph(
            "The methods in one table met the same faults. A method's rank is one more than the number of "
            "methods that beat it in a paired test at 5%, corrected for the number of pairs, so tied methods "
            "share a rank."
        )
    if any(method.startswith("published-") for ranked in rankings for method in ranked.runs):
        document.paragraph(
            "A method whose name starts with published is a set of buses printed in the FSNR paper. Its "
            "accuracy here is our measurement with the locator named, not the paper's figure."
        )
    for ranked in rankings:
        _add_ranking(document, ranked)
    document.table(
        "failures",
        "Runs that gave no result",
        ("Feeder", "Method", "Locator", "Conditions", "Seed", "Outcome", "Reason"),
        [
            (it.feeder, it.method, it.locator, it.conditions, it.seed, _outcome(it), it.message)
            for it in failures
        ],
    )
    listed = (run for ranked in rankings for seeds in ranked.runs.values() for run in seeds)
    runs = {tuple(_names(run).values()): run for run in listed}.values()  # one may be in several rankings
    document.sheet("runs", map(_numbers, runs))
    document.sheet("stress", (row for run in runs for row in _stress_numbers(run)))


def _outcome(failure: Failure) -> str:
    return "declined" if failure.declined else "failed"


def _add_ranking(document: Document, ranked: RankedRuns) -> None:
    standings = ranked.ranking.standings
    document.heading(ranked.title, 3)
    document.table(
        f"{ranked.name} ranking",
        "Ranking",
        (
            *("Rank", "Method", "Right line", "95% interval", "PMUs", "Points behind the first"),
            *("Paired 95% interval", "Right type", "PMUs for the target"),
        ),
        [_ranking_row(ranked, standing) for standing in standings],
        f"{ranked.origin()} {counted(ranked.ranking.faults, 'test fault')}.",
    )
    if len(standings) > 2:
        chart = Intervals(
            names=[standing.method for standing in standings],
            values=[standing.accuracy for standing in standings],
            intervals=[standing.interval for standing in standings],
            first=[standing.rank == 1 for standing in standings],
        )
        document.figure(f"{ranked.name} intervals", "Accuracy with its 95% interval", chart, ranked.origin())
    with document.folded("Each method's buses, ties and further metrics"):
        _add_buses(document, ranked)
        _add_metrics(document, ranked)


def _ranking_row(ranked: RankedRuns, standing: Standing) -> tuple[Datum, ...]:
    standings = ranked.ranking.standings
    shared = sum(other.rank == standing.rank for other in standings) > 1
    behind = (points(standing.behind), " to ".join(map(points, standing.behind_interval)))
    return (
        f"{standing.rank} (tie)" if shared else standing.rank,
        standing.method,
        percent(standing.accuracy),
        interval(standing.interval),
        f"{standing.pmus:.3g}",
        *(("", "") if standing is standings[0] else behind),
        percent(fmean(run.fault_type.accuracy for run in ranked.runs[standing.method])),
        standing.pmus_needed and f"{standing.pmus_needed:.3g}",
    )


def _add_buses(document: Document, ranked: RankedRuns) -> None:
    overlap = " Overlap is the mean Jaccard index of the buses that two seeds chose."
    document.table(
        f"{ranked.name} buses",
        "Buses and ties",
        ("Method", f"Buses at seed {ranked.best.seed}", "Overlap between seeds", "Ties with"),
        [
            (it.method, ", ".join(it.buses), _fixed(it.stability, 2), ", ".join(it.ties))
            for it in ranked.ranking.standings
        ],
        ranked.origin() + (overlap if len(ranked.ranking.seeds) > 1 else ""),
    )


def _add_metrics(document: Document, ranked: RankedRuns) -> None:
    note = ranked.origin() + (" Means over the seeds." if len(ranked.ranking.seeds) > 1 else "")
    for title, field in (("Faulted line", "location"), ("Fault type", "fault_type")):
        document.table(
            f"{ranked.name} metrics {title}",
            title,
            ("Method", "Accuracy", "Macro precision", "Macro recall", "F1", "Specificity"),
            [
                (method, *_means([getattr(run, field) for run in runs]))
                for method, runs in ranked.runs.items()
            ],
            note,
        )
    document.table(
        f"{ranked.name} crew",
        "How far a crew is sent from the fault",
        (
            *("Method", "Top 3", "Within one hop", "Median (m)", "95th percentile (m)"),
            *("95% list holds the fault", "Lines in that list", "Not answered"),
        ),
        [(method, *_crew(runs)) for method, runs in ranked.runs.items()],
        note,
    )


def _means(results: Sequence[Classification]) -> list[str]:
    return [percent(fmean(getattr(result, metric) for result in results)) for metric in _METRICS]


def _crew(runs: Sequence[Run]) -> tuple[str, ...]:
    def mean(field: str) -> float | None:
        values = [getattr(run.crew, field) for run in runs]
        return None if None in values else fmean(values)

    return (
        percent(mean("top_3")),
        percent(mean("within_one_hop")),
        _fixed(mean("median_metres"), 0),
        _fixed(mean("p95_metres"), 0),
        percent(mean("shortlist_coverage")),
        _fixed(mean("shortlist_length"), 2),
        percent(fmean(run.crew.unanswered / run.location.total for run in runs)),
    )


def _fixed(number: float | None, decimals: int) -> str:
    return "" if number is None else f"{number:,.{decimals}f}"


def _names(run: Run) -> dict[str, Datum]:
    return run.model_dump(include={"feeder", "method", "locator", "conditions", "seed"})


def _numbers(run: Run) -> dict[str, Datum]:
    row = _names(run)
    row |= {
        "pmus": len(run.buses),
        "buses": " ".join(run.buses),
        "test_faults": run.location.total,
    }
    for name, result in (("location", run.location), ("fault_type", run.fault_type)):
        row |= {f"{name}_{metric}": getattr(result, metric) for metric in _METRICS}
        row |= {f"{name}_low": result.interval[0], f"{name}_high": result.interval[1]}
    return row | run.crew.model_dump()


def _stress_numbers(run: Run) -> list[dict[str, Datum]]:
    return [
        _names(run)
        | {
            "kind": row.kind,
            "value": row.value,
            "test_faults": row.location.total if row.location else None,
            "location_accuracy": round(row.location.accuracy, 6) if row.location else None,
            "fault_type_accuracy": round(row.fault_type.accuracy, 6) if row.fault_type else None,
        }
        for row in run.stress
    ]
