"""Every built-in method repeats itself and leaves its problem alone, on a small feeder with noise."""

from pathlib import Path

import pytest

from pmubench.placement import METHODS
from pmubench.suite.test_method import (  # noqa: F401
    test_method_leaves_the_problem_unchanged,
    test_method_repeats_itself_under_one_seed,
    test_method_runs,
)

pytestmark = pytest.mark.pmu_study(
    feeders=Path(__file__).parents[1] / "study" / "star.dss",
    methods=[name for name in METHODS.built_in if not name.startswith("published-")],
    budget=3,
)
