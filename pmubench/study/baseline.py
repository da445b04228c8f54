"""Stored scores, and whether a later run has fallen behind them."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import numpy as np
from filelock import FileLock
from pydantic import ConfigDict

from pmubench.cache import digest
from pmubench.errors import InputError
from pmubench.evaluation.records import Failure, Pairing, Run, Setting
from pmubench.evaluation.statistics import SIGNIFICANCE, mcnemar, t_test
from pmubench.file_kinds import BASELINE
from pmubench.json_record import Record
from pmubench.storage import check_output
from pmubench.study.results import FORMAT, read_record, write_record

MINIMUM_DROP = 0.01

_GATED = {"location": "line", "fault_type": "fault_type"}  # a score's figures, and their bits in its pairing
_GROWTH_A_DROP = 10  # a minimum drop of 1 point lets a distance grow by 10%
_LEAST_METRES = 1.0  # by which a distance must grow to count
# Each record is part of a fuller one, so that a results file reads as a baseline too.
_SUBSET = ConfigDict(extra="ignore", from_attributes=True)


class Figures(Record):
    model_config = _SUBSET

    accuracy: float
    recall: float
    total: int


class StoredMetres(Record):
    """Of `CrewMetrics`. A figure that was not stored is None."""

    model_config = _SUBSET

    median_metres: float | None = None
    p95_metres: float | None = None
    patrol_mean_metres: float | None = None
    patrol_p90_metres: float | None = None


class StoredRun(Setting):
    model_config = _SUBSET

    method: str | None
    locator: str
    seed: int
    buses: list[str]
    location: Figures
    fault_type: Figures
    crew: StoredMetres = StoredMetres()
    pairing: Pairing


class Baseline(Record):
    model_config = _SUBSET

    format: int = FORMAT
    runs: list[StoredRun]
    failures: list[Failure] = []

    def find(self, run: StoredRun | Run | Failure) -> StoredRun | Failure | None:
        entries: list[StoredRun | Failure] = [*self.runs, *self.failures]
        return next((entry for entry in entries if _names(entry) == _names(run)), None)


class Shift(Record):
    old: float
    new: float
    p_value: float | None = None  # of the paired test, where one was made
    regressed: bool = False

    def in_words(self, figure: str) -> str:
        test = "" if self.p_value is None else f", p = {self.p_value:.2g}"
        if figure.endswith("metres"):
            return f"{figure}: {self.old:,.1f} -> {self.new:,.1f} ({self.new - self.old:+,.1f} m{test})"
        return f"{figure}: {self.old:.2%} -> {self.new:.2%} ({100 * (self.new - self.old):+.2f} points{test})"


class Change(Record):
    """One run beside its baseline."""

    run: str
    regressed: bool  # also where there was nothing to compare
    removed: list[str] = []  # buses
    added: list[str] = []
    shifts: dict[str, Shift] = {}
    failure: str | None = None  # why nothing was compared

    @property
    def moved(self) -> bool:
        return bool(self.removed or self.added) or any(it.new != it.old for it in self.shifts.values())

    def __str__(self) -> str:
        if self.failure:
            return f"{self.run}: {self.failure}"
        lines = [f"{self.run}: {'regression' if self.regressed else 'no regression'}"]
        if buses := [*(f"-{bus}" for bus in self.removed), *(f"+{bus}" for bus in self.added)]:
            lines.append(f"buses: {' '.join(buses)}")
        lines += [shift.in_words(figure) for figure, shift in self.shifts.items() if shift.new != shift.old]
        return "\n  ".join(lines)


class Comparison(Record):
    regressed: bool
    changes: list[Change]
    only_old: list[str]
    only_new: list[str]


def read_baseline(path: Path) -> Baseline:
    return read_record(path, Baseline, "results or baseline file")


def save_baseline(path: Path, runs: Iterable[Run], declined: Iterable[Failure] = ()) -> None:
    """Replace these cells' entries, and keep the file's others."""
    check_output(path, BASELINE)
    lock = Path(gettempdir(), f"pmubench-{digest(str(path.resolve()))}.lock")
    with FileLock(lock, mode=0o666):  # pytest-xdist's workers each save their own runs
        old = read_baseline(path) if path.exists() and path.stat().st_size else Baseline(runs=[])
        given: list[StoredRun | Failure] = [*old.failures, *old.runs, *declined]
        given += map(StoredRun.model_validate, runs)
        latest = {_names(entry): entry for entry in given}
        entries = [latest[key] for key in sorted(latest)]
        saved = Baseline(
            runs=[entry for entry in entries if isinstance(entry, StoredRun)],
            failures=[entry for entry in entries if isinstance(entry, Failure)],
        )
        write_record(saved, path, BASELINE)


def change(baseline: Baseline, new: StoredRun | Run | Failure, minimum_drop: float = MINIMUM_DROP) -> Change:
    """A cell passes only by matching its entry: with a run that is no worse, or by declining again."""
    old, label = baseline.find(new), _label(new)
    if isinstance(new, Failure):
        as_before = new.declined and isinstance(old, Failure) and old.declined
        outcome = "is declined" if new.declined else "fails"
        return Change(run=label, regressed=not as_before, failure=f"it {outcome}: {new.message}")
    if old is None:
        return Change(run=label, regressed=True, failure="the baseline has no entry for this run.")
    if isinstance(old, Failure):
        return Change(run=label, regressed=True, failure="the baseline has no figures for this run.")
    if old.pairing.faults != new.pairing.faults:
        raise InputError(
            f"Cannot pair the two runs of {label}: they met different faults. The feeder, "
            "the conditions or the number of faults changed. Use the same for both, or save a new baseline."
        )
    now = StoredRun.model_validate(new)
    shifts = _accuracy_shifts(old, now, minimum_drop) | _distance_shifts(old, now, minimum_drop)
    return Change(
        run=label,
        regressed=any(shift.regressed for shift in shifts.values()),
        removed=[bus for bus in old.buses if bus not in new.buses],
        added=[bus for bus in new.buses if bus not in old.buses],
        shifts=shifts,
    )


def compare(old: Baseline, new: Baseline, minimum_drop: float = MINIMUM_DROP) -> Comparison:
    """Hold every cell of `new` to `old`."""
    cells: list[StoredRun | Failure] = [*new.runs, *new.failures]
    only_old, only_new = (
        [_label(run) for run in side.runs if other.find(run) is None]
        for side, other in ((old, new), (new, old))
    )
    if not any(isinstance(old.find(cell), StoredRun) for cell in cells):
        raise InputError(
            "Cannot pair any run: a pair needs one feeder, method, locator, conditions and seed, or it "
            f"met different faults. The old file has {only_old[:3]}, and the new one {only_new[:3]}."
        )
    changes = [change(old, cell, minimum_drop) for cell in cells]
    return Comparison(
        regressed=any(made.regressed for made in changes),
        changes=changes,
        only_old=only_old,
        only_new=only_new,
    )


def _accuracy_shifts(old: StoredRun, new: StoredRun, minimum_drop: float) -> dict[str, Shift]:
    """An accuracy has regressed if its drop is significant and larger than `minimum_drop`."""
    shifts = {}
    for figure, bits in _GATED.items():
        was, now = getattr(old, figure), getattr(new, figure)
        before, after = old.pairing.correct(bits, was.total), new.pairing.correct(bits, was.total)
        p_value, drop = mcnemar(before, after), (before.sum() - after.sum()) / was.total
        fell = p_value < SIGNIFICANCE and drop > minimum_drop
        shifts[f"{figure}.accuracy"] = Shift(
            old=was.accuracy, new=now.accuracy, p_value=p_value, regressed=bool(fell)
        )
        shifts[f"{figure}.recall"] = Shift(old=was.recall, new=now.recall)
    return shifts


def _distance_shifts(old: StoredRun, new: StoredRun, minimum_drop: float) -> dict[str, Shift]:
    """A distance has regressed if it has grown by much and, where the files allow a test, significantly."""
    shifts = {}
    for figure, was in old.crew:
        if was is None or (now := getattr(new.crew, figure)) is None:
            continue
        p_value = _p_value_by_batch(old.pairing.batches.get(figure), new.pairing.batches.get(figure))
        grown = now - was > max(_GROWTH_A_DROP * minimum_drop * was, _LEAST_METRES)
        significant = p_value is None or p_value < SIGNIFICANCE
        shifts[f"crew.{figure}"] = Shift(old=was, new=now, p_value=p_value, regressed=grown and significant)
    return shifts


def _p_value_by_batch(old: list[float | None] | None, new: list[float | None] | None) -> float | None:
    """Of a paired t-test on the logarithms, since one far miss can multiply a batch's figure."""
    if not old or not new or len(old) != len(new):
        return None
    growth = np.log1p(np.array(new, float)) - np.log1p(np.array(old, float))
    known = growth[np.isfinite(growth)]
    return t_test(known).p_value if len(known) > 1 else None


def _label(run: StoredRun | Run | Failure) -> str:
    training = f", trained under {run.trained_under}" if run.trained_under else ""
    return f"{run.method} on {run.feeder} ({run.locator}, {run.conditions}{training}, seed {run.seed})"


def _names(run: StoredRun | Run | Failure) -> tuple[Any, ...]:
    """What tells a run from every other."""
    return run.feeder, run.method or "", run.locator, *run.setting[1:4], run.seed
