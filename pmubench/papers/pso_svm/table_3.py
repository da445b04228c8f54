"""What Cho and Hoang report, as claims, and how a reflectometry study measures each."""

from collections.abc import Callable
from functools import partial
from math import hypot
from typing import NamedTuple

from pmubench.evaluation.statistics import sampling_error
from pmubench.study.claims import Claim, Finding
from pmubench.study.reflectometry_results import Reflectometry


class PrintedSearch(NamedTuple):
    accuracy: float
    features: str
    C: float
    gamma: float
    seconds: float


TABLE_3 = {
    "swarm": PrintedSearch(0.9715, "8 (1 to 7 and 9)", 15.0381, 0.0334, 83.54),
    "grid": PrintedSearch(0.93, "all 12", 181.0193, 1.1212, 134.8),
}

_PSO, _GRID, _TEST_FAULTS = TABLE_3["swarm"].accuracy, TABLE_3["grid"].accuracy, 1200
_FLOOR = "None: the printed figure is taken as a floor."

_claim = partial(Claim, paper="pso-svm", source="Table 3")

_MEASURED_BY: tuple[tuple[Claim, Callable[[Reflectometry], float]], ...] = (
    (
        _claim(
            id="tdr-pso-accuracy",
            statement="PSO-SVM classifies the test faults",
            value=_PSO,
            reason=_FLOOR,
        ),
        lambda outcome: outcome.pso.accuracy,
    ),
    (
        _claim(
            id="tdr-grid-accuracy",
            statement="The SVM on all 12 features, without the swarm, classifies the test faults",
            value=_GRID,
            reason=_FLOOR,
        ),
        lambda outcome: outcome.grid.accuracy,
    ),
    (
        _claim(
            id="tdr-pso-beats-grid",
            statement="The swarm adds accuracy to the SVM on all 12 features",
            value=_PSO - _GRID,
            tolerance=hypot(sampling_error(_PSO, _TEST_FAULTS), sampling_error(_GRID, _TEST_FAULTS)),
            reason="The 95% sampling error of a difference of the two accuracies on 1,200 faults.",
            known_gap=(
                "With a shot on each phase the ten types separate so well that the grid search leaves "
                "nothing to gain. The paper also scored its swarm on the test set, which favours the search "
                "that tries more."
            ),
        ),
        lambda outcome: outcome.pso.accuracy - outcome.grid.accuracy,
    ),
    (
        _claim(
            id="tdr-pso-features",
            statement="The number of the 12 features that the swarm keeps",
            value=8,
            unit="number",
            relation="at most",
            reason="None: a count. Which are kept depends on their definitions, which are not printed.",
        ),
        lambda outcome: len(outcome.pso.features),
    ),
    (
        _claim(
            id="tdr-pso-convergence",
            source="Figure 6",
            statement="The last iteration at which the swarm's error falls",
            value=15,
            unit="number",
            relation="at most",
            reason="None: a count.",
        ),
        lambda outcome: outcome.convergence.index(outcome.convergence[-1]),
    ),
)
REFLECTOMETRY_CLAIMS = tuple(claim for claim, _ in _MEASURED_BY)


def findings(outcome: Reflectometry) -> list[Finding]:
    """Each claim beside its measurement. None is measured without a study of the paper's own feeder."""
    if not outcome.paper_feeder:
        return [Finding(claim=claim) for claim in REFLECTOMETRY_CLAIMS]
    detail = f"Seed {outcome.seed}, noise {outcome.snr_db:g} dB below the injected wave."
    return [Finding(claim=claim, measured=measure(outcome), detail=detail) for claim, measure in _MEASURED_BY]
