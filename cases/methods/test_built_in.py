"""Every built-in method goes through the checks that we ship, and is held to cases/baseline.json."""

import pytest

from pmubench.placement import METHODS
from pmubench.suite.test_locator import *  # noqa: F403
from pmubench.suite.test_method import *  # noqa: F403
from pmubench.suite.test_regression import *  # noqa: F403

COSTLY_ON_IEEE123 = {"fsnr-svm", "fs-svm", "fsnr-rf", "pso-svm"}
IN_THE_FULL_TIER = {"qr", "observability"}  # test_baselines.py checks them here on a small feeder
QUICK = [name for name in METHODS.built_in if name not in IN_THE_FULL_TIER]
CHEAP = [name for name in QUICK if name not in COSTLY_ON_IEEE123]

pytestmark = [
    pytest.mark.pmu_study(feeders="ieee34", methods=QUICK, conditions="ideal"),
    pytest.mark.pmu_study(feeders="ieee123", methods=CHEAP, conditions="ideal"),
    pytest.mark.pmu_study(feeders=["ieee34", "ieee123"], methods="separability", conditions="field"),
]
