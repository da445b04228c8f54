"""One process, local workers and a Dask cluster give the same results."""

import json
import os
import subprocess
import sys

import pytest

import pmubench as pb
from cases.study import outsiders
from pmubench.study import executors
from pmubench.study.cells import Cell


def figures(results):
    return [(run.method, run.seed, run.buses, run.location, run.fault_type, run.crew) for run in results.runs]


@pytest.fixture
def plan(star, few):
    def of(*methods):
        settings = {"locators": [outsiders.Nearest], "seeds": [0, 1], "budget": 3, "stress": False}
        return pb.Study(feeders=[star], conditions=[few], methods=methods, **settings)

    return of


@pytest.fixture
def mortal(tmp_path):
    """A method that kills its worker the first time, and from then on works."""
    return f"cases.study.outsiders:crashes_once,marker={tmp_path / 'killed'}"


def test_two_processes_with_different_jobs_give_the_same_results(star_file, tmp_path):
    def results(jobs):
        options = f"--budget 3 --faults 2000 --no-stress --json --jobs {jobs}"
        own = {"PMUBENCH_CACHE": str(tmp_path / f"cache{jobs}"), "PYTHONHASHSEED": str(jobs)}
        command = [
            sys.executable,
            "-m",
            "pmubench",
            "run",
            star_file,
            "--out",
            tmp_path / "out",
            *options.split(),
        ]
        runs = json.loads(subprocess.check_output(command, env=os.environ | own))["runs"]
        for run in runs:
            del run["seconds"], run["placement"]["seconds"]
        return runs

    one = results(1)
    assert len(one) == 2
    assert one == results(2)


def test_killing_a_local_worker_loses_no_cell(plan, mortal, tmp_path):
    study = plan("random", mortal, outsiders.lucky_dip)
    pooled = pb.run_study(study, jobs=2)
    assert (tmp_path / "killed").exists()
    assert len(pooled.runs) == 6
    assert figures(pooled) == figures(pb.run_study(study))


def test_a_method_that_always_kills_its_worker_fails_only_its_own_row(plan):
    results = pb.run_study(plan(outsiders.crashes, outsiders.ends).model_copy(update={"seeds": [0]}), jobs=2)
    assert [run.method for run in results.runs] == ["ends"]
    assert "worker died" in results.failures[0].message


def test_a_dask_cluster_with_its_own_disk_survives_a_killed_worker(
    plan, star, few, mortal, tmp_path, monkeypatch
):
    distributed = pytest.importorskip("distributed")
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    cache = {"PMUBENCH_CACHE": str(tmp_path / "their cache")}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, env=cache, local_directory=tmp_path, **local
    ) as cluster:
        # Written after the workers started, in a folder that they do not see.
        (tmp_path / "only_here.py").write_text("from only_here_too import choose as place")
        (tmp_path / "only_here_too.py").write_text(
            "def choose(problem, budget, rng): return ['sub', 'c1', 'b2']"
        )
        monkeypatch.syspath_prepend(tmp_path)
        study = plan("random", mortal, "only_here:place")
        clustered = pb.run_study(study, scheduler=cluster.scheduler_address)
    assert (tmp_path / "killed").exists()
    assert (tmp_path / "their cache" / "events").exists()
    assert len(clustered.runs) == 6
    assert figures(clustered) == figures(pb.run_study(study))


def test_an_interrupted_study_resumes_from_its_finished_cells(star, few, monkeypatch, empty_cache):
    study = pb.Study(
        feeders=[star], conditions=[few], methods=["feeder-ends", "admittance"], budget=3, stress=False
    )
    started, run = [], Cell.run

    def interrupted_once(cell, *done):
        started.append(cell.method.label)
        if len(started) == 2:
            raise KeyboardInterrupt
        return run(cell, *done)

    monkeypatch.setattr(Cell, "run", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        pb.run_study(study)
    assert len(pb.run_study(study).runs) == 2
    assert started == ["feeder-ends", "admittance", "admittance"]


def test_a_worker_with_other_code_refuses_its_cell():
    with pytest.raises(pb.InputError, match="other pmubench code"):
        executors._on_worker(b"", None, "another digest")
