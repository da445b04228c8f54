"""Compiled code runs where numba has nowhere to keep its cache, as in a read-only install."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import pmubench

PROGRAM = """
from pmubench.compiling import entry

@entry
def double(number):
    return 2 * number

print(double(21), double.stats.cache_path)
"""


def test_an_entry_runs_without_a_writable_folder(tmp_path):
    # A file in the place of a folder stops even root from writing there.
    for name in ("__pycache__", "home"):
        (tmp_path / name).touch()
    (tmp_path / "kernel.py").write_text(PROGRAM)
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    environment = os.environ | nowhere | {"PYTHONPATH": str(Path(pmubench.__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, tmp_path / "kernel.py"], env=environment, capture_output=True, text=True
    )
    assert done.stdout.split() == ["42", "None"], done.stderr


@pytest.mark.full
def test_the_process_that_compiles_gives_the_same_bits_as_later_ones(tmp_path):
    script = (
        "import zlib, pmubench as pb; from pmubench.simulation import FIELD, draw_events;"
        "events = draw_events(pb.load_feeder('ieee34'), FIELD.changed(faults=8000), 0, 'train');"
        "print(zlib.crc32(events.during))"
    )
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, later = (subprocess.check_output([sys.executable, "-c", script], env=variables) for _ in range(2))
    assert first == later
