"""The curves that a run records: its search's score at each count of PMUs, and its locator's history."""

import math
from collections import defaultdict

from pmubench.evaluation.records import Run
from pmubench.report.charts import MOST_SERIES, Curves, Series
from pmubench.report.document import Document
from pmubench.report.ranked_runs import RankedRuns
from pmubench.report.wording import and_list, capitalised

# Keys of `history` that hold a share. Any other is plotted as a plain number, under its own name.
_ACCURACIES = {
    "validation_location": "Validation accuracy, line",
    "validation_fault_type": "Validation accuracy, type",
}


def add_count_curves(document: Document, ranked: RankedRuns) -> None:
    """The methods maximise different quantities. The best two get a chart, as does each accuracy."""
    by_quantity: dict[str, list[Series]] = defaultdict(list)
    for run in ranked.at_first_seed if ranked.row_noun == "method" else [ranked.best]:
        placed, name = run.placement, run.placement_name
        if placed.target:
            counts = sorted(placed.target.curve)
            curve = Series(name, counts, [placed.target.curve[count] for count in counts], ranked.style(run))
            by_quantity["locator's accuracy on validation faults"].append(curve)
        scores = {len(step.buses): step.score for step in placed.steps if step.score is not None}
        if len(scores) > 1:
            curve = Series(name, list(scores), list(scores.values()), ranked.style(run))
            by_quantity[placed.score_name or f"score of {name}"].append(curve)
    accuracies = [quantity for quantity in by_quantity if "accuracy" in quantity]
    for quantity in dict.fromkeys([*list(by_quantity)[:2], *accuracies]):
        curves, label = by_quantity[quantity][:MOST_SERIES], capitalised(quantity)
        is_share = "accuracy" in quantity and all(0 <= y <= 1 for curve in curves for y in curve.y)
        document.figure(
            f"{ranked.file_stem} pmu count",
            f"{label} against the number of PMUs",
            Curves(curves, "PMUs, the substation's included", label, y_is_share=is_share),
            f"{ranked.caption(ranked.best)} This guided {and_list(curve.name for curve in curves)}; "
            "it is not measured on test faults.",
        )


def add_training_curves(document: Document, ranked: RankedRuns) -> None:
    """A figure for each key that a history has, with a curve for each row that has the key."""
    runs = ranked.at_first_seed
    for key in dict.fromkeys(key for run in runs for row in run.history for key in row if key != "epoch"):
        curves = [
            Series(ranked.name(run), list(values), list(values.values()), ranked.style(run))
            for run in runs
            if (values := by_epoch(run, key))
        ]
        if curves:
            label = _ACCURACIES.get(key, key)
            chart = Curves(curves[:MOST_SERIES], "Epoch", label, y_is_share=key in _ACCURACIES)
            note = ranked.caption(at_first_seed=True)
            document.figure(f"{ranked.file_stem} training {key}", f"In training: {label}", chart, note)


def by_epoch(run: Run, key: str) -> dict[float, float]:
    """Where an entry of the history does not give its epoch, its place does."""
    values = {}
    for place, row in enumerate(run.history, 1):
        epoch, value = row.get("epoch"), row.get(key)
        if value is not None and math.isfinite(value):
            values[place if epoch is None else epoch] = value
    return values
