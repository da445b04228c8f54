"""The top of a report: the best sensors, how well they do, where they fail, and under which conditions."""

from collections.abc import Sequence

from pmubench.report.document import Document
from pmubench.report.ranked_runs import RankedRuns, leading, origin_of, task_columns, whose_locator
from pmubench.report.sections.described_conditions import in_brief
from pmubench.report.sections.run_map import add_map, missed_most, mostly_missed
from pmubench.report.wording import (
    and_list,
    counted,
    in_metres,
    interval,
    length,
    line_name,
    percent,
    points,
    seeds_named,
    times_less,
)

_LONGEST_LIST_IN_BOLD = 80  # characters
_MOST_SENSORS_NAMED = 20
_MOST_LINES_NAMED = 8
_MOST_TIES_NAMED = 5
_WIDE_TIE = 0.02  # a tie across a larger gap comes from too few seeds or faults, and not from likeness
_REDUCED = "This is a reduced run, with fewer faults or epochs than the FSNR paper has."
_VALIDATION = "These figures are for tuning. Publish those of the test faults."


def add_answer(document: Document, rankings: Sequence[RankedRuns]) -> None:
    """For each feeder, from the first of its rankings."""
    for ranked in leading(rankings, lambda run: run.feeder):
        with document.panel():
            _add_sensors(document, ranked)
            _add_patrol(document, ranked)
            _add_accuracy(document, ranked)
            _add_gain_over_the_relay(document, ranked)
            add_map(document, ranked)
            _add_worst_lines(document, ranked)
            _add_conditions(document, ranked)
            _add_method_and_locator(document, ranked)
    over_budget = (
        run.placement_name for it in rankings if it.ranking.over_budget for run in it.at_first_seed
    )
    if methods := and_list(dict.fromkeys(over_budget)):
        document.paragraph(f"{methods}. Such a placement is shown apart, below the ranking.", "Over budget:")


def _add_sensors(document: Document, ranked: RankedRuns) -> None:
    buses, runs = ranked.best.buses, ranked.runs[ranked.name(ranked.best)]
    lead = f"{ranked.ranking.feeder}: {counted(len(buses), ranked.sensor_noun)}"
    listed = and_list(buses, _MOST_SENSORS_NAMED)
    if len(listed) <= _LONGEST_LIST_IN_BOLD:
        lead, sentences = f"{lead}, at {listed}.", []
    else:
        lead, sentences = f"{lead}.", [f"They are at {listed}."]
    if any(set(run.buses) != set(buses) for run in runs):
        sentences.append(
            f"They are seed {runs[0].seed}'s; the figures pool {len(runs)} seeds, whose buses differ."
        )
    elif len(runs) > 1 and ranked.best.method:
        sentences.append(f"All {len(runs)} seeds chose these buses.")
    document.paragraph(" ".join([*sentences, _target(ranked)]).strip(), lead)


def _target(ranked: RankedRuns) -> str:
    target = ranked.best.placement.target
    if target is None:
        return ""
    goal, pmus = percent(target.accuracy), counted(target.pmus, "PMU")
    if target.reached:
        return f"The fewest that reach the target of {goal} on validation faults are {pmus}."
    return f"The target of {goal} is not reachable; {pmus} came nearest."


def _add_patrol(document: Document, ranked: RankedRuns) -> None:
    first = ranked.first
    if first.patrol_mean_metres is None:
        return
    ends = (
        f"(95% interval {' to '.join(map(in_metres, first.patrol_interval))} m), "
        if first.patrol_interval
        else ""
    )
    figures = f"{ends}and at most {in_metres(first.patrol_p90_metres)} m for nine faults in ten."
    text = " ".join([figures, *document.explanations(["Mean patrol"])])
    document.paragraph(text, f"Patrol: {in_metres(first.patrol_mean_metres)} m on average")


def _add_accuracy(document: Document, ranked: RankedRuns) -> None:
    ranking, first = ranked.ranking, ranked.first
    figures = f"(95% interval {interval(first.interval)}) of {ranking.faults:,} {ranking.faults_in_words}."
    warning = [_VALIDATION] if ranking.split == "validation" else []
    text = " ".join([figures, *document.explanations(["Right line"]), *warning])
    document.paragraph(text, f"Right line: {percent(first.accuracy)}")


def _add_gain_over_the_relay(document: Document, ranked: RankedRuns) -> None:
    if not (relay := ranked.relay):
        return
    accuracy, patrol = relay
    text = f"Alone, by Takagi's method, it names the right line for {percent(accuracy)} of the same faults"
    gain = f"{points(ranked.first.accuracy - accuracy)} points of line accuracy"
    if patrol and ranked.first.patrol_mean_metres:
        text += f", and a crew patrols {length(patrol)}"
        gain = times_less(ranked.first.patrol_mean_metres, patrol, "patrol")
    document.paragraph(f"{text}.", f"Against the substation's relay: {gain}.")


def _add_worst_lines(document: Document, ranked: RankedRuns) -> None:
    run, drawing = ranked.best, ranked.drawing
    if drawing is None or not (worst := missed_most(run)):
        return
    right, total = run.location.confusion.by_class()
    named = (f"{line_name(drawing.lines[it])}, {total[it] - right[it]:,} of {total[it]:,}" for it in worst)
    text = f"the most faults are missed on {'; '.join(named)}."
    if others := [drawing.lines[label].name for label in mostly_missed(run) if label not in worst]:
        text += f" Over half are missed on {and_list(others, _MOST_LINES_NAMED)}."
    seed = f", at seed {run.seed}" if len(ranked.ranking.seeds) > 1 else ""
    document.paragraph(text, f"Worst stretches{seed}:")


def _add_conditions(document: Document, ranked: RankedRuns) -> None:
    ranking = ranked.ranking
    sentences = (
        in_brief(ranked.conditions) if ranked.conditions else "Simulated faults.",
        f"The task is {ranking.task.name}, with digest {ranking.task.digest}." if ranking.task else "",
        f"The locator had {ranking.training_size:,} training faults." if ranking.training_size else "",
        _REDUCED if ranked.is_reduced(ranked.best) else "",
    )
    document.paragraph(" ".join(filter(None, sentences)), f"Under {ranking.conditions_in_words}:")


def _add_method_and_locator(document: Document, ranked: RankedRuns) -> None:
    run = ranked.best
    chosen = f"Buses by {run.method}" if run.method else "Fixed sensors"
    explained = document.explanations(filter(None, (run.method, run.locator)))
    subject = (
        f"The {ranked.row_noun} {ranked.name(run)}"
        if run.method or ranked.row_noun == "locator"
        else "This set"
    )
    sentences = (*explained, whose_locator([run]), against_the_others(ranked, subject))
    document.paragraph(" ".join(filter(None, sentences)), f"{chosen}, faults located by {run.locator}.")


def against_the_others(ranked: RankedRuns, subject: str) -> str:
    """`subject` names the first row."""
    first, *others = ranked.ranking.standings
    if not others:
        return ""
    name, sensors = ranked.name, f"{ranked.sensor_noun}s"
    unequal = any(other.pmus != first.pmus for other in others)
    caveat = f" The methods do not all use the same number of {sensors}." if unequal else ""
    if first.ties:
        tied = [other for other in others if name(other) in first.ties]
        leanest, last = min(tied, key=lambda other: other.pmus), tied[-1]
        gap = f", although {name(last)} is {points(last.behind)} points behind" * (last.behind > _WIDE_TIE)
        if leanest.pmus < first.pmus:
            whose = "" if leanest.stability in (None, 1) else f" at seed {ranked.best.seed}"
            caveat = (
                f" {name(leanest)} needs only {leanest.pmus:.3g} {sensors} for its "
                f"{percent(leanest.accuracy)}: {and_list(leanest.buses)}{whose}."
            )
        rivals = and_list(first.ties, _MOST_TIES_NAMED)
        return f"{subject} ties with {rivals}: a paired test cannot tell them apart{gap}.{caveat}"
    low, high = others[0].behind_interval
    whom = f"the next, {name(others[0])}," if len(others) > 1 else name(others[0])
    return (
        f"{subject} beats {whom} by {points(others[0].behind)} points of line accuracy "
        f"(paired 95% interval {points(low)} to {points(high)}).{caveat}"
    )


def add_summary(document: Document, comparisons: Sequence[RankedRuns]) -> None:
    rows = []
    for ranked in comparisons:
        ranking, first = ranked.ranking, ranked.first
        row = {
            "Feeder": ranking.feeder,
            "Conditions": ranking.conditions,
            "Trained under": ranking.trained_under,
            "Locator": ranked.best.locator,
            "Method": first.method or "fixed sensors",
            "Sensors": f"{first.pmus:.3g}",
            "Right line": percent(first.accuracy),
            "95% interval": interval(first.interval),
            "Patrol, mean (m)": in_metres(first.patrol_mean_metres),
            "Tied with it": len(first.ties) or None,
            "Seeds": seeds_named(ranking.seeds),
            "Training faults": ranking.training_size,
            "Run": "reduced" if ranked.is_reduced(ranked.best) else None,
        }
        rows.append(row | task_columns(ranking))
    whose = whose_locator(ranked.best for ranked in comparisons)
    document.origin = origin_of(comparisons)
    note = _how_measured(comparisons) + (f" For cnn: {whose}" if whose else "")
    document.table("summary", "The best of each comparison", rows, note)


def _how_measured(comparisons: Sequence[RankedRuns]) -> str:
    """What the other captions start with, for rows that may differ in it."""
    caveats = {
        "in a reduced run": [it.is_reduced(it.best) for it in comparisons],
        "on validation faults": [it.ranking.split == "validation" for it in comparisons],
    }
    parts = [
        caveat if all(rows) else f"{caveat} where a row says so"
        for caveat, rows in caveats.items()
        if any(rows)
    ]
    return f"Measured {', and '.join(parts)}." if parts else "Measured."
