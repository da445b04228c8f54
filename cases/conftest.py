"""A nine-line feeder and the command line, for cases that need a whole study to take a second."""

from dataclasses import dataclass
from json import loads
from pathlib import Path

import pytest

import pmubench as pb
from pmubench.cli import main


@pytest.fixture(scope="session")
def star_file():
    return Path(__file__).parent / "study" / "star.dss"


@pytest.fixture(scope="session")
def star(star_file):
    return pb.load_feeder(star_file)


@pytest.fixture(scope="session")
def few():
    """Field conditions, with few faults."""
    return pb.load_conditions("field").changed(faults=2000)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PMUBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@dataclass(frozen=True)
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return loads(self.out)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `pmubench ...` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code, *capsys.readouterr())

    return run
