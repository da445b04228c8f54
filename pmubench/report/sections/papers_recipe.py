"""Runs of the FSNR paper's own training recipe, beside the printed figure. They are no part of the claims."""

from collections.abc import Sequence

from pmubench.evaluation.records import Run
from pmubench.papers.fsnr.printed import FEEDERS, TABLE_V
from pmubench.placement.published import TABLE_IV
from pmubench.report.charts import Curves, Series
from pmubench.report.document import Document
from pmubench.report.ranked_runs import EPOCHS_OF_THE_PAPER, RankedRuns, has_papers_recipe, leading, with_runs
from pmubench.report.sections.run_curves import by_epoch
from pmubench.report.sources import ResultsFile, joined, keeping
from pmubench.report.wording import and_list, interval, percent
from pmubench.simulation import IDEAL


def runs_of_the_papers_recipe(sources: Sequence[ResultsFile]) -> list[RankedRuns]:
    """The best on each of the paper's feeders, under the paper's conditions."""
    kept = keeping(
        sources, lambda it: has_papers_recipe(it) and it.feeder in FEEDERS and it.conditions == IDEAL.name
    )
    study = joined(kept)
    return leading(with_runs(study, kept), lambda run: run.feeder) if study else []


def recipe_in_words(ranked: RankedRuns) -> str:
    run = ranked.best
    kind = "A reduced run" if ranked.is_reduced(run) else "A full run"
    printed_buses = set(run.buses) == set(TABLE_IV[run.feeder]["fsnr-svm"])
    return (
        f"{kind} of the FSNR paper's own recipe, {len(run.history)} of its {EPOCHS_OF_THE_PAPER} epochs "
        f"on {FEEDERS[run.feeder]} with {'the printed' if printed_buses else 'other'} buses, names the "
        f"right line for {percent(run.location.accuracy)} of {run.location.total:,} {run.faults_in_words} "
        f"(95% interval {interval(run.location.interval)}). The paper prints {percent(_printed(run))}."
    )


def still_unknown(runs: Sequence[RankedRuns]) -> str:
    finished = {ranked.best.feeder for ranked in runs if not ranked.is_reduced(ranked.best)}
    if not (others := [name for feeder, name in FEEDERS.items() if feeder not in finished]):
        return ""
    return (
        f"It is still unknown whether all {EPOCHS_OF_THE_PAPER} epochs of the FSNR paper's recipe reach "
        f"its printed figure on {and_list(others, last='or')}."
    )


def add_papers_recipe(document: Document, runs: Sequence[RankedRuns]) -> None:
    if not runs:
        return
    document.heading("The paper's own recipe")
    for ranked in runs:
        run, learnt = ranked.best, by_epoch(ranked.best, "validation_location")
        document.paragraph(recipe_in_words(ranked))
        chart = Curves(
            [Series("measured, on validation faults", list(learnt), list(learnt.values()))],
            "Epoch",
            "Faults put on the right line",
            levels=[
                (_printed(run), f"the paper's {percent(_printed(run))}, after {EPOCHS_OF_THE_PAPER} epochs")
            ],
        )
        document.origin = ranked.origin
        title = "Learning curve of the paper's recipe"
        document.figure(f"{run.feeder} paper recipe", title, chart, ranked.caption(run))
    document.paragraph(f"None of the claims below rests on this. {still_unknown(runs)}".strip())


def _printed(run: Run) -> float:
    of_the_line, _ = TABLE_V[run.feeder, "fsnr-svm"]
    return of_the_line.accuracy
