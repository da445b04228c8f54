"""Stored scores, and whether a later run has fallen behind them."""

from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import numpy as np
from filelock import FileLock
from pydantic import ConfigDict

from pmubench.cache import digest
from pmubench.errors import InputError, listed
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

    def find(self, cell: StoredRun | Run | Failure, against: str | None = None) -> StoredRun | Failure | None:
        """The entry of this cell, or of the same cell with the locator `against`.

        An entry that has no sibling at another budget answers for every budget, so a cut in it is caught.
        """
        wanted = _names(cell.model_copy(update={"locator": against}) if against else cell)
        entries: list[StoredRun | Failure] = [*self.runs, *self.failures]
        found = [entry for entry in entries if _names(entry) == wanted]
        return found[0] if len(found) == 1 else next((it for it in found if it.budget == cell.budget), None)

    def where(self, keep: Callable[[StoredRun | Failure], bool]) -> "Baseline":
        return Baseline(runs=list(filter(keep, self.runs)), failures=list(filter(keep, self.failures)))

    @property
    def locators(self) -> set[str]:
        return {run.locator for run in self.runs}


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
        new: list[StoredRun | Failure] = [*declined, *map(StoredRun.model_validate, runs)]
        renewed = set(map(_names, new))
        kept = old.where(lambda entry: entry.budget is not None or _names(entry) not in renewed)
        latest = {(_names(it), it.budget or 0): it for it in chain(kept.failures, kept.runs, new)}
        entries = [latest[key] for key in sorted(latest)]
        saved = Baseline(
            runs=[entry for entry in entries if isinstance(entry, StoredRun)],
            failures=[entry for entry in entries if isinstance(entry, Failure)],
        )
        write_record(saved, path, BASELINE)


def change(
    baseline: Baseline,
    new: StoredRun | Run | Failure,
    minimum_drop: float = MINIMUM_DROP,
    against: str | None = None,
) -> Change:
    """A cell passes only by matching its entry: with a run that is no worse, or by declining again."""
    old, label = baseline.find(new, against), _label(new) + (f" against {against}" if against else "")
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


def compare(
    old: Baseline, new: Baseline, minimum_drop: float = MINIMUM_DROP, against: str | None = None
) -> Comparison:
    """Hold every cell of `new` to its entry in `old`, or to that of the locator `against`.

    Files that each hold one locator, and not the same, set the new one against the old.
    """
    if against is None and len(old.locators) == len(new.locators) == 1 and old.locators != new.locators:
        (against,) = old.locators
    if against is not None:
        if against not in old.locators:
            raise InputError(f"The old file has no run of {against}, only of {listed(sorted(old.locators))}.")
        old = old.where(lambda entry: entry.locator == against)
    cells: list[StoredRun | Failure] = [*new.runs, *new.failures]
    paired = [old.find(cell, against) for cell in cells]
    only_old = [_label(run) for run in old.runs if run not in paired]
    only_new = [_label(run) for run in new.runs if old.find(run, against) is None]
    if not any(isinstance(entry, StoredRun) for entry in paired):
        raise InputError(
            "Cannot pair any run: a pair needs one feeder, method, locator, conditions, split and seed, or "
            f"it met different faults. The old file has {only_old[:3]}, and the new one {only_new[:3]}."
        )
    changes = [change(old, cell, minimum_drop, against) for cell in cells]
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
    details = f"{run.locator}, seed {run.seed}, {run.faults_in_words}"
    return f"{run.method or 'fixed sensors'} on {run.setting_in_words} ({details})"


def _names(run: StoredRun | Run | Failure) -> tuple[Any, ...]:
    """What tells a run from every other, its budget aside."""
    setting = run.conditions, run.trained_under or "", run.split, run.training_size or 0
    return run.feeder, run.method or "", run.locator, *setting, run.seed
