"""A ranked's best placement up close: its map, its curves and its mistakes."""

from collections import defaultdict

from pmubench.evaluation.records import UNANSWERED, Confusion, Run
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
from pmubench.report.wording import counted, interval, percent, series
from pmubench.simulation.faults import FAULT_TYPES
from pmubench.study.results import Drawing

_MOST_MISTAKES = 10
_FEW_FAULTS_A_LINE = 20
_LOSSES = {"loss": "training", "validation_loss": "validation"}
_ACCURACIES = {"validation_location": "faulted line", "validation_fault_type": "fault type"}


def add_placement(document: Document, ranked: RankedRuns) -> None:
    run = ranked.best
    document.heading(f"In detail: {ranked.setting}")
    document.paragraph(f"{run.method} put PMUs at {series(run.buses, 60)}. {_faults(run)}")
    document.paragraph(run.placement.note)
    if ranked.drawing:
        _add_map(document, ranked, ranked.drawing)
    _add_count_curves(document, ranked)
    add_noise_curves(document, ranked)
    _add_training_curves(document, ranked)
    add_stress_tables(document, ranked)
    if ranked.drawing:
        _add_mistakes(document, ranked, ranked.drawing)
        _add_confusions(document, ranked, ranked.drawing)
    steps = ", and the steps of the search" if run.placement.steps else ""
    with document.folded(f"Accuracy by fault type and resistance{steps}"):
        for by, rates in (("fault type", run.by_type), ("resistance", run.by_resistance)):
            document.table(
                f"{ranked.name} by {by}",
                f"Accuracy by {by} with the buses of {run.method}",
                (by.capitalize(), "Faults", "Right line", "95% interval"),
                [
                    (key, f"{it.total:,}", percent(it.accuracy), interval(it.interval))
                    for key, it in rates.items()
                ],
                ranked.origin(run),
            )
        _add_steps(document, ranked)


def _faults(run: Run) -> str:
    solved = series(
        f"{count:,} {'training' if part == 'train' else part}" for part, count in run.faults.items()
    )
    unsolved = sum(run.unsolved.values()) + run.placement.unsolved
    left_out = f"{unsolved:,} more did not converge and were left out" if unsolved else "all converged"
    return f"Seed {run.seed} has {solved} faults; {left_out}."


def _add_map(document: Document, ranked: RankedRuns, drawing: Drawing) -> None:
    run = ranked.best
    right, total = (counts.tolist() for counts in run.location.confusion.by_class())
    accuracy = [good / met if met else None for good, met in zip(right, total, strict=True)]
    groups = sorted(run.indistinguishable, key=len, reverse=True)
    notes = [ranked.origin(run), "A line's colour is the share of its faults that were put on it."]
    if (a_line := run.location.total / len(drawing.lines)) < _FEW_FAULTS_A_LINE:
        notes.append(f"With {a_line:.1f} test faults a line on average, one line's colour is rough.")
    if not groups:
        notes.append("No two lines are a coin toss for these PMUs, but one may lose faults to several.")
    if not has_geography(drawing):
        notes.append("The file has too few coordinates, so this is laid out from the topology, not to scale.")
    chart = FeederMap(drawing, run.buses, accuracy, groups)
    document.figure(f"{ranked.name} map", f"The PMUs of {run.method}", chart, " ".join(notes))

    label = {line.name: index for index, line in enumerate(drawing.lines)}
    rows, abridged = [], []
    for number, group in enumerate(groups, 1):
        good, met = (sum(counts[label[name]] for name in group if name in label) for counts in (right, total))
        figures = f"{met:,}", percent(good / met if met else None)
        rows.append((f"G{number}", series(group), *figures))
        abridged.append((f"G{number}", series(group, 8), *figures))
    header = ("Group", "Lines", "Test faults", "Right line")
    title = "Lines that these PMUs cannot tell apart"
    document.table(
        f"{ranked.name} groups", title, header, rows, ranked.origin(run), abridged[:MOST_NUMBERED_GROUPS]
    )
    group_of = {name: f"G{number}" for number, group in enumerate(groups, 1) for name in group}
    document.sheet(
        f"{ranked.name} lines",
        (
            line.model_dump() | {"test_faults": met, "right": good, "group": group_of.get(line.name)}
            for line, good, met in zip(drawing.lines, right, total, strict=True)
        ),
    )


def _add_count_curves(document: Document, ranked: RankedRuns) -> None:
    """The methods maximise different quantities. The best two get a chart, as does each accuracy."""
    by_quantity: dict[str, list[Series]] = defaultdict(list)
    for run in ranked.firsts:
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
            f"{ranked.name} pmu count",
            f"{label} against the number of PMUs",
            Curves(curves, "PMUs, the substation's included", label, y_is_share=is_share),
            f"{ranked.origin(ranked.best)} This guided {series(curve.name for curve in curves)}; "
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
            document.figure(f"{ranked.name} training {title}", caption, chart, ranked.origin(run))


def _add_mistakes(document: Document, ranked: RankedRuns, drawing: Drawing) -> None:
    run, counts = ranked.best, _counts(ranked.best.location.confusion)
    errors = run.location.total - run.location.right
    mistakes = sorted((pair for pair in counts if pair[0] != pair[1]), key=lambda pair: (-counts[pair], pair))
    lines = {UNANSWERED: "no answer"}
    lines |= {label: f"{line.name} ({line.bus1} to {line.bus2})" for label, line in enumerate(drawing.lines)}
    rows = [
        (lines[true], lines[said], f"{counts[true, said]:,}", percent(counts[true, said] / errors))
        for true, said in mistakes
    ]
    document.table(
        f"{ranked.name} mistakes",
        f"Mistakes with the buses of {run.method}, the most frequent first",
        ("Fault on", "Put on", "Faults", "Share of the mistakes"),
        rows,
        f"{ranked.origin(run)} {counted(errors, 'mistake')} in {counted(run.location.total, 'test fault')}.",
        abridged=rows[:_MOST_MISTAKES],
    )


def _add_confusions(document: Document, ranked: RankedRuns, drawing: Drawing) -> None:
    run, origin = ranked.best, ranked.origin(ranked.best)
    lines, counts = [line.name for line in drawing.lines], _counts(run.location.confusion)
    document.sheet(
        f"{ranked.name} confusion",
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
        document.figure(f"{ranked.name} confusion {what}", title, chart, note)


def _counts(confusion: Confusion) -> dict[tuple[int, int], int]:
    return dict(zip(zip(confusion.true, confusion.predicted, strict=True), confusion.count, strict=True))


def _add_steps(document: Document, ranked: RankedRuns) -> None:
    run = ranked.best
    placed = run.placement
    rows = []
    for step in placed.steps:
        swaps = (f"{swap.added} for {swap.removed}" for swap in placed.swaps if swap.count == len(step.buses))
        score = None if step.score is None else f"{step.score:.5g}"
        rows.append((len(step.buses), ", ".join(step.buses), score, ", ".join(swaps)))
    settings = series(f"{key} = {value}" for key, value in placed.settings.items())
    document.table(
        f"{ranked.name} steps",
        f"The steps of {run.method}",
        ("PMUs", "Buses", f"Score: {placed.score_name}" if placed.score_name else "Score", "Swapped in"),
        rows,
        ranked.origin(run) + (f" With {settings}." if settings else ""),
    )
