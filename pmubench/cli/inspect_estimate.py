"""The time and memory of a default `run`, from the feeder's size. The constants are fitted to a few runs."""

from dataclasses import dataclass

from pmubench.feeder import Feeder
from pmubench.placement.limits import svm_runs_by_default
from pmubench.simulation import PARTS, fault_count, load_conditions
from pmubench.simulation.conditions import DEFAULT_CONDITIONS
from pmubench.study.placing import placement_problem
from pmubench.study.simulating import MOST_SHARED_BYTES
from pmubench.workers import cores

_STRESS_SOLVED, _STRESS_LOCATED = 8000, 16_000  # faults; several rows of the table share a simulation
_CALIBRATION_FAULTS = 5000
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
    pmus = feeder.default_budget or 5 + lines // 25  # about where the curve of `separability` flattens

    # Every time is in core-seconds.
    placing = {"separability": 0.03 * lines}
    if svm_runs_by_default(problem):
        sets_tried = len(feeder.candidates) * ((feeder.default_budget or _USUAL_STEPS) - 1)
        placing["fsnr-svm"] = 4.5e-7 * problem.sample_count * lines * sets_tried
    solving = 50e-6 + 0.25e-6 * nodes  # a fault, with its share of an operating point
    training = 30e-6 + 7e-6 * pmus  # a fault, with its measuring
    locating = 130e-6 + 1.5e-6 * lines
    located = _CALIBRATION_FAULTS + PARTS["test"] * faults + _STRESS_LOCATED + 1000 * pmus
    relearning = pmus * faults * (15e-6 + 2.5e-6 * pmus)  # once for each PMU that the stress table loses
    each_method = _STRESS_SOLVED * solving + faults * training + located * locating + relearning
    core_seconds = 4 + faults * solving + sum(placing.values()) + len(placing) * each_method

    shared_bytes = 16 * faults * nodes
    events_mb = 0.7e-6 * shared_bytes if shared_bytes <= MOST_SHARED_BYTES else 0
    running_mb = 6e-3 * faults + events_mb + 0.7 * min(lines, 1000) + 0.02 * nodes * cores()
    memory_mb = 450 + max(running_mb, 1.3 * min(lines, 1000))  # the second is that of `separability`
    seconds = core_seconds * (1 - _PARALLEL_SHARE + _PARALLEL_SHARE / cores())
    return Estimate(tuple(placing), faults, cores(), round(seconds), round(memory_mb))
