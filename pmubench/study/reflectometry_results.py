"""What a results file holds of one reflectometry study. The study itself is in papers/pso_svm."""

from pydantic import ConfigDict, Field

from pmubench.json_record import Record


class TunedSvm(Record):
    """One row of Table 3. Accuracies are fractions."""

    accuracy: float  # on the test faults
    interval: tuple[float, float]  # 95% Wilson interval of `accuracy`
    cross_validated: float  # on the training faults: what the search maximised
    features: tuple[str, ...]  # among Table 2's twelve
    C: float
    gamma: float
    seconds: float  # of the search
    confusion: tuple[tuple[int, ...], ...]  # (true, predicted) test faults, in Table 2's order


class McNemarTest(Record):
    """The swarm against the grid search, on the same test faults."""

    only_pso_right: int
    only_grid_right: int
    p_value: float  # exact


class SampleRow(Record):
    """One row like those of Table 2."""

    fault_type: str
    km: float  # from the substation
    ohms: float
    values: tuple[float, ...]  # in Table 2's order: volts, milliamperes, then ratios


class EchoTrace(Record):
    """Equation 8 against distance for one fault, as a share of the incident wave."""

    fault_type: str
    line: str
    fault_km: float
    read_km: float
    km: tuple[float, ...]
    healthy: tuple[float, ...]  # the echoes of the feeder without a fault
    change: tuple[float, ...]  # what the fault adds to them, with noise; the distance is read from this


class NoisePoint(Record):
    """Test accuracy of each search's choice, refitted to training faults with this much noise."""

    snr_db: float
    pso: float
    grid: float


class DistanceErrors(Record):
    """Absolute error of the distance read from the correlation, over the test faults."""

    median_m: float
    p95_m: float
    worst_m: float
    within_100_m: float  # a fraction; one bit of the sequence spans about 100 m


class Reflectometry(Record):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    feeder: str
    paper_feeder: bool  # the paper's claims apply to this feeder alone
    seed: int
    snr_db: float
    training_faults: int
    test_faults: int
    pso: TunedSvm
    grid: TunedSvm
    paired_test: McNemarTest = Field(validation_alias="duel", serialization_alias="duel")  # its key in files
    convergence: tuple[float, ...]  # the swarm's least cross-validated error rate, from iteration 0 on
    sample: tuple[SampleRow, ...]
    trace: EchoTrace
    noise: tuple[NoisePoint, ...]
    distance: DistanceErrors
