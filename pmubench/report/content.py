"""The order of a report's sections."""

from collections.abc import Hashable, Sequence

from pmubench.evaluation.records import Failure, Run
from pmubench.papers.reproducing import verdicts_in_words
from pmubench.report.document import Document, Origin
from pmubench.report.ranked_runs import RankedRuns, leading, with_runs
from pmubench.report.sections.answer import add_answer, add_summary
from pmubench.report.sections.best_placement import add_details
from pmubench.report.sections.claims_section import add_reproduction
from pmubench.report.sections.described_conditions import add_conditions
from pmubench.report.sections.leaderboard_section import (
    add_boards,
    board_of,
    boards_in,
    is_entry,
    runs_left_off,
)
from pmubench.report.sections.provenance_section import add_provenance
from pmubench.report.sections.rankings import add_failures, add_rankings
from pmubench.report.sections.reflectometry import add_reflectometry, reflectometry_summary
from pmubench.report.sections.sheets import add_sheets
from pmubench.report.sections.sweeps_section import add_sweeps
from pmubench.report.sections.timings_section import add_timings, add_timings_summary
from pmubench.report.sources import ResultsFile, conditions_in, joined, origin_in, results_in, timings_in
from pmubench.report.wording import counted
from pmubench.study.results import Results


def compose(sources: Sequence[ResultsFile]) -> Document:
    results, timings, study = results_in(sources), timings_in(sources), joined(sources)
    rankings = with_runs(study, sources) if study else []
    reproductions = {it.reproduction: name for name, it in results.items() if it.reproduction}
    outcomes = [outcome for it in results.values() for outcome in it.reflectometry]

    document = Document("PMU placement and fault location")
    add_answer(document, rankings)
    if study and study.failures:
        document.paragraph(
            "The table after the ranking says why.", f"{counted(len(study.failures), 'run')} gave no result."
        )
    for reproduction in reproductions:
        document.paragraph(verdicts_in_words(reproduction), "The papers.")
    for summary in reflectometry_summary(outcomes):
        document.paragraph(summary, "Reflectometry.")
    if timings:
        add_timings_summary(document, timings)
    if not document.blocks:
        document.paragraph("These files hold no results.")

    if study:
        _add_comparisons(document, study, rankings, sources)
    for reproduction, name in reproductions.items():
        which = f" ({name})" if len(reproductions) > 1 else ""
        document.origin = Origin({name: results[name].provenance.command})
        add_reproduction(document, reproduction, f"Paper against measured{which}")
    if timings:
        document.heading("Timings")
        add_timings(document, timings, level=3)
    mapped_already = [ranked.ranking for ranked in leading(rankings, lambda run: run.feeder)]
    for ranked in _shown_in_detail(rankings):
        add_details(document, ranked, with_map=ranked.ranking not in mapped_already)
    document.origin = origin_in(sources, lambda it: it.reflectometry)
    add_reflectometry(document, outcomes)
    if study:
        add_conditions(document, conditions_in(study))
    add_provenance(document, sources)
    return document


def _add_comparisons(
    document: Document, study: Results, rankings: Sequence[RankedRuns], sources: Sequence[ResultsFile]
) -> None:
    cells: list[Run | Failure] = [*study.runs, *study.failures]
    task = study.runs[0].task if study.runs else None
    ranked_already = all(is_entry(cell) and cell.task == task for cell in cells)
    found = [board_of(task, rankings, study.failures)] if task and ranked_already else boards_in(sources)
    if found:
        document.heading("Leaderboard")
        add_boards(document, found, level=3)
    if any(run.task for run in study.runs):
        document.paragraph(runs_left_off(sources))
    add_sweeps(document, rankings)
    document.heading("Ranking")
    if len(comparisons := _shown_in_detail(rankings)) > len({it.ranking.feeder for it in comparisons}):
        add_summary(document, comparisons)
    add_rankings(document, rankings)
    document.origin = origin_in(sources, lambda it: it.failures)
    add_failures(document, study.failures)
    add_sheets(document, study.runs)


def _shown_in_detail(rankings: Sequence[RankedRuns]) -> list[RankedRuns]:
    """Of the budgets, training sizes and values of an option that a study sweeps, only the best."""

    def subject(run: Run) -> Hashable:
        return (
            run.feeder,
            run.conditions,
            run.trained_under,
            run.split,
            run.task,
            run.locator.partition(",")[0],
        )

    return leading(rankings, subject)
