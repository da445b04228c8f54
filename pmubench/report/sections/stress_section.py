"""What happens to a trained locator under conditions that it was not trained for."""

from pmubench.evaluation.records import Run, Stress
from pmubench.report.charts import MOST_SERIES, Curves, Series
from pmubench.report.document import Document, Row
from pmubench.report.ranked_runs import RankedRuns, buses_of
from pmubench.report.wording import interval, percent, points

_KINDS = {
    "unchanged": "Unchanged",
    "noise": "Worst noise",
    "lost PMU": "Worst PMU lost, the substation's aside",
    "resistance": "Worst resistance",
    "load": "Heavy load",
    "impedance": "Wrong impedances",
    "duration": "Worst duration",
}


def add_noise_curves(document: Document, ranked: RankedRuns) -> None:
    curves = []
    for run in ranked.at_first_seed:
        rows = [row for row in run.stress if row.kind == "noise"]
        if accuracy := {
            float(row.value): row.location.accuracy for row in rows if row.value and row.location
        }:
            curves.append(
                Series(ranked.name(run), list(accuracy), list(accuracy.values()), ranked.style(run))
            )
            faults = max(row.location.total for row in rows if row.location)
    if curves:
        axes = ("Noise a frame (rms total vector error)", "Faults put on the right line")
        cut = f" The {MOST_SERIES} best." if len(curves) > MOST_SERIES else ""
        document.figure(
            f"{ranked.file_stem} noise",
            "Accuracy against noise",
            Curves(curves[:MOST_SERIES], *axes, x_is_log_share=True),
            f"{ranked.caption(at_first_seed=True)} Only the noise is changed, without retraining. "
            f"Each point has {faults:,} faults.{cut}",
        )


def add_stress_tables(document: Document, ranked: RankedRuns) -> None:
    stressed = [run for run in ranked.at_first_seed if run.stress]
    if not stressed:
        return
    run = stressed[0]
    usual = next((row.location for row in run.stress if row.kind == "unchanged"), None)
    sample = f", on {usual.total:,} faults" if usual else ""
    document.table(
        f"{ranked.file_stem} stress",
        f"Stress table for {buses_of(run)}",
        [_row(row, usual.accuracy if usual else None) for row in run.stress],
        f"{ranked.caption(run)} Each row changes one thing, without retraining{sample}.",
    )
    if len(stressed) > 1:
        with document.folded(f"Every {ranked.row_noun} under stress"):
            document.table(
                f"{ranked.file_stem} stress by {ranked.row_noun}",
                "Faults put on the right line under stress",
                [_worst_of_each_kind(ranked, run) for run in stressed],
                ranked.caption(at_first_seed=True),
            )


def _row(stress: Stress, usual: float | None) -> Row:
    unsolved = f" {stress.unsolved:,} did not converge." if stress.unsolved else ""
    line, compared = stress.location, stress.kind != "unchanged"
    return {
        "Change": stress.label,
        "Right line": percent(line.accuracy) if line else None,
        "95% interval": interval(line.interval) if line else None,
        "Difference (points)": points(line.accuracy - usual)
        if line and compared and usual is not None
        else None,
        "Right type": percent(stress.fault_type.accuracy) if stress.fault_type else None,
        "Not answered": percent(stress.unanswered / line.total) if line else None,
        "Note": f"{stress.note}{unsolved}".strip(),
    }


def _worst_of_each_kind(ranked: RankedRuns, run: Run) -> Row:
    worst = {heading: percent(_worst(run, kind)) for kind, heading in _KINDS.items()}
    return {ranked.row_noun.capitalize(): ranked.name(run), **worst}


def _worst(run: Run, kind: str) -> float | None:
    rows = [row for row in run.stress if row.kind == kind and row.value != run.buses[0]]
    return min((row.location.accuracy for row in rows if row.location), default=None)
