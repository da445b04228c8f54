"""The `versus` fixture, which times work beside its baseline, and the table printed after the run."""

import gc
import time
from contextlib import contextmanager, suppress
from threading import Event, Thread

import psutil
import pytest
from tabulate import tabulate

from pmubench.report.sections.timings_section import timing_row
from pmubench.report.timings import Timing
from pmubench.study.provenance import provenance

TIMINGS = pytest.StashKey[list[Timing]]()
SAMPLING_SECONDS = 0.05


@pytest.fixture
def versus(benchmark, pytestconfig, tmp_path_factory):
    """Run `ours` and then `baseline` once, each with an empty cache, and return both results. Once a test.

    `target` is the least ratio aimed at and `limit` the most seconds; they are reported, never asserted.
    A scale multiplies the seconds of a sample up to the whole work; `note` says which sample.
    `baseline_kind` is "outside" for someone else's code doing the same work, "ours" for code of this
    project, "floor" for a baseline that does only part of the work, and "check" for someone else's code
    that is timed against one of our baselines. Only "outside" gives a headline.
    """

    def timed(function):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PMUBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
            gc.collect()  # or either side might pay for the garbage of what ran before
            start = time.perf_counter()
            result = function()
            return result, time.perf_counter() - start

    def compare(
        work,
        ours,
        baseline=None,
        baseline_name="",
        target=None,
        baseline_scale=1.0,
        ours_scale=1.0,
        note="",
        limit=None,
        baseline_kind=None,
    ):
        with memory_samples() as samples:
            our_result, seconds = benchmark.pedantic(timed, (ours,), rounds=1, iterations=1)
        baseline_result = baseline_seconds = None
        if baseline is not None:
            with memory_samples():  # so that both sides pay for the sampling
                baseline_result, baseline_seconds = timed(baseline)
        timing = Timing(
            work=work,
            seconds=seconds,
            scale=ours_scale,
            baseline_name=baseline_name,
            baseline_kind=baseline_kind,
            baseline_seconds=baseline_seconds,
            baseline_scale=baseline_scale,
            target=target,
            limit=limit,
            peak_mb=round((max(samples) - samples[0]) / 2**20, 1),
            note=note,
        )
        benchmark.extra_info.update(timing.model_dump(), ratio=timing.ratio, label=timing.label)
        pytestconfig.stash.setdefault(TIMINGS, []).append(timing)
        return our_result, baseline_result

    return compare


@contextmanager
def memory_samples():
    """Resident bytes of this process and its children: before the block, during it, and after it."""
    gc.collect()
    samples, finished = [resident_bytes()], Event()

    def sample():
        while not finished.wait(SAMPLING_SECONDS):
            samples.append(resident_bytes())

    sampler = Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        finished.set()
        sampler.join()
        samples.append(resident_bytes())


def resident_bytes():
    this, total = psutil.Process(), 0
    for process in (this, *this.children(recursive=True)):
        with suppress(psutil.Error):  # it has just ended
            total += process.memory_info().rss
    return total


def pytest_benchmark_update_json(output_json):
    output_json["pmubench"] = provenance().model_dump()
    output_json["machine_info"].pop("node", None)  # the file gets published; the host's name should not


def pytest_terminal_summary(terminalreporter, config):
    if measured := config.stash.get(TIMINGS, None):
        terminalreporter.section("timings beside their baselines")
        terminalreporter.line(tabulate(map(timing_row, measured), "keys", disable_numparse=True))
        for timing in measured:
            if timing.note:
                terminalreporter.line(f"{timing.work}: {timing.note}")
