"""Everything that one reflectometry study measures, as plain data. Reports need nothing else."""

from pydantic import BaseModel, ConfigDict

FAULT_TYPES = ("AG", "BG", "CG", "BCG", "ACG", "ABG", "AB", "AC", "BC", "ABC")  # in Table 2's order
FEATURES = ("va", "vb", "vc", "ia", "ib", "ic", "cc-va", "cc-vb", "cc-vc", "cc-ia", "cc-ib", "cc-ic")


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class TunedSvm(_Record):
    """One row of Table 3. Accuracies are fractions."""

    accuracy: float  # on the test faults
    interval: tuple[float, float]  # 95% Wilson interval of `accuracy`
    cross_validated: float  # on the training faults: what the search maximised
    features: tuple[str, ...]  # among FEATURES
    C: float
    gamma: float
    seconds: float  # of the search
    confusion: tuple[tuple[int, ...], ...]  # (true, predicted) test faults, in the order of FAULT_TYPES


class Duel(_Record):
    """The swarm against the grid search, on the same test faults."""

    only_pso_right: int
    only_grid_right: int
    p_value: float  # exact McNemar

    @property
    def summary(self) -> str:
        if self.p_value >= 0.05:
            verdict = "The swarm and the grid search do not differ significantly"
        elif self.only_pso_right > self.only_grid_right:
            verdict = "The swarm beats the grid search"
        else:
            verdict = "The grid search beats the swarm"
        return (
            f"{verdict}: {self.only_pso_right} test faults are right only with the swarm and "
            f"{self.only_grid_right} only with the grid search (exact McNemar p = {self.p_value:.2g})."
        )


class SampleRow(_Record):
    """One row like those of Table 2."""

    fault_type: str
    km: float  # from the substation
    ohms: float
    values: tuple[float, ...]  # in the order of FEATURES: volts, milliamperes, then ratios


class Trace(_Record):
    """Equation 8 against distance for one fault, as a share of the incident wave."""

    fault_type: str
    line: str
    fault_km: float
    read_km: float
    km: tuple[float, ...]
    healthy: tuple[float, ...]  # the echoes of the feeder without a fault
    change: tuple[float, ...]  # what the fault adds to them, with noise; the distance is read from this


class NoisePoint(_Record):
    """Test accuracy of each search's choice, refitted to training faults with this much noise."""

    snr_db: float
    pso: float
    grid: float


class DistanceErrors(_Record):
    """Absolute error of the distance read from the correlation, over the test faults."""

    median_m: float
    p95_m: float
    worst_m: float
    within_100_m: float  # a fraction; one bit of the sequence spans about 100 m


class Reflectometry(_Record):
    feeder: str
    paper_feeder: bool  # the paper's claims apply to this feeder alone
    seed: int
    snr_db: float
    training_faults: int
    test_faults: int
    pso: TunedSvm
    grid: TunedSvm
    duel: Duel
    convergence: tuple[float, ...]  # the swarm's least cross-validated error rate, from iteration 0 on
    sample: tuple[SampleRow, ...]
    trace: Trace
    noise: tuple[NoisePoint, ...]
    distance: DistanceErrors
