"""The time and memory of a default `run`, from the feeder's size. The constants are fitted to a few runs."""

from dataclasses import dataclass

from pmubench.feeder import Feeder
from pmubench.placement import Declined
from pmubench.placement.limits import check_size
from pmubench.simulation import fault_count, load_conditions
from pmubench.simulation.conditions import DEFAULT_CONDITIONS
from pmubench.study.placing import placement_problem
from pmubench.study.simulating import MOST_SHARED_BYTES
from pmubench.workers import cores

_STRESS_FAULTS = 10_000
_PARALLEL_SHARE = 0.8
_USUAL_STEPS = 8  # of a search with no budget, which looks two PMUs past its answer


@dataclass(frozen=True)
class Estimate:
    methods: tuple[str, ...]
    faults: int
    cores: int
    seconds: float
    memory_mb: float

    def sentence(self) -> str:
        return (
            f"roughly {max(1, round(self.seconds / 60))} min on {self.cores} cores and "
            f"{self.memory_mb / 1024:.1f} GB: {' and '.join(self.methods)}, {self.faults:,} faults"
        )


def estimate(feeder: Feeder) -> Estimate:
    conditions = load_conditions(DEFAULT_CONDITIONS)
    problem = placement_problem(feeder, conditions, 0)
    faults, nodes, lines = fault_count(feeder, conditions), len(feeder.network.nodes), len(feeder.lines)

    placing = {"separability": 0.03 * lines}
    try:
        check_size(problem, "fsnr-svm")
        sets_tried = len(feeder.candidates) * ((feeder.default_budget or _USUAL_STEPS) - 1)
        placing["fsnr-svm"] = 2.4e-4 * problem.sample_count * sets_tried
    except Declined:
        pass
    solving = 30e-6 + 0.47e-6 * nodes  # core-seconds a fault
    locating = 130e-6 + 1.5e-6 * lines
    each_method = _STRESS_FAULTS * solving + (faults + _STRESS_FAULTS) * locating
    core_seconds = 4 + faults * solving + sum(placing.values()) + len(placing) * each_method

    shared_bytes = 16 * faults * nodes
    events_mb = 0.7e-6 * shared_bytes if shared_bytes <= MOST_SHARED_BYTES else 0
    memory_mb = 450 + 6e-3 * faults + events_mb + 0.7 * min(lines, 1000) + 0.02 * nodes * cores()
    seconds = core_seconds * (1 - _PARALLEL_SHARE + _PARALLEL_SHARE / cores())
    return Estimate(tuple(placing), faults, cores(), round(seconds), round(memory_mb))
