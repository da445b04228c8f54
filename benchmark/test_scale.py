"""Whole commands from an empty cache, as the feeder and the number of faults grow."""

import json

import pytest

from benchmark.test_interfaces import python

pytestmark = pytest.mark.full
LARGE = {"EPRI ckt5": "epri-ckt5/Master_ckt5.dss", "IEEE 8500": "ieee8500/Master.dss"}


def pmubench(*arguments, cwd):
    return json.loads(python("-m", "pmubench", *arguments, "--json", cwd=cwd))


def test_default_run(versus, tmp_path):
    results, _ = versus("pmubench run ieee34", lambda: pmubench("run", "ieee34", cwd=tmp_path), limit=300)
    assert len(results["runs"]) == 2


def test_placing_on_8500(versus, public_feeders, tmp_path):
    command = "place", public_feeders / LARGE["IEEE 8500"], "--budget", 12
    placement, _ = versus(
        "pmubench place --budget 12, IEEE 8500", lambda: pmubench(*command, cwd=tmp_path), limit=300
    )
    assert len(placement["buses"]) == 12


@pytest.mark.parametrize(
    ("title", "faults"),
    [
        ("IEEE 123", 20_000),
        ("EPRI ckt5", 20_000),
        ("IEEE 8500", 20_000),
        ("IEEE 34", 60_000),
        ("IEEE 34", 600_000),
    ],
)
def test_growth(versus, request, tmp_path, title, faults):
    name = title.lower().replace(" ", "")
    feeder = request.getfixturevalue("public_feeders") / LARGE[title] if title in LARGE else name
    options = (
        "--method",
        "separability",
        "--budget",
        5 if name == "ieee34" else 9,
        "--faults",
        faults,
        "--no-stress",
    )
    results, _ = versus(
        f"Place, simulate, train, test and report: {title}, {faults:,} faults",
        lambda: pmubench("run", feeder, *options, cwd=tmp_path),
    )
    (run,) = results["runs"]
    assert sum(run["faults"].values()) + sum(run["unsolved"].values()) == faults
