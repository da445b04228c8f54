"""The size past which the methods that score every sample at every candidate decline a feeder."""

from pmubench.errors import Declined
from pmubench.placement.problem import PlacementProblem

MOST_SAMPLES = 24_000
MOST_LINES = 1_000
_SAMPLES_BY_DEFAULT = 16_000
_LINES_BY_DEFAULT = 600


def check_size(problem: PlacementProblem, method: str) -> None:
    """Decline at once, before anything is simulated."""
    samples, lines = problem.sample_count, len(problem.feeder.lines)
    if samples > MOST_SAMPLES or lines > MOST_LINES:
        raise Declined(
            f"{problem.feeder.name} is too large for {method}: it has {lines:,} lines and {samples:,} "
            f"samples, and the limits are {MOST_LINES:,} and {MOST_SAMPLES:,}. Use the method separability."
        )


def svm_runs_by_default(problem: PlacementProblem) -> bool:
    """Whether a study that names no method includes `fsnr-svm`, which takes many hours near its limits."""
    return problem.sample_count <= _SAMPLES_BY_DEFAULT and len(problem.feeder.lines) <= _LINES_BY_DEFAULT
