"""Compiled code runs where numba has nowhere to keep its cache, as in a read-only install."""

import os
import subprocess
import sys
from pathlib import Path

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
