"""The shipped checks on the searches that take minutes."""

import pytest

from pmubench.suite.test_locator import *  # noqa: F403
from pmubench.suite.test_method import *  # noqa: F403
from pmubench.suite.test_regression import *  # noqa: F403

pytestmark = [
    pytest.mark.full,
    pytest.mark.pmu_study(
        feeders="ieee123", methods=["fsnr-svm", "fs-svm", "fsnr-rf", "pso-svm"], conditions="ideal"
    ),
    pytest.mark.pmu_study(feeders=["ieee34", "ieee123"], methods="fsnr-svm", conditions="field"),
    pytest.mark.pmu_study(feeders=["ieee34", "ieee123"], methods=["qr", "observability"], conditions="ideal"),
]
