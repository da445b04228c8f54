"""The published baselines go through the checks that we ship, on a small feeder."""

from pathlib import Path

import pytest

from pmubench.suite.test_locator import *  # noqa: F403
from pmubench.suite.test_method import *  # noqa: F403

SMALL = {"feeders": Path(__file__).parents[1] / "study" / "star.dss", "faults": 1000}

pytestmark = [
    pytest.mark.pmu_study(methods=["qr", "observability"], budget=5, locators="voltage-sag", **SMALL),
    pytest.mark.pmu_study(buses="a2,b2", locators=["mlp,epochs=1", "gcn,epochs=1,filters=4"], **SMALL),
]
