"""Whole runs from an empty cache: the defaults beside version 0.1.0, and the memory of a very large one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmark.processes import pmubench

pytestmark = pytest.mark.full

RELEASED = "22b5783"  # version 0.1.0
OTHER_DEFAULTS = "Each version runs its own default conditions: utility now, and the simpler field then."
MOST_BYTES = 1.5e9


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A folder with that commit's files."""
    folder = tmp_path_factory.mktemp("released")
    command = [
        "git",
        "archive",
        "--output",
        folder / "files.zip",
        RELEASED,
        "pmubench",
        "reports/methods.json",
    ]
    if not shutil.which("git") or subprocess.run(command, cwd=Path(__file__).parents[1]).returncode:
        pytest.skip(f"needs git, and a history with commit {RELEASED}")
    shutil.unpack_archive(folder / "files.zip", folder)
    return folder


def compile_the_loops(star_file, folder, *options, **variables):
    """numba's first use has a row of its own."""
    small = "--faults", 1000, "--budget", 2, "--no-stress"
    pmubench(
        "run", star_file, *small, *options, cwd=folder, PMUBENCH_CACHE=str(folder / "cache"), **variables
    )


@pytest.fixture(scope="module")
def star_file(tmp_path_factory):
    """A small feeder, on which today's loops have been compiled."""
    file = Path(__file__).parents[1] / "cases/study/star.dss"
    compile_the_loops(file, tmp_path_factory.mktemp("compiled"))
    return file


@pytest.mark.usefixtures("star_file")
def test_default_run_on_ieee123(versus, released, tmp_path):
    script = [
        sys.executable,
        Path(__file__).with_name("released_search.py"),
        released / "reports/methods.json",
    ]
    old = os.environ | {"PYTHONPATH": str(released), "PMUBENCH_CACHE": str(tmp_path / "old cache")}
    with subprocess.Popen(
        script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=old, text=True
    ) as search:
        sampled, candidates = map(int, search.stdout.readline().split())

        def score_the_sample():
            print(file=search.stdin, flush=True)
            return int(search.stdout.readline())

        results, scored = versus(
            work="pmubench run ieee123, with its defaults",
            ours=lambda: pmubench("run", "ieee123", cwd=tmp_path),
            baseline=score_the_sample,
            baseline_name=f"version 0.1.0 (commit {RELEASED}), its SVM search alone",
            baseline_kind="ours",
            baseline_scale=candidates / sampled,
            target=5,
            note=f"The baseline scored {sampled} of that search's {candidates:,} candidates, drawn evenly "
            f"over its steps. The rest of its run is not counted. {OTHER_DEFAULTS}",
        )
    assert scored == sampled
    assert [(run["method"], bool(run["stress"])) for run in results["runs"]] == [
        ("separability", True),
        ("fsnr-svm", True),
    ]


def test_default_run_on_ckt5(versus, released, star_file, public_feeders, tmp_path):
    command = "run", public_feeders / "epri-ckt5/Master_ckt5.dss"
    old = {"PYTHONPATH": str(released)}
    compile_the_loops(star_file, tmp_path, "--method", "separability", "--out", "compiled", **old)
    ours, baseline = versus(
        work="pmubench run on EPRI ckt5, with its defaults and its stress table",
        ours=lambda: pmubench(*command, "--out", "new", cwd=tmp_path),
        baseline=lambda: pmubench(*command, "--out", "old", cwd=tmp_path, **old),
        baseline_name=f"version 0.1.0 (commit {RELEASED})",
        baseline_kind="ours",
        target=3,
        note=f"Each version chooses its own number of PMUs. {OTHER_DEFAULTS}",
    )
    new_run, old_run = ours["runs"][0], baseline["runs"][0]
    assert faults_of(new_run) >= faults_of(old_run)
    new_rows, old_rows = (len(run["stress"]) - len(run["buses"]) for run in (new_run, old_run))
    assert new_rows >= old_rows > 0  # besides one for each lost PMU


@pytest.mark.usefixtures("star_file")
def test_memory_of_600_000_faults(versus, benchmark, tmp_path):
    command = "run", "ieee34", "--method", "separability", "--faults", 600_000, "--no-stress"
    results, _ = versus(
        work="pmubench run ieee34 with one method and 600,000 faults",
        ours=lambda: pmubench(*command, cwd=tmp_path),
        note=f"Its peak memory must stay within {MOST_BYTES / 1e9:g} GB.",
    )
    assert faults_of(results["runs"][0]) == 600_000
    assert benchmark.extra_info["peak_mb"] * 2**20 <= MOST_BYTES


def faults_of(run):
    return sum(run["faults"].values()) + sum(run["unsolved"].values())
