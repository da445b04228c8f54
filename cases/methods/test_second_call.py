"""The slow searches repeat themselves and leave their problem alone, on a small feeder."""

from pathlib import Path

import pytest

from pmubench.suite.test_method import (  # noqa: F401
    test_method_leaves_the_problem_unchanged,
    test_method_repeats_itself_under_one_seed,
    test_method_runs,
)

pytestmark = pytest.mark.pmu_study(
    feeders=Path(__file__).parents[1] / "study" / "star.dss",
    methods=["fsnr-rf", "fs-svm,C=100,gamma=100", "pso-svm,particles=3,max_iter=1"],
    budget=3,
)
