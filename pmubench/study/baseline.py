"""Stored scores, and whether a later run has fallen behind them."""

from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock
from pydantic import ConfigDict

from pmubench.errors import InputError
from pmubench.evaluation.records import Failure, Pairing, Run
from pmubench.evaluation.statistics import SIGNIFICANCE, paired
from pmubench.json_record import Record
from pmubench.storage import cache_folder
from pmubench.study.results import FORMAT, read_record, write_record

MINIMUM_DROP = 0.01

_GATED = {"location": "line", "fault_type": "fault_type"}  # a score's figures, and their bits in its pairing


class _Subset(Record):
    """Part of a fuller record, so that a results file reads as a baseline too."""

    model_config = ConfigDict(extra="ignore", from_attributes=True)


class Figures(_Subset):
    accuracy: float
    recall: float
    total: int


class StoredRun(_Subset):
    feeder: str
    method: str
    locator: str
    conditions: str
    seed: int
    buses: list[str]
    location: Figures
    fault_type: Figures
    pairing: Pairing


class Baseline(_Subset):
    format: int = FORMAT
    runs: list[StoredRun]
    failures: list[Failure] = []

    def find(self, run: StoredRun | Run | Failure) -> StoredRun | None:
        return next((score for score in self.runs if _names(score) == _names(run)), None)


class Shift(Record):
    old: float
    new: float
    p_value: float | None = None  # of the paired test, for the two figures that are gated
    regressed: bool = False


class Change(Record):
    """One run beside its baseline."""

    run: str
    regressed: bool
    removed: list[str] = []  # buses
    added: list[str] = []
    shifts: dict[str, Shift] = {}
    failure: str | None = None  # where there is no new run

    @property
    def moved(self) -> bool:
        return bool(self.removed or self.added) or any(
            shift.new != shift.old for shift in self.shifts.values()
        )

    def __str__(self) -> str:
        lines = [f"{self.run}: {'regression' if self.regressed else 'no regression'}"]
        if self.failure:
            lines.append(f"it now fails: {self.failure}")
        if self.removed or self.added:
            lines.append(
                "buses: "
                + " ".join([*(f"-{bus}" for bus in self.removed), *(f"+{bus}" for bus in self.added)])
            )
        for name, shift in self.shifts.items():
            if shift.new != shift.old:
                test = "" if shift.p_value is None else f", p = {shift.p_value:.2g}"
                points = 100 * (shift.new - shift.old)
                lines.append(f"{name}: {shift.old:.2%} -> {shift.new:.2%} ({points:+.2f} points{test})")
        return "\n  ".join(lines)


class Comparison(Record):
    regressed: bool
    changes: list[Change]
    only_old: list[str]
    only_new: list[str]


def read_baseline(path: Path) -> Baseline:
    return read_record(path, Baseline, "results or baseline file")


def save_baseline(path: Path, runs: Iterable[Run]) -> None:
    """Replace these runs' scores, and keep the file's others."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    with FileLock(cache_folder() / "baseline.lock"):  # pytest-xdist's workers each save their own runs
        scores = [*(read_baseline(path).runs if path.exists() else ()), *map(StoredRun.model_validate, runs)]
        latest = {_names(score): score for score in scores}
        write_record(Baseline(runs=[latest[names] for names in sorted(latest)]), path)


def change(old: StoredRun, new: StoredRun | Run, minimum_drop: float = MINIMUM_DROP) -> Change:
    """A regression is a drop in line or type accuracy that is significant and larger than `minimum_drop`."""
    if old.pairing.faults != new.pairing.faults:
        raise InputError(
            f"Cannot pair the two runs of {_label(old)}: they met different faults. The feeder, "
            "the conditions or the number of faults changed. Use the same for both, or save a new baseline."
        )
    shifts = {}
    for figure, bits in _GATED.items():
        was, now = getattr(old, figure), getattr(new, figure)
        test = paired([new.pairing.correct(bits, now.total)], [old.pairing.correct(bits, was.total)])
        fell = test.p_value < SIGNIFICANCE and -test.value > minimum_drop
        shifts[f"{figure}.accuracy"] = Shift(
            old=was.accuracy, new=now.accuracy, p_value=test.p_value, regressed=fell
        )
        shifts[f"{figure}.recall"] = Shift(old=was.recall, new=now.recall)
    return Change(
        run=_label(old),
        regressed=any(shift.regressed for shift in shifts.values()),
        removed=[bus for bus in old.buses if bus not in new.buses],
        added=[bus for bus in new.buses if bus not in old.buses],
        shifts=shifts,
    )


def compare(old: Baseline, new: Baseline, minimum_drop: float = MINIMUM_DROP) -> Comparison:
    """Pair the runs that have the same names. One that used to run and now fails has regressed."""
    changes = [change(was, now, minimum_drop) for now in new.runs if (was := old.find(now))]
    changes += [
        Change(run=_label(failed), regressed=True, failure=failed.message)
        for failed in new.failures
        if old.find(failed)
    ]
    compared = {made.run for made in changes}
    only_old, only_new = (
        [label for label in map(_label, side.runs) if label not in compared] for side in (old, new)
    )
    if not changes:
        raise InputError(
            "Cannot pair any run: a pair needs one feeder, method, locator, conditions and seed, or it "
            f"met different faults. The old file has {only_old[:3]}, and the new one {only_new[:3]}."
        )
    return Comparison(
        regressed=any(made.regressed for made in changes),
        changes=changes,
        only_old=only_old,
        only_new=only_new,
    )


def _names(run: StoredRun | Run | Failure) -> tuple[str, str, str, str, int]:
    return run.feeder, run.method, run.locator, run.conditions, run.seed


def _label(run: StoredRun | Failure) -> str:
    return f"{run.method} on {run.feeder} ({run.locator}, {run.conditions}, seed {run.seed})"
