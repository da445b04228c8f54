"""The top of a report: the best placement, how sure we are, and under which conditions."""

from collections.abc import Sequence
from typing import Any

from pmubench.report.document import Document
from pmubench.report.ranked_runs import RankedRuns, firsts_by, is_exact
from pmubench.report.wording import counted, interval, percent, points, series

_LONGEST_LIST_IN_BOLD = 80  # characters
_REDUCED = "This is a reduced run, with fewer faults or epochs than the FSNR paper has."


def add_answer(document: Document, rankings: Sequence[RankedRuns]) -> None:
    """A paragraph for each feeder, from the first of its rankings."""
    leading = firsts_by(rankings, lambda ranked: ranked.ranking.feeder)
    for ranked in leading:
        buses = ranked.best.buses
        lead, listed = f"{ranked.ranking.feeder}: {counted(len(buses), 'PMU')}", series(buses)
        if len(listed) <= _LONGEST_LIST_IN_BOLD:
            lead, where = f"{lead}, at {listed}.", ""
        else:
            lead, where = f"{lead}.", f"They are at {listed}."
        reduced = _REDUCED if ranked.reduced else ""
        sentences = (
            where,
            _seeds(ranked),
            _accuracy(ranked),
            _against_the_others(ranked),
            _target(ranked),
            reduced,
        )
        document.paragraph(" ".join(filter(None, sentences)), lead)
    if len(rankings) > len(leading):
        document.table(
            "summary",
            "The best method of each comparison",
            (
                *("Feeder", "Conditions", "Locator", "Seeds", "Method", "PMUs"),
                *("Right line", "95% interval", "Methods tied with it", "Run"),
            ),
            map(_summary_row, rankings),
            "Measured.",
        )
    if rankings:
        named = {ranked.ranking.conditions: ranked.conditions for ranked in rankings}
        for name, figures in named.items():
            if figures:
                document.paragraph(_described(figures), f"Under {name} conditions:")
        document.paragraph("All accuracies come from simulated faults, none from field recordings.")


def _accuracy(ranked: RankedRuns) -> str:
    ranking, first = ranked.ranking, ranked.ranking.standings[0]
    return (
        f"With the buses that {first.method} chose, the {ranking.locator} locator names the right line for "
        f"{percent(first.accuracy)} of {ranking.faults:,} held-out faults (95% interval "
        f"{interval(first.interval)}) under {ranking.conditions} conditions."
    )


def _against_the_others(ranked: RankedRuns) -> str:
    first, *others = ranked.ranking.standings
    if not others:
        return "No other method was compared."
    unequal = any(other.pmus != first.pmus for other in others)
    caveat = " The methods do not all use the same number of PMUs." if unequal else ""
    if first.ties:
        leanest = min((other for other in others if other.method in first.ties), key=lambda other: other.pmus)
        if leanest.pmus < first.pmus:
            whose = "" if leanest.stability in (None, 1) else f" at seed {ranked.best.seed}"
            caveat = (
                f" {leanest.method} needs only {leanest.pmus:.3g} PMUs for its {percent(leanest.accuracy)}: "
                f"{series(leanest.buses)}{whose}."
            )
        return f"It ties with {series(first.ties, 5)}: a paired test cannot tell them apart.{caveat}"
    low, high = others[0].behind_interval
    whom = f"the next method, {others[0].method}," if len(others) > 1 else others[0].method
    return (
        f"It beats {whom} by {points(others[0].behind)} points "
        f"(paired 95% interval {points(low)} to {points(high)}).{caveat}"
    )


def _seeds(ranked: RankedRuns) -> str:
    runs = ranked.runs[ranked.best.method]
    if len(runs) == 1:
        return ""
    if all(set(run.buses) == set(runs[0].buses) for run in runs):
        return f"All {len(runs)} seeds chose these buses."
    return f"The buses are seed {runs[0].seed}'s; the accuracy pools {len(runs)} seeds, whose buses differ."


def _target(ranked: RankedRuns) -> str:
    target = ranked.best.placement.target
    if target is None:
        return ""
    goal, pmus = percent(target.accuracy), counted(target.pmus, "PMU")
    if target.reached:
        return f"The fewest that reach the target of {goal} on validation faults are {pmus}."
    return f"The target of {goal} is not reachable; {pmus} came nearest."


def _summary_row(ranked: RankedRuns) -> tuple[str, ...]:
    ranking, first = ranked.ranking, ranked.ranking.standings[0]
    names = (ranking.feeder, ranking.conditions, ranking.locator, series(ranking.seeds), first.method)
    figures = (f"{first.pmus:.3g}", percent(first.accuracy), interval(first.interval))
    return (*names, *figures, f"{len(first.ties) or ''}", "reduced" if ranked.reduced else "")


def _described(conditions: dict[str, Any]) -> str:
    """The figures of a set of conditions, in words."""

    def share(key: str) -> str:
        return f"{100 * conditions[key]:g}%"

    def span(key: str) -> str:
        return " to ".join(dict.fromkeys(f"{end:g}" for end in conditions[key]))

    if is_exact(conditions):
        measurements = "exact measurements, which no real PMU gives"
    else:
        measurements = (
            f"{share('noise')} noise a frame, and fixed channel errors within {share('gain_error')} and "
            f"{conditions['angle_error_degrees']:g} degrees"
        )
    parts = [
        measurements,
        f"load level {span('load_level')}"
        + (f", each load within a further {share('load_spread')}" if conditions["load_spread"] else ""),
        f"{conditions['der_output']} DER output",
        f"line impedances within {share('impedance_error')} of the model"
        if conditions["impedance_error"]
        else "",
        f"taps {conditions['taps']}",
        f"fault resistance {span('r_fault')} ohms",
        f"{conditions['faults']:,} faults in all" if conditions.get("faults") else "",
    ]
    return "; ".join(filter(None, parts)) + "."
