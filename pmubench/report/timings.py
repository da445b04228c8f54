"""Timings beside their baselines, as pytest-benchmark's JSON carries them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from pmubench.report.document import Document, Row
from pmubench.report.wording import and_list, counted, hardware
from pmubench.study.results import Provenance

BaselineKind = Literal["outside", "ours", "floor"]
_BASELINE_KINDS = {
    "outside": "someone else's code",
    "ours": "our own code",
    "floor": "only part of the work",
    None: "",
}
_SCALED = "A scaled figure was measured on a sample of the work, and multiplied up."


class Timing(BaseModel):
    """One benchmark's `extra_info`. Seconds are as measured; a scale takes a sample to the whole work."""

    model_config = ConfigDict(frozen=True, extra="ignore")

    work: str
    seconds: float = Field(gt=0)
    scale: float = Field(1, gt=0)
    baseline_name: str = ""
    baseline_kind: BaselineKind | None = None  # only a ratio to "outside" code is ever a headline
    baseline_seconds: float | None = Field(None, gt=0)
    baseline_scale: float = Field(1, gt=0)
    target: float | None = None  # the least ratio
    limit: float | None = None  # the most seconds
    peak_mb: float | None = None
    note: str = ""

    @property
    def ratio(self) -> float | None:
        if self.baseline_seconds is None:
            return None
        return self.baseline_seconds * self.baseline_scale / (self.seconds * self.scale)

    @property
    def scaled(self) -> bool:
        return not self.scale == self.baseline_scale == 1

    @property
    def label(self) -> str:
        return "scaled from a sample" if self.scaled else "measured"

    @property
    def met(self) -> bool | None:
        """Whether the target and the limit are met; None without either."""
        checks = []
        if self.target is not None and self.ratio is not None:
            checks.append(self.ratio >= self.target)
        if self.limit is not None:
            checks.append(self.seconds * self.scale <= self.limit)
        return all(checks) if checks else None


class Timings(BaseModel):
    """One run of pytest-benchmark."""

    provenance: Provenance
    timings: list[Timing]


def from_pytest_benchmark(content: dict[str, Any]) -> Timings:
    """Benchmarks that do not use the `versus` fixture show their name and median time."""
    machine, commit = content.get("machine_info", {}), content.get("commit_info", {})
    processor = machine.get("cpu", {})
    hardware = {
        "processor": processor.get("brand_raw") or machine.get("machine"),
        "cores": processor.get("count"),
        "system": f"{machine.get('system', '')} {machine.get('machine', '')}".strip(),
    }
    versions = {"python": machine.get("python_version"), "pytest-benchmark": content.get("version")}
    provenance = content.get("pmubench") or Provenance(
        command="pytest --benchmark-json",
        commit=commit.get("id"),
        created=content.get("datetime", ""),
        versions={name: version for name, version in versions.items() if version},
        hardware={name: value for name, value in hardware.items() if value},
    )
    timings = []
    for benchmark in content["benchmarks"]:
        extra = benchmark.get("extra_info") or {}
        plain = {"work": benchmark["name"], "seconds": benchmark["stats"]["median"]}
        timings.append(extra if {"work", "seconds"} <= extra.keys() else plain)
    return Timings.model_validate({"provenance": provenance, "timings": timings})


def timings_summary(files: Iterable[Timings]) -> str:
    timings = [timing for file in files for timing in file.timings]
    judged = [timing for timing in timings if timing.met is not None]
    missed = [timing.work for timing in judged if not timing.met]
    summary = counted(len(timings), "timing")
    if judged:
        summary += f"; {len(judged) - len(missed)} of the {len(judged)} with a target met it"
    summary += f". Missed: {and_list(missed, 5)}." if missed else "."
    outside = _beside_outside_code(timings)
    if not outside:
        return f"{summary} None is marked as a comparison with someone else's code."
    worst, best = (f"{_ratio(it)} ({it.work}, beside {it.baseline_name})" for it in (outside[0], outside[-1]))
    speeds = f"{worst} at worst and {best} at best" if len(outside) > 1 else worst
    return f"Against someone else's code, the ratio of speeds is {speeds}. {summary}"


def _beside_outside_code(timings: Iterable[Timing]) -> list[Timing]:
    """The worst ratio first."""
    outside = (timing for timing in timings if timing.baseline_kind == "outside" and timing.ratio)
    return sorted(outside, key=lambda timing: timing.ratio or 0)


def add_timings(document: Document, files: Mapping[str, Timings]) -> None:
    if not files:
        return
    timings = [timing for file in files.values() for timing in file.timings]
    document.heading("Timings")
    _add_worst_and_best(document, timings)
    for name, file in files.items():
        note = f"Measured on {hardware(file.provenance.hardware) or 'unknown hardware'}."
        if any(timing.baseline_seconds for timing in file.timings):
            note += (
                " Each ran once beside its baseline, with the cache off; the ratio is how many times faster."
            )
        if any(timing.scaled for timing in file.timings):
            note += f" {_SCALED}"
        document.table("timings", f"Timings in {name}", map(timing_row, file.timings), note)
        document.bullets(f"{timing.work}: {timing.note}" for timing in file.timings if timing.note)
    document.sheet("timings unrounded", (it.model_dump() | {"ratio": it.ratio} for it in timings))


def _add_worst_and_best(document: Document, timings: Sequence[Timing]) -> None:
    outside = _beside_outside_code(timings)
    by_baseline = defaultdict(list)
    for timing in outside:
        by_baseline[timing.baseline_name].append(timing)
    document.table(
        "timings worst and best",
        "Worst and best case against someone else's code",
        [
            {
                "Baseline": name,
                "Worst ratio": _ratio(its[0]),
                "Worst case": its[0].work,
                "Best ratio": _ratio(its[-1]),
                "Best case": its[-1].work,
            }
            for name, its in by_baseline.items()
        ],
        "Measured. The ratio is how many times faster pmubench is; below 1x, it is slower."
        + (f" {_SCALED}" if any(timing.scaled for timing in outside) else ""),
    )


def timing_row(timing: Timing) -> Row:
    return {
        "Work": timing.work,
        "pmubench": _scaled(timing.seconds, timing.scale),
        "Baseline": timing.baseline_name,
        "It is": _BASELINE_KINDS[timing.baseline_kind],
        "Its time": _scaled(timing.baseline_seconds, timing.baseline_scale),
        "Ratio": _ratio(timing),
        "Target": _target(timing),
        "Verdict": {True: "met", False: "missed", None: ""}[timing.met],
        "Peak memory added": "" if timing.peak_mb is None else f"{timing.peak_mb:,.0f} MB",
    }


def duration(seconds: float) -> str:
    for unit, size, below in (("µs", 1e-6, 1e-3), ("ms", 1e-3, 1), ("s", 1, 600), ("min", 60, 7200)):
        if seconds < below:
            return f"{_digits(seconds / size)} {unit}"
    return f"{_digits(seconds / 3600)} h"


def _digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def _ratio(timing: Timing) -> str:
    return "" if timing.ratio is None else f"{_digits(timing.ratio)}x" + (", scaled" if timing.scaled else "")


def _scaled(seconds: float | None, scale: float) -> str:
    return "" if seconds is None else duration(seconds * scale) + ("" if scale == 1 else " (scaled)")


def _target(timing: Timing) -> str:
    ratio = [] if timing.target is None else [f"{timing.target:g}x"]
    return ", ".join(ratio + ([] if timing.limit is None else [f"under {duration(timing.limit)}"]))
