"""A ranking's best placement up close: its map, its curves and its mistakes."""

from collections.abc import Mapping

from pmubench.evaluation.records import UNANSWERED, Band, Confusion, Rate, Run
from pmubench.report.charts import MOST_CLASSES, MOST_NUMBERED_GROUPS, confusion_matrix
from pmubench.report.document import Document
from pmubench.report.ranked_runs import RankedRuns, buses_of, names_types
from pmubench.report.sections.run_curves import add_count_curves, add_training_curves
from pmubench.report.sections.run_map import add_map, by_missed_faults, map_of
from pmubench.report.sections.stress_section import add_noise_curves, add_stress_tables
from pmubench.report.wording import and_list, counted, fixed, interval, length, line_name, percent
from pmubench.simulation.faults import FAULT_TYPES
from pmubench.study.drawing import Drawing

_MOST_ROWS_SHOWN = 10
_MOST_LINES_OF_A_GROUP = 8


def add_details(document: Document, ranked: RankedRuns, with_map: bool) -> None:
    run, stem, caption = ranked.best, ranked.file_stem, ranked.caption(ranked.best)
    document.origin = ranked.origin
    document.heading(f"In detail: {ranked.title}")
    document.paragraph(
        f"This is {run.locator} with {buses_of(run)}: {and_list(run.buses, 60)}. {_faults(run)}"
    )
    document.paragraph(run.placement.note)
    if with_map:
        add_map(document, ranked)

    def add_rates(by: str, rates: Mapping[str, Rate]) -> None:
        rows = [{by.capitalize(): name} | _rate_columns(rate) for name, rate in rates.items()]
        document.table(f"{stem} by {by}", f"Accuracy by {by} with {buses_of(run)}", rows, caption)

    if ranked.drawing:
        _add_worst_lines(document, ranked, ranked.drawing)
        _add_groups(document, ranked, ranked.drawing)
    add_rates("duration", run.by_duration)
    add_rates("fault and ground resistance", run.by_resistance_decade)
    add_count_curves(document, ranked)
    add_noise_curves(document, ranked)
    add_training_curves(document, ranked)
    add_stress_tables(document, ranked)
    with document.folded("Mistakes, and accuracy by fault type and resistance"):
        if ranked.drawing:
            _add_mistakes(document, ranked, ranked.drawing)
            _add_confusions(document, ranked, ranked.drawing)
        add_rates("fault type", run.by_type)
        add_rates("resistance", run.by_resistance)
    with document.folded("The steps of the search"):
        _add_steps(document, ranked)


def _rate_columns(rate: Rate) -> dict[str, str]:
    columns = {
        "Faults": f"{rate.total:,}",
        "Right line": percent(rate.accuracy),
        "95% interval": interval(rate.interval),
    }
    if isinstance(rate, Band):
        columns["95% list holds the fault"] = percent(rate.shortlist_coverage)
        columns["Median error (m)"] = fixed(rate.median_metres)
    return columns


def _faults(run: Run) -> str:
    solved = and_list(
        f"{count:,} {'training' if part == 'train' else part}" for part, count in run.faults.items()
    )
    unsolved = sum(run.unsolved.values()) + run.placement.unsolved
    left_out = f"{unsolved:,} more did not converge and were left out" if unsolved else "all converged"
    return f"Seed {run.seed} has {solved} faults; {left_out}."


def _add_worst_lines(document: Document, ranked: RankedRuns, drawing: Drawing) -> None:
    run = ranked.best
    right, total = (counts.tolist() for counts in run.location.confusion.by_class())
    rows = [
        {
            "Line": line_name(drawing.lines[label]),
            "Length": length(drawing.lines[label].metres),
            "Faults": f"{total[label]:,}",
            "Missed": f"{total[label] - right[label]:,}",
            "Right line": percent(right[label] / total[label]),
        }
        for label in by_missed_faults(run)
    ]
    title = "Lines with missed faults, the most first"
    document.table(
        f"{ranked.file_stem} worst lines", title, rows, ranked.caption(run), rows[:_MOST_ROWS_SHOWN]
    )
    document.sheet(f"{ranked.file_stem} lines", map_of(run, drawing).data())


def _add_groups(document: Document, ranked: RankedRuns, drawing: Drawing) -> None:
    run, groups = ranked.best, map_of(ranked.best, drawing).groups
    right, total = (counts.tolist() for counts in run.location.confusion.by_class())
    label = {line.name: index for index, line in enumerate(drawing.lines)}
    rows, abridged = [], []
    for number, group in enumerate(groups, 1):
        good, met = (sum(counts[label[name]] for name in group if name in label) for counts in (right, total))
        row = {
            "Group": f"G{number}",
            "Lines": and_list(group),
            "Faults": f"{met:,}",
            "Right line": percent(good / met if met else None),
        }
        rows.append(row)
        abridged.append(row | {"Lines": and_list(group, _MOST_LINES_OF_A_GROUP)})
    title = f"Lines that these {ranked.sensor_noun}s cannot tell apart"
    document.table(
        f"{ranked.file_stem} groups", title, rows, ranked.caption(run), abridged[:MOST_NUMBERED_GROUPS]
    )


def _add_mistakes(document: Document, ranked: RankedRuns, drawing: Drawing) -> None:
    run, counts = ranked.best, _counts(ranked.best.location.confusion)
    errors = run.location.total - run.location.right
    mistakes = sorted((pair for pair in counts if pair[0] != pair[1]), key=lambda pair: (-counts[pair], pair))
    lines = {UNANSWERED: "no answer"} | dict(enumerate(map(line_name, drawing.lines)))
    count = f"{counted(errors, 'mistake')} in {run.location.total:,} {run.faults_in_words}."
    rows = [
        {
            "Fault on": lines[true],
            "Put on": lines[said],
            "Faults": f"{counts[true, said]:,}",
            "Share of the mistakes": percent(counts[true, said] / errors),
        }
        for true, said in mistakes
    ]
    document.table(
        f"{ranked.file_stem} mistakes",
        f"Mistakes with {buses_of(run)}, the most frequent first",
        rows,
        f"{ranked.caption(run)} {count}",
        abridged=rows[:_MOST_ROWS_SHOWN],
    )


def _add_confusions(document: Document, ranked: RankedRuns, drawing: Drawing) -> None:
    run, caption = ranked.best, ranked.caption(ranked.best)
    lines, counts = [line.name for line in drawing.lines], _counts(run.location.confusion)
    document.sheet(
        f"{ranked.file_stem} confusion",
        (
            {"true": lines[true], "predicted": None if said == UNANSWERED else lines[said], "faults": count}
            for (true, said), count in counts.items()
        ),
    )
    cut = f" Of {len(lines):,} lines, those in the most frequent mistakes."
    charts = {
        "lines": (confusion_matrix(lines, counts), caption + (cut if len(lines) > MOST_CLASSES else ""))
    }
    if names_types(run):
        charts["fault types"] = confusion_matrix(FAULT_TYPES, _counts(run.fault_type.confusion)), caption
    for what, (chart, note) in charts.items():
        title = f"Confusion of {what} with {buses_of(run)}"
        document.figure(f"{ranked.file_stem} confusion {what}", title, chart, note)


def _counts(confusion: Confusion) -> dict[tuple[int, int], int]:
    return dict(zip(zip(confusion.true, confusion.predicted, strict=True), confusion.count, strict=True))


def _add_steps(document: Document, ranked: RankedRuns) -> None:
    run = ranked.best
    placed = run.placement
    score_heading, rows = f"Score: {placed.score_name}" if placed.score_name else "Score", []
    for step in placed.steps:
        swaps = (f"{swap.added} for {swap.removed}" for swap in placed.swaps if swap.count == len(step.buses))
        rows.append(
            {
                "PMUs": str(len(step.buses)),
                "Buses": ", ".join(step.buses),
                score_heading: None if step.score is None else f"{step.score:.5g}",
                "Swapped in": ", ".join(swaps),
            }
        )
    settings = and_list(f"{key} = {value}" for key, value in placed.settings.items())
    note = ranked.caption(run) + (f" With {settings}." if settings else "")
    document.table(f"{ranked.file_stem} steps", f"The steps of {run.method}", rows, note)
