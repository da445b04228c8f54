"""The findings in words. Every figure, name and comparison in them is worked out from the results."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from pmubench.evaluation.records import Standing
from pmubench.papers.fsnr.cnn_claims import WHOSE_CNN
from pmubench.papers.reproducing import PAPERS, ours_in
from pmubench.report.document import Document
from pmubench.report.ranked_runs import RankedRuns, origin_of
from pmubench.report.sections.answer import against_the_others
from pmubench.report.sections.claims_section import findings_of
from pmubench.report.sections.described_conditions import in_brief
from pmubench.report.sections.leaderboard_section import Board
from pmubench.report.sections.papers_recipe import recipe_in_words, still_unknown
from pmubench.report.wording import and_list, counted, length, percent, points
from pmubench.simulation import IDEAL, UTILITY
from pmubench.study.claims import Finding, Reproduction

_PAPERS = {"fsnr": "FSNR paper", "pso-svm": "PSO-SVM paper"}
# What each part of a paper is about. A claim from any other part goes by the name of its source.
_TOPICS = {
    ("fsnr", "Table II"): "the network's size",
    ("fsnr", "Table III"): "the data set",
    ("fsnr", "Figure 1"): "how many PMUs suffice",
    ("fsnr", "Table IV"): "the chosen buses",
    ("fsnr", "Table V"): "the network's accuracy",
    ("fsnr", "Figure 2"): "the network's accuracy",
    ("fsnr", "Figure 3"): "the network's accuracy",
    ("fsnr", "Section IV"): "the discussion of results",
    ("pso-svm", "Table 3"): "classifying the fault's type",
    ("pso-svm", "Figure 6"): "the swarm's convergence",
}
# The claims that each paper's abstract leads with.
_HEADLINES = {
    "table5-ieee34-published-fsnr-svm-line": "the right line on IEEE 34",
    "table5-ieee123-published-fsnr-svm-line": "the right line on IEEE 123",
    "tdr-pso-accuracy": "the right type",
}


def add_verdicts(document: Document, reproduction: Reproduction, recipe: Sequence[RankedRuns]) -> None:
    document.heading("What reproduces")
    for paper, name in _PAPERS.items():
        if findings := [it for it in findings_of(reproduction, paper) if it.measured is not None]:
            held = f"{len(_holding(findings))} of the {counted(len(findings), 'claim')} that we measured hold"
            document.paragraph(f"{PAPERS[paper]}: {held}.", f"The {name}.")
            document.bullets(_what_holds(findings))
    document.heading("What does not")
    failures = [
        _failure(name, topic, findings)
        for paper, name in _PAPERS.items()
        for topic, findings in _by_topic(findings_of(reproduction, paper)).items()
        if len(_holding(findings)) < len(findings)
    ]
    document.bullets(failures or ["Every claim that was measured holds."])
    document.paragraph(" ".join([*map(recipe_in_words, recipe), still_unknown(recipe)]).strip())


def _holding(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.verdict == "holds"]


def _by_topic(findings: Sequence[Finding]) -> dict[str, list[Finding]]:
    """Those that were measured."""
    topics = defaultdict(list)
    for finding in findings:
        source = finding.claim.source.rstrip("abc")  # a figure's panels go together
        if finding.measured is not None:
            topics[_TOPICS.get((finding.claim.paper, source), source)].append(finding)
    return topics


def _what_holds(findings: Sequence[Finding]) -> list[str]:
    items = [
        f"For {what}, the paper prints {it.claim.shown(it.claim.value)} and we measure {it.shown}."
        for it in _holding(findings)
        if (what := _HEADLINES.get(it.claim.id))
    ]
    mostly = [
        f"{topic} ({len(_holding(its))} of {len(its)})"
        for topic, its in _by_topic(findings).items()
        if 2 * len(_holding(its)) > len(its)
    ]
    items += [f"Most or all claims hold on {and_list(mostly)}."] if mostly else []
    return items + ([WHOSE_CNN] if any(ours_in(finding.claim) for finding in findings) else [])


def _failure(paper: str, topic: str, findings: Sequence[Finding]) -> str:
    failed = [finding for finding in findings if finding.verdict != "holds"]
    first, claim = failed[0], failed[0].claim
    verdict = "fail. One is" if len(failed) > 1 else "fails. It is"
    return (
        f"{paper}, on {topic}: {len(failed)} of {counted(len(findings), 'claim')} {verdict} "
        f'"{claim.statement}", where the paper has {claim.shown(claim.value)} and we measure {first.shown}.'
    )


def add_real_errors(document: Document, boards: Sequence[Board]) -> None:
    rankings = [board.of_locators for board in boards if board.of_locators]
    if not rankings:
        return
    document.heading("What survives real errors")
    conditions = {it.ranking.conditions: it.conditions for it in rankings}
    for name in (IDEAL.name, UTILITY.name):
        if given := conditions.get(name):
            document.paragraph(in_brief(given), f"Under {name} conditions:")
    losses = [
        _losses(exact, real)
        for exact in rankings
        for real in rankings
        if (exact.ranking.conditions, real.ranking.conditions) == (IDEAL.name, UTILITY.name)
        and _feeder_and_sensors(exact) == _feeder_and_sensors(real)
        and exact.runs.keys() & real.runs.keys()
    ]
    document.bullets([*losses, *(_when_mistaught(it) for it in rankings if it.ranking.trained_under)])
    locators = list(dict.fromkeys(name for ranked in rankings for name in ranked.runs))
    rows = [
        {"Task": board.task.name, "Digest": board.task.digest}
        | dict.fromkeys(locators)
        | {name: percent(it.accuracy) for name, it in _standings(board.of_locators).items()}
        for board in boards
        if board.of_locators
    ]
    document.origin = origin_of(rankings)
    note = (
        "Measured on each task's sensors and test faults. An empty cell was declined, or not run. The "
        "conditions also differ in where faults fall and in their types, so a locator can gain under utility."
    )
    document.table("locators by task", "Faults put on the right line, by locator", rows, note)


def _standings(ranked: RankedRuns) -> dict[str, Standing]:
    return {ranked.name(standing): standing for standing in ranked.ranking.standings}


def _feeder_and_sensors(ranked: RankedRuns) -> tuple[object, ...]:
    return ranked.ranking.feeder, ranked.ranking.trained_under, set(ranked.best.buses)


def _losses(exact: RankedRuns, real: RankedRuns) -> str:
    before, after = _standings(exact), _standings(real)
    change = {name: after[name].accuracy - before[name].accuracy for name in after if name in before}
    best, most_hurt = next(iter(change)), min(change, key=change.__getitem__)

    def course(name: str) -> str:
        return f"from {percent(before[name].accuracy)} to {percent(after[name].accuracy)}"

    text = f"On {real.ranking.feeder}, from ideal to utility, {best} goes {course(best)} and ends ahead."
    if change[most_hurt] >= 0 or len(change) == 1:
        return text
    loss = f"loses the most: {points(-change[most_hurt])} points"
    return (
        f"{text} It also {loss}." if most_hurt == best else f"{text} {most_hurt} {loss}, {course(most_hurt)}."
    )


def _when_mistaught(ranked: RankedRuns) -> str:
    ranking = ranked.ranking
    figures = and_list(f"{percent(it.accuracy)} for {name}" for name, it in _standings(ranked).items())
    return (
        f"On {ranking.feeder}, locators that were trained under {ranking.trained_under} but meet "
        f"{ranking.conditions} conditions reach {figures}."
    )


def add_advice(document: Document, boards: Sequence[Board]) -> None:
    real = [
        board
        for board in boards
        if board.rankings[0].ranking.conditions_in_words == f"{UTILITY.name} conditions"
    ]
    if not real:
        return
    document.heading("What to use")
    of_locators = [board.of_locators for board in real if board.of_locators]
    of_methods = [ranked for board in real for ranked in board.of_methods]
    for role, rankings in (("To locate faults", of_locators), ("To place PMUs", of_methods)):
        if rankings:
            document.paragraph(_most_often_first(rankings), f"{role}:")
    for board in real:
        if rankings := [it for it in (board.of_locators, *board.of_methods) if it]:
            document.paragraph(f"On the task {board.task.name}:")
            document.bullets(map(_advice, rankings))
    winners = (ranked.name(ranked.first) for ranked in of_methods)
    document.paragraph(" ".join(document.explanations([*winners, "Mean patrol"])))


def _most_often_first(rankings: Sequence[RankedRuns]) -> str:
    rows = ((ranked, row) for ranked in rankings for row in ranked.ranking.standings if row.rank == 1)
    firsts = Counter(it.name(row) for it, row in rows if row.method or it.row_noun == "locator")
    if not firsts:
        return "no method is as good as the tasks' own sensors."
    most = max(firsts.values())
    names = and_list((name for name, count in firsts.items() if count == most), last="or")
    where = f"{most} of the {len(rankings)} rankings" if len(rankings) > 1 else "the one ranking"
    return f"{names}, which is first or tied for first in {where} under utility conditions."


def _advice(ranked: RankedRuns) -> str:
    first, locators = ranked.first, ranked.row_noun == "locator"
    among = "Of the locators" if locators else f"Of the methods, judged by {ranked.ranking.locator}"
    patrol = f", with a mean patrol of {length(first.patrol_mean_metres)}" if first.patrol_mean_metres else ""
    if locators and ranked.relay and ranked.relay[1]:
        patrol += f" against {length(ranked.relay[1])} for the substation's relay"
    sentences = [
        f"{among}, {ranked.name(first)} gives the right line for {percent(first.accuracy)}{patrol}.",
        against_the_others(ranked, "It"),
    ]
    shortest = min(ranked.ranking.standings, key=lambda standing: standing.patrol_mean_metres or math.inf)
    if shortest is not first:
        sentences.append(
            f"{ranked.name(shortest)} has the shortest patrol, {length(shortest.patrol_mean_metres)}."
        )
    return " ".join(sentences)
