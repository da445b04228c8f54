"""What is measured in one run. Every accuracy is a fraction, and every interval holds 95%."""

import base64
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from pmubench.errors import InputError
from pmubench.json_record import Record
from pmubench.placement.outcome import Placement

UNANSWERED = -1  # the predicted class of a fault that was called "no fault" or "does not fit the model"

Split = Literal["test", "validation"]  # the part of the faults on which a locator is measured


class Rate(Record):
    """`right` of `total`, with Wilson's interval."""

    accuracy: float
    interval: tuple[float, float]
    right: int
    total: int


class Band(Rate):
    """The faults of one range of duration or resistance. The rate is that of the right line."""

    shortlist_coverage: float
    median_metres: float | None


class Confusion(Record):
    """The cells that are not zero. Classes index the feeder's lines, or FAULT_TYPES."""

    classes: int
    true: list[int]
    predicted: list[int]  # or UNANSWERED
    count: list[int]

    def matrix(self) -> np.ndarray:
        """(true, predicted + 1) counts; the last column holds the unanswered."""
        dense = np.zeros((self.classes, self.classes + 1), np.int32)
        dense[self.true, self.predicted] = self.count
        return dense

    def by_class(self) -> tuple[np.ndarray, np.ndarray]:
        """(classes,) how many faults of each class were right, and how many there were."""
        right = np.equal(self.true, self.predicted) * np.array(self.count)
        return (
            np.bincount(self.true, right, self.classes).astype(int),
            np.bincount(self.true, self.count, self.classes).astype(int),
        )


class Classification(Rate):
    """Precision, recall and specificity are means over the classes that occur among the faults."""

    precision: float
    recall: float
    f1: float  # the harmonic mean of the two above, as in the FSNR paper's Table V
    specificity: float
    confusion: Confusion = Field(repr=False)


class CrewMetrics(Record):
    """How far from the fault a crew is sent."""

    top_3: float
    within_one_hop: float  # the right line, or one that touches it
    median_metres: float | None  # along the feeder, over answered faults; None where the file has no lengths
    p95_metres: float | None
    shortlist_coverage: float  # how often the 95% list holds the fault
    shortlist_length: float  # its mean length
    unanswered: int  # each also counts as wrong
    # The rest were not measured in format 1.
    patrol_mean_metres: float | None = None  # over all faults; None where the file has no lengths
    patrol_p90_metres: float | None = None
    confident: int | None = None  # answers whose line was given a probability above 95%
    wrong_when_confident: float | None = None  # the share of those whose line was wrong


class Stress(Record):
    """The same trained locator on faults or measurements unlike its training's."""

    kind: str  # "unchanged", "noise", "lost PMU", "resistance", "load", "impedance" or "duration"
    value: float | str | None  # a share, a bus, ohms, a load level, a share, cycles
    label: str  # both in words: "noise 0.1%"
    location: Rate | None = None
    fault_type: Rate | None = None
    unanswered: int = 0
    unsolved: int = 0
    note: str = ""  # why there is no figure


class Pairing(Record):
    """What a paired test needs: which faults were met, and on which of them the line and type were right."""

    faults: str  # a digest
    line: str  # a bit a fault, deflated, in base 64
    fault_type: str
    # The rest are empty in format 1.
    point_faults: list[int] = []  # how many faults each operating point had
    point_right: list[int] = []  # and on how many of them the line was right
    batches: dict[str, list[float | None]] = {}  # the crew's figures in metres, on each tenth of the faults

    @model_validator(mode="after")
    def _points_agree(self) -> Self:
        if len(self.point_faults) != len(self.point_right) or min(self.point_faults, default=1) < 1:
            raise ValueError("point_faults and point_right must each count every operating point's faults")
        return self

    @classmethod
    def of(cls, faults: str, line: np.ndarray, fault_type: np.ndarray, **rest: Any) -> Self:
        return cls(faults=faults, line=_packed(line), fault_type=_packed(fault_type), **rest)

    def correct(self, what: str, count: int) -> np.ndarray:
        try:
            packed = zlib.decompress(base64.b64decode(getattr(self, what)))
        except (ValueError, zlib.error) as error:
            raise InputError(f"A run's pairing is damaged ({error}). Make its file again.") from error
        return np.unpackbits(np.frombuffer(packed, np.uint8), count=count).astype(bool)


class TaskStamp(Record):
    """The frozen task that a run belongs to."""

    name: str
    digest: str  # of its faults


class Setting(Record):
    """What runs must share to be compared. They need not share a task, if they met the same faults."""

    feeder: str
    conditions: str  # of the faults that were scored
    trained_under: str | None = None  # the conditions of the placement and the training, where they differ
    split: Split = "test"
    budget: int | None = None  # fixed sensors give their own count; None where a search chose the count
    training_size: int | None = None  # the training faults that the locator was limited to
    task: TaskStamp | None = None

    @property
    def setting(self) -> tuple[str, str, str, Split, int | None, int | None]:
        """As a key."""
        trained_under = self.trained_under or ""
        return self.feeder, self.conditions, trained_under, self.split, self.budget, self.training_size

    @property
    def setting_fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Setting.model_fields}

    @property
    def conditions_in_words(self) -> str:
        training = f" (trained under {self.trained_under})" if self.trained_under else ""
        return f"{self.conditions} conditions{training}"

    @property
    def setting_in_words(self) -> str:
        """All but the split, which `faults_in_words` names."""
        parts = [self.feeder, self.conditions_in_words]
        parts += [f"budget {self.budget}"] if self.budget else []
        parts += [f"{self.training_size:,} training faults"] if self.training_size else []
        parts += [f"task {self.task.name} ({self.task.digest})"] if self.task else []
        return ", ".join(parts)

    @property
    def faults_in_words(self) -> str:
        return f"{self.split} faults"


class RelayMetrics(Record):
    """What the substation's relay achieves alone, by Takagi's method."""

    location: Rate
    patrol_mean_metres: float | None
    patrol_p90_metres: float | None
    patrol_interval: tuple[float, float] | None  # of the mean


class Evaluation(Setting):
    """One locator on one set of sensors, on held-out faults."""

    locator: str  # with its options, as typed: "cnn,epochs=3"
    seed: int
    buses: list[str]  # the substation first
    location: Classification  # `location.confusion.by_class()` gives the accuracy by line
    fault_type: Classification
    crew: CrewMetrics
    by_type: dict[str, Rate] = Field(repr=False)  # location accuracy
    by_resistance: dict[str, Rate] = Field(repr=False)  # location accuracy, by a range of r_fault in words
    by_duration: dict[str, Band] = Field(default={}, repr=False)  # empty where the faults have no duration
    by_resistance_decade: dict[str, Band] = Field(default={}, repr=False)  # of r_fault plus any r_ground
    indistinguishable: list[list[str]] = Field(default=[], repr=False)  # groups of lines
    stress: list[Stress] = Field(default=[], repr=False)
    history: list[dict[str, float | None]] = Field(default=[], repr=False)  # an entry an epoch
    faults: dict[str, int]  # solved, by part: "train", "validation", and "test" or else "calibration"
    unsolved: dict[str, int]  # did not converge and were left out, by part
    seconds: dict[str, float]  # "train", "predict" and, in a run, "place"; as when first computed
    pairing: Pairing = Field(repr=False)

    def correct(self, what: str = "line") -> np.ndarray:
        """(faults,) whether the "line" or the "fault_type" was right."""
        return self.pairing.correct(what, self.location.total)


class Run(Evaluation):
    """An evaluation, and the method that chose its buses."""

    method: str | None  # with its options, as typed: "fsnr-svm,C=500"; None where the sensors were fixed
    placement: Placement = Field(repr=False)
    relay: RelayMetrics | None = Field(default=None, repr=False)  # on the same faults

    @classmethod
    def with_fixed_sensors(cls, evaluation: Evaluation, task: TaskStamp | None = None) -> Self:
        placement = Placement(tuple(evaluation.buses), budget=len(evaluation.buses))
        own = {"method": None, "placement": placement, "budget": placement.budget, "task": task}
        return cls.model_validate(dict(evaluation) | own)

    @property
    def placement_name(self) -> str:
        return _placement_name(self.method, self.buses)

    @property
    def key(self) -> tuple[object, str, str, int]:
        """What tells a run from every other."""
        return self.setting, self.placement_name, self.locator, self.seed


class Failure(Setting):
    """A cell of a study that gave no run."""

    method: str | None  # None where the sensors were fixed
    locator: str
    seed: int
    message: str
    declined: bool = False  # the method or the locator says that it does not suit this problem

    @property
    def placement_name(self) -> str:
        return self.method or "fixed sensors"


class Standing(Record):
    """One method and locator over all seeds: a row of a ranking. Accuracies are for the line."""

    rank: int  # 1 + the number of rows that are significantly better, so tied rows share a rank
    method: str | None  # None where the sensors were fixed
    locator: str | None = None  # None in format 1, where only the ranking names it
    accuracy: float
    interval: tuple[float, float]
    patrol_mean_metres: float | None = None  # the mean over the seeds of each run's figure
    patrol_p90_metres: float | None = None
    patrol_interval: tuple[float, float] | None = None  # of the mean patrol
    train_seconds: float | None = None  # mean over the seeds
    behind: float  # the first row's accuracy minus this one's
    behind_interval: tuple[float, float]  # paired, and widened for the first having been picked as the best
    p_value: float  # of that difference, corrected for the number of pairs of rows
    ties: list[str]  # the names of the rows from which it does not differ significantly
    buses: list[str]  # at the first seed
    pmus: float  # mean count over the seeds
    stability: float | None  # mean Jaccard overlap between seeds, the substation aside; None with one seed
    pmus_needed: float | None  # mean count that reached the target; None without one, or if a seed missed it

    @property
    def placement_name(self) -> str:
        return _placement_name(self.method, self.buses)


Compared = Literal["methods", "locators"]  # what differs between the rows of a ranking


class Ranking(Setting):
    """Methods with one locator, or locators on the same sensors, that met the same faults; the best first."""

    compares: Compared = "methods"
    locator: str | None  # None where it compares locators
    seeds: list[int]
    faults: int  # over all seeds
    training_faults: int | None = None  # at each seed: `training_size`, or else the whole training part
    over_budget: bool = False  # these placements exceed their budget, so they are kept from the others
    # What the t-test ran over. None in a ranking that format 1 stored, which had no such test.
    clusters: Literal["seeds", "operating points", "faults"] | None = None
    standings: list[Standing]

    @property
    def held_fixed(self) -> str:
        """In words, what the rows share besides their setting."""
        if self.compares == "methods":
            return f"{self.locator} locator"
        first = self.standings[0]
        return f"sensors of {first.method}" if first.method else first.placement_name

    def name_of(self, standing: Standing) -> str:
        return row_name(self.compares, standing)

    def runs_among(self, runs: Iterable[Run]) -> dict[str, list[Run]]:
        """The runs behind each row, seed by seed, under the row's name."""
        by_key = {run.key: run for run in runs}
        return {
            self.name_of(row): [
                by_key[self.setting, row.placement_name, row.locator or str(self.locator), seed]
                for seed in self.seeds
            ]
            for row in self.standings
        }


def row_name(compares: Compared, row: Run | Standing) -> str:
    return row.placement_name if compares == "methods" else str(row.locator)


def _placement_name(method: str | None, sensors: Sequence[str]) -> str:
    return method or f"sensors {' '.join(sensors)}"


def _packed(flags: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(np.packbits(flags).tobytes(), 9)).decode()
