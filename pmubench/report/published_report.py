"""The pages that pmubench publishes: its findings, the leaderboard, each of the two papers, and speed."""

import shlex
from collections.abc import Sequence

from pmubench.papers.reproducing import PAPERS, verdicts_in_words
from pmubench.report.document import Document, Origin
from pmubench.report.ranked_runs import has_papers_recipe, origin_of, with_runs
from pmubench.report.sections.claims_section import (
    WHEN_A_CLAIM_HOLDS,
    add_findings,
    add_tables_and_figures,
    findings_of,
)
from pmubench.report.sections.described_conditions import add_conditions
from pmubench.report.sections.front_page import add_advice, add_real_errors, add_verdicts
from pmubench.report.sections.leaderboard_section import Board, add_boards, boards_in, runs_left_off
from pmubench.report.sections.papers_recipe import add_papers_recipe, runs_of_the_papers_recipe
from pmubench.report.sections.provenance_section import add_provenance
from pmubench.report.sections.reflectometry import add_reflectometry, reflectometry_summary
from pmubench.report.sections.run_map import add_map
from pmubench.report.sections.timings_section import add_timings, add_timings_summary
from pmubench.report.sources import (
    ResultsFile,
    joined,
    joined_conditions,
    keeping,
    origin_in,
    results_in,
    timings_in,
)
from pmubench.study.claims import Reproduction

# By the name of its files.
_TITLES = {
    "report": "Findings",
    "leaderboard": "Leaderboard",
    "fsnr": "The FSNR paper",
    "pso-svm": "The PSO-SVM paper",
    "speed": "Speed",
}


def published_pages(sources: Sequence[ResultsFile]) -> dict[str, Document]:
    """A page is left out if no file holds results for it. Of several reproductions, the last is shown."""
    boards = boards_in(keeping(sources, lambda cell: not has_papers_recipe(cell)))
    reproductions = {name: it.reproduction for name, it in results_in(sources).items() if it.reproduction}
    file, reproduction = reproductions.popitem() if reproductions else ("", None)
    timings = timings_in(sources)
    contents = {"report": True, "leaderboard": boards, "fsnr": file, "pso-svm": file, "speed": timings}
    pages = {name: Document(title) for name, title in _TITLES.items() if contents[name]}
    for name, page in pages.items():
        page.links({other: _TITLES[other] for other in pages if other != name})

    _front_page(pages["report"], sources, boards, reproduction)
    if boards:
        _leaderboard_page(pages["leaderboard"], sources, boards)
    if reproduction:
        origin = origin_in(sources, lambda results: results.reproduction is reproduction)
        _fsnr_page(pages["fsnr"], sources, reproduction, origin)
        _pso_svm_page(pages["pso-svm"], sources, reproduction, origin)
    if timings:
        add_timings_summary(pages["speed"], timings)
        add_timings(pages["speed"], timings, level=2)
    for page in list(pages.values())[1:]:
        used = {name for block in page.tables_and_figures for name in block.origin.commands}
        add_provenance(page, [source for source in sources if source.name in used])
    return pages


def _front_page(
    page: Document, sources: Sequence[ResultsFile], boards: Sequence[Board], reproduction: Reproduction | None
) -> None:
    page.paragraph(
        "pmubench places sensors on distribution feeders, locates faults from them, and checks two papers. "
        "Every figure here is worked out from the results files beside this page. All accuracies come from "
        "simulated faults, none from field recordings."
    )
    if reproduction:
        add_verdicts(page, reproduction, runs_of_the_papers_recipe(sources))
    add_real_errors(page, boards)
    add_advice(page, boards)
    rankings = [ranked for board in boards for ranked in board.rankings if not ranked.ranking.over_budget]
    if not rankings and (study := joined(sources)):
        rankings = with_runs(study, sources)
    if rankings:
        conditions = rankings[0].ranking.conditions_in_words
        alike = (it for it in rankings if it.ranking.conditions_in_words == conditions)
        add_map(
            page, max(alike, key=lambda it: (it.best.location.confusion.classes, it.first.accuracy)), "map"
        )
    if timings := timings_in(sources):
        page.heading("Speed")
        add_timings_summary(page, timings)
    page.heading("Everything else")
    if not boards:
        page.paragraph(runs_left_off(sources, also_papers_recipe=True))
    page.paragraph("In this folder, this command writes every ranking, map and table, as CSV and LaTeX too:")
    page.command(
        shlex.join(["pmubench", "report", *sorted(it.name for it in sources), "--out", "everything"])
    )


def _leaderboard_page(page: Document, sources: Sequence[ResultsFile], boards: Sequence[Board]) -> None:
    add_boards(page, boards, level=2)
    page.paragraph(runs_left_off(sources, also_papers_recipe=True))
    files = origin_of(ranked for board in boards for ranked in board.rankings).commands
    add_conditions(page, joined_conditions(source for source in sources if source.name in files))


def _fsnr_page(page: Document, sources: Sequence[ResultsFile], found: Reproduction, origin: Origin) -> None:
    _introduce(page, "fsnr", found)
    add_papers_recipe(page, runs_of_the_papers_recipe(sources))
    _add_claims(page, "fsnr", found, origin)
    page.heading("The paper's tables and figures")
    page.origin = origin
    add_tables_and_figures(page, found)


def _pso_svm_page(
    page: Document, sources: Sequence[ResultsFile], found: Reproduction, origin: Origin
) -> None:
    outcomes = [outcome for results in results_in(sources).values() for outcome in results.reflectometry]
    _introduce(page, "pso-svm", found)
    for summary in reflectometry_summary(outcomes):
        page.paragraph(summary)
    _add_claims(page, "pso-svm", found, origin)
    page.origin = origin_in(sources, lambda results: results.reflectometry)
    add_reflectometry(page, outcomes)


def _introduce(page: Document, paper: str, found: Reproduction) -> None:
    own = Reproduction(findings=tuple(findings_of(found, paper)))
    page.paragraph(verdicts_in_words(own), f"{PAPERS[paper]}.")


def _add_claims(page: Document, paper: str, found: Reproduction, origin: Origin) -> None:
    page.heading("The claims")
    page.paragraph(WHEN_A_CLAIM_HOLDS)
    page.origin = origin
    add_findings(page, paper, findings_of(found, paper))
