"""The record of a benchmark's timings, read from pytest-benchmark's JSON."""

from pathlib import PurePosixPath
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from pmubench.report.wording import capitalised
from pmubench.study.results import Provenance

BaselineKind = Literal["outside", "ours", "floor", "check"]
# The kinds of work in the order shown, and the benchmark files that time each. Any other is its own kind.
KINDS_OF_WORK = {
    "Placing sensors": ("placement", "planning"),
    "Simulating faults": ("simulation",),
    "Training and locating": ("cnn", "model_based", "locating"),
    "Reading files": ("reading",),
    "Reflectometry": ("reflectometry",),
    "Commands, the cache and reports": ("interfaces", "scale", "report"),
}


class Timing(BaseModel):
    """One benchmark's `extra_info`. Seconds are as measured; a scale takes a sample to the whole work."""

    model_config = ConfigDict(frozen=True, extra="ignore")

    work: str
    kind: str = "Other work"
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
        kind = {"kind": _kind_of_work(benchmark["fullname"])} if "fullname" in benchmark else {}
        timings.append((extra if {"work", "seconds"} <= extra.keys() else plain) | kind)
    return Timings.model_validate({"provenance": provenance, "timings": timings})


def _kind_of_work(test: str) -> str:
    """From a test's full name, such as benchmark/test_cnn.py::test_an_epoch."""
    file = PurePosixPath(test.partition("::")[0]).stem.removeprefix("test_")
    kinds = (kind for kind, files in KINDS_OF_WORK.items() if file in files)
    return next(kinds, capitalised(file.replace("_", " ")))
