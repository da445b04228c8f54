"""Simulating from any thread, whoever loaded the engine and whatever has happened to the environment."""

import os
import subprocess
import sys
from importlib import import_module

import pytest

import pmubench as pb
from pmubench.feeder.opendss import engine_threads
from pmubench.feeder.opendss.engine_threads import on_engine_threads
from pmubench.workers import using_cores

PROGRAM = """
import hashlib, multiprocessing, os, sys, threading
os.environ["FIRST"] = "1"
{first}
import pmubench as pb
from pmubench.feeder.opendss import engine_threads
from pmubench.simulation import UTILITY, draw_events, solver
from pmubench.workers import using_cores
feeder = pb.load_feeder(sys.argv[1])

def simulate(cores):
    for _ in range(40):
        os.environ[f"LATER_{{len(os.environ)}}"] = "1"
    with using_cores(cores):
        events = draw_events(feeder, UTILITY.changed(faults=8000), 0, "test")
    print(hashlib.sha256(events.during).hexdigest(), len(engine_threads._idle_children), flush=True)

def apart(kind, cores, **options):
    worker = kind(target=simulate, args=[cores], **options)
    worker.start()
    worker.join()

{calls}
"""
IN_THREAD = "apart(threading.Thread, 2)"
IN_FORK = "apart(multiprocessing.get_context('fork').Process, 2, daemon=True)"
LONG = "solver._WORTH_A_PROCESS = 0"


@pytest.mark.parametrize(
    ("first", "calls", "children"),
    [
        ("", f"simulate(1); simulate(2); {IN_THREAD}; {IN_FORK}", [0, 0, 0, 0]),
        ("import opendssdirect", f"simulate(2); {LONG}; simulate(2); {IN_THREAD}", [0, 1, 1]),
        pytest.param("", f"{IN_THREAD}; simulate(2)", [1, 1], marks=pytest.mark.full),
        pytest.param("", f"simulate(1); {LONG}; {IN_FORK}", [0, 1], marks=pytest.mark.full),
    ],
    ids=["ours-first", "users-first", "thread-first", "daemon"],
)
def test_every_thread_gives_the_same_bits_and_none_crashes(star_file, first, calls, children):
    # The C library then fills freed memory with rubbish, which makes a stale address fail every time.
    spoiling = os.environ | {"MALLOC_PERTURB_": "165"}
    program = PROGRAM.format(first=first, calls=calls)
    done = subprocess.run(
        [sys.executable, "-c", program, star_file], env=spoiling, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    digests, started = zip(*map(str.split, done.stdout.splitlines()), strict=True)
    assert len(set(digests)) == 1
    assert list(map(int, started)) == children


@pytest.mark.full
def test_an_error_or_a_death_in_the_child_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(engine_threads, "_threads", [])
    monkeypatch.setattr(engine_threads, "_idle_children", [])
    import_module("opendssdirect")  # loaded by another module, so the work goes to a child
    with using_cores(2):
        with pytest.raises(pb.InputError, match="Unknown conditions"):
            list(on_engine_threads(pb.load_conditions, ["ideal", "unheard of"], worth_a_process=True))
        with pytest.raises(RuntimeError, match="died"):
            list(on_engine_threads(os._exit, [1, 1], worth_a_process=True))
