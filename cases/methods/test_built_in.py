"""Every built-in method goes through the checks that we ship, and is held to cases/baseline.json."""

import pytest

from pmubench.placement import METHODS
from pmubench.suite.test_locator import *  # noqa: F403
from pmubench.suite.test_method import *  # noqa: F403
from pmubench.suite.test_regression import *  # noqa: F403

COSTLY_ON_IEEE123 = {"fsnr-svm", "fs-svm", "fsnr-rf", "pso-svm"}
CHEAP = [name for name in METHODS.built_in if name not in COSTLY_ON_IEEE123]

pytestmark = [
    pytest.mark.pmu_study(feeders="ieee34", methods=list(METHODS.built_in), conditions="ideal"),
    pytest.mark.pmu_study(feeders="ieee123", methods=CHEAP, conditions="ideal"),
    pytest.mark.pmu_study(feeders=["ieee34", "ieee123"], methods="separability", conditions="field"),
]
