"""Timings beside their baselines, in a sentence and a table for each kind of work."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pmubench.report.document import Document, Origin, Row
from pmubench.report.timings import KINDS_OF_WORK, Timing, Timings
from pmubench.report.wording import counted, duration, hardware, three_digits

_BASELINE_KINDS = {
    "outside": "someone else's code",
    "ours": "our own code",
    "floor": "only part of the work",
    "check": "someone else's code, timed against our baseline and not against pmubench",
    None: "",
}
_SCALED = "A scaled figure was measured on a sample of the work, and multiplied up."


def _by_kind(files: Mapping[str, Timings]) -> dict[str, list[Timing]]:
    kinds: dict[str, list[Timing]] = {kind: [] for kind in KINDS_OF_WORK}
    for file in files.values():
        for timing in file.timings:
            kinds.setdefault(timing.kind, []).append(timing)
    return {kind: timings for kind, timings in kinds.items() if timings}


def add_timings_summary(document: Document, files: Mapping[str, Timings]) -> None:
    document.paragraph(
        "A ratio is how many times faster pmubench is than someone else's code that does the same work; "
        f"below 1x, it is slower. {_SCALED}"
    )
    document.bullets(f"{kind}: {_summary(timings)}" for kind, timings in _by_kind(files).items())


def _summary(timings: Sequence[Timing]) -> str:
    ratios = [f"{_ratio(it)} ({it.work})" for it in _beside_outside_code(timings)]
    text = f"{counted(len(timings), 'timing')}, none beside someone else's code."
    if ratios:
        text = f"at worst {ratios[0]}, and at best {ratios[-1]}." if len(ratios) > 1 else f"{ratios[0]}."
    verdicts = [timing.met for timing in timings if timing.met is not None]
    return f"{text} Targets met: {sum(verdicts)} of {len(verdicts)}." if verdicts else text


def _beside_outside_code(timings: Iterable[Timing]) -> list[Timing]:
    """The worst ratio first."""
    outside = (timing for timing in timings if timing.baseline_kind == "outside" and timing.ratio)
    return sorted(outside, key=lambda timing: timing.ratio or 0)


def add_timings(document: Document, files: Mapping[str, Timings], level: int) -> None:
    """A section for each kind of work, whichever files its timings are in, with a heading of that `level`."""
    timings = [timing for file in files.values() for timing in file.timings]
    machines = dict.fromkeys(
        hardware(file.provenance.hardware) or "unknown hardware" for file in files.values()
    )
    document.origin = Origin({name: file.provenance.command for name, file in files.items()})
    document.paragraph(
        f"Measured on {'; and on '.join(machines)}. Each piece of work ran once, beside its baseline and "
        "from an empty cache unless its name says otherwise."
    )
    _add_worst_and_best(document, timings)
    for kind, of_kind in _by_kind(files).items():
        document.heading(kind, level)
        document.table(
            f"timings {kind}", f"Timings of {kind.lower()}", map(timing_row, of_kind), _note(of_kind)
        )
        with document.folded("Notes on these timings"):
            document.bullets(f"{timing.work}: {timing.note}" for timing in of_kind if timing.note)
    document.sheet("timings unrounded", (it.model_dump() | {"ratio": it.ratio} for it in timings))


def _note(timings: Sequence[Timing]) -> str:
    return f"Measured. {_SCALED}" if any(timing.scaled for timing in timings) else "Measured."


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
        _note(outside),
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


def _ratio(timing: Timing) -> str:
    return (
        ""
        if timing.ratio is None
        else f"{three_digits(timing.ratio)}x" + (", scaled" if timing.scaled else "")
    )


def _scaled(seconds: float | None, scale: float) -> str:
    return "" if seconds is None else duration(seconds * scale) + ("" if scale == 1 else " (scaled)")


def _target(timing: Timing) -> str:
    ratio = [] if timing.target is None else [f"{timing.target:g}x"]
    return ", ".join(ratio + ([] if timing.limit is None else [f"under {duration(timing.limit)}"]))
