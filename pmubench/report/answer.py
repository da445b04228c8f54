"""The top of a report: the best placement, how well it does, where it fails, and under which conditions."""

from collections.abc import Mapping, Sequence

from pmubench.report.best_placement import add_map, line_name
from pmubench.report.described_conditions import described
from pmubench.report.document import Document
from pmubench.report.ranked_runs import RankedRuns, leading
from pmubench.report.wording import and_list, counted, fixed, interval, percent, points
from pmubench.simulation import Conditions

_LONGEST_LIST_IN_BOLD = 80  # characters
_WORST_LINES = 3
_WIDE_TIE = 0.02  # a tie across a larger gap comes from too few seeds or faults, and not from likeness
_REDUCED = "This is a reduced run, with fewer faults or epochs than the FSNR paper has."


def add_answer(
    document: Document, rankings: Sequence[RankedRuns], conditions: Mapping[str, Conditions]
) -> None:
    """For each feeder, from the first of its rankings."""
    answers = leading(rankings, lambda ranking: ranking.feeder)
    for ranked in answers:
        _add_best_placement(document, ranked)
        _add_worst_lines(document, ranked)
        add_map(document, ranked)
    used = (name for it in rankings for name in (it.ranking.conditions, it.ranking.trained_under))
    for name in dict.fromkeys(used):
        if name and name in conditions:
            document.paragraph(described(conditions[name]), f"Under {name} conditions:")
    if rankings:
        document.paragraph("All accuracies come from simulated faults, none from field recordings.")
    over_budget = (method for ranked in rankings if ranked.ranking.over_budget for method in ranked.runs)
    if methods := and_list(dict.fromkeys(over_budget)):
        document.paragraph(f"{methods}. Such a placement is shown apart, below the ranking.", "Over budget:")
    comparisons = leading(rankings, lambda ranking: (ranking.setting, ranking.held_fixed))
    if len(comparisons) > len(answers):
        _add_summary(document, comparisons)


def _add_best_placement(document: Document, ranked: RankedRuns) -> None:
    buses = ranked.best.buses
    lead, listed = f"{ranked.ranking.feeder}: {counted(len(buses), ranked.sensor_noun)}", and_list(buses)
    if len(listed) <= _LONGEST_LIST_IN_BOLD:
        lead, where = f"{lead}, at {listed}.", ""
    else:
        lead, where = f"{lead}.", f"They are at {listed}."
    sentences = (
        where,
        _seeds(ranked),
        _accuracy(ranked),
        _patrol(ranked),
        _against_the_others(ranked),
        _target(ranked),
        _REDUCED if ranked.reduced else "",
        ranked.whose_locator,
    )
    document.paragraph(" ".join(filter(None, sentences)), lead)


def _seeds(ranked: RankedRuns) -> str:
    runs = next(iter(ranked.runs.values()))
    if len(runs) == 1:
        return ""
    if all(set(run.buses) == set(runs[0].buses) for run in runs):
        return f"All {len(runs)} seeds chose these buses."
    return f"The buses are seed {runs[0].seed}'s; the accuracy pools {len(runs)} seeds, whose buses differ."


def _accuracy(ranked: RankedRuns) -> str:
    ranking, first = ranked.ranking, ranked.ranking.standings[0]
    return (
        f"With the buses that {first.method} chose, the {ranking.locator} locator names the right line for "
        f"{percent(first.accuracy)} of {ranking.faults:,} held-out faults (95% interval "
        f"{interval(first.interval)}) under {ranking.conditions_in_words}."
    )


def _patrol(ranked: RankedRuns) -> str:
    first = ranked.ranking.standings[0]
    if first.patrol_mean_metres is None:
        return ""
    return (
        f"A crew patrols {fixed(first.patrol_mean_metres)} m of line on average before it reaches the fault, "
        f"and at most {fixed(first.patrol_p90_metres)} m for nine faults in ten."
    )


def _against_the_others(ranked: RankedRuns) -> str:
    first, *others = ranked.ranking.standings
    if not others:
        return "No other method was compared."
    unequal, sensors = any(other.pmus != first.pmus for other in others), f"{ranked.sensor_noun}s"
    caveat = f" The methods do not all use the same number of {sensors}." if unequal else ""
    if first.ties:
        tied = [other for other in others if other.method in first.ties]
        leanest, last = min(tied, key=lambda other: other.pmus), tied[-1]
        gap = (
            f", although {last.method} is {points(last.behind)} points behind"
            if last.behind > _WIDE_TIE
            else ""
        )
        if leanest.pmus < first.pmus:
            whose = "" if leanest.stability in (None, 1) else f" at seed {ranked.best.seed}"
            caveat = (
                f" {leanest.method} needs only {leanest.pmus:.3g} {sensors} for its "
                f"{percent(leanest.accuracy)}: {and_list(leanest.buses)}{whose}."
            )
        return f"It ties with {and_list(first.ties, 5)}: a paired test cannot tell them apart{gap}.{caveat}"
    low, high = others[0].behind_interval
    whom = f"the next method, {others[0].method}," if len(others) > 1 else others[0].method
    return (
        f"It beats {whom} by {points(others[0].behind)} points "
        f"(paired 95% interval {points(low)} to {points(high)}, widened for picking the best).{caveat}"
    )


def _target(ranked: RankedRuns) -> str:
    target = ranked.best.placement.target
    if target is None:
        return ""
    goal, pmus = percent(target.accuracy), counted(target.pmus, "PMU")
    if target.reached:
        return f"The fewest that reach the target of {goal} on validation faults are {pmus}."
    return f"The target of {goal} is not reachable; {pmus} came nearest."


def _add_worst_lines(document: Document, ranked: RankedRuns) -> None:
    """Those that lose the most faults, and not the lowest shares, which belong to lines with few faults."""
    if ranked.drawing is None:
        return
    right, total = ranked.best.location.confusion.by_class()
    missed = total - right
    worst = [
        f"{line_name(ranked.drawing.lines[label])}, {missed[label]:,} of {total[label]:,}"
        for label in (-missed).argsort(kind="stable")[:_WORST_LINES]
        if missed[label]
    ]
    if worst:
        document.paragraph(
            "; ".join(worst) + ".", f"Lines with the most missed faults, at seed {ranked.best.seed}:"
        )


def _add_summary(document: Document, comparisons: Sequence[RankedRuns]) -> None:
    rows = []
    for ranked in comparisons:
        ranking, first = ranked.ranking, ranked.ranking.standings[0]
        rows.append(
            {
                "Feeder": ranking.feeder,
                "Conditions": ranking.conditions,
                "Trained under": ranking.trained_under,
                "Locator": ranking.locator,
                "Seeds": and_list(ranking.seeds),
                "Method": first.method,
                "Sensors": f"{first.pmus:.3g}",
                "Right line": percent(first.accuracy),
                "95% interval": interval(first.interval),
                "Patrol, mean (m)": fixed(first.patrol_mean_metres),
                "Patrol, 90th percentile (m)": fixed(first.patrol_p90_metres),
                "Methods tied with it": len(first.ties) or None,
                "Run": "reduced" if ranked.reduced else None,
            }
        )
    whose = max(ranked.whose_locator for ranked in comparisons)
    note = f"Measured. For cnn: {whose}" if whose else "Measured."
    document.table("summary", "The best method of each comparison", rows, note)
