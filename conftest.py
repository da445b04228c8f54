"""Fixtures and options shared by cases/ and benchmark/."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

import pmubench as pb

pytest_plugins = ["pytester"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--public-feeders",
        type=Path,
        default=os.environ.get("PUBLIC_FEEDERS"),
        metavar="DIR",
        help="folder of public OpenDSS feeders (default: $PUBLIC_FEEDERS); their cases skip without it",
    )


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """The workers share the cores, so no thread of theirs may spin while it waits for work."""
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_finish():
    """A pytest that a case starts is no xdist worker, and pytest-benchmark must not take it for one."""
    os.environ.pop("PYTEST_XDIST_WORKER", None)


@pytest.fixture(scope="session")
def public_feeders(pytestconfig):
    folder = pytestconfig.getoption("--public-feeders")
    if folder is None:
        pytest.skip("needs --public-feeders=DIR")
    return folder.resolve()


@pytest.fixture(scope="session")
def ieee34():
    return pb.load_feeder("ieee34")


@pytest.fixture(scope="session")
def ieee123():
    return pb.load_feeder("ieee123")
