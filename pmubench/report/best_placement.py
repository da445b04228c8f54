"""A ranking's best placement up close: its map, its curves and its mistakes."""

from collections import defaultdict
from collections.abc import Mapping

from pmubench.evaluation.records import UNANSWERED, Band, Confusion, Rate, Run
from pmubench.report.bus_positions import has_geography
from pmubench.report.charts import (
    MOST_CLASSES,
    MOST_NUMBERED_GROUPS,
    MOST_SERIES,
    Curves,
    FeederMap,
    Series,
    confusion_matrix,
)
from pmubench.report.document import Document
from pmubench.report.ranked_runs import RankedRuns
from pmubench.report.stress_section import add_noise_curves, add_stress_tables
from pmubench.report.wording import and_list, counted, fixed, interval, percent
from pmubench.simulation.faults import FAULT_TYPES
from pmubench.study.results import Drawing, DrawnLine

_MOST_MISTAKES = 10
_MOST_LINES_OF_A_GROUP = 8
_FEW_FAULTS_A_LINE = 20
_LOSSES = {"loss": "training", "validation_loss": "validation"}
_ACCURACIES = {"validation_location": "faulted line", "validation_fault_type": "fault type"}


def add_details(document: Document, ranked: RankedRuns, with_map: bool) -> None:
    run, stem, origin = ranked.best, ranked.file_stem, ranked.origin(ranked.best)
    document.heading(f"In detail: {ranked.title}")
    document.paragraph(f"{run.method} put {ranked.sensor_noun}s at {and_list(run.buses, 60)}. {_faults(run)}")
    document.paragraph(run.placement.note)
    if with_map:
        add_map(document, ranked)

    def add_rates(by: str, rates: Mapping[str, Rate]) -> None:
        rows = [{by.capitalize(): name} | _rate_columns(rate) for name, rate in rates.items()]
        document.table(f"{stem} by {by}", f"Accuracy by {by} with the buses of {run.method}", rows, origin)

    add_rates("duration", run.by_duration)
    add_rates("fault and ground resistance", run.by_resistance_decade)
    _add_count_curves(document, ranked)
    add_noise_curves(document, ranked)
    _add_training_curves(document, ranked)
    add_stress_tables(document, ranked)
    if ranked.drawing:
        _add_groups(document, ranked, ranked.drawing)
        _add_mistakes(document, ranked, ranked.drawing)
        _add_confusions(document, ranked, ranked.drawing)
    steps = ", and the steps of the search" if run.placement.steps else ""
    with document.folded(f"Accuracy by fault type and resistance{steps}"):
        add_rates("fault type", run.by_type)
        add_rates("resistance", run.by_resistance)
        _add_steps(document, ranked)


def line_name(line: DrawnLine) -> str:
    return f"{line.name} ({line.bus1} to {line.bus2})"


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


def add_map(document: Document, ranked: RankedRuns) -> None:
    run, drawing, sensors = ranked.best, ranked.drawing, f"{ranked.sensor_noun}s"
    if drawing is None:
        return
    right, total = (counts.tolist() for counts in run.location.confusion.by_class())
    accuracy = [good / met if met else None for good, met in zip(right, total, strict=True)]
    notes = [ranked.origin(run), "A line's colour is the share of its faults that were put on it."]
    if (a_line := run.location.total / len(drawing.lines)) < _FEW_FAULTS_A_LINE:
        notes.append(f"With {a_line:.1f} test faults a line on average, one line's colour is rough.")
    if run.indistinguishable:
        notes.append("The numbered groups of lines are listed further down.")
    if not has_geography(drawing):
        notes.append("The file has too few coordinates, so this is laid out from the topology, not to scale.")
    chart = FeederMap(drawing, run.buses, accuracy, _largest_groups_first(run))
    document.figure(f"{ranked.file_stem} map", f"The {sensors} of {run.method}", chart, " ".join(notes))


def _largest_groups_first(run: Run) -> list[list[str]]:
    return sorted(run.indistinguishable, key=len, reverse=True)


def _add_groups(document: Document, ranked: RankedRuns, drawing: Drawing) -> None:
    run, groups = ranked.best, _largest_groups_first(ranked.best)
    right, total = (counts.tolist() for counts in run.location.confusion.by_class())
    label = {line.name: index for index, line in enumerate(drawing.lines)}
    rows, abridged = [], []
    for number, group in enumerate(groups, 1):
        good, met = (sum(counts[label[name]] for name in group if name in label) for counts in (right, total))
        row = {
            "Group": f"G{number}",
            "Lines": and_list(group),
            "Test faults": f"{met:,}",
            "Right line": percent(good / met if met else None),
        }
        rows.append(row)
        abridged.append(row | {"Lines": and_list(group, _MOST_LINES_OF_A_GROUP)})
    title = f"Lines that these {ranked.sensor_noun}s cannot tell apart"
    document.table(
        f"{ranked.file_stem} groups", title, rows, ranked.origin(run), abridged[:MOST_NUMBERED_GROUPS]
    )
    group_of = {name: f"G{number}" for number, group in enumerate(groups, 1) for name in group}
    document.sheet(
        f"{ranked.file_stem} lines",
        (
            line.model_dump() | {"test_faults": met, "right": good, "group": group_of.get(line.name)}
            for line, good, met in zip(drawing.lines, right, total, strict=True)
        ),
    )


def _add_count_curves(document: Document, ranked: RankedRuns) -> None:
    """The methods maximise different quantities. The best two get a chart, as does each accuracy."""
    by_quantity: dict[str, list[Series]] = defaultdict(list)
    for run in ranked.at_first_seed:
        placed = run.placement
        if placed.target:
            counts = sorted(placed.target.curve)
            curve = Series(
                run.method, counts, [placed.target.curve[count] for count in counts], ranked.style(run)
            )
            by_quantity["locator's accuracy on validation faults"].append(curve)
        scores = {len(step.buses): step.score for step in placed.steps if step.score is not None}
        if len(scores) > 1:
            curve = Series(run.method, list(scores), list(scores.values()), ranked.style(run))
            by_quantity[placed.score_name or f"score of {run.method}"].append(curve)
    accuracies = [quantity for quantity in by_quantity if "accuracy" in quantity]
    for quantity in dict.fromkeys([*list(by_quantity)[:2], *accuracies]):
        curves, label = by_quantity[quantity][:MOST_SERIES], quantity[0].upper() + quantity[1:]
        is_share = "accuracy" in quantity and all(0 <= y <= 1 for curve in curves for y in curve.y)
        document.figure(
            f"{ranked.file_stem} pmu count",
            f"{label} against the number of PMUs",
            Curves(curves, "PMUs, the substation's included", label, y_is_share=is_share),
            f"{ranked.origin(ranked.best)} This guided {and_list(curve.name for curve in curves)}; "
            "it is not measured on test faults.",
        )


def _add_training_curves(document: Document, ranked: RankedRuns) -> None:
    run = ranked.best
    for title, keys in (("Loss", _LOSSES), ("Validation accuracy", _ACCURACIES)):
        curves = []
        for key, name in keys.items():
            values = {
                epoch: value
                for epoch, row in enumerate(run.history, 1)
                if (value := row.get(key)) is not None
            }
            if values:
                curves.append(Series(name, list(values), list(values.values())))
        if curves:
            chart = Curves(curves, "Epoch", title, y_is_share=keys is _ACCURACIES)
            caption = f"{title} in training on the buses of {run.method}"
            document.figure(f"{ranked.file_stem} training {title}", caption, chart, ranked.origin(run))


def _add_mistakes(document: Document, ranked: RankedRuns, drawing: Drawing) -> None:
    run, counts = ranked.best, _counts(ranked.best.location.confusion)
    errors = run.location.total - run.location.right
    mistakes = sorted((pair for pair in counts if pair[0] != pair[1]), key=lambda pair: (-counts[pair], pair))
    lines = {UNANSWERED: "no answer"} | dict(enumerate(map(line_name, drawing.lines)))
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
        f"Mistakes with the buses of {run.method}, the most frequent first",
        rows,
        f"{ranked.origin(run)} {counted(errors, 'mistake')} in {counted(run.location.total, 'test fault')}.",
        abridged=rows[:_MOST_MISTAKES],
    )


def _add_confusions(document: Document, ranked: RankedRuns, drawing: Drawing) -> None:
    run, origin = ranked.best, ranked.origin(ranked.best)
    lines, counts = [line.name for line in drawing.lines], _counts(run.location.confusion)
    document.sheet(
        f"{ranked.file_stem} confusion",
        (
            {"true": lines[true], "predicted": None if said == UNANSWERED else lines[said], "faults": count}
            for (true, said), count in counts.items()
        ),
    )
    cut = f" Of {len(lines):,} lines, those in the most frequent mistakes."
    for what, chart, note in (
        ("lines", confusion_matrix(lines, counts), origin + (cut if len(lines) > MOST_CLASSES else "")),
        ("fault types", confusion_matrix(FAULT_TYPES, _counts(run.fault_type.confusion)), origin),
    ):
        title = f"Confusion of {what} with the buses of {run.method}"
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
    note = ranked.origin(run) + (f" With {settings}." if settings else "")
    document.table(f"{ranked.file_stem} steps", f"The steps of {run.method}", rows, note)
