"""The cache never serves a stale or damaged entry, and loses no work."""

import errno
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

import pmubench as pb
from cases.study import outsiders
from pmubench import cache
from pmubench.evaluation.records import Rate
from pmubench.placement import accuracy
from pmubench.simulation import draw_events
from pmubench.study import simulating
from pmubench.study.placing import placed


class Counted:
    def __init__(self):
        self.calls = 0

    def get(self, key="key"):
        return cache.cached("test", key, Rate, self.make)

    def make(self):
        self.calls += 1
        time.sleep(0.01)
        return Rate(accuracy=0.25, interval=(0, 1), right=1, total=4)


@pytest.fixture
def entry(empty_cache):
    return Counted()


def test_an_entry_is_made_once_for_each_key(entry):
    assert entry.get() == entry.get()
    assert entry.calls == 1
    entry.get("another")
    assert entry.calls == 2


def test_an_edit_of_any_file_in_the_package_changes_its_digest(tmp_path):
    copy = shutil.copytree(Path(pb.__file__).parent, tmp_path / "pmubench", ignore=lambda *_: ["__pycache__"])
    (copy / "__pycache__").mkdir()
    (copy / "__pycache__" / "cache.pyc").write_text("compiled")
    digests = [cache.folder_digest(copy)]
    assert digests == [cache.SOURCE_DIGEST]
    for name in ("__init__.py", "report/page.html", "feeder/bundled/ieee34.dss", "svm/table.of-a-new-kind"):
        with (copy / name).open("a") as file:
            file.write(" ")
        digests.append(cache.folder_digest(copy))
    assert len(set(digests)) == 5


@pytest.mark.parametrize(("name", "other"), [("SOURCE_DIGEST", "edited"), ("library_versions", dict)])
def test_other_source_or_libraries_discard_an_entry(entry, monkeypatch, name, other):
    entry.get()
    monkeypatch.setattr(cache, name, other)
    entry.get()
    assert entry.calls == 2


@contextmanager
def read_only(folder):
    """Root may write anywhere, so it steps down to an ordinary user meanwhile."""
    user = os.geteuid()
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o555)
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_read_only_cache_gives_what_it_holds_and_the_rest_is_computed(entry, monkeypatch):
    with TemporaryDirectory() as folder:  # unlike tmp_path, any user can reach it
        monkeypatch.setenv("PMUBENCH_CACHE", folder)
        kept = entry.get()
        with read_only(Path(folder)):
            assert (entry.get(), entry.calls) == (kept, 1)
            assert (entry.get("another"), entry.calls) == (kept, 2)
            cache.trim("test", 0)
        assert len(list(Path(folder).rglob("*.entry"))) == 1


def test_a_study_runs_where_no_cache_can_be_made(star_file, few, monkeypatch):
    def run():
        study = pb.Study(feeders=star_file, conditions=[few], methods="feeder-ends", budget=3, stress=False)
        return pb.run_study(study).runs[0].location

    with_cache = run()
    monkeypatch.setenv("PMUBENCH_CACHE", str(star_file / "under a file"))
    assert run() == with_cache


def test_a_full_disk_costs_the_entry_and_not_the_result(empty_cache):
    def write(path, text):
        path.write_text(text[:2])
        raise OSError(errno.ENOSPC, "No space left on device")

    assert cache.cached_file("test", 1, make=lambda _: "result", write=write, read=Path.read_text) == "result"
    assert [path.name for path in empty_cache.rglob("*") if path.is_file()] in ([], ["lock"])


def test_a_cached_rerun_loads_no_heavy_library(star_file):
    settings = {"methods": "feeder-ends", "conditions": "field", "faults": 2000, "budget": 3, "stress": False}
    pb.run_study(pb.Study(feeders=star_file, **settings))
    code = f"pb.run_study(pb.Study(feeders={str(star_file)!r}, **{settings}))"
    command = [sys.executable, "-c", f"import sys, pmubench as pb; {code}; print(*sys.modules)"]
    loaded = subprocess.check_output(command, text=True).split()
    assert not {"numba", "sklearn", "torch", "opendssdirect", "scipy.stats", "pandas"} & set(loaded)


@pytest.mark.parametrize("damage", [lambda text: text[:9], lambda text: text.replace("0.25", "0.75")])
def test_a_damaged_entry_is_made_again(entry, empty_cache, damage):
    entry.get()
    (file,) = empty_cache.glob("test/*/*.entry")
    file.write_text(damage(file.read_text()))
    assert (entry.get().accuracy, entry.calls) == (0.25, 2)


def test_runs_that_share_a_cache_do_the_work_once(entry):
    with ThreadPoolExecutor(4) as pool:
        assert {rate.accuracy for rate in pool.map(entry.get, ["key"] * 4)} == {0.25}
    assert entry.calls == 1


def test_an_interrupted_entry_keeps_its_scratch_folder_and_stores_nothing(empty_cache):
    def make(scratch):
        if not (scratch / "checkpoint").exists():
            (scratch / "checkpoint").write_text("epoch 3")
            raise KeyboardInterrupt
        return (scratch / "checkpoint").read_text()

    def get():
        write, read = (lambda path, text: path.write_text(text)), (lambda path: path.read_text())
        return cache.cached_file("test", 1, make=make, write=write, read=read)

    with pytest.raises(KeyboardInterrupt):
        get()
    assert not list(empty_cache.rglob("*.entry"))
    assert get() == get() == "epoch 3"
    assert not list(empty_cache.rglob("checkpoint"))


def test_trimming_drops_the_least_recently_used(entry, empty_cache):
    for key in ("old", "unused", "old"):
        entry.get(key)
        time.sleep(0.02)
    cache.trim("test", next(empty_cache.rglob("*.entry")).stat().st_size)
    entry.get("old")
    assert entry.calls == 2
    entry.get("unused")
    assert entry.calls == 3


@pytest.mark.parametrize("shared_bytes", [1e9, 0], ids=["all buses at once", "only the buses needed"])
def test_cached_events_equal_freshly_drawn_ones(star, few, monkeypatch, shared_bytes):
    monkeypatch.setattr(simulating, "MOST_SHARED_BYTES", shared_bytes)
    fresh = draw_events(star, few, 0, "test", ["s1", "a2"])
    for _ in range(2):
        kept = simulating.cached_events(star, few, 0, "test", ["s1", "a2"])
        assert kept.buses == fresh.buses
        assert simulating.faults_digest(kept) == simulating.faults_digest(fresh)
        np.testing.assert_allclose(
            kept.measure(kept.buses).during, fresh.measure(kept.buses).during, rtol=1e-6
        )


@pytest.mark.parametrize("conditions", ["ideal", "field", "utility"])
def test_one_simulation_serves_meters_and_other_instruments(star, conditions, empty_cache):
    first = pb.load_conditions(conditions).changed(faults=400)
    other = first.changed(name="other", noise=0.01, cycles=(3, 3))
    simulating.cached_events(star, first, 0, "test", ["a2"])
    kept = simulating.cached_events(star, other, 0, "test", ["meter@b2", "c2"])
    assert len(list(empty_cache.glob("events/*"))) == 1
    fresh = draw_events(star, other, 0, "test", kept.buses)
    np.testing.assert_allclose(kept.measure(kept.buses).phasors, fresh.measure(kept.buses).phasors, rtol=1e-5)
    assert simulating.cached_events(star, other, 0, "test", ["recloser@a1"]).line_currents("a1").any()


def test_an_outside_method_is_never_served_from_the_cache(star, few, monkeypatch):
    assert placed(star, "cases.study.outsiders:ends", few, budget=3).buses == ("sub", "a2", "b2")
    monkeypatch.setattr(outsiders, "ends", outsiders.huddles)
    assert placed(star, "cases.study.outsiders:ends", few, budget=3).buses == ("sub", "t1", "hub")


@pytest.fixture
def races(monkeypatch):
    """The entries of each race that is run."""
    run, race = [], accuracy.race
    monkeypatch.setattr(accuracy, "race", lambda entries, *rest: run.append(entries) or race(entries, *rest))
    return run


@pytest.mark.parametrize("method", ["fsnr-svm", pytest.param("fsnr-rf", marks=pytest.mark.full)])
def test_a_stopped_search_resumes_and_ends_as_an_unbroken_one(star, few, empty_cache, races, method):
    unbroken = pb.place(pb.placement_problem(star, few), method, 4)
    whole, race = len(races), accuracy.race
    races.clear()

    def interrupted(*given):
        if len(races) == 2:
            raise KeyboardInterrupt
        return race(*given)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(accuracy, "race", interrupted)
        with pytest.raises(KeyboardInterrupt):
            placed(star, method, few, budget=4)
    resumed = placed(star, method, few, budget=4)
    assert len(races) == whole
    assert [(tuple(step.buses), step.score) for step in resumed.steps] == [
        (step.buses, step.score) for step in unbroken.steps
    ]


def test_searches_share_their_equal_steps_and_are_charged_for_them(
    star, few, empty_cache, races, monkeypatch
):
    race = accuracy.race
    monkeypatch.setattr(accuracy, "race", lambda *given: time.sleep(0.2) or race(*given))
    placed(star, "fsnr-svm,C=10,gamma=5", few, budget=2)
    assert placed(star, "fs-svm,C=10,gamma=5", few, budget=2).seconds >= 0.2
    assert len(races) == 1
    placed(star, "fs-svm,C=10,gamma=6", few, budget=2)
    placed(star, "fs-svm,C=10,gamma=5", few, seed=1, budget=2)
    assert len(races) == 3
