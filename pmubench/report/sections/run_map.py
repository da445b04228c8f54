"""The map of a ranking's best run, and the lines on which that run does worst."""

from pmubench.evaluation.records import Run
from pmubench.report.charts import FeederMap
from pmubench.report.document import Document
from pmubench.report.plotting.bus_positions import has_geography
from pmubench.report.ranked_runs import RankedRuns
from pmubench.report.wording import percent
from pmubench.study.drawing import Drawing

_WORST_LINES = 3
_MOST_LINES_NAMED = 10
_FEW_FAULTS_A_LINE = 20


def add_map(document: Document, ranked: RankedRuns, name: str = "") -> None:
    run, drawing = ranked.best, ranked.drawing
    if drawing is None:
        return
    notes = [ranked.caption(run), "A line's colour is the share of its faults that were put on it."]
    if (a_line := run.location.total / len(drawing.lines)) < _FEW_FAULTS_A_LINE:
        notes.append(f"With {a_line:.1f} faults a line on average, one line's colour is rough.")
    if not has_geography(drawing):
        notes.append("The file has too few coordinates, so this is laid out from the topology, not to scale.")
    sensors = f"{ranked.sensor_noun}s"
    title = f"The {sensors} of {run.method}" if run.method else f"The fixed {sensors}"
    document.origin = ranked.origin
    document.figure(name or f"{ranked.file_stem} map", title, map_of(run, drawing), " ".join(notes))


def map_of(run: Run, drawing: Drawing) -> FeederMap:
    right, total = (counts.tolist() for counts in run.location.confusion.by_class())
    worst = list(dict.fromkeys([*missed_most(run), *mostly_missed(run)]))[:_MOST_LINES_NAMED]
    return FeederMap(
        drawing,
        run.buses,
        groups=sorted(run.indistinguishable, key=len, reverse=True),
        faults=list(zip(right, total, strict=True)),
        named_lines=[drawing.lines[label].name for label in worst],
        sensor_notes={
            str(row.value): f"If it is lost, {percent(row.location.accuracy)} of faults get the right line."
            for row in run.stress
            if row.kind == "lost PMU" and row.location
        },
    )


def by_missed_faults(run: Run) -> list[int]:
    """The index of each line that loses a fault, the one that loses the most first."""
    right, total = run.location.confusion.by_class()
    return [int(label) for label in (right - total).argsort(kind="stable") if right[label] < total[label]]


def missed_most(run: Run) -> list[int]:
    """These matter more than the lowest shares, which belong to lines with few faults."""
    return by_missed_faults(run)[:_WORST_LINES]


def mostly_missed(run: Run) -> list[int]:
    """The lines that the map draws darkest."""
    right, total = run.location.confusion.by_class()
    return [label for label in by_missed_faults(run) if 2 * right[label] < total[label]]
