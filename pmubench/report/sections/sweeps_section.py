"""A figure and a table for each axis that a study sweeps."""

from collections.abc import Sequence

from pmubench.evaluation.records import Standing
from pmubench.evaluation.sweeps import Sweep, sweeps
from pmubench.report.charts import MOST_SERIES, Gains, MeasuredSeries
from pmubench.report.document import Document
from pmubench.report.ranked_runs import RankedRuns, measured, origin_of
from pmubench.report.sections.rankings import standing_columns
from pmubench.report.wording import capitalised


def add_sweeps(document: Document, rankings: Sequence[RankedRuns]) -> None:
    if found := sweeps(ranked.ranking for ranked in rankings):
        document.heading("Sweeps")
    for sweep in found:
        shown = [standing for curve in sweep.curves.values() for standing in curve.values()]
        behind = [ranked for ranked in rankings if any(row in shown for row in ranked.ranking.standings)]
        _add_sweep(document, sweep, behind)


def _add_sweep(document: Document, sweep: Sweep, rankings: Sequence[RankedRuns]) -> None:
    setting = sweep.setting
    reduced = any(ranked.is_reduced(run) for ranked in rankings for run in ranked.at_first_seed)
    name = f"{setting.feeder[:30]} {setting.conditions[:30]} by {sweep.axis}"
    name += " validation" if setting.split == "validation" else ""
    note = f"{measured(setting, sweep.seeds, reduced=reduced)} {sweep.warning}".strip()
    axis = sweep.axis if " of " in sweep.axis else capitalised(sweep.axis)  # an option keeps its spelling
    best_first = sorted(sweep.curves.items(), key=lambda it: -max(row.accuracy for row in it[1].values()))
    cut = f" The {MOST_SERIES} best curves." if len(best_first) > MOST_SERIES else ""
    chart = Gains([_series(*curve) for curve in best_first[:MOST_SERIES]], axis)
    document.origin = origin_of(rankings, setting)
    document.figure(name, f"Results by {sweep.axis}, with 95% intervals", chart, note + cut)
    rows = (
        {"Curve": curve, axis: value if isinstance(value, str) else f"{value:,.10g}"}
        | standing_columns(standing)
        for curve, standings in best_first
        for value, standing in standings.items()
    )
    with document.folded("The same as a table"):
        document.table(f"{name} table", f"Results by {sweep.axis}", rows, note)


def _series(name: str, standings: dict[float | str, Standing]) -> MeasuredSeries:
    rows = standings.values()
    patrol = [
        (mean, *(row.patrol_interval or (mean, mean)))
        for row in rows
        if (mean := row.patrol_mean_metres) is not None
    ]
    accuracy = [(row.accuracy, *row.interval) for row in rows]
    return MeasuredSeries(name, list(standings), patrol if len(patrol) == len(rows) else [], accuracy)
