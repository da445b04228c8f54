"""Every run as unrounded numbers, for a spreadsheet. Accuracies are fractions."""

from collections.abc import Iterator, Sequence

from pmubench.evaluation.records import Run
from pmubench.report.document import Datum, Document, Origin, Row

_NAMES = (
    "feeder",
    "method",
    "locator",
    "conditions",
    "trained_under",
    "seed",
    "split",
    "budget",
    "training_size",
)
_METRICS = ("accuracy", "precision", "recall", "f1", "specificity")


def add_sheets(document: Document, runs: Sequence[Run]) -> None:
    document.origin = Origin()
    document.sheet("runs", map(_run_row, runs))
    document.sheet("stress", (row for run in runs for row in _stress_rows(run)))
    document.sheet("by duration and resistance", (row for run in runs for row in _band_rows(run)))


def _names(run: Run) -> dict[str, Datum]:
    task = {"task": run.task.name if run.task else None, "digest": run.task.digest if run.task else None}
    return {field: getattr(run, field) for field in _NAMES} | task


def _run_row(run: Run) -> Row:
    row: dict[str, Datum] = _names(run) | {
        "pmus": len(run.buses),
        "over_budget": int(run.placement.over_budget),
        "buses": " ".join(run.buses),
        "test_faults": run.location.total,
    }
    for name, result in (("location", run.location), ("fault_type", run.fault_type)):
        row |= {f"{name}_{metric}": getattr(result, metric) for metric in _METRICS}
        row |= {f"{name}_low": result.interval[0], f"{name}_high": result.interval[1]}
    return row | run.crew.model_dump() | {"train_seconds": run.seconds.get("train")}


def _stress_rows(run: Run) -> Iterator[Row]:
    for stress in run.stress:
        yield _names(run) | {
            "kind": stress.kind,
            "value": stress.value,
            "test_faults": stress.location.total if stress.location else None,
            "location_accuracy": round(stress.location.accuracy, 6) if stress.location else None,
            "fault_type_accuracy": round(stress.fault_type.accuracy, 6) if stress.fault_type else None,
        }


def _band_rows(run: Run) -> Iterator[Row]:
    for name, band in (run.by_duration | run.by_resistance_decade).items():
        yield _names(run) | {
            "range": name,
            "test_faults": band.total,
            "location_accuracy": band.accuracy,
            "shortlist_coverage": band.shortlist_coverage,
            "median_metres": band.median_metres,
        }
