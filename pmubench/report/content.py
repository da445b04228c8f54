"""The order of a report's sections."""

from collections.abc import Sequence

from pmubench.papers.reproducing import verdicts_in_words
from pmubench.report.answer import add_answer
from pmubench.report.best_placement import add_details
from pmubench.report.claims_section import add_reproduction
from pmubench.report.document import Document
from pmubench.report.ranked_runs import leading, with_runs
from pmubench.report.rankings import add_rankings
from pmubench.report.reflectometry import add_reflectometry, reflectometry_summary
from pmubench.report.sheets import add_sheets
from pmubench.report.sources import ResultsFile, conditions_in, joined
from pmubench.report.timings import Timings, add_timings, timings_summary
from pmubench.report.wording import counted, hardware
from pmubench.study.results import Provenance, Results


def compose(sources: Sequence[ResultsFile]) -> Document:
    results = {source.name: source.content for source in sources if isinstance(source.content, Results)}
    timings = {source.name: source.content for source in sources if isinstance(source.content, Timings)}
    study = joined(sources)
    rankings = with_runs(study) if study else []
    reproductions = {it.reproduction: name for name, it in results.items() if it.reproduction}
    outcomes = [outcome for it in results.values() for outcome in it.reflectometry]

    document = Document("PMU placement and fault location")
    if study:
        add_answer(document, rankings, conditions_in(study))
    if study and study.failures:
        document.paragraph(
            "The table after the ranking says why.", f"{counted(len(study.failures), 'run')} gave no result."
        )
    for reproduction in reproductions:
        document.paragraph(verdicts_in_words(reproduction), "The papers.")
    for summary in reflectometry_summary(outcomes):
        document.paragraph(summary, "Reflectometry.")
    if timings:
        document.paragraph(timings_summary(timings.values()), "Speed.")
    if not document.blocks:
        document.paragraph("These files hold no results.")

    if study:
        add_rankings(document, rankings, study.failures)
        add_sheets(document, study.runs)
    for reproduction, name in reproductions.items():
        which = f" ({name})" if len(reproductions) > 1 else ""
        add_reproduction(document, reproduction, f"Paper against measured{which}")
    mapped_already = [ranked.ranking for ranked in leading(rankings, lambda ranking: ranking.feeder)]
    for ranked in leading(rankings, lambda ranking: (ranking.setting, ranking.held_fixed)):
        add_details(document, ranked, with_map=ranked.ranking not in mapped_already)
    add_reflectometry(document, outcomes)
    add_timings(document, timings)
    document.heading("How to regenerate this")
    for source in sources:
        document.paragraph("", source.name)
        document.command(source.content.provenance.command)
        document.bullets(_provenance(source.content.provenance, _seeds(source.content)))
    return document


def _seeds(content: Results | Timings) -> list[int]:
    if isinstance(content, Timings):
        return []
    return sorted(
        {part.seed for parts in (content.runs, content.failures, content.reflectometry) for part in parts}
    )


def _provenance(provenance: Provenance, seeds: list[int]) -> list[str]:
    facts = {
        "Seeds": ", ".join(map(str, seeds)),
        "Commit": provenance.commit or "unknown",
        "Date": provenance.created,
        "Versions": ", ".join(f"{name} {version}" for name, version in provenance.versions.items()),
        "Hardware": hardware(provenance.hardware),
    }
    return [f"{name}: {fact}" for name, fact in facts.items() if fact]
